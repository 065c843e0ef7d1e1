"""A step's screenshots. Only a picture that the recording holds is drawn: none is fetched."""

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

from stillframe._core.evidence.datamodel.events import Image
from stillframe._core.evidence.seal.holes import HOLE
from stillframe.tui import looks
from stillframe.tui.screens.frame import Frame, key
from stillframe.tui.shown import Shown

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
_HINT = 'To draw screenshots, run in a clone: pip install ".[pictures]"'


class _NotDrawn(Exception):
    pass


def pictures_of(shown: Shown) -> list[Image]:
    step = shown.step
    seen = [snapshot.image for snapshot in (shown.carried, *step.snapshots) if snapshot]
    sent = (
        [i for turn in reversed(step.prompt.messages) for i in turn.images] if step.prompt else []
    )
    return list({image.url: image for image in (*seen, *sent) if image}.values())


class PicturesScreen(Frame):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("j", "move(1)", "Next picture", "Picture", "j k"),
        key("k", "move(-1)", "Previous picture"),
        Binding("down,right", "move(1)", show=False),
        Binding("up,left", "move(-1)", show=False),
        Binding("s", "back", show=False),
    ]

    def __init__(self, pictures: list[Image], step: int) -> None:
        super().__init__()
        self._pictures, self._step, self._index = pictures, step, 0

    def body(self) -> ComposeResult:
        yield Container(id="picture")

    def on_mount(self) -> None:
        self._ask_terminal()
        self.call_later(self.action_move, 0)

    def _ask_terminal(self) -> None:
        """The import asks what the terminal can draw, and must hear the answer before we do."""
        if "textual_image.widget" not in sys.modules and find_spec("textual_image"):
            logging.getLogger("textual_image").addHandler(logging.NullHandler())
            with suppress(SuspendNotSupported), self.app.suspend(), suppress(ImportError):
                import_module("textual_image.widget")

    async def action_move(self, by: int) -> None:
        self._index = (self._index + by) % len(self._pictures)
        place = f"  picture {self._index + 1} of {len(self._pictures)}"
        self.head.show((f"Step {self._step:,}", looks.STRONG), place)
        holder = self.query_one("#picture")
        await holder.remove_children()
        try:
            widget, words = _drawn(self._pictures[self._index].url)
        except _NotDrawn as why:
            self.say(str(why))
        else:
            self.say((words, looks.FAINT))
            await holder.mount(widget)


def _drawn(url: str) -> tuple[Widget, str]:
    if hole := HOLE.search(url[:200]):
        raise _NotDrawn(f"This picture is hidden: {hole[0]}")
    if not url.startswith("data:"):
        raise _NotDrawn(f"The recording holds only this picture's address: {url}")
    try:
        import PIL.Image
        from textual_image.widget import Image as Drawn
    except ImportError:
        raise _NotDrawn(_HINT) from None
    try:
        with warnings.catch_warnings(action="error"):  # Pillow only warns of a huge picture.
            data = base64.b64decode(url.partition(",")[2])
            picture = PIL.Image.open(io.BytesIO(data), formats=_FORMATS)
            pixels = picture.convert("RGB")
    except (ValueError, OSError, SyntaxError, Warning, PIL.Image.DecompressionBombError):
        raise _NotDrawn("This picture is damaged, too large, or of an unknown format.") from None
    return Drawn(pixels), f"{picture.format}, {picture.width} × {picture.height}"
