"""One connection, to the agent or to a service: the thin shell around a codec."""

import asyncio
import socket
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress

from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.entries import End, Traffic
from stillframe._core.recorder.wire.codec import Codec, Delimited, Garbled

Deliver = Callable[[Sequence[Traffic]], None]

# TCP cuts a body at arbitrary places. Waiting this long for the rest stores it as one blob.
_PATIENCE = 0.02
REFUSED = "stillframe refused it: "


class Peer(asyncio.Protocol):
    """Takes entries at any time: those sent before the connection is made wait for it."""

    def __init__(self, codec: Codec, deliver: Deliver) -> None:
        self.codec = codec
        self.on_pressure: Callable[[bool], None] = lambda _: None
        self.on_lost: Callable[[], None] = lambda: None
        self._deliver = deliver
        self._transport: asyncio.Transport | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._heard_end = False

    def send(self, entries: Sequence[Traffic]) -> None:
        for entry in entries:
            self.codec.send(entry)
            self._upgrade()
        last = entries[-1] if entries else None
        self._flush(reset=isinstance(last, End) and last.reset)

    def pause(self, paused: bool) -> None:
        if self._transport and not self._transport.is_closing():
            (self._transport.pause_reading if paused else self._transport.resume_reading)()

    def close(self) -> None:
        self.codec.finished = self._heard_end = True
        self._flush()

    def abort(self) -> None:
        if self._transport:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport  # type: ignore[assignment]
        self._flush()

    def data_received(self, data: bytes) -> None:
        try:
            self.codec.receive(data)
            self._upgrade()
        except (TooLarge, Garbled) as error:
            self.codec.entries.append(End(by=self.codec.side, error=f"{REFUSED}{error}"))
            self.codec.finished = self._heard_end = True
        if self.codec.held and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_PATIENCE, self._release)
        self._flush()

    def eof_received(self) -> bool:
        self._lose(None)
        return isinstance(self.codec, Delimited)  # The two directions of a pipe end apart.

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        self._lose(error)
        self.on_lost()

    def pause_writing(self) -> None:
        self.on_pressure(True)

    def resume_writing(self) -> None:
        self.on_pressure(False)

    def _lose(self, error: Exception | None) -> None:
        if not self._heard_end:
            self._heard_end = True
            self.codec.lose(error)
            self._flush()

    def _release(self) -> None:
        self._timer = None
        self.codec.release()
        self._flush()

    def _upgrade(self) -> None:
        if self.codec.successor:
            old, (self.codec, rest) = self.codec, self.codec.successor
            self.codec.entries, self.codec.output = old.entries, old.output
            self.codec.receive(rest)

    def _flush(self, *, reset: bool = False) -> None:
        codec, transport = self.codec, self._transport
        if transport and not transport.is_closing():
            if data := b"".join(codec.output):
                transport.write(data)
            codec.output.clear()
            if codec.finished:
                self._finish(transport, reset)
        if codec.entries:
            entries, codec.entries = codec.entries, []
            self._deliver(entries)

    def _finish(self, transport: asyncio.Transport, reset: bool) -> None:
        with suppress(OSError):
            if isinstance(self.codec, Delimited) and not self._heard_end:
                transport.write_eof()
                return
            if reset:
                linger = socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                transport.get_extra_info("socket").setsockopt(*linger)
        transport.close()
