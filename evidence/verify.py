"""What `verify` checks, by what it is given, and what the result proves."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base.cluster import Cluster, spread
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.bundle import checksums
from stillframe._core.evidence.bundle.manifest import Slice, is_bundle, outcomes
from stillframe._core.evidence.bundle.reading import Invalid
from stillframe._core.evidence.bundle.verify import Verified, parse_roots, verify_bundle
from stillframe._core.evidence.lookup import bundle_at
from stillframe._core.evidence.seal.sealed import is_sealed
from stillframe._core.evidence.seal.series import check_attempts, check_seal, ensure_series_sealed
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.evidence.store.check import Problem, check_format, check_run
from stillframe._core.evidence.transfer.url import is_url, shown


class Verification(Struct, frozen=True, kw_only=True):
    ok: bool
    root: str | None = None
    run_count: int = 0
    problems: list[Problem] = []
    of: Literal["store", "bundle", "folder"]
    failed: str | None = None
    """For a bundle, the name of the check that failed, as on the format page."""
    attempts: int | None = None
    signer: str | None = None
    unfinished: list[str] = []
    files: dict[str, list[str]] = {}
    """For a folder, the names of its files by their state."""
    notes: list[str] = []
    """In plain words, what this proves and what it does not."""


def verify_anything(
    store: Store,
    reference: str | None,
    roots: Sequence[str] = (),
    signer: str | None = None,
    progress: Callable[[list[StoredRun]], Iterable[StoredRun]] = iter,
    cluster: Cluster | None = None,
) -> Verification:
    expect = parse_roots(roots)
    if reference and is_url(reference):
        return _at_url(reference, expect, signer)
    path = Path(reference or "")
    folder = path.parent if path.name == checksums.NAME and path.is_file() else path
    if reference and not store.lookup(reference):
        if found := bundle_at(reference) or (is_bundle(folder) and (folder, None)):
            return _bundle(found[0], expect, signer, cluster)
        if folder.is_dir():
            return _folder(folder, bool(expect or signer))
    if signer or (expect and reference is None):
        raise BadInput("--expect needs a run or a bundle, and --signer a bundle. Name one.")
    if reference is None and not store.path.is_dir():
        raise BadInput(f"There is no store at {store.path}. Name one with --store.")
    runs = list(store.runs()) if reference is None else store.find(reference)
    checked = zip(progress(runs), spread(cluster, _check, runs, is_damage=bool), strict=True)
    problems = check_format(store) + [p for _, its in checked for p in its] + check_attempts(store)
    return _store(store, runs, problems, reference, expect)


def _check(run: StoredRun) -> list[Problem]:
    return check_run(run) + check_seal(run)


def _store(
    store: Store,
    runs: list[StoredRun],
    problems: list[Problem],
    reference: str | None,
    expect: frozenset[str],
) -> Verification:
    series = runs[0].header.series if reference else None
    members = store.lookup(series) if series else runs
    has_root = reference and not problems and all(map(is_sealed, members))
    root = ensure_series_sealed(store, runs[0]).root if has_root else None
    unfinished = [run.header.label for run in runs if run.head.last is None]
    notes = [
        f"{count(len(runs), 'run')} verified: every frame and body is as it was written.",
        *(
            f"{name} is unfinished, so it is whole only up to its last frame."
            for name in unfinished
        ),
    ]
    if problems:
        notes = ["All else can still be read. `stillframe rm RUN` removes a damaged run."]
    elif expect and expect != {root}:
        told = f"the root is {root}" if root else "it is not all sealed, so it has no root"
        problems = [Problem(reference, None, f"{told}, and {min(expect - {root})} was expected")]
        notes = ["Nothing is damaged. A series that grows gets a new root: see `publish --root`."]
    return Verification(
        ok=not problems,
        root=root,
        run_count=len(runs),
        problems=problems,
        of="store",
        unfinished=unfinished,
        notes=notes,
    )


def _at_url(url: str, expect: frozenset[str], signer: str | None) -> Verification:
    from stillframe._core.evidence.transfer.fetching import fetch

    folder, _ = fetch(url)
    is_one = is_bundle(folder)
    report = _bundle(folder, expect, signer) if is_one else _folder(folder, bool(expect or signer))

    def told(text: str) -> str:
        return text.replace(str(folder), shown(url))

    problems = [replace(each, message=told(each.message)) for each in report.problems]
    return replace(report, problems=problems, notes=list(map(told, report.notes)))


def _bundle(
    folder: Path, expect: frozenset[str], signer: str | None, cluster: Cluster | None = None
) -> Verification:
    try:
        verified = verify_bundle(folder, expect, signer, cluster)
    except Invalid as error:
        problems = [Problem(None, None, line) for line in str(error).split("\n")]
        notes = [f"{folder} does not verify. Rely on nothing in it."]
        return Verification(
            ok=False, problems=problems, of="bundle", failed=error.check, notes=notes
        )
    manifest = verified.manifest
    return Verification(
        ok=True,
        root=manifest.root,
        run_count=len(manifest.published),
        of="bundle",
        attempts=len(manifest.attempts),
        signer=verified.signer,
        notes=_proved(verified, bool(expect), bool(signer)),
    )


def _proved(verified: Verified, is_expected: bool, is_known_signer: bool) -> list[str]:
    manifest, signer = verified
    attempts, holes = manifest.attempts, count(sum(manifest.hidden.values()), "hole")
    sliced = "" if manifest.slice == Slice() else " It is a slice: EVIDENCE.md gives the bounds."
    notes = [
        f"The bundle verifies, with root {manifest.root}.",
        f"It shows {len(manifest.published)} of {count(len(attempts), 'attempt')} "
        f"({outcomes(attempts)}). It has {holes}.{sliced}",
        "This proves that every word shown was sealed under the root that you gave, in its place, "
        "and that no sealed attempt or outcome is missing."
        if is_expected
        else "With no --expect, this proves only that the bundle is consistent. Give the root "
        "that the author announced, to prove that nothing has changed since.",
    ]
    if signer:
        whose = "the key that you gave" if is_known_signer else "whose owner only --signer checks"
        notes.append(f"These very files were signed by {signer}, {whose}.")
    return [
        *notes,
        "It does not prove that the runs happened, what the holes hold, or that no other series "
        "was thrown away.",
    ]


def _folder(folder: Path, needs_bundle: bool) -> Verification:
    if not (folder / checksums.NAME).exists():
        raise BadInput(
            f"{folder} has no {checksums.NAME}, so there is nothing to check it against."
        )
    results = checksums.check_folder(folder)
    files: dict[str, list[str]] = {}
    for result in results:
        files.setdefault(result.state, []).append(result.name)
    wrong = [str(result) for result in results if result.state not in ("ok", "unlisted")]
    if needs_bundle:
        wrong.append(f"{folder} is not a bundle, so it has no root and no signer")
    unlisted = files.get("unlisted", [])
    notes = [
        *(f"{name}: unlisted, so it was not checked" for name in unlisted[:20]),
        *[f"{len(unlisted) - 20} more are unlisted. --json names them."] * (len(unlisted) > 20),
        f"{count(len(files.get('ok', [])), 'file')} as {checksums.NAME} lists them. Whoever can "
        "change a file can change that list too, so this finds accidents and not edits.",
    ]
    problems = [Problem(None, None, message) for message in wrong]
    return Verification(ok=not wrong, problems=problems, of="folder", files=files, notes=notes)
