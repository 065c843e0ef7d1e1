"""Text on a screen, with the place of each character. Both OCR and a page's layout give this."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from stillframe._core.evidence.base.ocr import TextBox
from stillframe._core.evidence.base.pixels import Region


class Line(NamedTuple):
    text: str
    places: Sequence[Region | None]
    """For each character, a region that surely holds it. None for one that is not drawn."""
    region: Region

    def locate(self, start: int, end: int) -> list[Region]:
        """Where some of its characters are: one region for each line on the screen."""
        places = filter(None, self.places[max(start, 0) : end])
        return [enclose(group) for _, group in groupby(places, lambda place: place.y)]

    def list_outside(self, regions: Iterable[Region]) -> tuple[str, ...]:
        """The runs of words outside the regions. A region that only grazes the line is ignored."""
        middle = self.region.padded(0, -self.region.height / 3)
        near = [it for it in regions if overlap(it, middle)]

        def is_clear(word: re.Match[str]) -> bool:
            return not any(overlap(one, it) for one in self.locate(*word.span()) for it in near)

        runs = groupby(re.finditer(r"\S+", self.text), is_clear)
        return tuple(" ".join(word[0] for word in words) for clear, words in runs if clear)


def enclose(regions: Iterable[Region]) -> Region:
    edges = [(x, y, x + width, y + height) for x, y, width, height in regions]
    lefts, tops, rights, bottoms = zip(*edges, strict=True)
    return Region(min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops))


def overlap(one: Region, other: Region) -> Region | None:
    x, y = max(one.x, other.x), max(one.y, other.y)
    width = min(one.x + one.width, other.x + other.width) - x
    height = min(one.y + one.height, other.y + other.height) - y
    return Region(x, y, width, height) if width > 0 and height > 0 else None


def undivided_line(text: str, region: Region) -> Line:
    """A line in which any character may be anywhere."""
    return Line(text, [region] * len(text), region)


def line_from_ocr(box: TextBox) -> Line:
    region = Region(box.x, box.y, box.width, box.height).padded(2, 1)
    if not box.centres:
        return undivided_line(box.text, region)
    # A character ends before the centre of the next, which also takes in any that OCR dropped.
    centres = [region.x, *box.centres, region.x + region.width]
    spans = zip(centres, centres[2:], strict=False)
    places = (region._replace(x=left, width=max(right - left, 1)) for left, right in spans)
    return Line(box.text, [None if it.isspace() else next(places) for it in box.text], region)


def join_lines(lines: Sequence[Line], gap: str) -> Line:
    places: list[Region | None] = []
    for line in lines:
        places += [*line.places, *[None] * len(gap)]
    text = gap.join(line.text for line in lines)
    return Line(text, places[: len(text)], enclose(line.region for line in lines))


def join_rows(lines: Iterable[Line]) -> list[Line]:
    """Lines that are side by side as one, such as a label and its value."""
    return [join_lines(row, " ") for row in group_rows(lines)]


def join_screen(lines: Sequence[Line]) -> Line:
    """All of a screen as one text, with a line for each row. There must be a line."""
    return join_lines(join_rows(lines), "\n")


def group_rows(lines: Iterable[Line]) -> list[list[Line]]:
    """From top to bottom, and each from left to right."""
    ordered = sorted(lines, key=lambda line: _middle(line.region))
    rows = [ordered[:1]] if ordered else []
    for before, line in pairwise(ordered):
        height = min(before.region.height, line.region.height)
        if _middle(line.region) - _middle(before.region) > height / 2:
            rows.append([])
        rows[-1].append(line)
    return [sorted(row, key=lambda line: line.region.x) for row in rows]


def find_neighbour(line: Line, lines: Iterable[Line], direction: int) -> Line | None:
    """The line just below this one, or with a direction of -1, just above it."""
    region = line.region

    def distance(other: Line) -> float:
        return direction * (_middle(other.region) - _middle(region))

    near = [
        other
        for other in lines
        if region.height / 2 < distance(other) < 3 * region.height
        and overlap(region.padded(0, 3 * region.height), other.region)
    ]
    return min(near, key=distance, default=None)


def _middle(region: Region) -> float:
    return region.y + region.height / 2
