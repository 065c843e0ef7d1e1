"""Reading the text in a picture, with the `ocr` extra. Nothing is downloaded or sent."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from math import ceil, floor
from pathlib import Path
from typing import Any, NamedTuple

from stillframe._core.evidence.base import optional
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.pixels import Region, Undecodable, open_picture

# RapidOCR shrinks a picture to 2,000 pixels a side, which would blur a whole page's screenshot.
_STRIP_HEIGHT = 1600
_OVERLAP = 150
_MIN_SIDE = 8
_MIN_CONTRAST = 16


class TextBox(NamedTuple):
    """A line of text, and the rectangle around it in the picture's pixels from the top left."""

    text: str
    x: int
    y: int
    width: int
    height: int
    centres: tuple[int, ...] = ()
    """The x of each character that is not a space, where that is known."""


def available() -> bool:
    """Whether the extra is installed. This does not load it, which takes about a second."""
    return optional.OCR.is_installed()


def read_text(image: bytes) -> list[TextBox]:
    """The lines of text in a picture, from top to bottom.

    A screenshot takes a few seconds. Small or covered text can be missed or misread, so the
    absence of a text here does not prove its absence from the picture.
    """
    _engine()
    try:
        return read_lines(open_picture(image))
    except Undecodable:
        raise BadInput("This is not a picture, or it is damaged or too large to read.") from None


def read_lines(page: Any) -> list[TextBox]:
    """The same for a Pillow image in RGB."""
    return [
        line
        for top, bottom, strip in _strips(page)
        for line in _read_strip(_engine(), strip, max(top - _OVERLAP, 0))
        if top <= line.y + line.height // 2 < bottom
    ]


def find_qr_codes(page: Any) -> list[Region]:
    """Where a Pillow image has QR codes, whether or not they can be decoded."""
    opencv = import_module("cv2")  # It comes with RapidOCR.
    grey = import_module("numpy").asarray(page.convert("L"))
    regions: list[Region] = []
    for image in grey, ~grey:  # A dark theme can turn a code's colours round.
        # Each of the two detectors misses some codes that the other finds.
        for detector in opencv.QRCodeDetectorAruco(), opencv.QRCodeDetector():
            with suppress(opencv.error):
                is_found, codes = detector.detectMulti(image)
                regions += map(_enclose, codes if is_found else ())
    return regions


def _strips(page: Any) -> Iterator[tuple[int, int, Any]]:
    """Each strip's top and bottom, and its picture with a margin so that no line is cut."""
    for top in range(0, page.height, _STRIP_HEIGHT):
        bottom = top + _STRIP_HEIGHT
        edges = (0, max(top - _OVERLAP, 0), page.width, min(bottom + _OVERLAP, page.height))
        yield top, bottom, page.crop(edges)


def _read_strip(engine: Any, strip: Any, offset: int) -> Iterator[TextBox]:
    if min(strip.size) < _MIN_SIDE:
        return
    found = getattr(engine(strip, use_rec=False), "boxes", None)
    for corners in () if found is None else found:
        line, (x, y, width, height) = _crop_to_ink(strip, _enclose(corners))
        text, centres = _recognise(line.size, line.tobytes())
        if text.strip():
            xs = tuple([round(x + width / 2 + centre) for centre in centres])
            yield TextBox(text, int(x), int(y) + offset, int(width), int(height), xs)


def _enclose(corners: Any) -> Region:
    xs, ys = zip(*corners, strict=True)
    x, y = floor(min(xs)), floor(min(ys))
    return Region(x, y, ceil(max(xs)) - x, ceil(max(ys)) - y)


def _crop_to_ink(strip: Any, found: Region) -> tuple[Any, Region]:
    """The line on a plain margin, and where it is. The same text then gives the same pixels."""
    x, y, width, height = found
    line = strip.crop((x, y, x + width, y + height))
    _, background = max(line.getcolors(line.width * line.height))
    images = import_module("PIL.Image")
    plain = images.new("RGB", line.size, background)
    difference = import_module("PIL.ImageChops").difference(line, plain).convert("L")
    ink = difference.point(lambda level: level > _MIN_CONTRAST).getbbox() or (0, 0, *line.size)
    line = line.crop(ink)
    margin = line.height // 5 + 1
    padded = import_module("PIL.ImageOps").expand(line, margin, background)
    return padded, Region(x + ink[0], y + ink[1], *line.size)


# Reading the lines is two thirds of the work, and a run's screenshots share most of theirs.
@lru_cache(maxsize=1024)
def _recognise(size: tuple[int, int], rgb: bytes) -> tuple[str, tuple[float, ...]]:
    """A line's text, and how far the centre of each character is from that of the line."""
    width, height = size
    bgr = import_module("numpy").frombuffer(rgb, "uint8").reshape(height, width, 3)[..., ::-1]
    found = _engine().recognize_txt([bgr])
    [text], [words] = found.txts, found.word_results
    columns = [column for word in words.word_cols for column in word]
    if not columns or len(columns) != len("".join(text.split())):
        return text, ()
    return text, tuple([((it + 0.5) / words.line_txt_len - 0.5) * width for it in columns])


@cache
def _engine() -> Any:
    if not available():
        raise BadInput(optional.OCR.hint())
    # ONNX Runtime reports its use to Microsoft unless this is set before it is loaded.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import_module("onnxruntime").disable_telemetry_events()
        rapidocr = import_module("rapidocr")
        reader_class = rapidocr.RapidOCR  # This loads OpenCV, which needs the system's libGL.
    except ImportError as error:
        raise BadInput(
            f"The `ocr` extra is installed, but it does not load: {error}. Install what is "
            "missing, or uninstall the package rapidocr to go on without OCR."
        ) from None
    settings: dict[str, Any] = {
        "Global.log_level": "critical",
        "Global.use_cls": False,
        "Global.return_word_box": True,
        "Rec.rec_img_shape": [3, 48, 96],  # Or each short word is padded to 320 pixels.
    }
    # The models come in the wheel. Given their paths, RapidOCR never tries to download one.
    models = Path(rapidocr.__path__[0], "models")
    for part in ("Det", "Cls", "Rec"):
        path = min(models.glob(f"*_{part.lower()}_*.onnx"), default=None)
        if path is None:
            raise BadInput(f"{models} lacks a model. Install the package rapidocr again.")
        settings[f"{part}.model_path"] = str(path)
    return reader_class(params=settings)
