"""`stillframe verify`: choosing the checks for a store, a bundle or a folder, and the report."""

from collections.abc import Callable, Iterable, Sequence
from os.path import isdir, isfile
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base.cluster import Cluster, map_runs
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.bundle.checksums import SIGNATURE_FILE, SUMS_FILE, check_folder
from stillframe._core.evidence.bundle.manifest import Manifest, Slice, format_outcomes, is_bundle
from stillframe._core.evidence.bundle.timestamps import Timestamp
from stillframe._core.evidence.bundle.unchecked import (
    Unchecked,
    unchecked_in_bundle,
    unlisted_folders,
)
from stillframe._core.evidence.bundle.untrusted import InvalidBundle
from stillframe._core.evidence.bundle.verify import VerifiedBundle, parse_roots, verify_bundle
from stillframe._core.evidence.lookup import find_bundle
from stillframe._core.evidence.seal.run_seal import check_seal, is_sealed
from stillframe._core.evidence.seal.series import check_attempts, ensure_series_sealed
from stillframe._core.evidence.seal.timestamps import check_timestamps
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.evidence.store.check import Problem, check_format, check_run
from stillframe._core.evidence.transfer.url import display_url, is_url

_MAX_UNLISTED_SHOWN = 20


class Verification(Struct, frozen=True, kw_only=True):
    """What `verify` found."""

    ok: bool
    root: str | None = None
    run_count: int = 0
    problems: list[Problem] = []
    of: Literal["store", "bundle", "folder"]
    failed: str | None = None
    """For a bundle, the name of the check that failed, as in docs/bundle-format.md."""
    attempts: int | None = None
    signer: str | None = None
    unfinished: list[str] = []
    files: dict[str, list[str]] = {}
    """For a folder, the names of its files by their state."""
    notes: list[str] = []
    """In plain words, what this proves and what it does not."""
    timestamps: list[Timestamp] = []
    unchecked: list[Unchecked] = []
    """What is there, or was named, and is not covered by `ok`."""


class _Demands(NamedTuple):
    """What the reader asks of a bundle, beyond its being consistent."""

    expect: frozenset[str]
    signer: str | None
    timestamp_cert: Path | None


def verify_target(
    store: Store,
    reference: str | None,
    roots: Sequence[str] = (),
    signer: str | None = None,
    progress: Callable[[list[StoredRun]], Iterable[StoredRun]] = iter,
    cluster: Cluster | None = None,
    timestamp_cert: Path | None = None,
) -> Verification:
    """Verify what a reference names: a URL, a bundle, a folder or stored runs.

    With no reference, verify the whole store. No config file or plug-in has a say in the result.
    """
    demands = _Demands(parse_roots(roots), signer, timestamp_cert)
    if reference and is_url(reference):
        return _verify_url(reference, demands)
    folder = _find_folder(reference) if reference else None
    is_stored = bool(reference and store.lookup(reference))
    if folder and not is_stored:
        return _verify_folder(folder, demands, cluster)
    if folder and (is_bundle(folder) or (folder / SUMS_FILE).exists()):
        return _verify_both(store, str(reference), folder, demands, progress, cluster)
    report = _verify_stored(store, reference, demands, progress, cluster)
    if not folder:
        return report
    why = f"This verified the stored run of that name. The folder has no {SUMS_FILE}."
    return _with_unchecked(report, [Unchecked(f"./{reference}", why)])


def _find_folder(reference: str) -> Path | None:
    if found := find_bundle(reference):
        return found[0]
    path = Path(reference)
    folder = path.parent if path.name == SUMS_FILE and isfile(path) else path  # noqa: PTH113
    return folder if isdir(folder) else None  # noqa: PTH112 (Path's raise on a name too long.)


def _verify_both(
    store: Store,
    reference: str,
    folder: Path,
    demands: _Demands,
    progress: Callable[[list[StoredRun]], Iterable[StoredRun]],
    cluster: Cluster | None,
) -> Verification:
    """A name is both a folder and a stored run. Either may be meant, so both must verify."""
    nothing = _Demands(frozenset(), None, None)
    # A plain folder has no root, so one that is expected can only be the stored run's.
    of_folder, of_store = (demands, nothing) if is_bundle(folder) else (nothing, demands)
    report = _verify_folder(folder, of_folder, cluster)
    stored = _verify_stored(store, reference, of_store, progress, cluster)
    note = f"{reference} is both a folder and a run in the store, so both were checked."
    if report.ok and not stored.ok:
        return replace(stored, notes=[f"{note} The folder verifies.", *stored.notes])
    verdict = "verifies" if stored.ok else "does not verify either"
    return replace(
        report,
        root=report.root or (stored.root if report.ok else None),
        notes=[*report.notes, f"{note} The stored run {verdict}."],
    )


def _with_unchecked(report: Verification, unchecked: list[Unchecked]) -> Verification:
    notes = [str(item) for item in unchecked[:_MAX_UNLISTED_SHOWN]]
    if len(unchecked) > len(notes):
        notes.append(f"{len(unchecked) - len(notes)} more were not checked. --json names them.")
    return replace(report, unchecked=report.unchecked + unchecked, notes=report.notes + notes)


def _verify_stored(
    store: Store,
    reference: str | None,
    demands: _Demands,
    progress: Callable[[list[StoredRun]], Iterable[StoredRun]],
    cluster: Cluster | None,
) -> Verification:
    expect = demands.expect
    if demands.signer or (expect and reference is None):
        raise BadInput(
            "Name what to verify: --expect works on a run or a bundle, and --signer on a bundle."
        )
    if demands.timestamp_cert:
        raise BadInput("--timestamp-cert checks a bundle. Name the folder of a published one.")
    if reference is None and not store.path.is_dir():
        raise BadInput(f"There is no store at {store.path}. Name one with --store.")
    runs = list(store.runs()) if reference is None else store.find(reference)
    problems = check_format(store)
    results = map_runs(cluster, _check_run_and_seal, runs, is_damage=bool)
    for _, run_problems in zip(progress(runs), results, strict=True):
        problems += run_problems
    problems += check_attempts(store) + check_timestamps(store)
    return _report_on_store(store, runs, problems, reference, expect)


def _check_run_and_seal(run: StoredRun) -> list[Problem]:
    return check_run(run) + check_seal(run)


def _report_on_store(
    store: Store,
    runs: list[StoredRun],
    problems: list[Problem],
    reference: str | None,
    expect: frozenset[str],
) -> Verification:
    root = _find_root(store, runs) if reference and not problems else None
    unfinished = [run.header.label for run in runs if not run.head.is_finished]
    if problems:
        notes = ["All else can still be read."]
        labels = {run.header.label for run in runs}
        if damaged := next((it.run for it in problems if it.run in labels), None):
            notes[0] += f" To delete a damaged run: {suggest('rm', damaged, store=store.path)}"
    elif expect and expect != {root}:
        actual = f"the root is {root}" if root else "it is not all sealed, so it has no root"
        problems = [Problem(reference, None, f"{actual}, and {min(expect - {root})} was expected")]
        notes = ["Nothing is damaged. A series that grows gets a new root: see `publish --root`."]
    else:
        notes = [f"{count(len(runs), 'run')} verified: every frame and body is as it was written."]
        for label in unfinished:
            notes.append(f"{label} is unfinished, so it is whole only up to its last frame.")
    return Verification(
        ok=not problems,
        root=root,
        run_count=len(runs),
        problems=problems,
        of="store",
        unfinished=unfinished,
        notes=notes,
    )


def _find_root(store: Store, runs: list[StoredRun]) -> str | None:
    """The root over these runs' series, if all of it is sealed. Verifying seals no run."""
    series = runs[0].header.series
    members = store.lookup(series) if series else runs
    return ensure_series_sealed(store, runs[0]).root if all(map(is_sealed, members)) else None


def _verify_url(url: str, demands: _Demands) -> Verification:
    # The HTTP client is slow to import, and only a URL needs it.
    from stillframe._core.evidence.transfer.download import download_folder

    folder, _ = download_folder(url)
    report = _verify_folder(folder, demands)

    def with_url(text: str) -> str:
        return text.replace(str(folder), display_url(url))

    problems = [replace(problem, message=with_url(problem.message)) for problem in report.problems]
    report = replace(report, problems=problems, notes=list(map(with_url, report.notes)))
    why = f"Only the files that {SUMS_FILE} lists were fetched. There may be others."
    return _with_unchecked(report, [Unchecked(display_url(url), why)] if report.ok else [])


def _verify_folder(folder: Path, demands: _Demands, cluster: Cluster | None = None) -> Verification:
    expect, signer, timestamp_cert = demands
    if not is_bundle(folder):
        return _verify_checksums(folder, needs_bundle=any(demands))
    try:
        bundle = verify_bundle(folder, expect, signer, cluster, timestamp_cert)
    except InvalidBundle as error:
        problems = [Problem(None, None, line) for line in str(error).split("\n")]
        notes = [f"{folder} does not verify. Rely on nothing in it."]
        return Verification(
            ok=False, problems=problems, of="bundle", failed=error.check, notes=notes
        )
    report = Verification(
        ok=True,
        root=bundle.manifest.root,
        run_count=len(bundle.manifest.published),
        of="bundle",
        attempts=len(bundle.manifest.attempts),
        signer=bundle.signer,
        notes=_explain_proof(bundle, root_was_given=bool(expect), signer_was_given=bool(signer)),
        timestamps=bundle.timestamps,
    )
    unchecked = unchecked_in_bundle(
        folder,
        bundle.manifest,
        bundle.timestamps,
        root_was_given=bool(expect),
        signer_was_given=bool(signer),
    )
    return _with_unchecked(report, list(unchecked))


def _explain_proof(
    bundle: VerifiedBundle, *, root_was_given: bool, signer_was_given: bool
) -> list[str]:
    manifest = bundle.manifest
    contents = (
        f"It shows {len(manifest.published)} of {count(len(manifest.attempts), 'attempt')} "
        f"({format_outcomes(manifest.attempts)}). "
        f"It has {count(sum(manifest.hidden.values()), 'hole')}."
    )
    if manifest.pictures:
        pictures = count(len(manifest.pictures), "picture")
        contents += f" It shows {pictures} ({manifest.covered_pictures} partly covered)."
    if manifest.slice != Slice():
        contents += " It is a slice: EVIDENCE.md gives the bounds."
    notes = [f"The bundle verifies, with root {manifest.root}.", contents]
    if root_was_given:
        notes.append(
            "This proves that every word shown in the records was sealed under the root that you "
            "gave, in its place, and that no sealed attempt or outcome is missing."
        )
    notes += [_explain_timestamp(it, manifest) for it in bundle.timestamps if it.time]
    if bundle.signer:
        whose = "the key that you gave" if signer_was_given else "whose owner only --signer checks"
        notes.append(f"These very files were signed by {bundle.signer}, {whose}.")
    notes.append(
        "It does not prove that the runs happened, what the holes hold, or that no other series "
        "was thrown away."
    )
    return notes


def _explain_timestamp(timestamp: Timestamp, manifest: Manifest) -> str:
    attempts = len(manifest.seals[timestamp.seal - 1])
    what = "the root" if len(manifest.seals) == 1 else f"seal {timestamp.seal}"
    if timestamp.attempts < attempts:
        what += f" as it was with {timestamp.attempts} of its {attempts} attempts"
    return f"{timestamp.file} checks against your certificate: {what} existed by {timestamp.time}."


def _verify_checksums(folder: Path, *, needs_bundle: bool) -> Verification:
    """Check a folder that is not a bundle against its SHA256SUMS."""
    if not (folder / SUMS_FILE).exists():
        raise BadInput(f"{folder} has no {SUMS_FILE}, so there is nothing to check it against.")
    results = check_folder(folder)
    files: dict[str, list[str]] = {}
    for result in results:
        files.setdefault(result.state, []).append(result.name)
    failures = [str(result) for result in results if result.state not in ("ok", "unlisted")]
    if needs_bundle:
        failures.append(f"{folder} is not a bundle, so it has no root and no signer or timestamp")
    unlisted = files.get("unlisted", [])
    notes = [f"{name}: unlisted, so it was not checked" for name in unlisted[:_MAX_UNLISTED_SHOWN]]
    if len(unlisted) > _MAX_UNLISTED_SHOWN:
        notes.append(f"{len(unlisted) - _MAX_UNLISTED_SHOWN} more are unlisted. --json names them.")
    notes.append(
        f"{count(len(files.get('ok', [])), 'file')} as {SUMS_FILE} lists them. Whoever can "
        "change a file can change that list too, so this finds accidents and not edits."
    )
    problems = [Problem(None, None, message) for message in failures]
    report = Verification(
        ok=not failures,
        problems=problems,
        of="folder",
        files=files,
        notes=notes,
        unchecked=[Unchecked(name, f"{SUMS_FILE} does not list it.") for name in unlisted],
    )
    others = list(unlisted_folders(folder))
    if (folder / SIGNATURE_FILE).exists():
        others.append(Unchecked(SIGNATURE_FILE, "Only a bundle's signature is checked."))
    return _with_unchecked(report, others)
