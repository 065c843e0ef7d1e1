"""Finds model dialects, built in and installed, by name, by path and by environment variable."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from ipaddress import IPv6Address
from typing import Any, NamedTuple

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.patterns import compile_regex
from stillframe._core.evidence.base.plugins import VARIABLE, built_in, installed
from stillframe._core.evidence.datamodel.events import Prompt
from stillframe._core.evidence.dialects.models.base.dialect import (
    ModelDialect,
    PathMatch,
    match_path,
)

DEFAULT_DIALECT = "openai-chat"
_PACKAGE = "stillframe._core.evidence.dialects.models"
_RETURN_TYPES = {
    "parse_request": Prompt,
    "parse_response": object,
    "write_request": dict,
    "describe_server": dict,
}


class ModelPluginError(BadInput):
    """A model dialect of an installed package failed."""


class ModelRoute(NamedTuple):
    """One of a dialect's paths."""

    dialect: ModelDialect
    ending: str
    required_keys: Collection[str]


class ModelDialects:
    """A set of dialects. A plug-in gets only the paths that no built-in dialect reads."""

    def __init__(self, built_ins: Sequence[ModelDialect], plugins: Sequence[ModelDialect]) -> None:
        self._dialects = [*built_ins, *plugins]
        self._routes = _sort_routes(built_ins) + _sort_routes(plugins)
        self._by_name: dict[str, ModelDialect] = {}
        for dialect in self._dialects:
            for name in (dialect.name, *dialect.aliases):
                if self._by_name.setdefault(name.lower(), dialect) is not dialect:
                    raise _plugin_error(dialect, f"takes the name {name!r}, which is in use")

    def __iter__(self) -> Iterator[ModelDialect]:
        return iter(self._dialects)

    def find(self, name: str) -> ModelDialect | None:
        """The dialect with this name or alias, in any case."""
        return self._by_name.get(name.lower())

    def match(self, path: str) -> Iterator[tuple[ModelRoute, PathMatch]]:
        """The routes that a path fits, in the order in which to try them."""
        for route in self._routes:
            if match := match_path(route.ending, path):
                yield route, match

    def is_housekeeping(self, path: str) -> bool:
        patterns = (dialect.housekeeping for dialect in self if dialect.housekeeping)
        return any(re.search(pattern, path) for pattern in patterns)

    def url_variables(self) -> list[str]:
        """The environment variables in which model clients look for their base URL."""
        return list(dict.fromkeys(name for dialect in self for name in dialect.url_variables))

    def complete_url(self, variable: str, value: str) -> str:
        """Make a URL of part of one, where the variable's clients accept that, as Ollama's do."""
        ports = [d.port for d in self if d.port and variable in d.url_variables]
        return _complete_url(value, ports[0]) if ports else value

    def find_base_path(self, path: str) -> tuple[str, str] | None:
        """For a call to a model: its clients' variable, and the path of the URL that it held."""
        for route, match in self.match(path):
            dialect = route.dialect
            added_by_client = "" if dialect.base_url_has_prefix else dialect.prefix
            if dialect.url_variables and match.base.endswith(added_by_client):
                return dialect.url_variables[0], match.base.removesuffix(added_by_client)
        return None


def model_dialects(*, plugins: bool) -> ModelDialects:
    """The built-in dialects, and with `plugins` those of installed packages too."""
    return _load(installed("model_dialects", ModelDialect) if plugins else ())


@cache
def _load(plugins: tuple[ModelDialect, ...]) -> ModelDialects:
    built_ins = sorted(built_in(_PACKAGE, ModelDialect), key=lambda d: d.name != DEFAULT_DIALECT)
    return ModelDialects(built_ins, [_guard_plugin(plugin) for plugin in plugins])


def _complete_url(value: str, default_port: int) -> str:
    """The default port is for an address with no scheme. With one, it is the scheme's own."""
    value = value.strip("\"' ")
    if not value:
        return value
    scheme, _, rest = value.partition("://") if "://" in value else ("", "", value)
    address, slash, path = rest.partition("/")
    with suppress(ValueError):
        address = f"[{IPv6Address(address)}]"
    address = address.removesuffix(":")
    if not address or address.startswith(":"):
        address = f"127.0.0.1{address}"
    if not scheme and not re.search(r":\d+$", address):
        address += f":{default_port}"
    return f"{scheme or 'http'}://{address}{slash}{path}".rstrip("/")


def _sort_routes(dialects: Sequence[ModelDialect]) -> list[ModelRoute]:
    """Longest first, so that /chat/completions is tried before /completions."""
    routes = [ModelRoute(d, ending, keys) for d in dialects for ending, keys in d.paths.items()]
    return sorted(routes, key=lambda route: -len(route.ending))


def _guard_plugin(dialect: ModelDialect) -> ModelDialect:
    """The same dialect, with functions that name it when they raise or return the wrong type."""
    paths = dialect.paths if isinstance(dialect.paths, dict) else {}
    if not paths or not all(str(path).startswith("/") for path in paths):
        raise _plugin_error(dialect, "needs a dict of `paths` that begin with a slash")
    lists = [dialect.aliases, dialect.url_variables, dialect.features.settings, *paths.values()]
    if any(isinstance(names, str) for names in lists):
        raise _plugin_error(dialect, "has a string where a tuple or a set of names must be")
    try:
        compile_regex(dialect.housekeeping or "")
    except (re.error, TypeError) as error:
        raise _plugin_error(
            dialect, f"has no regular expression as `housekeeping`: {error}"
        ) from None
    guarded: dict[str, Any] = {
        name: _guard_function(dialect, name) for name in _RETURN_TYPES if getattr(dialect, name)
    }
    return replace(dialect, **guarded)


def _guard_function(dialect: ModelDialect, name: str) -> Callable[..., object]:
    def call(*arguments: object) -> object:
        try:
            result = getattr(dialect, name)(*arguments)
        except Exception as error:
            logger.debug("The model dialect %s failed in %s", dialect.name, name, exc_info=True)
            raise _plugin_error(dialect, f"raised {error!r} in {name}") from error
        if not isinstance(result, _RETURN_TYPES[name]):
            found, expected = type(result).__name__, _RETURN_TYPES[name].__name__
            raise _plugin_error(dialect, f"returned {found} from {name}, and not {expected}")
        return result

    return call


def _plugin_error(dialect: ModelDialect, problem: str) -> ModelPluginError:
    return ModelPluginError(
        f"The model dialect {dialect.name!r}, a plug-in, {problem}. "
        f"Tell its author, or set {VARIABLE}=off."
    )
