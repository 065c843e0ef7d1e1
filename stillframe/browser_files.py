"""Writes a private file, and opens it in the user's browser."""

import os
import sys
import tempfile
import webbrowser
from collections.abc import Iterable
from pathlib import Path


def write_private_file(pieces: Iterable[bytes], suffix: str) -> Path:
    """The file outlives this command, as the browser reads it later. Only its owner can read it."""
    descriptor, name = tempfile.mkstemp(prefix="stillframe-", suffix=suffix)
    path = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(pieces)
    except BaseException:
        path.unlink()
        raise
    return path


def open_in_browser(path: Path) -> bool:
    """False if there is none. Without a desktop, `webbrowser` would start a text browser."""
    names = "DISPLAY", "WAYLAND_DISPLAY", "BROWSER"
    has_desktop = sys.platform == "darwin" or any(map(os.environ.get, names))
    return has_desktop and webbrowser.open(path.as_uri())
