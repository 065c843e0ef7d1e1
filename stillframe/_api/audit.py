"""Auditing a run, a series, a bundle, a folder or a file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from stillframe._api.find import AnyPath, Kind, Reference, as_text, kind_of
from stillframe._api.import_files import open_files
from stillframe._api.progress import Bars
from stillframe._core.evidence.audit import files
from stillframe._core.evidence.audit.many_runs import Audit, audit_runs, claims_in
from stillframe._core.evidence.audit.results import Sheet
from stillframe._core.evidence.base.cluster import Cluster, connected
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.bundle import checksums
from stillframe._core.evidence.importers.mapped.starter import NoMap
from stillframe._core.evidence.importers.reading import read_files
from stillframe._core.evidence.lookup import bundle_at, find_runs
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Location, Store
from stillframe._core.redact.credentials import Scrubber

_CLAIMS = "claims.toml"
_NO_LOGS = (".md", ".toml", ".py", ".sh", ".js", ".html", ".png", ".jpg", ".sig", ".sha256")


class _Subject(NamedTuple):
    runs: Sequence[Run]
    are_all: bool = True
    folder: Path | None = None
    """Where its own claims would be."""


def audit(
    target: Reference,
    *,
    passed: str | None = None,
    by: str | None = None,
    claims: AnyPath | Sequence[AnyPath] = (),
    map: AnyPath | None = None,
    cluster: str | None = None,
    store: Location = None,
    progress: bool = False,
) -> Audit:
    """Say what some runs' records support. A name in the store wins over a path.

    `passed` and `map` say how to read a file, as for `import`. `by` names the field to group the
    figures by. A bundle's or folder's own claims.toml is checked along with `claims`.
    `cluster` is the address of a dask scheduler.
    """
    paths = [Path(claims)] if isinstance(claims, str | PathLike) else [Path(it) for it in claims]
    given, sheet = claims_in(paths), Sheet()
    reference, opened = as_text(target), Store(store)
    kind = kind_of(opened, reference)
    bundle = bundle_at(reference) if kind == "bundle" else None
    if (map or passed) and kind in ("stored", "bundle", "frames"):
        raise BadInput(f"{reference} has its outcomes. --passed and --map are for a file.")
    with connected(cluster) as workers:
        is_broken = bundle and not files.check_bundle(bundle[0], sheet, workers)
        try:
            with _opened(reference, kind, opened, sheet, map, passed, workers) as subject:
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
                    progress=lambda runs: Bars(progress).over(runs, "Auditing"),
                )
        except BadInput as error:
            if not is_broken:
                raise
            sheet.remark("files", f"Nothing more was audited. {error}")
            return audit_runs([], sheet)


@contextmanager
def _opened(
    reference: str,
    kind: Kind | None,
    store: Store,
    sheet: Sheet,
    map: AnyPath | None,
    passed: str | None,
    cluster: Cluster | None,
) -> Iterator[_Subject]:
    path = Path(reference)
    if kind == "stored":
        files.check_stored(stored := store.find(reference), sheet, cluster)
        yield _Subject(stored, stored[0].header.series in (None, reference))
    elif kind == "bundle":
        folder, number = bundle_at(reference) or (None, None)
        yield _Subject(find_runs(store, reference), False, folder if number is None else None)
    elif kind == "folder":
        files.check_folder(path, sheet)
        with _logs_in(path, sheet, map, passed) as runs:
            yield _Subject(runs, folder=path)
    elif kind == "frames":
        files.check_stored(single := find_runs(store, reference), sheet)
        yield _Subject(single, are_all=False)
    elif kind == "file":
        with open_files(path, map=map, passed=passed) as read:
            files.check_file(path, read[0].origin.sha256, sheet)
            yield _Subject(read)
    else:
        if len(store) and not path.suffix:
            store.find(reference)  # Which names the nearest run.
        raise BadInput(f"There is no run, file or folder {reference!r}. Check how it is spelled.")


@contextmanager
def _logs_in(
    folder: Path, sheet: Sheet, map: AnyPath | None, passed: str | None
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
