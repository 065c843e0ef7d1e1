"""The screen that draws a step's screenshots. It never fetches one that the recording lacks."""

import base64
import io
import logging
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import ClassVar

from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widget import Widget

from stillframe._core.evidence.base import optional
from stillframe._core.evidence.datamodel.events import Image
from stillframe._core.evidence.seal.holes import HOLE
from stillframe.tui import styles
from stillframe.tui.bindings import bind
from stillframe.tui.screens.base import BaseScreen

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")


class _CannotDraw(Exception):
    """Its message tells the user why."""


class ScreenshotsScreen(BaseScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("j", "move(1)", "Next picture", "Picture", "j k"),
        bind("k", "move(-1)", "Previous picture"),
        Binding("down,right", "move(1)", show=False),
        Binding("up,left", "move(-1)", show=False),
        Binding("s", "back", show=False),
    ]

    def __init__(self, images: list[Image], step: int) -> None:
        super().__init__()
        self._images = images
        self._step = step
        self._index = 0

    def compose_body(self) -> ComposeResult:
        yield Container(id="screenshot")

    def on_mount(self) -> None:
        self._detect_terminal_graphics()
        self.call_later(self._draw_image)

    async def action_move(self, by: int) -> None:
        self._index = (self._index + by) % len(self._images)
        await self._draw_image()

    def _detect_terminal_graphics(self) -> None:
        """Importing textual_image queries the terminal. Suspend, or Textual takes the reply."""
        if "textual_image.widget" not in sys.modules and find_spec("textual_image"):
            logging.getLogger("textual_image").addHandler(logging.NullHandler())
            with suppress(SuspendNotSupported), self.app.suspend(), suppress(ImportError):
                import_module("textual_image.widget")

    async def _draw_image(self) -> None:
        position = f"  picture {self._index + 1} of {len(self._images)}"
        self.title_bar.show((f"Step {self._step:,}", styles.STRONG), position)
        container = self.query_one("#screenshot")
        await container.remove_children()
        try:
            widget, caption = _load_image(self._images[self._index].url)
        except _CannotDraw as error:
            self.show_status(str(error))
        else:
            if self._images[self._index].is_covered:
                caption += ". The publisher covered the striped parts."
            self.show_status((caption, styles.FAINT))
            await container.mount(widget)


def _load_image(url: str) -> tuple[Widget, str]:
    """Decode a data URL into a widget and its caption."""
    if hole := HOLE.search(url[:200]):
        raise _CannotDraw(f"This picture is hidden: {hole[0]}")
    if not url.startswith("data:"):
        raise _CannotDraw(f"The recording holds only this picture's address: {url}")
    try:  # These come with the optional extra `pictures`.
        import PIL.Image
        from textual_image.widget import Image as ImageWidget
    except ImportError:
        raise _CannotDraw(optional.PICTURES.hint()) from None
    try:
        with warnings.catch_warnings(action="error"):  # Pillow only warns of a huge image.
            data = base64.b64decode(url.partition(",")[2])
            image = PIL.Image.open(io.BytesIO(data), formats=_FORMATS)
            pixels = image.convert("RGB")
    except (ValueError, OSError, SyntaxError, Warning, PIL.Image.DecompressionBombError):
        raise _CannotDraw("This picture is damaged, too large, or of an unknown format.") from None
    return ImageWidget(pixels), f"{image.format}, {image.width} × {image.height}"
