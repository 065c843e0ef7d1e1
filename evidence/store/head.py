"""A run's head: kept outside the journal, so that cutting the journal short shows."""

import io
from pathlib import Path

import msgspec
from msgspec import Struct

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.run import Header, Summary
from stillframe._core.evidence.store import files, frames


class Head(Struct, frozen=True):
    header: Header
    summary: Summary = Summary()
    entries: int | None = None
    """How many the journal has, and the hash of its last frame. None until the run ends."""
    last: bytes | None = None
    written: Header | None = None
    """The journal's header, for a run from another store: here it has another origin or name."""


def head_content(head: Head) -> bytes:
    return files.signature("head") + frames.frame(frames.pack(head))


def write_head(folder: Path, head: Head) -> None:
    files.replace(folder / "head", head_content(head))


def read_head(folder: files.Place) -> Head:
    path = folder / "head"
    try:
        data = files.after_signature(path.read_bytes(), "head", path)
        [(_, payload)] = frames.read_frames(io.BytesIO(data))
        return msgspec.convert(frames.unpack(payload or b""), Head)
    except FileNotFoundError:
        raise Damage(f"{path} is missing") from None
    except (ValueError, TypeError):
        raise Damage(f"{path} is not what was written") from None
