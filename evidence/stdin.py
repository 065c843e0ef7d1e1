"""What the agent was given on standard input, as Facts entries: its source, then its pieces."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.run import Run

SOURCE_TOPIC = "stdin source"
PIECE_TOPIC = "stdin"

T = TypeVar("T")

# As a binary body is sealed, so that `publish` hides it in the same way.
_BINARY_PREFIX = "data:application/octet-stream;base64,"
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|O?.)?")


class InputSource(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What standard input was. A run without one did not record its input."""

    kind: Literal["empty", "file", "pipe", "terminal"]
    size: tuple[int, int] = (0, 0)
    """A terminal's rows and columns."""
    terminal_outputs: tuple[int, ...] = ()
    """Which of the descriptors 1 and 2 were terminals too. Line editors look at those."""


class InputPiece(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Some of the input: whole lines where it can be, so that no secret is cut in two."""

    text: str = ""
    line_end: str = ""
    """The Enter key after typed text. It is kept apart, so that it stays if the text is hidden."""
    binary: str = ""
    ends: bool = False
    """The end of input follows. On a terminal that is Ctrl-D, and more can come after it."""
    waits: tuple[tuple[int, int], ...] = ()
    """Each offset at which the input paused, with the lines that the agent had printed by then."""
    prompt_end: str = ""
    """The last two bytes of the line that the agent was printing as the piece began, as Latin-1."""
    raw: bool = False
    """The terminal passed on each key at once, and left the editing to the agent."""
    secret: bool = False
    """It was typed, and neither the terminal nor the agent showed it."""

    @property
    def data(self) -> bytes:
        if self.binary.startswith(_BINARY_PREFIX) and self.binary.isascii():  # A hole is not.
            return b64decode(self.binary.removeprefix(_BINARY_PREFIX))
        return (self.binary or self.text + self.line_end).encode(errors="surrogateescape")

    @property
    def edited_text(self) -> str:
        """The text after Backspace, Ctrl-U and Ctrl-W. Other editing keys are left out."""
        if not self.raw:
            return self.text + self.line_end
        line = ""
        for key in _ESCAPE_SEQUENCE.sub("", self.text) + self.line_end:
            if key in "\b\x7f":
                line = line[:-1]
            elif key == "\x15":
                line = ""
            elif key == "\x17":
                line = line[: line.rstrip().rfind(" ") + 1]
            elif key in "\r\n":
                line += "\n"
            elif key >= " ":
                line += key
        return line


def encode_binary(data: bytes) -> str:
    return _BINARY_PREFIX + b64encode(data).decode()


def read_source(run: Run) -> InputSource | None:
    return next(_read(run, SOURCE_TOPIC, InputSource), None)


def read_pieces(run: Run) -> Iterator[InputPiece]:
    return _read(run, PIECE_TOPIC, InputPiece)


def readable_input(run: Run) -> str:
    """The input for people, with no passwords and no binary data."""
    parts: list[str] = []
    for piece in read_pieces(run):
        if piece.secret:
            parts.append("(typed with no echo)\n")
        elif not piece.binary:
            parts.append(piece.edited_text)
        elif parts[-1:] != ["(binary data)\n"]:
            parts.append("(binary data)\n")
    return "".join(parts).encode(errors="backslashreplace").decode()


def _read(run: Run, topic: str, kind: type[T]) -> Iterator[T]:
    for facts in run.facts(topic):
        try:
            yield msgspec.convert(facts, kind)
        except ValueError:  # In a bundle, a hole can stand for a field of any type.
            logger.debug("The facts on %s cannot be read", topic, exc_info=True)
