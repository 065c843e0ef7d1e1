"""`Store`: finding, adding and removing runs by their names."""

import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store.autopack import is_pack_due, pack_if_due
from stillframe._core.evidence.store.field_hashes import FieldHashes
from stillframe._core.evidence.store.files import sync_path
from stillframe._core.evidence.store.layout import StoreLayout
from stillframe._core.evidence.store.names import (
    FolderName,
    check_names,
    find_series,
    hash_name,
    parse_folders,
    resolve_reference,
)
from stillframe._core.evidence.store.pack import (
    PackResult,
    ProgressTracker,
    free_unused_blobs,
    no_progress,
    pack_store,
)
from stillframe._core.evidence.store.reader import StoredRun
from stillframe._core.evidence.store.retests import delete_caches_of
from stillframe._core.evidence.store.writer import CompleteRun, RunWriter

Location = str | os.PathLike[str] | None
"""A store, its path, or None for the default store."""


def locate_store(path: Location) -> Path:
    given = "" if path is None else os.fspath(path)
    return Path(given or os.environ.get("STILLFRAME_STORE") or ".stillframe").expanduser()


class Store:
    """A folder of runs. Any number of processes on one machine may use it at once."""

    def __init__(self, path: Location = None) -> None:
        """Open a store: `path`, or STILLFRAME_STORE, or ./.stillframe. The first run creates it."""
        self.path = locate_store(path)
        self.layout = StoreLayout(self.path)
        with suppress(Damage):  # Each file has its own version, so reading can go on.
            self.layout.check_format()
        with suppress(OSError):  # A store that cannot be written can still be read.
            self.layout.recover()

    def __fspath__(self) -> str:
        """The store's path, so that a function that takes a path also takes a Store."""
        return str(self.path)

    def __len__(self) -> int:
        return len(self.layout.list_folders())

    def runs(self, *, newest_first: bool = False) -> Iterator[StoredRun]:
        """All runs, in the order in which they were stored."""
        return self.layout.open_runs(newest_first=newest_first)

    def find(self, reference: str) -> list[StoredRun]:
        """The runs that a name, an id prefix, `last`, a series or SERIES/3 stands for."""
        if runs := self.lookup(reference):
            return runs
        if not len(self):
            raise BadInput(
                f"There is no run {reference!r}, because the store {self.path} is empty. Change to "
                "the folder in which you recorded it, or name its store with --store."
            )
        recent = [run.header.label for run in islice(self.runs(newest_first=True), 200)]
        similar = get_close_matches(reference, recent, 1)
        hint = f"Did you mean {similar[0]}? " if similar else ""
        ls = suggest("ls", store=self.path)
        raise BadInput(
            f"There is no run {reference!r} in {self.path}. {hint}To list the runs: {ls}"
        )

    def lookup(self, reference: str) -> list[StoredRun]:
        """Like `find`, but returns an empty list where that raises."""
        folders = resolve_reference(self.layout.list_folders(), reference, self._is_retest)
        return [self.layout.open_run(str(folder)) for folder in folders]

    def begin(self, header: Header) -> RunWriter:
        """Start a run. The store gives it its id, and its position in a series."""
        check_names(header)
        layout = self.layout
        with layout.open_for_writing(), layout.lock_names():
            self._raise_if_taken(header)
            position = self._next_position(header.series) if header.series else None
            header = replace(header, id=secrets.token_hex(6), position=position)
            folder = str(FolderName.from_header(header, time.time_ns() // 1000))
            return RunWriter(layout.drafts / folder, layout.runs / folder, layout.blobs, header)

    def add(self, runs: Iterable[CompleteRun]) -> list[Header]:
        """Store finished runs, all or none. Their names and series must be new."""
        layout = self.layout
        headers: list[Header] = []
        with layout.begin_batch() as batch:
            now = time.time_ns() // 1000
            for run in runs:
                check_names(run.header)
                header = replace(run.header, id=secrets.token_hex(6))
                folder = FolderName.from_header(header, now + len(headers))
                batch.write(str(folder), run._replace(header=header))
                headers.append(header)
            batch.sync()
            with layout.blobs.lock_shared(wait=True), layout.lock_names():
                taken = self._taken_name_hashes()
                for name in {header.name or header.series for header in headers}:
                    if name and hash_name(name) in taken:
                        raise self._name_taken(name)
                batch.move_blobs(layout.blobs)
                batch.commit(layout.runs)
        return headers

    def is_taken(self, name: str) -> bool:
        """Whether a run or a series has this name."""
        return bool(self._folders_named(name))

    def check_name(self, name: str) -> None:
        """Raise BadInput unless a new run could have this name."""
        check_names(Header(name=name))
        self._raise_if_taken(Header(name=name))

    def remove(self, *runs: StoredRun) -> str | None:
        """Remove runs, and the bodies that only they used. If some must stay for now, say why."""
        for run in runs:
            if run.is_being_recorded():
                raise BadInput(f"{run.header.label} is being recorded. Stop it, then remove it.")
        with self.layout.open_for_writing():
            delete_caches_of(self.path, {run.header.id for run in runs})
            for run in runs:
                FieldHashes(self.path, run.header.id).remove()
                with suppress(FileNotFoundError):
                    draft = run.folder.rename(self.layout.drafts / run.folder.name)
                    # A `pack` may be deleting it too. What is left goes with the unused blobs.
                    shutil.rmtree(draft, ignore_errors=True)
            sync_path(self.layout.runs)  # Or a power cut could bring a run back without its blobs.
        return free_unused_blobs(self.layout)

    # The result is not part of the promised API, which tests/surface reads from the quotes.
    def pack(self, progress: ProgressTracker = no_progress) -> "PackResult":
        """Compress the store, and free what removed runs held. No run reads differently after."""
        return pack_store(self.layout, progress)

    def needs_packing(self) -> bool:
        """Whether enough data is loose to make `pack` worth its time."""
        return is_pack_due(self.layout)

    def pack_if_due(self) -> None:
        """Compress the runs that are new, quickly, if there are a few megabytes of them."""
        pack_if_due(self.layout)

    def _raise_if_taken(self, header: Header) -> None:
        """A new run may join a series, but may not share a name with a run or a series."""
        name, series = header.name, header.series
        if name and (name == series or self.is_taken(name)):
            raise self._name_taken(name)
        if series:
            series_hash = hash_name(series)
            if any(folder.name_hash == series_hash for folder in self._folders_named(series)):
                raise self._name_taken(series)

    def _taken_name_hashes(self) -> set[str]:
        folders = parse_folders(self.layout.list_folders())
        return {part for folder in folders for part in (folder.name_hash, folder.series_hash)}

    def _next_position(self, series: str) -> int:
        members = find_series(self.layout.list_folders(), series)
        return max((int(folder.position) for folder in members), default=0) + 1

    def _folders_named(self, name: str) -> list[FolderName]:
        return parse_folders(self.layout.list_folders(), hash_name(name))

    def _is_retest(self, folder: str) -> bool:
        return self.layout.open_run(folder).header.origin in ("retest", "judge")

    def _name_taken(self, name: str) -> BadInput:
        rm = suggest("rm", name, store=self.path)
        return BadInput(f"The name {name!r} is taken. Choose another, or delete what has it: {rm}")
