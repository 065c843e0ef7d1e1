import base64
import io
import re
import sys
import tempfile
from pathlib import Path

import PIL.Image
import pytest
from textual.widgets import Static

from stillframe._core.evidence.datamodel.entries import Facts
from stillframe._core.evidence.datamodel.events import (
    Box,
    Effect,
    Element,
    Image,
    Prompt,
    Response,
    Snapshot,
    Step,
    Turn,
    to_entry,
)
from stillframe._core.evidence.datamodel.inspections import SECRET_FIELDS_TOPIC, SecretFields
from stillframe.tui.picture_drawing import OUTLINE_COLOUR, place_boxes
from stillframe.tui.step_pictures import list_pictures
from tests.fixtures.viewer import asking

BOX = Box(100, 50, 80, 30)
BUY = Element(role="button", name="Buy", box=BOX)


def blank(width, height):
    PIL.Image.new("RGB", (width, height), "white").save(png := io.BytesIO(), "PNG")
    return Image(url=f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}")


def find_outline(pixels):
    """The edges of the outline's colour."""
    green = pixels.convert("RGB").getchannel("G")
    return green.point(lambda level: level == OUTLINE_COLOUR[1]).getbbox()


@pytest.fixture
def seen(shop, tmp_path, monkeypatch):
    """A step on a screen with two pixels for each CSS pixel. There is no browser."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "linux")
    for name in "DISPLAY", "WAYLAND_DISPLAY", "BROWSER":
        monkeypatch.delenv(name, raising=False)
    text = "\n".join(['button "Buy"', *(f"text: Line {number}" for number in range(30))])
    shop(
        Facts.of(SECRET_FIELDS_TOPIC, SecretFields(viewport=(400, 250))),
        to_entry(Snapshot(url="https://shop.example/", text=text, image=blank(800, 500))),
        *asking(1, "Goal: buy it", "click Buy"),
        to_entry(Effect(action="click", element=BUY)),
        name="seen",
    )


def test_a_small_terminal_has_the_outlined_picture_the_page_and_the_keys(seen, view):
    @view("seen")
    async def _(screen):
        await screen.until("w opens it")
        colours = {it.style.color for row in screen._strips for it in row if "▀" in it.text}
        assert OUTLINE_COLOUR in {colour.triplet for colour in colours}
        assert screen.text.index("Picture") < screen.text.index("Page")
        assert "Line 5" in screen.text
        assert re.search(r"\[ \] Slice  h Hide .* q Quit$", screen.text)
        assert "--stills" not in screen.text


def test_with_no_browser_the_outlined_file_is_named(seen, view):
    @view("seen", size=(200, 24))
    async def viewer(screen):
        await screen.press("w")
        path = Path(re.search(r"No browser was found\. The file is (\S+)", screen.text)[1])
        assert find_outline(PIL.Image.open(path)) == pytest.approx((200, 100, 360, 160), abs=3)
        assert path.stat().st_mode & 0o077 == 0

    assert "Delete them with: rm " in viewer.workspace.close()[0]


def test_the_report_opens_in_the_browser_at_the_step(seen, view, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setenv("BROWSER", "any")
    monkeypatch.setattr("webbrowser.open", lambda url: opened.append(url) or True)

    @view("seen")
    async def _(screen):
        await screen.press("v", "W")
        assert not opened
        await screen.press("v", "W")

    [report] = tmp_path.glob("*.html")
    assert opened == [report.as_uri()]
    assert '"#run-1-step-1"' in report.read_text()


def test_a_comparison_opens_its_pictures_too(seen, shop, view):
    @view("seen", against=[shop(name="books")])
    async def viewer(screen):
        await screen.until("They first part")
        await screen.until("[ Buy ]")
        await screen.press("w")

    assert [path.suffix for path in viewer.workspace.written_files] == [".png"]


def test_a_terminal_with_graphics_gets_the_pixels(seen, view):
    drawn = []

    @view("seen", graphics=lambda pixels: drawn.append(pixels) or Static("real pixels"))
    async def _(screen):
        await screen.until("real pixels")
        assert find_outline(drawn[-1]) == pytest.approx((200, 100, 360, 160), abs=3)


@pytest.mark.parametrize(
    ("size", "viewport", "regions"),
    [
        ((400, 250), None, [BOX]),
        ((1200, 750), (400, 250), [(300, 150, 240, 90)]),
        ((200, 125), (400, 250), [(50, 25, 40, 15)]),
        ((400, 3000), (400, 250), []),
        ((90, 40), None, []),
    ],
)
def test_a_box_is_scaled_to_its_picture_or_left_out(size, viewport, regions):
    assert place_boxes([BOX], size, viewport) == regions


def test_nothing_is_outlined_after_the_page_may_have_changed():
    before, after = Snapshot(image=Image(url="before")), Snapshot(image=Image(url="after"))
    field = Element(role="textbox", box=Box(1, 2, 3, 4))
    effects = [Effect(action="click", element=it) for it in (field, BUY, field)]
    pictures = list_pictures(Step(1, (before, Response(), *effects, after)))
    assert [(it.image.url, it.boxes) for it in pictures] == [
        ("before", [field.box, BOX]),
        ("after", []),
    ]


def test_a_picture_in_a_prompt_leads_only_in_the_step_that_added_it():
    old = Turn(role="user", images=(Image(url="old"),))
    turns = old, Turn(role="assistant"), Turn(role="user")
    assert [it.image.url for it in list_pictures(Step(1, (Prompt(messages=(old,)),)))] == ["old"]
    assert list_pictures(Step(2, (Prompt(messages=turns),))) == []


def test_a_damaged_picture_says_so_and_an_address_is_never_fetched(shop, view):
    images = blank(80, 40), Image(url=blank(80, 40).url[:60]), Image(url="https://shop.example/a")
    shop(*(to_entry(Snapshot(image=image)) for image in images), name="seen")

    @view("seen", size=(80, 8))
    async def _(screen):
        await screen.press("s")
        await screen.until("▀▀▀")
        await screen.press("j")
        await screen.until("its file is damaged")
        await screen.press("j")
        assert "only this picture's address" in screen.text


def test_a_run_with_no_pictures_says_once_how_to_get_them(shop, view):
    shop(series="plain")
    shop(series="plain")

    @view("plain")
    async def _(screen):
        await screen.press("enter")
        assert "--stills" in screen.text
        assert "─ Picture" not in screen.text
        await screen.press("escape", "j", "enter")
        assert "--stills" not in screen.text
