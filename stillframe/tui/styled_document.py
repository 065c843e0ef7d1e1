"""Styled text of any length, for a pager. Control characters are escaped as text is added."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Self

from stillframe._core.evidence.base.text import count, escape_controls
from stillframe._core.evidence.datamodel.describe import describe_hidden
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.seal.holes import HOLE, OPEN_BRACKET, unescape_brackets
from stillframe.tui import styles


class StyledDocument:
    """Built by appending pieces of text, each with a style. Offsets count characters of `text`."""

    def __init__(self, *, has_holes: bool = False) -> None:
        """Only redacted text has holes. In any other, ⟦…⟧ is something that a page wrote."""
        self._has_holes = has_holes
        self._pieces: list[str] = []
        self._piece_offsets: list[int] = []
        self._piece_styles: list[str] = []
        self.size = 0
        self.chosen_offset: int | None = None
        """Where the chosen element starts. The pager draws a pointer at that row."""
        self.initial_offset = 0
        """Where the pager scrolls to when it shows the document."""

    @cached_property
    def text(self) -> str:
        """The whole text. Nothing can be added once this has been read."""
        pieces, self._pieces = self._pieces, []
        if pieces:
            pieces[-1] = pieces[-1].removesuffix("\n")
        return "".join(pieces)

    def add(self, text: str, style: str = "") -> Self:
        if not (self._has_holes and OPEN_BRACKET in text):
            return self._append(text, style)
        end = 0
        for hole in HOLE.finditer(text):
            self._append(unescape_brackets(text[end : hole.start()]), style)
            self._append(hole[0], styles.HOLE)
            end = hole.end()
        return self._append(unescape_brackets(text[end:]), style)

    def add_line(self, text: str = "", style: str = "") -> Self:
        return self.add(text, style).add("\n")

    def add_field(self, name: str, value: object, style: str = "", width: int = 10) -> Self:
        """Add a line with a name, padded to `width`, and its value. An empty value adds nothing."""
        if value:
            self.add(f"{name:{width}} ", styles.LABEL).add_line(str(value), style)
        return self

    def add_with_chosen(self, text: str, span: tuple[int, int] | None, style: str = "") -> Self:
        """Add lines, and mark a span of them as the chosen element."""
        if span is None:
            return self.add_line(text, style)
        start, end = span
        self.add(text[:start], style)
        self.chosen_offset = self.size
        return self.add(text[start:end], styles.CHOSEN).add_line(text[end:], style)

    def add_hidden(self, event: Event) -> None:
        """Add a line on what a bundle hides of an event, if it hides any part whole."""
        if hidden := describe_hidden(event):
            self.add_line(hidden, styles.FAINT)

    def add_fold(self, number: int, noun: str) -> None:
        self.add_line(f"⋯ {count(number, noun)} as before", styles.FAINT)

    def open_at(self, offset: int) -> None:
        self.initial_offset = offset

    def styled_spans(self, start: int, end: int) -> Iterator[tuple[int, int, str]]:
        """Yield the start, end and style of each styled piece that overlaps a range."""
        offsets = self._piece_offsets
        for index in range(max(0, bisect_right(offsets, start) - 1), len(offsets)):
            if offsets[index] >= end:
                return
            piece_end = offsets[index + 1] if index + 1 < len(offsets) else end
            if style := self._piece_styles[index]:
                yield offsets[index], piece_end, style

    def _append(self, text: str, style: str) -> Self:
        if text:
            escaped = escape_controls(text)
            self._pieces.append(escaped)
            self._piece_offsets.append(self.size)
            self._piece_styles.append(style)
            self.size += len(escaped)
        return self


class PaneContent(NamedTuple):
    document: StyledDocument
    title: str
    subtitle: str = ""
    is_only_address: bool = False
    """Whether a page pane has nothing that the picture's caption would not say."""
