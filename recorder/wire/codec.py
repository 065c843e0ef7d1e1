"""What all codecs share, and the simplest one."""

from abc import ABC, abstractmethod

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import End, Message, Side, Traffic


class Codec(ABC):
    """Speaks to one side. What it reads piles up in `entries`, what it writes in `output`."""

    def __init__(self, side: Side) -> None:
        self.side: Side = side
        self.entries: list[Traffic] = []
        self.output: list[bytes] = []
        self.finished = False
        """Whether to close the connection once the output is written."""
        self.successor: tuple[Codec, bytes] | None = None
        """After an upgrade: the codec that goes on, and the bytes already read for it."""
        self.held: list[bytes] = []
        """Part of a chunk whose rest is expected at once."""
        self.most = BODY.value

    @abstractmethod
    def receive(self, data: bytes) -> None:
        """Raises TooLarge for a body past the limit, and Garbled for another protocol."""

    @abstractmethod
    def send(self, entry: Traffic) -> None: ...

    def release(self) -> None:
        """Stop waiting for the rest of what is held."""
        self.held.clear()

    def lose(self, error: Exception | None) -> None:
        """The other side has closed the connection, or it broke."""
        text = str(error or "") or f"the {self.side} closed the connection"
        self.entries.append(End(by=self.side, error=text, reset=error is not None))
        self.finished = True


class Garbled(Exception):
    """What arrived is not the protocol that was expected."""


class Delimited(Codec):
    """Messages on a pipe: a newline ends each for MCP, a zero byte for Chromium."""

    def __init__(self, side: Side, delimiter: bytes) -> None:
        super().__init__(side)
        self._delimiter = delimiter
        self._partial = bytearray()

    def receive(self, data: bytes) -> None:
        *ends, rest = data.split(self._delimiter)
        for end in ends:
            self.entries.append(Message(by=self.side, body=bytes(self._partial + end)))
            self._partial.clear()
        self._partial += rest
        if len(self._partial) > self.most:
            raise BODY.refusal("A message")

    def send(self, entry: Traffic) -> None:
        if isinstance(entry, Message):
            self.output += entry.body, self._delimiter
        elif isinstance(entry, End):
            self.finished = True

    def lose(self, error: Exception | None) -> None:
        if self._partial:
            self.receive(self._delimiter)
        self.entries.append(End(by=self.side))
