"""A peer: one connection, to the agent or to a service, that does the I/O for a codec."""

import asyncio
import os
import socket
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress

from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.entries import End, Traffic
from stillframe._core.recorder.taps.wire.codec import Codec, DuplexCodec, WireError
from stillframe._core.recorder.taps.wire.half_close import is_still_reading

Deliver = Callable[[Sequence[Traffic]], None]
"""Takes the entries that have arrived. It is never given an empty sequence."""

REFUSED_PREFIX = "stillframe refused it: "

# TCP cuts a body at arbitrary offsets. Waiting this long for the rest stores it as one blob.
_COALESCE_SECONDS = 0.02
_HALF_CLOSED_POLL_SECONDS = 0.1
_LARGE_WRITE_BYTES = 1 << 20


class Peer(asyncio.Protocol):
    """Takes entries at any time: those sent before the connection is made wait for it.

    `on_backpressure` gets True when the other side reads too slowly, and False when it catches up.
    """

    def __init__(
        self,
        codec: Codec,
        deliver: Deliver,
        *,
        on_backpressure: Callable[[bool], None] | None = None,
        on_lost: Callable[[], None] | None = None,
    ) -> None:
        self.codec = codec
        self._deliver = deliver
        self._on_backpressure = on_backpressure
        self._on_lost = on_lost
        self._transport: asyncio.Transport | None = None
        self._coalesce_timer: asyncio.TimerHandle | None = None
        self._input_ended = False

    def send(self, entries: Sequence[Traffic]) -> None:
        for entry in entries:
            self.codec.send(entry)
            self._switch_codec_if_upgraded()
        last = entries[-1] if entries else None
        self._flush(reset=isinstance(last, End) and last.reset)

    def set_paused(self, paused: bool) -> None:
        if not self._transport or self._transport.is_closing():
            return
        if paused:
            self._transport.pause_reading()
        else:
            self._transport.resume_reading()

    def close(self) -> None:
        """Close the connection once the output is written."""
        self.codec.finished = self._input_ended = True
        self._flush()

    def abort(self) -> None:
        """Close the connection now."""
        if self._transport:
            self._transport.abort()

    # asyncio calls the next six methods.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport  # type: ignore[assignment]
        self._flush()

    def data_received(self, data: bytes) -> None:
        self._receive(data)
        if self.codec.partial_chunk and not self._coalesce_timer:
            loop = asyncio.get_running_loop()
            self._coalesce_timer = loop.call_later(_COALESCE_SECONDS, self._flush_partial_chunk)
        self._flush()

    def eof_received(self) -> bool:
        """Returns whether the connection stays open in the other direction."""
        transport = self._transport
        can_stay_open = transport is not None and transport.can_write_eof()  # TLS cannot.
        if can_stay_open and self.codec.owes_reply():
            self._close_unless_awaited()
            return True
        self._end_input(None)
        return can_stay_open and isinstance(self.codec, DuplexCodec)

    def connection_lost(self, error: Exception | None) -> None:
        transport, self._transport = self._transport, None
        if error and transport and self.codec.side == "service":
            self._read_last_bytes(transport)
        self._end_input(error)
        if self._on_lost:
            self._on_lost()

    def pause_writing(self) -> None:
        self.codec.writing_paused(True)  # This is called from within `_flush`.
        if self._on_backpressure:
            self._on_backpressure(True)

    def resume_writing(self) -> None:
        self.codec.writing_paused(False)
        if self.codec.entries:
            asyncio.get_running_loop().call_soon(self._flush)
        if self._on_backpressure:
            self._on_backpressure(False)

    def _receive(self, data: bytes) -> None:
        try:
            self.codec.receive(data)
        except (TooLarge, WireError) as error:
            self.codec.entries.append(End(by=self.codec.side, error=f"{REFUSED_PREFIX}{error}"))
            self.codec.finished = self._input_ended = True
        else:
            self._switch_codec_if_upgraded()

    def _read_last_bytes(self, transport: asyncio.Transport) -> None:
        """A service may refuse an upload and hang up. asyncio stops reading when a write fails."""
        connection = transport.get_extra_info("socket")
        if self._input_ended or not connection or transport.get_extra_info("ssl_object"):
            return
        with suppress(OSError):
            while data := os.read(connection.fileno(), 1 << 16):
                self._receive(data)

    def _close_unless_awaited(self) -> None:
        """The other side has finished sending. Stay open while it waits for a reply."""
        transport = self._transport
        if not transport or transport.is_closing():
            return
        client, server = map(transport.get_extra_info, ("peername", "sockname"))
        if (
            self.codec.owes_reply()
            and isinstance(client, tuple)
            and is_still_reading(client[1], server[1])
        ):
            loop = asyncio.get_running_loop()
            loop.call_later(_HALF_CLOSED_POLL_SECONDS, self._close_unless_awaited)
        else:
            self._end_input(None)
            transport.close()

    def _end_input(self, error: Exception | None) -> None:
        if not self._input_ended:
            self._input_ended = True
            self.codec.connection_lost(error)
            self._flush()

    def _flush_partial_chunk(self) -> None:
        self._coalesce_timer = None
        self.codec.flush_partial_chunk()
        self._flush()

    def _switch_codec_if_upgraded(self) -> None:
        previous = self.codec
        if previous.upgrade:
            self.codec, unparsed = previous.upgrade
            self.codec.entries = previous.entries
            self.codec.output = previous.output
            if unparsed:
                self._receive(unparsed)

    def _flush(self, *, reset: bool = False) -> None:
        """Write the codec's output, and deliver its entries."""
        codec = self.codec
        transport = self._transport
        if transport and not transport.is_closing():
            for data in _join_small(codec.output):
                transport.write(data)
            codec.output.clear()
            if codec.finished:
                self._shut_down(transport, reset)
        if codec.entries:
            entries, codec.entries = codec.entries, []
            self._deliver(entries)

    def _shut_down(self, transport: asyncio.Transport, reset: bool) -> None:
        with suppress(OSError):
            stays_open = isinstance(self.codec, DuplexCodec) and not (self._input_ended or reset)
            if stays_open and transport.can_write_eof():
                transport.write_eof()
                return
            if reset:  # With a linger time of zero, closing sends a TCP reset.
                linger = socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                transport.get_extra_info("socket").setsockopt(*linger)
        transport.close()


def _join_small(output: list[bytes]) -> Sequence[bytes | memoryview]:
    """One write is quickest, unless joining would copy a long prompt. A view is sliced for free."""
    if sum(map(len, output)) > _LARGE_WRITE_BYTES and len(output) <= 4:
        return [memoryview(part) for part in output if part]
    return [b"".join(output)] if any(output) else []
