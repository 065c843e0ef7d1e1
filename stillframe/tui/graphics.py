"""Finds out whether the terminal can draw real pictures, with Sixel or kitty's protocol."""

import logging
import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

from textual.widget import Widget

GraphicsWidget = Callable[[Any], Widget]
"""Makes the widget that draws a Pillow image."""


def detect_graphics() -> GraphicsWidget | None:
    """This asks the terminal, so call it before Textual starts and would take the reply."""
    if os.environ.get("TMUX"):  # It can claim Sixel for a terminal that has none.
        return None
    logging.getLogger("textual_image").addHandler(logging.NullHandler())
    try:
        renderers = import_module("textual_image.renderable")
    except ImportError:  # It comes with the extra `pictures`.
        return None
    if renderers.Image not in (renderers.SixelImage, renderers.TGPImage):
        return None
    widget: GraphicsWidget = import_module("textual_image.widget").Image
    return widget
