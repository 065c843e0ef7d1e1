"""Logging the input from a pipe or a file, in pieces of whole lines."""

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import Facts
from stillframe._core.evidence.datamodel.events import Note, to_entry
from stillframe._core.evidence.seal.values import is_binary
from stillframe._core.evidence.stdin import PIECE_TOPIC, InputPiece, encode_binary
from stillframe._core.recorder.log import UNRECORDED_PREFIX, EntryLog
from stillframe._core.recorder.process.streams import OutputPosition

PIECE_SIZE = 1 << 20


class Transcript:
    def __init__(self, log: EntryLog) -> None:
        self.is_full = False
        self._log = log
        self._room = BODY.value
        self._data = bytearray()
        self._waits: list[tuple[int, int]] = []
        self._prompt_end = ""
        self._is_binary = False

    def add(self, data: bytes, waited_until: OutputPosition | None = None) -> None:
        """Add what the agent has read. If it came after a pause, say how far the output was."""
        if self.is_full or not data:
            return
        if len(data) > self._room:
            self.flush()
            self.is_full = True
            text = f"{UNRECORDED_PREFIX}{BODY.refusal('The standard input')}"
            self._log.add([to_entry(Note(by="stillframe", tap="stdin", text=text))])
            return
        if waited_until:
            if not self._data:
                self._prompt_end = waited_until.prompt_end
            self._waits.append((len(self._data), waited_until.lines))
        self._room -= len(data)
        self._data += data
        if len(self._data) >= PIECE_SIZE and b"\n" in data:
            self.flush_lines()

    def flush_lines(self) -> None:
        if size := self._data.rfind(b"\n") + 1:
            self._log_piece(size, ends=False)

    def flush(self, *, ends: bool = False) -> None:
        if not self.is_full and (self._data or ends):
            self._log_piece(len(self._data), ends=ends)

    def _log_piece(self, size: int, *, ends: bool) -> None:
        data = bytes(self._data[:size])
        self._is_binary = self._is_binary or is_binary(data)
        piece = InputPiece(
            text="" if self._is_binary else data.decode(errors="surrogateescape"),
            binary=encode_binary(data) if self._is_binary and data else "",
            ends=ends,
            waits=tuple(wait for wait in self._waits if wait[0] < size),
            prompt_end=self._prompt_end,
        )
        self._log.add([Facts.of(PIECE_TOPIC, piece)])
        del self._data[:size]
        self._waits = [(offset - size, lines) for offset, lines in self._waits if offset >= size]
        self._prompt_end = ""
