"""Auditing a run, a series, a bundle, a folder or a file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

from evidence import checksums
from evidence.audit import Finding, files, findings
from evidence.audit.many_runs import Audit, Progress, audit_runs, claims_in
from evidence.audit.verdicts import Sheet
from evidence.cluster import Cluster, connected
from evidence.errors import BadInput
from evidence.importers.mapped.starter import NoMap
from evidence.importers.reading import read_files
from evidence.lookup import bundle_at, find_runs
from evidence.run import Run
from evidence.store import Location, Store
from evidence.store.single import SUFFIX
from redact.credentials import Scrubber
from stillframe.importing import MapName, open_files

__all__ = ["Audit", "Finding", "audit", "findings"]

Folder = str | PathLike[str]

_CLAIMS = "claims.toml"
_NO_LOGS = (".md", ".toml", ".py", ".sh", ".js", ".html", ".png", ".jpg", ".sig", ".sha256")


class _Subject(NamedTuple):
    runs: Sequence[Run]
    are_all: bool = True
    folder: Path | None = None
    """Where its own claims would be."""


def audit(
    target: Folder,
    *,
    passed: str | None = None,
    by: str | None = None,
    claims: Folder | Sequence[Folder] = (),
    map: MapName = None,
    store: Location = None,
    cluster: str | None = None,
    progress: Progress = iter,
) -> Audit:
    """Say what some runs' records support. A name in the store wins over a path.

    `passed` and `map` say how to read a file, as for `import`. `by` names the field to group the
    figures by. A bundle's or folder's own claims.toml is checked along with `claims`.
    `cluster` is the address of a dask scheduler.
    """
    paths = [Path(claims)] if isinstance(claims, str | PathLike) else [Path(it) for it in claims]
    given, sheet = claims_in(paths), Sheet()
    reference, opened = fspath(target), Store(store)
    bundle = None if opened.lookup(reference) else bundle_at(reference)
    if (map or passed) and (bundle or opened.lookup(reference)):
        raise BadInput(f"{reference} has its outcomes. --passed and --map are for a file.")
    with connected(cluster) as workers:
        is_broken = bundle and not files.check_bundle(bundle[0], sheet, workers)
        try:
            with _opened(reference, opened, sheet, map, passed, workers) as subject:
                runs, are_all, folder = subject
                own = folder and folder / _CLAIMS
                if own and own.is_file() and not any(own.samefile(path) for path in paths):
                    given = claims_in([own]) + given
                return audit_runs(
                    runs,
                    sheet,
                    by=by,
                    claims=given,
                    are_all=are_all,
                    cluster=workers,
                    progress=progress,
                )
        except BadInput as error:
            if not is_broken:
                raise
            sheet.remark("files", f"Nothing more was audited. {error}")
            return audit_runs([], sheet)


@contextmanager
def _opened(
    reference: str,
    store: Store,
    sheet: Sheet,
    map: MapName,
    passed: str | None,
    cluster: Cluster | None,
) -> Iterator[_Subject]:
    path = Path(reference)
    if stored := store.lookup(reference):
        files.check_stored(stored, sheet, cluster)
        yield _Subject(stored, stored[0].header.series in (None, reference))
    elif bundle := bundle_at(reference):
        folder, number = bundle
        yield _Subject(find_runs(store, reference), False, folder if number is None else None)
    elif not (reference and path.exists()):
        if len(store) and not path.suffix:
            store.find(reference)  # Which names the nearest run.
        raise BadInput(f"There is no run, file or folder {reference!r}. Check how it is spelled.")
    elif path.is_dir():
        files.check_folder(path, sheet)
        with _logs_in(path, sheet, map, passed) as runs:
            yield _Subject(runs, folder=path)
    elif path.suffix == SUFFIX:
        files.check_stored(single := find_runs(store, reference), sheet)
        yield _Subject(single, are_all=False)
    else:
        with open_files([path], map=map, passed=passed) as read:
            files.check_file(path, read[0].origin.sha256, sheet)
            yield _Subject(read)


@contextmanager
def _logs_in(
    folder: Path, sheet: Sheet, map: MapName, passed: str | None
) -> Iterator[Sequence[Run]]:
    names = (Path(name) for name in checksums.walk(folder))
    paths = [
        path
        for name in names
        if name.name != checksums.NAME and name.suffix.lower() not in _NO_LOGS
        if not any(part.startswith(".") for part in name.parts)
        if (path := folder / name).is_file() and not path.is_symlink()
    ]
    unread: dict[Path, BadInput] = {}
    scrub = Scrubber().entry
    with read_files(paths, map=map, passed=passed, scrub=scrub, unread=unread.__setitem__) as runs:
        if not runs and (map or passed or not (folder / checksums.NAME).exists()):
            raise next(
                iter(unread.values()), BadInput(f"{folder} holds no log. Name one that does.")
            )
        kinds = {run.file.path.suffix for run in runs}
        for path, error in unread.items():
            reason = str(error).partition("\n")[0].partition(" Its fields")[0]
            if isinstance(error, NoMap):
                sheet.remark("whole", f"{path} is in no known format, and was left out.")
            else:  # One that is broken, among others like it, is missing from every figure.
                is_log = path.suffix in kinds and not reason.startswith("No record of")
                (sheet.fails if is_log else sheet.remark)("whole", f"Left out: {reason}")
        yield runs
