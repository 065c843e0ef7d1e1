"""The base class of the codecs, and the codecs for pipes and for unknown protocols."""

from abc import ABC, abstractmethod

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import End, Message, Side, Traffic


class WireError(Exception):
    """The bytes that arrived are not the protocol that was expected."""


class Codec(ABC):
    """A sans-IO state machine for the connection to one side, the agent or the service.

    `receive` parses bytes into `entries`, and `send` serialises an entry into `output`. The peer
    that owns the codec drains both lists.
    """

    def __init__(self, side: Side) -> None:
        self.side: Side = side
        self.entries: list[Traffic] = []
        self.output: list[bytes] = []
        self.finished = False
        """Whether to close the connection once the output is written."""
        self.upgrade: tuple[Codec, bytes] | None = None
        """After a protocol upgrade: the next codec, and the bytes already read for it."""
        self.partial_chunk: list[bytes] = []
        """The start of a chunk whose rest is expected at once."""
        self._max_body = BODY.value

    @abstractmethod
    def receive(self, data: bytes) -> None:
        """Parse bytes. Raises TooLarge for a body past the limit, or WireError."""

    @abstractmethod
    def send(self, entry: Traffic) -> None:
        """Serialise an entry."""

    def flush_partial_chunk(self) -> None:
        """Stop waiting for the rest of the chunk."""
        self.partial_chunk.clear()

    def owes_reply(self) -> bool:
        """Whether the other side may still be waiting, even if it has finished sending."""
        return False

    def writing_paused(self, paused: bool) -> None:  # noqa: B027
        """The other side has fallen behind in reading, or has caught up."""

    def connection_lost(self, error: Exception | None) -> None:
        """The other side has closed the connection, or it broke with `error`."""
        reason = str(error or "") or f"the {self.side} closed the connection"
        self.entries.append(End(by=self.side, error=reason, reset=error is not None))
        self.finished = True


class DuplexCodec(Codec):
    """A connection whose two directions end separately."""


class TunnelCodec(DuplexCodec):
    """An unknown protocol, after an Upgrade or a CONNECT. Each read is one message."""

    def receive(self, data: bytes) -> None:
        if data:
            self.entries.append(Message(by=self.side, body=data, binary=True))

    def send(self, entry: Traffic) -> None:
        if isinstance(entry, Message):
            self.output.append(entry.body)
        elif isinstance(entry, End):
            self.finished = True

    def connection_lost(self, error: Exception | None) -> None:
        if error:
            super().connection_lost(error)
        else:
            self.entries.append(End(by=self.side))


class PipeCodec(DuplexCodec):
    """Messages on a pipe: a newline ends each for MCP, and a zero byte for Chromium."""

    def __init__(self, side: Side, delimiter: bytes) -> None:
        super().__init__(side)
        self._delimiter = delimiter
        self._buffer = bytearray()

    def receive(self, data: bytes) -> None:
        *message_ends, rest = data.split(self._delimiter)
        for message_end in message_ends:
            self.entries.append(Message(by=self.side, body=bytes(self._buffer + message_end)))
            self._buffer.clear()
        self._buffer += rest
        if len(self._buffer) > self._max_body:
            raise BODY.refusal("A message")

    def send(self, entry: Traffic) -> None:
        if isinstance(entry, Message):
            self.output += entry.body, self._delimiter
        elif isinstance(entry, End):
            self.finished = True

    def connection_lost(self, error: Exception | None) -> None:
        if self._buffer:  # The last message need not have its delimiter.
            self.receive(self._delimiter)
        self.entries.append(End(by=self.side))
