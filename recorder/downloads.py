"""Files that Chromium downloads, which reach the agent by the disk and past every tap."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import Entry, Message
from stillframe._core.evidence.datamodel.launched import Download

_METHOD = re.compile(rb"\.(setDownloadBehavior|downloadWillBegin|downloadProgress)")
_METHOD_REACH = 1 << 10
_JSON_BYTES = 1 << 13


class CompletedDownload(NamedTuple):
    guid: str
    name: str
    """As the site suggested it."""
    saved_name: str
    """Empty if the browser does not say."""
    size: int


class DownloadTracker:
    """Follows CDP's messages. Only a folder that the agent itself names is read or written."""

    def __init__(self) -> None:
        self.folders: list[str] = []
        self._names: dict[str, str] = {}

    def observe(self, entry: Entry) -> CompletedDownload | None:
        """A download may be reported as completed twice: by its page, and by the browser."""
        if not isinstance(entry, Message) or not _METHOD.search(entry.body, 0, _METHOD_REACH):
            return None
        match entry.by, jsontext.try_loads(entry.body):
            case "agent", {"params": {"downloadPath": str(folder)}}:
                if folder not in self.folders:
                    self.folders.append(folder)
            case "service", {"params": {"guid": str(guid), "suggestedFilename": str(name)}}:
                self._names[guid] = name
            case "service", {
                "params": {"guid": str(guid), "state": "completed", "receivedBytes": size, **rest}
            } if isinstance(size, int | float):
                saved_name = Path(str(rest.get("filePath", ""))).name
                return CompletedDownload(guid, self._names.get(guid, guid), saved_name, int(size))
        return None


class DownloadKeeper:
    """Reads each file before the agent hears of it, and so before it can move it."""

    def __init__(self, mask: Callable[[bytes], bytes]) -> None:
        self.gaps: dict[str, None] = {}  # An ordered set.
        self._mask = mask
        self._tracker = DownloadTracker()
        self._settled: set[str] = set()
        self._missing: dict[str, str] = {}

    def observe(self, entry: Entry) -> Download | None:
        done = self._tracker.observe(entry)
        if not done or done.guid in self._settled:
            return None
        if done.size * 4 // 3 + _JSON_BYTES > BODY.value:  # It is stored in base64.
            self.gaps[str(BODY.refusal(f"The download {done.name}, in base64,"))] = None
            return None
        self._missing[done.guid] = done.name
        for folder in reversed(self._tracker.folders):
            for name in filter(is_file_name, (done.saved_name, done.guid, done.name)):
                path = Path(folder, name)
                with suppress(OSError):
                    if path.is_absolute() and path.is_file() and path.stat().st_size == done.size:
                        content = self._mask(path.read_bytes())
                        self._settled.add(done.guid)
                        del self._missing[done.guid]
                        return Download(guid=done.guid, folder=folder, name=name, content=content)
        return None

    def hints(self) -> Iterator[str]:
        for name in self._missing.values():
            yield (
                f"The download {name} is in no folder here that the agent named, so it was not "
                "kept. A replay cannot give the agent that file."
            )


def is_file_name(name: str) -> bool:
    return name not in ("", ".", "..") and "/" not in name and "\0" not in name
