"""What has been found in a folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.importers.attachments import (
    Picture,
    looks_like_screenshot,
    to_pictures,
)
from stillframe._core.evidence.importers.file_run import FileRun

_NUMBER_OR_HASH = re.compile(r"[0-9a-f]{6,}|\d+")
_TRY_NUMBER = re.compile(
    r"(?i)(?:^|[-_. ]+)(?:run|attempt|trial|try|retry|seed|epoch|rep|repeat)[-_. ]?\d+$"
)


def shape_of(name: str) -> str:
    """A name with `#` for each number and hash."""
    return _NUMBER_OR_HASH.sub("#", name)


class FoundLog(NamedTuple):
    """The runs of one file, or the one run of a folder."""

    path: Path
    runs: list[FileRun]
    kind: Literal["file", "log folder", "result folder"] = "file"
    """A result was read by a map or by --passed. A log has a format of its own."""

    @property
    def task_name(self) -> str:
        """The last part of its path that is more than the number of a try, such as `run2`."""
        names = [self.path.stem if self.kind == "file" else self.path.name]
        names += [parent.name for parent in self.path.parents][:2]
        return next(filter(None, (_TRY_NUMBER.sub("", name) for name in names)), "")


@dataclass
class FolderContents:
    """What is in a folder and those below it."""

    folder: Path
    logs: list[FoundLog] = field(default_factory=list)
    unread: dict[Path, BadInput] = field(default_factory=dict)
    """The files that might have been logs, and why each was not read."""
    names: set[str] = field(default_factory=set)
    """The names directly in the folder, of all that could belong to a run."""
    pictures: list[str] = field(default_factory=list)
    """The pictures that no run has taken, by their paths from the folder."""
    children: list["FolderContents"] = field(default_factory=list)
    """The folders in it, unless it is a run."""

    @property
    def own_run(self) -> FoundLog | None:
        """The run that the folder itself is, if it is one."""
        return next((log for log in self.logs[:1] if log.path == self.folder), None)

    def screenshots(self) -> list[Picture]:
        names = (name for name in self.pictures if "/" in name or looks_like_screenshot(name))
        return to_pictures(self.folder, names)

    def set_own_run(self, log: FoundLog, joined: list[FoundLog]) -> None:
        """Make the folder a run, which has taken its screenshots and the `joined` logs."""
        taken = {part.path for part in joined}
        self.logs = [log, *(other for other in self.logs if other.path not in taken)]
        self.pictures = []
        self.children = []

    @contextmanager
    def keeping_error(self, path: Path) -> Iterator[None]:
        """One file that cannot be read does not stop the others."""
        try:
            yield
        except BadInput as error:
            # A traceback would keep the file's content in memory.
            self.unread[path] = error.with_traceback(None)
        except PermissionError as error:
            self.unread[path] = BadInput(f"{path}: {error.strerror}.")
