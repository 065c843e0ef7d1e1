"""`audit()`: opens a run, a series, a bundle, a folder or a file, and audits its runs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._api.find import AnyPath, Reference, TargetKind, reference_text, store_of
from stillframe._api.import_files import open_files
from stillframe._api.open_runs import open_runs, target_kind
from stillframe._api.progress import ProgressBars
from stillframe._core.evidence.audit import files
from stillframe._core.evidence.audit.claims import LocatedClaim, read_claim_files
from stillframe._core.evidence.audit.many_runs import Audit, audit_runs
from stillframe._core.evidence.audit.rate_claims import parse_rate_claim
from stillframe._core.evidence.audit.registry import all_checks
from stillframe._core.evidence.audit.results import UNREAD_VERDICTS, Finding, Results
from stillframe._core.evidence.audit.second_opinion import SecondOpinion
from stillframe._core.evidence.audit.task_list import read_task_list
from stillframe._core.evidence.base import optional
from stillframe._core.evidence.base.cluster import Cluster, connect_cluster
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.ocr import available as is_ocr_available
from stillframe._core.evidence.base.parallel import reduced_gc
from stillframe._core.evidence.bundle import checksums
from stillframe._core.evidence.importers.files import read_files
from stillframe._core.evidence.importers.folders.passed_over import (
    describe_broken,
    describe_passed_over,
    describe_unread_verdicts,
)
from stillframe._core.evidence.importers.input_file import NotALog
from stillframe._core.evidence.lookup import find_bundle, find_runs
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Location, Store
from stillframe._core.redact.capture.credentials import Scrubber
from stillframe._core.replay.retest.endpoint import Endpoint, endpoint

_CLAIMS_FILE = "claims.toml"
# A screenshot takes seconds to read, so those of a whole benchmark are read only when asked for.
MAX_RUNS_FOR_OCR = 20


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
    claim: str | Sequence[str] = (),
    tasks: AnyPath | None = None,
    judge: str | Endpoint | None = None,
    ocr: bool | None = None,
    map: AnyPath | None = None,
    cluster: str | None = None,
    store: Location = None,
    progress: bool = False,
) -> Audit:
    """Say what some runs' records support. A name in the store wins over a path, with a remark.

    `passed` and `map` say how to read a file, as for `import`. `by` names the field to group the
    figures by. A bundle's or folder's own claims.toml is checked along with `claims`. `claim` is
    a published pass rate, such as "258/285" or "90.5%". `tasks` is the benchmark's list of tasks.
    `judge` is a model to ask for a second opinion, whose answers are the only thing that is stored.
    `ocr` reads screenshots: by default if the extra is installed, and there are few runs.
    `cluster` is the address of a dask scheduler.
    """
    claim_files = [claims] if isinstance(claims, str | PathLike) else claims
    claim_paths = [Path(file) for file in claim_files]
    given_claims = read_claim_files(claim_paths)
    rate_claims = [
        parse_rate_claim(text) for text in ([claim] if isinstance(claim, str) else claim)
    ]
    listed_tasks = read_task_list(Path(tasks)) if tasks else []
    if ocr and not is_ocr_available():
        raise BadInput(optional.OCR.hint())
    checks = all_checks()
    results = Results()
    reference = reference_text(target)
    opened = store_of([target], store)
    kind = target_kind(opened, reference, bool(map or passed))
    bundle = find_bundle(reference) if kind == "bundle" else None
    bars = ProgressBars(progress)
    with connect_cluster(cluster) as workers, reduced_gc():
        is_broken = bundle and not files.check_bundle(bundle[0], results, workers)
        try:
            with _open_target(reference, kind, opened, results, map, passed, workers) as subject:
                is_few = len(subject.runs) <= MAX_RUNS_FOR_OCR
                result = audit_runs(
                    subject.runs,
                    results,
                    checks=checks,
                    by=by,
                    claims=_read_own_claims(subject.folder, claim_paths) + given_claims,
                    rate_claims=rate_claims,
                    tasks=listed_tasks,
                    use_ocr=is_few and is_ocr_available() if ocr is None else ocr,
                    are_all=subject.are_all,
                    cluster=workers,
                    progress=lambda runs: bars.track(runs, "Auditing"),
                )
                if not judge:
                    return result
                opinion = _ask_judge(judge, subject.runs, opened, reference, bars)
                return replace(result, second_opinion=opinion)
        except BadInput as error:
            if not is_broken:
                raise
            results.remark("files", f"Nothing more was audited. {error}")
            return audit_runs([], results, checks=checks)


def _ask_judge(
    judge: str | Endpoint, runs: Sequence[Run], store: Store, reference: str, bars: ProgressBars
) -> SecondOpinion:
    # The HTTP client is slow to import, and an audit needs it only here.
    from stillframe._core.replay.second_opinion import ask_second_opinion

    name = (runs and (runs[0].header.series or runs[0].header.name)) or Path(reference).name
    model = endpoint(judge) if isinstance(judge, str) else judge
    return ask_second_opinion(runs, model, store, name, lambda runs: bars.track(runs, "Judging"))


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
        files.check_namesake(reference, results, cluster)
        yield _AuditTarget(stored, stored[0].header.series in (None, reference))
    elif kind == "bundle":
        folder, number = find_bundle(reference) or (None, None)
        yield _AuditTarget(find_runs(store, reference), False, folder if number is None else None)
    elif kind == "folder":
        files.check_folder(path, results)
        with _open_folder(path, results, map, passed) as runs:
            yield _AuditTarget(runs, folder=path)
    elif kind == "frames":
        runs = find_runs(store, reference)
        files.check_stored(runs, results)
        yield _AuditTarget(runs, are_all=False)
    elif kind == "file":
        with open_files(path, map=map, passed=passed) as imported:
            files.check_file(path, imported[0].origin.sha256, results)
            yield _AuditTarget(imported)
    elif path.name.isdecimal() and path.parent.is_file():
        with open_runs(store, reference, map=map, passed=passed) as row:
            yield _AuditTarget(row.runs, are_all=False)
    else:
        if len(store) and not path.suffix:
            store.find(reference)  # Its error suggests the nearest name.
        raise BadInput(f"There is no run, file or folder {reference!r}. Check how it is spelled.")


@contextmanager
def _open_folder(
    folder: Path, results: Results, map: AnyPath | None, passed: str | None
) -> Iterator[Sequence[Run]]:
    unread: dict[Path, BadInput] = {}
    scrub = Scrubber().scrub_entry
    with ExitStack() as stack:
        try:
            runs = stack.enter_context(
                read_files([folder], map=map, passed=passed, scrub=scrub, unread=unread.__setitem__)
            )
        except NotALog as error:
            if map or passed or not (folder / checksums.SUMS_FILE).exists():
                raise
            runs = []  # There are still its checksums to check.
            results.remark("whole", str(error).partition(" Its fi")[0].partition("\n")[0])
        checks = (check for run in runs for check in run.summary.checks)
        is_judged = any(check.by in ("judge", "person", "script") for check in checks)
        if not is_judged and (line := describe_unread_verdicts(unread)):
            results.add_remark(Finding(message=line, about="whole", kind=UNREAD_VERDICTS))
        kinds = {(run.file.path.parent, run.file.path.suffix) for run in runs if run.file}
        for path, line in describe_broken(unread).items():
            # One that is broken, among others like it, is missing from every figure.
            is_log = (path.parent, path.suffix) in kinds
            (results.fails if is_log else results.remark)("whole", line)
        for line in describe_passed_over(unread):
            results.remark("whole", line)
        yield runs
