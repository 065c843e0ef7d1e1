"""Parses the URL of a model into an endpoint: where to post, in which dialect, with which key."""

import os
import posixpath
import re
from base64 import b64encode
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from urllib.parse import SplitResult, unquote, urlsplit, urlunsplit

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.hosts import is_loopback
from stillframe._core.evidence.dialects.models.base.dialect import (
    MODEL_PLACEHOLDER,
    ModelDialect,
    PathMatch,
    match_path,
)
from stillframe._core.evidence.dialects.models.base.registry import DEFAULT_DIALECT, model_dialects
from stillframe._core.redact.capture.credentials import without_credentials


@dataclass(frozen=True)
class Endpoint:
    """A model that can be sent prompts. It holds plain values, so it can go to another process."""

    url: str = field(repr=False)
    """Where prompts are posted. It has `{model}` where the dialect names the model in the path."""
    dialect: str = DEFAULT_DIALECT
    name: str | None = None
    """What the server calls the model."""
    key: str = field(default="", repr=False)
    is_basic: bool = False
    """The key is a user and password, for HTTP basic authentication."""
    key_env: str | None = None
    """The environment variable that the key came from."""

    def __str__(self) -> str:
        return without_credentials(self.url)

    @property
    def host(self) -> str:
        """The server's host, or an empty string if it is this machine."""
        host = urlsplit(self.url).hostname or ""
        return "" if is_loopback(host) else host

    @property
    def headers(self) -> dict[str, str]:
        """The headers that the dialect needs, and the key."""
        dialect = get_dialect(self.dialect)
        headers = dict(dialect.headers)
        if self.is_basic:
            headers["Authorization"] = f"Basic {b64encode(self.key.encode()).decode()}"
        elif self.key.startswith("Bearer "):  # Such as an OAuth token, for Vertex AI.
            headers["Authorization"] = self.key
        elif self.key and dialect.key_header.lower() == "authorization":
            headers["Authorization"] = f"Bearer {self.key}"
        elif self.key:
            headers[dialect.key_header] = self.key
        return headers

    def without_key(self) -> "Endpoint":
        """A copy that may pass through a scheduler. A worker reads the key for itself."""
        return replace(self, key="")


def endpoint(model: str, *, dialect: str | None = None, key_env: str | None = None) -> Endpoint:
    """Read URL[#NAME]. The URL may be a server's root, its base such as /v1, or the whole path."""
    parts = _parse_url(model)
    path = parts.path.rstrip("/")
    path_dialect, match = _split_path(path, parts.port, has_dialect=bool(dialect))
    chosen = get_dialect(dialect) if dialect else path_dialect or _guess_by_address(parts)
    if own_match := match_path(chosen.path, path):
        match = own_match
        base = match.base
    else:
        base = _with_prefix(match.base, chosen)
    login, _, address = parts.netloc.rpartition("@")
    name_in_path = None if match.model == MODEL_PLACEHOLDER else match.model
    parsed = Endpoint(
        url=urlunsplit((parts.scheme, address, base + chosen.path, parts.query, "")),
        dialect=chosen.name,
        name=unquote(parts.fragment) or name_in_path,
        key=unquote(login),
        is_basic=bool(login),
    )
    if key_env:
        return replace(parsed, key=read_key(key_env), is_basic=False, key_env=key_env)
    return parsed


def get_dialect(name: str) -> ModelDialect:
    """The dialect with this name or alias. Raises BadInput if there is none."""
    dialects = model_dialects(plugins=True)
    if found := dialects.find(name):
        return found
    names = ", ".join(sorted(dialect.name for dialect in dialects))
    raise BadInput(f"{name!r} is not a dialect. Choose from {names}.")


def read_key(variable: str) -> str:
    """The API key in an environment variable."""
    key = os.environ.get(variable, "").strip()
    if not key and not re.fullmatch("[A-Z_][A-Z0-9_]*", variable):  # It may be the key itself.
        raise BadInput("--key-env takes the name of a variable that holds the key, not the key.")
    if not key:
        raise BadInput(f"The variable {variable} is not set. Export the API key in it.")
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"{variable} holds characters that no API key has. Copy the key again.")
    return key


def _parse_url(model: str) -> SplitResult:
    try:
        parts = urlsplit(model.strip())
        _ = parts.port  # Raises if it is not a port.
        if parts.scheme in ("http", "https") and parts.hostname and " " not in parts.netloc:
            return parts
    except ValueError:
        pass
    raise BadInput(
        f"{without_credentials(model)!r} is not the URL of a model. Give one such as "
        "http://127.0.0.1:8080/v1, with #NAME after it if the server has several models."
    )


def _split_path(
    path: str, port: int | None, has_dialect: bool
) -> tuple[ModelDialect | None, PathMatch]:
    """The dialect that the end of a path plainly tells, if any, and the base before that end."""
    dialects = model_dialects(plugins=True)
    for route, match in dialects.match(path):
        if route.ending == route.dialect.path:
            return route.dialect, match
    # Half a path, such as Ollama's /api, is not enough by itself: many gateways have one too.
    for dialect in dialects:
        could_be_its_server = dialect.port and (has_dialect or port == dialect.port)
        if could_be_its_server and (half := match_path(posixpath.dirname(dialect.path), path)):
            return dialect, half
    return None, PathMatch(path)


def _guess_by_address(parts: SplitResult) -> ModelDialect:
    dialects = model_dialects(plugins=True)
    host = parts.hostname or ""
    matches = [dialect for dialect in dialects if dialect.host and fnmatchcase(host, dialect.host)]
    if parts.port and not parts.path.rstrip("/"):
        matches += [dialect for dialect in dialects if dialect.port == parts.port]
    return matches[0] if matches else get_dialect(DEFAULT_DIALECT)


def _with_prefix(base: str, dialect: ModelDialect) -> str:
    """The base as the dialect's path needs it."""
    if not dialect.prefix:  # A server's own API lies beside the /v1 of its OpenAI-compatible one.
        return base.removesuffix("/v1")
    if base and (dialect.base_url_has_prefix or base.endswith(dialect.prefix)):
        return base
    if dialect.other_prefixes and re.search(dialect.other_prefixes, base):
        return base
    return base + dialect.prefix
