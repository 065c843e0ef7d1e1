"""Decoding a picture's file with Pillow, which a phone may lack."""

import io
import warnings
from importlib import import_module
from typing import Any, NamedTuple

MAX_SIDE = 1 << 15
MAX_PIXELS = 1 << 25
"""A few kilobytes of PNG can hold gigabytes of pixels. Bundles have these two limits too."""

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")


class Region(NamedTuple):
    """A rectangle in a picture, in pixels from its top left corner."""

    x: float
    y: float
    width: float
    height: float

    def padded(self, sides: float, top_and_bottom: float) -> "Region":
        x, y, width, height = self
        return Region(x - sides, y - top_and_bottom, width + 2 * sides, height + 2 * top_and_bottom)


class Pixels(NamedTuple):
    width: int
    height: int
    rgb: bytes
    """Three bytes for each pixel, row by row from the top."""


class Undecodable(ValueError):
    """Its message says why, and ends the sentence "It has no pixels, because ..."."""


def is_within_limits(width: int, height: int) -> bool:
    return 0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE and width * height <= MAX_PIXELS


def open_picture(file: bytes) -> Any:
    """A Pillow image in RGB. What is transparent is on white, as a viewer would show it."""
    try:
        images = import_module("PIL.Image")
    except ImportError:
        raise Undecodable("Pillow is not installed") from None
    try:
        with warnings.catch_warnings(action="ignore"):
            image = images.open(io.BytesIO(file), formats=_FORMATS)
            if not is_within_limits(*image.size):
                raise images.DecompressionBombError
            is_animated = getattr(image, "is_animated", False)
            image.load()
            if image.has_transparency_data:
                white = images.new("RGBA", image.size, "white")
                image = images.alpha_composite(white, image.convert("RGBA"))
            image = image if image.mode == "RGB" else image.convert("RGB")
    except images.DecompressionBombError:
        raise Undecodable("it is too large") from None
    except MemoryError:
        raise
    except (
        Exception
    ):  # Any page can send a picture, and Pillow's decoders raise errors of all kinds.
        raise Undecodable("its file is damaged") from None
    if is_animated:
        raise Undecodable("it is animated")
    return image


def decode_pixels(file: bytes) -> Pixels:
    image = open_picture(file)
    return Pixels(image.width, image.height, image.tobytes())
