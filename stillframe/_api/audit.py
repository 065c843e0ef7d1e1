"""`audit()`: opens a run, a series, a bundle, a folder or a file, and audits its runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from stillframe._api.find import AnyPath, Reference, TargetKind, kind_of, reference_text, store_of
from stillframe._api.import_files import open_files
from stillframe._api.progress import ProgressBars
from stillframe._core.evidence.audit import files
from stillframe._core.evidence.audit.claims import LocatedClaim, read_claim_files
from stillframe._core.evidence.audit.many_runs import Audit, audit_runs
from stillframe._core.evidence.audit.registry import all_checks
from stillframe._core.evidence.audit.results import Results
from stillframe._core.evidence.base.cluster import Cluster, connect_cluster
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.bundle import checksums
from stillframe._core.evidence.importers.files import read_files
from stillframe._core.evidence.importers.mapped.starter import MapNeeded
from stillframe._core.evidence.lookup import find_bundle, find_runs
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Location, Store
from stillframe._core.redact.capture.credentials import Scrubber

_CLAIMS_FILE = "claims.toml"
_NON_LOG_SUFFIXES = (
    ".md",
    ".toml",
    ".py",
    ".sh",
    ".js",
    ".html",
    ".png",
    ".jpg",
    ".sig",
    ".sha256",
)


class _AuditTarget(NamedTuple):
    runs: Sequence[Run]
    are_all: bool = True
    """False if the runs may be only a part of their series or file."""
    folder: Path | None = None
    """The folder whose claims.toml, if it has one, is checked."""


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
    claim_files = [claims] if isinstance(claims, str | PathLike) else claims
    claim_paths = [Path(file) for file in claim_files]
    given_claims = read_claim_files(claim_paths)
    checks = all_checks()
    results = Results()
    reference = reference_text(target)
    opened = store_of([target], store)
    kind = kind_of(opened, reference)
    bundle = find_bundle(reference) if kind == "bundle" else None
    if (map or passed) and kind in ("stored", "bundle", "frames"):
        raise BadInput(f"{reference} has its outcomes. --passed and --map are for a file.")
    with connect_cluster(cluster) as workers:
        is_broken = bundle and not files.check_bundle(bundle[0], results, workers)
        try:
            with _open_target(reference, kind, opened, results, map, passed, workers) as subject:
                return audit_runs(
                    subject.runs,
                    results,
                    checks=checks,
                    by=by,
                    claims=_read_own_claims(subject.folder, claim_paths) + given_claims,
                    are_all=subject.are_all,
                    cluster=workers,
                    progress=lambda runs: ProgressBars(progress).track(runs, "Auditing"),
                )
        except BadInput as error:
            if not is_broken:
                raise
            results.remark("files", f"Nothing more was audited. {error}")
            return audit_runs([], results, checks=checks)


def _read_own_claims(folder: Path | None, given: Sequence[Path]) -> list[LocatedClaim]:
    """The claims of a bundle or a folder, unless the user has named that file too."""
    path = folder and folder / _CLAIMS_FILE
    if path and path.is_file() and not any(map(path.samefile, given)):
        return read_claim_files([path])
    return []


@contextmanager
def _open_target(
    reference: str,
    kind: TargetKind | None,
    store: Store,
    results: Results,
    map: AnyPath | None,
    passed: str | None,
    cluster: Cluster | None,
) -> Iterator[_AuditTarget]:
    """Open the runs of a target, and check its files against their checksums."""
    path = Path(reference)
    if kind == "stored":
        stored = store.find(reference)
        files.check_stored(stored, results, cluster)
        yield _AuditTarget(stored, stored[0].header.series in (None, reference))
    elif kind == "bundle":
        folder, number = find_bundle(reference) or (None, None)
        yield _AuditTarget(find_runs(store, reference), False, folder if number is None else None)
    elif kind == "folder":
        files.check_folder(path, results)
        with _open_logs(path, results, map, passed) as runs:
            yield _AuditTarget(runs, folder=path)
    elif kind == "frames":
        runs = find_runs(store, reference)
        files.check_stored(runs, results)
        yield _AuditTarget(runs, are_all=False)
    elif kind == "file":
        with open_files(path, map=map, passed=passed) as imported:
            files.check_file(path, imported[0].origin.sha256, results)
            yield _AuditTarget(imported)
    else:
        if len(store) and not path.suffix:
            store.find(reference)  # Its error suggests the nearest name.
        raise BadInput(f"There is no run, file or folder {reference!r}. Check how it is spelled.")


@contextmanager
def _open_logs(
    folder: Path, results: Results, map: AnyPath | None, passed: str | None
) -> Iterator[Sequence[Run]]:
    paths = [
        folder / name for name in checksums.list_files(folder) if _may_be_log(folder, Path(name))
    ]
    unread: dict[Path, BadInput] = {}
    scrub = Scrubber().scrub_entry
    with read_files(paths, map=map, passed=passed, scrub=scrub, unread=unread.__setitem__) as runs:
        if not runs and (map or passed or not (folder / checksums.SUMS_FILE).exists()):
            no_log = BadInput(f"{folder} holds no log. Name one that does.")
            raise next(iter(unread.values()), no_log)
        suffixes = {run.file.path.suffix for run in runs}
        for path, error in unread.items():
            reason = str(error).partition("\n")[0].partition(" Its fields")[0]
            if isinstance(error, MapNeeded):
                results.remark("whole", f"{path} is in no known format, and was left out.")
            else:  # One that is broken, among others like it, is missing from every figure.
                is_log = path.suffix in suffixes and not reason.startswith("No record of")
                report = results.fails if is_log else results.remark
                report("whole", f"Left out: {reason}")
        yield runs


def _may_be_log(folder: Path, name: Path) -> bool:
    if name.name == checksums.SUMS_FILE or name.suffix.lower() in _NON_LOG_SUFFIXES:
        return False
    is_hidden = any(part.startswith(".") for part in name.parts)
    return not is_hidden and (folder / name).is_file() and not (folder / name).is_symlink()
