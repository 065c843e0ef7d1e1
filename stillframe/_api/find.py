"""What a caller can give as a run, and what kind of thing that stands for."""

from os import PathLike, fspath
from pathlib import Path
from typing import Literal

from stillframe._core.evidence.lookup import bundle_at, find_runs
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Location, Store
from stillframe._core.evidence.store.single_file import SUFFIX

AnyPath = str | PathLike[str]
Reference = str | PathLike[str] | Run
"""What RUN is on the command line, or a run that is already open."""
Kind = Literal["stored", "bundle", "folder", "frames", "file"]


def find(run: Reference, *, store: Location = None) -> list[Run]:
    """One run, or in order those of a series or a bundle."""
    return [run] if isinstance(run, Run) else list(find_runs(Store(store), fspath(run)))


def as_text(run: Reference) -> str:
    """An open run goes by its id, since another store may have another run of its name."""
    return (run.found_at or run.header.id or run.reference) if isinstance(run, Run) else fspath(run)


def kind_of(store: Store, reference: str) -> Kind | None:
    """A name in the store wins over a path. A `file` is one that only an importer can read."""
    if store.lookup(reference):
        return "stored"
    if bundle_at(reference):
        return "bundle"
    path = Path(reference)
    if not (reference and path.exists()):
        return None
    return "folder" if path.is_dir() else "frames" if path.suffix == SUFFIX else "file"
