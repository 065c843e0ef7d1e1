"""Styled text of any length. All recorded text enters here, and is made harmless as it does."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import Self

from stillframe._core.evidence.base.text import escape_controls
from stillframe._core.evidence.seal.holes import HOLE, OPEN, unescaped
from stillframe.tui import looks


class Document:
    def __init__(self, *, has_holes: bool = False) -> None:
        """Only in a public text is a hole a hole. In a private one, a page wrote those signs."""
        self._has_holes = has_holes
        self._pieces: list[str] = []
        self._starts: list[int] = []
        self._styles: list[str] = []
        self.size = 0
        self.chosen: int | None = None
        """Where the line that gets a pointer starts."""
        self.opens_at = 0

    @cached_property
    def text(self) -> str:
        """Nothing can be added once this is read."""
        pieces, self._pieces = self._pieces, []
        return "".join(pieces).removesuffix("\n")

    def add(self, text: str, style: str = "") -> Self:
        if not (self._has_holes and OPEN in text):
            return self._append(text, style)
        end = 0
        for hole in HOLE.finditer(text):
            self._append(unescaped(text[end : hole.start()]), style)._append(hole[0], looks.HOLE)
            end = hole.end()
        return self._append(unescaped(text[end:]), style)

    def line(self, text: str = "", style: str = "") -> Self:
        return self.add(text, style).add("\n")

    def field(self, name: str, value: object, style: str = "", width: int = 10) -> Self:
        """A named value, or nothing where there is none."""
        return self.add(f"{name:{width}} ", looks.LABEL).line(str(value), style) if value else self

    def choose(self, text: str, place: tuple[int, int] | None, style: str = "") -> Self:
        """Add lines, with a part of them marked as chosen."""
        if not place:
            return self.line(text, style)
        self.chosen = self.add(text[: place[0]], style).size
        return self.add(text[slice(*place)], looks.CHOSEN).line(text[place[1] :], style)

    def styles(self, start: int, end: int) -> Iterator[tuple[int, int, str]]:
        for index in range(max(0, bisect_right(self._starts, start) - 1), len(self._starts)):
            if self._starts[index] >= end:
                return
            until = self._starts[index + 1] if index + 1 < len(self._starts) else end
            if style := self._styles[index]:
                yield self._starts[index], until, style

    def _append(self, text: str, style: str) -> Self:
        if text:
            self._pieces.append(escape_controls(text))
            self._starts.append(self.size)
            self._styles.append(style)
            self.size += len(self._pieces[-1])
        return self
