"""Whether a picture shows a page as a layout has it: the page may have changed or moved since."""

from importlib import import_module
from math import ceil
from typing import Any

from stillframe._core.evidence.base.pixels import Region
from stillframe._core.redact.pictures.layout import Layout
from stillframe._core.redact.pictures.lines import overlap

_MIN_CONTRAST = 24
_CELL = 16
_MIN_CORNERS_PER_CELL = 10
_MAX_STRAY_CELLS = 0.05
_MAX_MISFITS = 0.1
_MAX_EDGE_DENSITY = 0.4


class Ink:
    """The corners and curves in a picture. Letters have many, and borders and fills have few."""

    def __init__(self, image: Any) -> None:
        chops = import_module("PIL.ImageChops")
        grey = image.convert("L")
        across, down = (chops.difference(grey, chops.offset(grey, *by)) for by in ((1, 0), (0, 1)))
        self._mask = chops.darker(across, down).point(lambda it: 255 * (it > _MIN_CONTRAST))
        self._cell_count = len(_find_busy_cells(self._mask))

    def find_strays(self, layout: Layout) -> list[Region] | None:
        """What may be text where the layout has none. None if the two do not fit."""
        rest = self._mask.copy()
        known = [region for _, region in (*layout.lines, *layout.fields)]
        for region in (*known, *layout.secret_fields, *layout.drawings):
            rest.paste(0, _to_edges(region.padded(2, 2)))
        strays = _find_busy_cells(rest)
        # A line with no ink at all can be hidden by its style, or lie behind a dialog.
        inked = [fit for _, region in layout.lines if (fit := self.fits(region)) is not None]
        if (
            not inked
            or len(strays) > _MAX_STRAY_CELLS * self._cell_count
            or inked.count(False) > _MAX_MISFITS * len(inked)
        ):
            return None
        return [cell.padded(_CELL, _CELL / 2) for cell in strays]

    def fits(self, line: Region, may_be_cut: bool = False) -> bool | None:
        """Whether ink reaches both ends of a line's box, and stays in it. None if it has none."""
        seen = overlap(line, Region(0, 0, *self._mask.size))
        if not seen or seen.height < line.height * 0.8:
            return True
        ink = self._mask.crop(_to_edges(seen)).getbbox()
        if not ink:
            return None
        edges = (seen._replace(y=y, height=1) for y in (line.y - 1, line.y + line.height + 1))
        is_inside = max(map(self._density, edges)) <= _MAX_EDGE_DENSITY * self._density(seen)
        is_whole = ink[2] - ink[0] + 1.2 * line.height >= seen.width
        # A narrow cell can cut a line short with an ellipsis, and its box then runs on.
        return bool(is_inside and (is_whole or (may_be_cut and ink[0] < line.height / 2)))

    def _density(self, region: Region) -> float:
        part = self._mask.crop(_to_edges(region))
        return float(part.histogram()[255] / (part.width * part.height))


def _find_busy_cells(mask: Any) -> list[Region]:
    cells = mask.reduce(_CELL)
    least = 255 * _MIN_CORNERS_PER_CELL / _CELL**2
    return [
        Region(at % cells.width * _CELL, at // cells.width * _CELL, _CELL, _CELL)
        for at, level in enumerate(cells.tobytes())
        if level >= least
    ]


def _to_edges(region: Region) -> tuple[int, int, int, int]:
    x, y, width, height = region
    return int(x), int(y), ceil(x + width), ceil(y + height)
