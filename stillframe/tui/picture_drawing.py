"""Decodes a step's picture and outlines its elements, as pixels or as coloured half blocks.

This is slow, so it is called from background jobs. Pillow is imported only then.
"""

import base64
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from itertools import groupby
from typing import Any, NamedTuple

from rich.color import Color
from rich.segment import Segment
from rich.style import Style

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.pixels import Region, Undecodable, open_picture
from stillframe._core.evidence.datamodel.events import Box
from stillframe._core.evidence.run import Run
from stillframe.tui.step_pictures import StepPicture

OUTLINE_COLOUR = 255, 0, 80
_ASPECT_TOLERANCE = 0.05
"""A scroll bar may be in the picture and not in the viewport."""
_MIN_PIXELS_PER_BLOCK = 4


class DecodedPicture(NamedTuple):
    pixels: Any
    """A Pillow image."""
    regions: list[Region]
    """What to outline."""


class Viewports:
    """The sizes that a run's viewport had, in CSS pixels. They are read when first needed."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def at(self, time: float | None) -> tuple[float, float] | None:
        earlier = (size for noted, size in reversed(self._sizes) if noted <= (time or 0))
        match next(earlier, None):
            case [int(width), int(height)] if width > 0 and height > 0:
                return width, height
        return None

    @cached_property
    def _sizes(self) -> list[tuple[float, Any]]:
        from stillframe._core.evidence.report.records import read_viewports  # Slow to import.

        return list(read_viewports(self.run))


def read_file(picture: StepPicture) -> bytes:
    """A picture that the recording lacks is never fetched."""
    if reason := picture.why_absent:
        raise BadInput(reason)
    try:
        return base64.urlsafe_b64decode(picture.image.url.partition(",")[2])
    except ValueError:
        raise BadInput("This picture cannot be drawn, because its file is damaged.") from None


def decode(picture: StepPicture, viewports: Viewports) -> DecodedPicture:
    try:
        pixels = open_picture(read_file(picture))
    except Undecodable as error:
        raise BadInput(f"This picture cannot be drawn, because {error}.") from None
    viewport = viewports.at(picture.time) if picture.boxes else None
    return DecodedPicture(pixels, place_boxes(picture.boxes, pixels.size, viewport))


def place_boxes(
    boxes: Sequence[Box], size: tuple[int, int], viewport: tuple[float, float] | None
) -> list[Region]:
    """A box is in CSS pixels, and a picture can have more or fewer of its own for each.

    A picture of another shape than the viewport, such as that of a whole long page, gets none.
    """
    across, down = (size[0] / viewport[0], size[1] / viewport[1]) if viewport else (1, 1)
    if abs(across / down - 1) >= _ASPECT_TOLERANCE:
        return []
    regions = (Region(*(pixels * max(across, down) for pixels in box)) for box in boxes)
    return [it for it in regions if -it.width < it.x < size[0] and -it.height < it.y < size[1]]


def draw_outlines(picture: DecodedPicture) -> Any:
    """A copy of the Pillow image, with the outlines."""
    pixels = picture.pixels.copy()
    thickness = max(2, pixels.width // 320)
    _draw_rectangles(pixels, [it.padded(thickness, thickness) for it in picture.regions], thickness)
    return pixels


def draw_blocks(picture: DecodedPicture, columns: int, rows: int) -> list[tuple[Segment, ...]]:
    """Each cell shows two pixels. They are so few that blank margins are left out."""
    left, top, right, bottom = content = _find_content(picture)
    scale = min(columns / (right - left), 2 * rows / (bottom - top), 1 / _MIN_PIXELS_PER_BLOCK)
    whole = picture.pixels
    width = max(1, min(columns, round(whole.width * scale)))
    height = 2 * max(1, min(rows, round(whole.height * scale / 2)))
    # What room is left over shows the margins after all.
    left = max(0, min(content[0], whole.width - width / scale))
    top = max(0, min(content[1], whole.height - height / scale))
    shown = (
        left,
        top,
        min(whole.width, left + width / scale),
        min(whole.height, top + height / scale),
    )
    small = whole.resize((width, height), import_module("PIL.Image").Resampling.BOX, shown)
    regions = [
        Region((x - left) * scale, (y - top) * scale, across * scale, down * scale).padded(0.5, 0.5)
        for x, y, across, down in picture.regions
    ]
    _draw_rectangles(small, regions, 1)
    return [_draw_row(small, y) for y in range(0, height, 2)]


def _find_content(picture: DecodedPicture) -> tuple[float, float, float, float]:
    """The edges of all that is outlined, or has another colour than the last corner."""
    width, height = picture.pixels.size
    small = picture.pixels.reduce(_MIN_PIXELS_PER_BLOCK)
    blank = import_module("PIL.Image").new("RGB", small.size, small.getpixel((-1, -1)))
    found = import_module("PIL.ImageChops").difference(small, blank).getbbox()
    if found is None:
        return 0, 0, width, height
    edges = [tuple(edge * _MIN_PIXELS_PER_BLOCK for edge in found)]
    edges += [(x, y, x + across, y + down) for x, y, across, down in picture.regions]
    lefts, tops, rights, bottoms = zip(*edges, strict=True)
    margin = width / 50
    return (
        max(0, min(lefts) - margin),
        max(0, min(tops) - margin),
        min(width, max(rights) + margin),
        min(height, max(bottoms) + margin),
    )


def _draw_rectangles(pixels: Any, regions: Sequence[Region], thickness: int) -> None:
    pen = import_module("PIL.ImageDraw").Draw(pixels)
    for x, y, width, height in regions:
        corners = x, y, x + max(0, width), y + max(0, height)
        pen.rectangle(corners, outline=OUTLINE_COLOUR, width=thickness)


def _draw_row(pixels: Any, y: int) -> tuple[Segment, ...]:
    cells = ((pixels.getpixel((x, y)), pixels.getpixel((x, y + 1))) for x in range(pixels.width))
    return tuple(
        Segment(
            "▀" * len(list(same)), Style.from_color(Color.from_rgb(*upper), Color.from_rgb(*lower))
        )
        for (upper, lower), same in groupby(cells)
    )
