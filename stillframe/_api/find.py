"""Resolves the run arguments of the API: a name, a path, or an open `Run`."""

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import Literal

from stillframe._core.evidence.lookup import find_bundle, find_run, find_runs
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Location, Store, StoredRun
from stillframe._core.evidence.store.single_file import SINGLE_FILE_SUFFIX

AnyPath = str | PathLike[str]
Reference = str | PathLike[str] | Run
"""What RUN is on the command line, or a run that is already open."""
TargetKind = Literal["stored", "bundle", "folder", "frames", "file"]


def find(run: Reference, *, store: Location = None) -> list[Run]:
    """One run, or in order those of a series or a bundle."""
    return [run] if isinstance(run, Run) else list(find_runs(Store(store), fspath(run)))


def find_one(run: Reference, store: Location) -> Run:
    """The run. A series of several is refused."""
    return run if isinstance(run, Run) else find_run(Store(store), fspath(run))


def store_of(runs: Iterable[Reference | None], store: Location) -> Store:
    """The store that was named, or else that of the first open run that is in one."""
    for run in runs:
        if store is None and isinstance(run, StoredRun):
            return Store(run.folder.parents[1])
    return Store(store)


def reference_text(run: Reference) -> str:
    """An open run is named by its id, since another store may have another run of its name."""
    if isinstance(run, Run):
        return run.found_at or run.header.id or run.reference
    return fspath(run)


def kind_of(store: Store, reference: str) -> TargetKind | None:
    """A name in the store wins over a path. A `file` is one that only an importer can read."""
    if store.lookup(reference):
        return "stored"
    if find_bundle(reference):
        return "bundle"
    path = Path(reference)
    if not (reference and path.exists()):
        return None
    if path.is_dir():
        return "folder"
    return "frames" if path.suffix == SINGLE_FILE_SUFFIX else "file"
