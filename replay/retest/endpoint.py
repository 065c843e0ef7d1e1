"""A model to ask: where it is, what it speaks, and its key."""

import ipaddress
import os
import re
from base64 import b64encode
from dataclasses import dataclass, field, replace
from urllib.parse import unquote, urlsplit, urlunsplit

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.dialects.models import BY_NAME
from stillframe._core.redact.credentials import without_credentials

# Ends of a path that plainly tell the dialect. The first that fits wins.
_TOLD = {
    "/chat/completions": "openai-chat",
    "/completions": "openai-completions",
    "/responses": "openai-responses",
    "/messages": "anthropic",
    "/api/chat": "ollama-chat",
    "/api/generate": "ollama-generate",
    "/completion": "llama.cpp",
    "/api": "ollama-chat",
}
_SHORT = {"openai": "openai-chat", "responses": "openai-responses", "ollama": "ollama-chat"}
_OLLAMA_PORT = 11434


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    """Where prompts are posted."""
    dialect: str = "openai-chat"
    name: str | None = None
    """What the server calls the model."""
    key: str = field(default="", repr=False)
    is_basic: bool = False
    """The key is a user and password."""
    key_env: str | None = None

    def __str__(self) -> str:
        return without_credentials(self.url)

    @property
    def host(self) -> str:
        """Empty for this machine."""
        host = urlsplit(self.url).hostname or ""
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return "" if host == "localhost" else host
        return "" if address.is_loopback or address.is_unspecified else host

    @property
    def headers(self) -> dict[str, str]:
        is_anthropic = self.dialect == "anthropic"
        headers = {"anthropic-version": "2023-06-01"} if is_anthropic else {}
        if self.is_basic:
            headers["Authorization"] = f"Basic {b64encode(self.key.encode()).decode()}"
        elif self.key and is_anthropic:
            headers["x-api-key"] = self.key
        elif self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        return headers


def endpoint(model: str, *, dialect: str | None = None, key_env: str | None = None) -> Endpoint:
    """Read URL[#NAME]. The URL may be a server's root, its base such as /v1, or the whole path."""
    try:
        parts = urlsplit(model.strip())
        port = parts.port
        is_url = parts.scheme in ("http", "https") and parts.hostname and " " not in parts.netloc
    except ValueError:
        is_url = False
    if not is_url:
        raise BadInput(
            f"{without_credentials(model)!r} is not the URL of a model. Give one such as "
            "http://127.0.0.1:8080/v1, with #NAME after it if the server has several models."
        )
    path = parts.path.rstrip("/")
    end = next((end for end in _TOLD if path.endswith(end)), "")
    if end == "/api" and port != _OLLAMA_PORT and not dialect:  # Many gateways have one too.
        end = ""
    guess = "ollama-chat" if port == _OLLAMA_PORT and not path else "openai-chat"
    guess = _TOLD.get(end) or ("anthropic" if parts.hostname == "api.anthropic.com" else guess)
    dialect = _dialect(dialect) if dialect else guess
    if not (end and path.endswith(BY_NAME[dialect].path)):
        path = _path(path.removesuffix(end), dialect)
    login, _, place = parts.netloc.rpartition("@")
    url = urlunsplit((parts.scheme, place, path, parts.query, ""))
    found = Endpoint(url, dialect, unquote(parts.fragment) or None, unquote(login), bool(login))
    if key_env:
        return replace(found, key=key_in(key_env), is_basic=False, key_env=key_env)
    return found


def _path(base: str, dialect: str) -> str:
    if dialect.startswith(("ollama", "llama.cpp")):
        base = base.removesuffix("/v1")
    elif not base or (dialect == "anthropic" and not base.endswith("/v1")):
        base += "/v1"
    return base + BY_NAME[dialect].path


def _dialect(word: str) -> str:
    name = _SHORT.get(word.lower(), word.lower())
    if name not in BY_NAME:
        raise BadInput(f"{word!r} is not a dialect. Choose from {', '.join(sorted(BY_NAME))}.")
    return name


def key_in(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key and not re.fullmatch("[A-Z_][A-Z0-9_]*", variable):  # It may be the key itself.
        raise BadInput("--key-env takes the name of a variable that holds the key, not the key.")
    if not key:
        raise BadInput(f"The variable {variable} is not set. Export the API key in it.")
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"{variable} holds characters that no API key has. Copy the key again.")
    return key
