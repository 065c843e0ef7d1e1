"""Writing whole runs out of sight, so that they enter a store together or not at all."""

import os
import shutil
from collections.abc import Iterable
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import Entry, Stated
from stillframe._core.evidence.run import Header, Summary
from stillframe._core.evidence.store import files, frames
from stillframe._core.evidence.store.blobs import SMALLEST, Blobs
from stillframe._core.evidence.store.head import Head, head_content

# No two stated events are the same, so a file for each would share nothing.
_SMALLEST_STATED = 1 << 18
# Beyond this many files, one sync of everything is quicker than one of each.
_MOST_SYNCS = 200
READY = ".ready"


class WholeRun(NamedTuple):
    header: Header
    entries: Iterable[Entry]
    summary: Summary


class Batch:
    """Bodies wait here too: once in the store, a recorder might come to rely on them."""

    def __init__(self, folder: Path) -> None:
        self.runs = folder / "runs"
        self._folder = folder
        self._blobs = Blobs(folder)
        for each in folder, self.runs, self._blobs.folder:
            each.mkdir(0o700)
        self._lock = files.Lock(folder)

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._lock.close()

    def write(self, name: str, run: WholeRun) -> None:
        folder = self.runs / name
        folder.mkdir(0o700)
        with os.fdopen(files.create(folder / "journal"), "wb", buffering=1 << 17) as journal:
            payload = frames.pack((0, b"", run.header, None))
            journal.write(files.signature("journal") + frames.frame(payload))
            number, last = 0, sha256(payload).digest()
            for number, entry in enumerate(run.entries, 1):
                if type(entry) is Stated and len(entry.body) < _SMALLEST_STATED:
                    # The same bytes as `frames.pack` gives, for an entry that holds no text.
                    payload = msgspec.msgpack.encode((number, last, entry, None))
                else:
                    payload = frames.pack((number, last, *self._without_body(entry)))
                journal.write(frames.frame(payload))
                last = sha256(payload).digest()
        with os.fdopen(files.create(folder / "head"), "wb") as file:
            file.write(head_content(Head(run.header, run.summary, number, last)))

    def sync(self) -> None:
        paths = list(islice(self._folder.rglob("*"), _MOST_SYNCS))
        if len(paths) == _MOST_SYNCS:
            os.sync()
        else:
            for path in paths:
                files.sync(path)

    def move_bodies(self, blobs: Blobs) -> None:
        folders = set()
        for address, path in self._blobs.listing():
            if (folder := blobs.path(address).parent) not in folders:
                folder.mkdir(0o700, exist_ok=True)
                folders.add(folder)
            path.replace(blobs.path(address))
        for folder in [*folders, blobs.folder] if folders else []:
            files.sync(folder)

    def move_runs(self, runs: Path) -> None:
        """The first rename decides: if this process dies after it, the next does the rest."""
        ready = self.runs.rename(self._folder.with_suffix(READY))
        moved: list[str] = []
        try:
            move_in(ready, runs, moved)
        except OSError:
            for name in moved:
                (runs / name).rename(ready / name)
            ready.rename(self.runs)
            raise

    def _without_body(self, entry: Entry) -> tuple[Entry, bytes | None]:
        if len(entry.body) < SMALLEST:
            return entry, None
        return replace(entry, body=b""), self._blobs.put(entry.body)


def move_in(ready: Path, runs: Path, moved: list[str]) -> None:
    for name in sorted(os.listdir(ready)):  # noqa: PTH208
        (ready / name).rename(runs / name)
        moved.append(name)
    files.sync(runs)
    ready.rmdir()
