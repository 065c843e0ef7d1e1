"""Reading the text in a picture, with the `ocr` extra. Nothing is downloaded or sent."""

import io
import os
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from math import ceil, floor
from pathlib import Path
from typing import Any, NamedTuple

from stillframe._core.evidence.base.errors import BadInput

INSTALL_HINT = 'Reading screenshots needs the `ocr` extra. In a clone, run: pip install ".[ocr]"'

# RapidOCR shrinks a picture to 2,000 pixels a side, which would blur a whole page's screenshot.
_STRIP_HEIGHT = 1600
_OVERLAP = 150
_MIN_SIDE = 8


class TextBox(NamedTuple):
    """A line of text, and the rectangle around it in the picture's pixels from the top left."""

    text: str
    x: int
    y: int
    width: int
    height: int


def available() -> bool:
    """Whether the extra is installed. This does not load it, which takes about a second."""
    return all(find_spec(name) for name in ("rapidocr", "onnxruntime"))


def read_text(image: bytes) -> list[TextBox]:
    """The lines of text in a picture, from top to bottom.

    A screenshot takes a few seconds. Small or covered text can be missed or misread, so the
    absence of a text here does not prove its absence from the picture.
    """
    engine = _engine()
    pictures = import_module("PIL.Image")
    try:
        picture = pictures.open(io.BytesIO(image)).convert("RGBA")
    except (OSError, ValueError, SyntaxError, pictures.DecompressionBombError):
        raise BadInput("This is not a picture, or it is damaged or too large to read.") from None
    page = pictures.alpha_composite(pictures.new("RGBA", picture.size, "white"), picture)
    return [
        line
        for top, bottom, strip in _strips(page.convert("RGB"))
        for line in _read_strip(engine, strip, max(top - _OVERLAP, 0))
        if top <= line.y + line.height // 2 < bottom
    ]


def _strips(page: Any) -> Iterator[tuple[int, int, Any]]:
    """Each strip's top and bottom, and its picture with a margin so that no line is cut."""
    for top in range(0, page.height, _STRIP_HEIGHT):
        bottom = top + _STRIP_HEIGHT
        edges = (0, max(top - _OVERLAP, 0), page.width, min(bottom + _OVERLAP, page.height))
        yield top, bottom, page.crop(edges)


def _read_strip(engine: Any, strip: Any, offset: int) -> Iterator[TextBox]:
    if min(strip.size) < _MIN_SIDE:
        return
    found = engine(strip)
    for index, text in enumerate(getattr(found, "txts", None) or ()):
        xs, ys = zip(*found.boxes[index], strict=True)
        x, y = floor(min(xs)), floor(min(ys))
        yield TextBox(text, x, y + offset, ceil(max(xs)) - x, ceil(max(ys)) - y)


@cache
def _engine() -> Any:
    if not available():
        raise BadInput(INSTALL_HINT)
    # ONNX Runtime reports its use to Microsoft unless this is set before it is loaded.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import_module("onnxruntime").disable_telemetry_events()
    rapidocr = import_module("rapidocr")
    settings: dict[str, Any] = {"Global.log_level": "critical", "Global.use_cls": False}
    # The models come in the wheel. Given their paths, RapidOCR never tries to download one.
    models = Path(rapidocr.__path__[0], "models")
    for part in ("Det", "Cls", "Rec"):
        path = min(models.glob(f"*_{part.lower()}_*.onnx"), default=None)
        if path is None:
            raise BadInput(f"{models} lacks a model. Install the package rapidocr again.")
        settings[f"{part}.model_path"] = str(path)
    return rapidocr.RapidOCR(params=settings)
