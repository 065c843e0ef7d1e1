"""What a browser dialect is, and where they are found: in browsers/, and by entry point.

The recorder imports this as it starts, so it must stay cheap to import.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.jsonrpc import SERVER_ERROR, Envelope
from stillframe._core.evidence.base.plugins import built_in, installed
from stillframe._core.evidence.base.tool_kinds import ToolKinds

if TYPE_CHECKING:
    from stillframe._core.evidence.datamodel.events import Event
    from stillframe._core.evidence.dialects.calls import Call
    from stillframe._core.evidence.dialects.exchanges import Exchange

GROUP = "browser_dialects"
_PACKAGE = "stillframe._core.evidence.dialects.browsers"


class BrowserReader:
    """Turns one tap's traffic into snapshots, effects and notes. Override what the protocol needs.

    There is one for each tap, since what one socket showed explains what another does. The time,
    tap and entries of each event are filled in afterwards.
    """

    def __init__(self, tools: ToolKinds) -> None:
        self.tools = tools

    def read_call(self, call: Call) -> Iterable[Event | Exchange] | None:
        """The events of a whole HTTP call: none for housekeeping, and None for another protocol.

        A protocol that carries commands over HTTP may give exchanges, for `read_exchange`.
        """
        return None

    def speaks(self, command: Envelope) -> bool:
        """Whether a command or a notification on a socket belongs to this protocol."""
        return False

    def wants(self, method: str) -> bool:
        """Whether to call `read_exchange` for this method. False skips parsing its payload."""
        return True

    def read_exchange(self, exchange: Exchange) -> Iterable[Event]:
        """The events of a command with its reply, or of a notification."""
        return ()

    def resumed(self, call: Call) -> Iterable[Exchange]:
        """The exchanges held back that a call with `Last-Event-ID` has answered so far.

        It is asked after each piece of the reply, since such a stream may stay open for good.
        """
        return ()

    def unfinished(self) -> Iterable[Exchange]:
        """At the end of the run: the exchanges held back for traffic that never came."""
        return ()


@dataclass(frozen=True, kw_only=True)
class BrowserDialect:
    """A protocol by which an agent drives a browser."""

    name: str
    reader: Callable[[ToolKinds], BrowserReader]
    """Makes the reader of one tap. A subclass of BrowserReader will do."""
    variables: tuple[str, ...] = ()
    """Environment variables that hold a service's address. `record` taps each one that is set."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise TypeError("a dialect's name must be a text")
        if not isinstance(self.variables, tuple) or not all(
            isinstance(variable, str) for variable in self.variables
        ):
            raise TypeError(f"the variables of {self.name} must be a tuple of names")


class VersionProbe(NamedTuple):
    """How the recorder learns a browser's name and version, for a run's provenance."""

    paths: re.Pattern[str]
    """Found in the path of each call or socket whose replies may name the browser."""
    version: re.Pattern[bytes]
    """Found in such a reply. Its groups, joined by slashes, give `Name/1.2.3`."""
    browser_paths: re.Pattern[str] | None = None
    """Found in a path that only a browser serves."""
    query: tuple[str, str] | None = None
    """A path to GET if the traffic never named the browser, and the JSON key that does."""


@dataclass(frozen=True, kw_only=True)
class BuiltInBrowserDialect(BrowserDialect):
    """Adds what decides the bytes that are stored or replayed, which no plug-in may change."""

    credential_fields: tuple[str, ...] = ()
    """JSON keys under which the browser reports raw headers or cookies. They are masked whole."""
    version_probe: VersionProbe | None = None
    error_fields: Callable[[str, Any, str], dict[str, Any] | None] | None = None
    """From a command's method, its session and a message: what an error reply has that JSON-RPC's
    does not. None if the command is not of this protocol."""


def load_browser_dialects(*, plugins: bool) -> list[BrowserDialect]:
    """The dialects in the order in which they are offered traffic, the built-in ones first."""
    dialects = list(_built_in_dialects())
    for plugin in installed(GROUP, BrowserDialect) if plugins else ():
        if any(dialect.name == plugin.name for dialect in dialects):
            raise BadInput(
                f"A plug-in offers a browser dialect named {plugin.name!r}, and that name is "
                "taken. Uninstall the plug-in, or set STILLFRAME_PLUGINS=off."
            )
        dialects.append(plugin)
    return dialects


def browser_variables() -> list[str]:
    """The environment variables of every browser dialect, plug-ins included."""
    dialects = load_browser_dialects(plugins=True)
    return list(dict.fromkeys(name for dialect in dialects for name in dialect.variables))


@cache
def credential_fields() -> frozenset[str]:
    """The keys that are masked whole in a browser's messages, before these are stored."""
    return frozenset(key for dialect in _extended_dialects() for key in dialect.credential_fields)


def version_probes() -> list[VersionProbe]:
    return [dialect.version_probe for dialect in _extended_dialects() if dialect.version_probe]


def build_error_reply(
    id: Any, method: str, session: Any, message: str, *, is_jsonrpc: bool
) -> dict[str, Any]:
    """The reply that fails a command on a socket, in the form that its protocol has for that."""
    reply = {"id": id, "error": {"code": SERVER_ERROR, "message": message}}
    if is_jsonrpc:
        return reply | {"jsonrpc": "2.0"}
    for dialect in _extended_dialects():
        if dialect.error_fields and (fields := dialect.error_fields(method, session, message)):
            return reply | fields
    return reply


@cache
def _built_in_dialects() -> tuple[BrowserDialect, ...]:
    return tuple(built_in(_PACKAGE, BrowserDialect))


def _extended_dialects() -> list[BuiltInBrowserDialect]:
    return [
        dialect for dialect in _built_in_dialects() if isinstance(dialect, BuiltInBrowserDialect)
    ]
