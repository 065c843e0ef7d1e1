"""Signals: what passes between the two peers of a relay and is never logged.

They travel among the entries. They are Chunks by type, so an upstream that is not a live service
ignores them, and a replay never waits for one.
"""

from stillframe._core.evidence.datamodel.entries import Chunk, Headers


class Signal(Chunk, frozen=True, kw_only=True):
    """The base class."""


class Heartbeat(Signal, frozen=True, kw_only=True):
    """A WebSocket's ping, or a pong that answers none."""

    is_pong: bool = False


class UploadPiece(Signal, frozen=True, kw_only=True):
    """A piece of a request's body that is too large to record."""

    is_last: bool = False
    trailers: Headers = ()


class Backpressure(Signal, frozen=True, kw_only=True):
    """The service has fallen behind in reading an upload, or has caught up."""

    paused: bool
