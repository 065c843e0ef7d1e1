import io
import sys

import pytest
from PIL import Image, ImageDraw, ImageFont

from stillframe._core.evidence.base import ocr
from stillframe._core.evidence.base.errors import BadInput


def picture(size, lines):
    """A PNG with a transparent ground, and the rectangle of each line that is drawn on it."""
    page = Image.new("RGBA", size)
    pen = ImageDraw.Draw(page)
    font = ImageFont.load_default(22)
    for corner, text in lines.items():
        pen.text(corner, text, "black", font)
    saved = io.BytesIO()
    page.save(saved, "PNG")
    return saved.getvalue(), [pen.textbbox(corner, text, font) for corner, text in lines.items()]


def test_each_line_of_a_tall_page_is_read_once_with_its_box():
    lines = {(40, 30): "Total: $190.98", (300, 1588): "Order 4471", (90, 1800): "Thank you"}
    image, drawn = picture((740, 1900), lines)
    found = ocr.read_text(image)
    assert [line.text for line in found] == list(lines.values())
    for line, edges in zip(found, drawn, strict=True):
        box = (line.x, line.y, line.x + line.width, line.y + line.height)
        assert box == pytest.approx(edges, abs=10)


@pytest.mark.parametrize("size", [(1, 1), (200, 200)])
def test_a_blank_picture_has_no_text(size):
    assert ocr.read_text(picture(size, {})[0]) == []


def test_what_is_no_picture_is_refused():
    with pytest.raises(BadInput, match="not a picture"):
        ocr.read_text(b"version https://git-lfs.github.com/spec/v1\n")


def test_a_missing_extra_gives_a_hint(monkeypatch):
    ocr._engine.cache_clear()
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    assert not ocr.available()
    with pytest.raises(BadInput, match=r"`ocr` extra .* install .*rapidocr"):
        ocr.read_text(b"")


def test_an_extra_that_does_not_load_is_explained(monkeypatch, tmp_path):
    ocr._engine.cache_clear()
    (tmp_path / "rapidocr.py").write_text("raise ImportError('libGL.so.1: cannot open')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "rapidocr", raising=False)
    with pytest.raises(BadInput, match=r"does not load: libGL"):
        ocr.read_text(b"")
