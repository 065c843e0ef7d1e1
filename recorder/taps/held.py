"""A connection that is open before it is known who will serve it."""

import asyncio


class HeldConnection(asyncio.Protocol):
    """Keeps what arrives, until `hand_to` gives the connection to another protocol."""

    transport: asyncio.Transport

    def __init__(self, data: bytes = b"") -> None:
        self.data = data
        self.has_ended = False
        self._changed = asyncio.Event()

    async def wait_for_more_than(self, size: int) -> None:
        """Wait until there are more bytes than that, or the input has ended."""
        while len(self.data) <= size and not self.has_ended:
            self._changed.clear()
            await self._changed.wait()

    def hand_to(self, protocol: asyncio.Protocol) -> None:
        was_lost = self.transport.is_closing()
        if not was_lost:
            self.transport.set_protocol(protocol)
        protocol.connection_made(self.transport)
        if self.data:
            protocol.data_received(self.data)
        if was_lost:
            protocol.connection_lost(None)
        elif self.has_ended and not protocol.eof_received():
            self.transport.close()

    # asyncio calls the rest.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        self.data += data
        self._changed.set()

    def eof_received(self) -> bool:
        self.connection_lost(None)
        return self.transport.can_write_eof()  # TLS has no half-closed state.

    def connection_lost(self, error: Exception | None) -> None:
        self.has_ended = True
        self._changed.set()
