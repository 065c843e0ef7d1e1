"""Writing whole runs out of sight, so that they enter a store together or not at all."""

import os
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from evidence.entries import Entry, Stated
from evidence.run import Header, Summary
from evidence.store import files, frames
from evidence.store.blobs import SMALLEST, Blobs
from evidence.store.head import Head

# No two stated events are the same, so a file for each would share nothing.
_SMALLEST_STATED = 1 << 18
# Beyond this many files, one sync of everything is quicker than one of each.
_MOST_SYNCS = 200


class WholeRun(NamedTuple):
    header: Header
    entries: Iterable[Entry]
    summary: Summary


class Batch:
    """Bodies wait here too: once in the store, a recorder might come to rely on them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._blobs = Blobs(folder / "blobs")
        self._addresses: set[bytes] = set()
        self._names: list[str] = []
        folder.mkdir(0o700)
        self._blobs.folder.mkdir(0o700)

    def write(self, name: str, run: WholeRun) -> None:
        folder = self._folder / name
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
        head = frames.pack(Head(run.header, run.summary, number, last))
        with os.fdopen(files.create(folder / "head"), "wb") as file:
            file.write(files.signature("head") + frames.frame(head))
        self._names.append(name)

    def sync(self) -> None:
        if 3 * len(self._names) + len(self._addresses) > _MOST_SYNCS:
            os.sync()
        else:
            for path in self._folder.rglob("*"):
                files.sync(path)

    def move(self, runs: Path, blobs: Blobs) -> None:
        for address in self._addresses:
            blobs.path(address).parent.mkdir(0o700, exist_ok=True)
            self._blobs.path(address).replace(blobs.path(address))
        try:
            for name in self._names:
                (self._folder / name).rename(runs / name)
            for folder in {blobs.path(address).parent for address in self._addresses} | {runs}:
                files.sync(folder)
        except BaseException:
            for name in self._names:
                if (runs / name).exists():
                    (runs / name).rename(self._folder / name)
            raise

    def _without_body(self, entry: Entry) -> tuple[Entry, bytes | None]:
        if len(entry.body) < SMALLEST:
            return entry, None
        address = self._blobs.put(entry.body)
        self._addresses.add(address)
        return replace(entry, body=b""), address
