"""Entries: what crossed a tap, as bytes, and the few other things that a journal holds.

An HTTP call is a Request, a Reply, any number of Chunks and an End. A socket is a call whose
Reply has status 101, with Messages in place of Chunks. A pipe is a socket opened by method PIPE.
"""

from typing import Literal, Self

from msgspec import Struct

from stillframe._core.evidence.base import jsontext

# Names and values are decoded as Latin-1, which keeps every byte.
Headers = tuple[tuple[str, str], ...]
Side = Literal["agent", "service"]
Ending = Literal["exited", "killed", "interrupted", "aborted", "off the recording"]

SWITCHING_PROTOCOLS = 101
PIPE = "PIPE"
PAGES = "(pages)"
"""The tap name of requests that the browser itself made. Their target is a whole URL."""


class _Entry(Struct, frozen=True, kw_only=True, omit_defaults=True, tag=str.lower, gc=False):
    time: float = 0.0
    """Seconds since the run began."""
    body: bytes = b""


class Request(_Entry, frozen=True, kw_only=True):
    """An HTTP request, with its whole body."""

    call: int = 0
    """The number that all entries of one call share."""
    tap: str = ""
    method: str
    target: str
    """The path and query, as sent."""
    headers: Headers = ()


class Reply(_Entry, frozen=True, kw_only=True):
    """The status and headers of an HTTP response, and the start of its body."""

    call: int = 0
    status: int
    reason: str = ""
    headers: Headers = ()


class Chunk(_Entry, frozen=True, kw_only=True):
    """A piece of a reply's body, still in its Content-Encoding."""

    call: int = 0


class Message(_Entry, frozen=True, kw_only=True):
    """One message on a WebSocket or a pipe."""

    call: int = 0
    by: Side
    binary: bool = False


class End(_Entry, frozen=True, kw_only=True):
    """The last entry of a call. A WebSocket's close reason is its body."""

    call: int = 0
    by: Side = "service"
    code: int | None = None
    error: str = ""
    """Why the call broke off. Empty if it ended properly."""
    reset: bool = False


class Output(_Entry, frozen=True, kw_only=True):
    """A piece of what the agent printed."""

    stream: Literal["stdout", "stderr"]


class Stated(_Entry, frozen=True, kw_only=True):
    """An event that is stored as such, not derived from traffic: a check, say. The body is JSON."""


class Facts(_Entry, frozen=True, kw_only=True):
    """Metadata about the whole run, such as its provenance. The body is JSON."""

    topic: str

    @classmethod
    def of(cls, topic: str, value: object, time: float = 0.0) -> Self:
        return cls(time=time, topic=topic, body=jsontext.dumps(value).encode())


class Exit(_Entry, frozen=True, kw_only=True):
    """The last entry of a run. `killed` is by a signal, `aborted` by an error of the recorder's."""

    ending: Ending = "exited"
    code: int | None = None
    error: str = ""


class Damaged(_Entry, frozen=True, kw_only=True):
    """What a reader yields in place of a corrupt entry. It is never stored."""

    error: str


Traffic = Request | Reply | Chunk | Message | End
Entry = Traffic | Output | Stated | Facts | Exit | Damaged


def header_value(headers: Headers, name: str) -> str:
    """All values of a header, joined by commas. `name` must be in lower case."""
    return ", ".join([value for key, value in headers if key.lower() == name])


def without_headers(headers: Headers, *names: str) -> Headers:
    return tuple((key, value) for key, value in headers if key.lower() not in names)
