"""What lies beside a run's result in its folder: other JSON files, screenshots and other logs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from stillframe._core.evidence.importers.file_run import PICTURE_TYPES, FileRun

_NUMBER = re.compile(r"\d+")
_PICTURE_FOLDER = re.compile(r"(?i)trajector|screen|images?$|imgs?$|frames?$|steps?$|pictures?$")
_PICTURE_NAME = re.compile(r"(?i)screen|step|frame|final|^\d")


class Picture(NamedTuple):
    """A screenshot's file."""

    number: int | None
    """The first number in its name. Without one, it shows the page at the end."""
    name: str
    """Its path from the run's folder."""
    path: Path


@dataclass
class Attachments:
    """The other files of a folder that holds one run."""

    folder: Path
    documents: dict[str, Any] = field(default_factory=dict)
    """The content of each JSON file, by its name without the suffix."""
    pictures: Sequence[Picture] = ()
    logs: Sequence[FileRun] = ()


def is_traffic(run: FileRun) -> bool:
    """Whether a log has only requests, as a browser's HAR does, and so is no attempt itself."""
    return bool(run.header.taps) and "responses" in run.origin.lacks and run.summary.passed is None


def is_picture(name: str) -> bool:
    return name.rpartition(".")[2].lower() in PICTURE_TYPES


def may_hold_screenshots(folder_name: str) -> bool:
    return bool(_PICTURE_FOLDER.search(folder_name))


def looks_like_screenshot(name: str) -> bool:
    return bool(_PICTURE_NAME.search(name))


def to_pictures(folder: Path, names: Iterable[str]) -> list[Picture]:
    """The pictures with these paths from a folder, in the order of their numbers."""
    pictures = [to_picture(folder, name) for name in names]
    return sorted(pictures, key=lambda it: (it.number is None, it.number or 0, it.name))


def to_picture(folder: Path, name: str) -> Picture:
    number = _NUMBER.search(name.rpartition("/")[2])
    return Picture(number and int(number[0][:18]), name, folder / name)
