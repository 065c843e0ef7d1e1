"""Reads the files that a log names: bodies beside a HAR, and screenshots beside a history."""

import re
from base64 import b64encode
from pathlib import Path

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.events import Image

_PICTURE_TYPES = {rb"\x89PNG": "png", rb"\xff\xd8\xff": "jpeg", rb"GIF8": "gif", rb"RIFF": "webp"}


def find_attached(folder: Path, name: str | Path) -> Path | None:
    """A file in or below a folder, or None if there is no such file.

    Someone else wrote the name, so it may lead neither out of the folder nor to a hidden file.
    """
    try:
        root = folder.resolve()
        path = (root / name).resolve()
        is_hidden = any(part.startswith(".") for part in path.relative_to(root).parts)
        return path if path.is_file() and not is_hidden else None
    except (OSError, ValueError, RuntimeError):  # The last is for a circle of links.
        return None


def read_attached(folder: Path, name: str) -> bytes | None:
    path = find_attached(folder, name)
    try:
        if path and path.stat().st_size > BODY.value:
            raise BODY.refusal(str(path))
        return path.read_bytes() if path else None
    except OSError:
        return None


def to_image(data: bytes | None) -> Image | None:
    """None for what is no picture, such as a Git LFS pointer."""
    for magic, kind in _PICTURE_TYPES.items():
        if data and re.match(magic, data):
            return Image(url=f"data:image/{kind};base64,{b64encode(data).decode()}")
    return None
