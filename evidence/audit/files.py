"""Checks that stored runs, bundles, folders and files are the ones that their checksums name."""

from collections.abc import Iterable
from os.path import isdir
from pathlib import Path

from stillframe._core.evidence.audit.results import Finding, Results
from stillframe._core.evidence.base.cluster import Cluster, map_runs
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.bundle import checksums
from stillframe._core.evidence.bundle.untrusted import InvalidBundle
from stillframe._core.evidence.bundle.verify import verify_bundle
from stillframe._core.evidence.lookup import find_bundle
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import StoredRun
from stillframe._core.evidence.store.check import Problem, check_run
from stillframe._core.evidence.store.single_file import SingleFileRun

_MAX_NAMES = 5
_STATE_MESSAGES = {
    "changed": "is not the file that SHA256SUMS names",
    "missing": "is named by SHA256SUMS, and is not here",
    "outside": "is named by SHA256SUMS, and is outside its folder",
    "malformed": "cannot be read in full",
    "unlisted": "is not in SHA256SUMS",
}


def check_stored(runs: Iterable[Run], results: Results, cluster: Cluster | None = None) -> None:
    stored = [run for run in runs if isinstance(run, StoredRun | SingleFileRun)]
    found = map_runs(cluster, _find_problems, stored, is_damage=bool)
    for run, problems in zip(stored, found, strict=True):
        for problem in problems:
            message = f"{problem.message}."
            results.add_finding(
                Finding(run=problem.run, step=problem.step, message=message, about="files")
            )
        if run.header.origin == "import" and not problems:
            results.not_checked("files")
        elif not problems:
            results.holds("files")
    if any(run.header.origin == "import" for run in stored):
        results.remark(
            "files",
            "The checksums of an import are ours, and not the author's. To check the author's, "
            "audit the files that it came from.",
        )


def _find_problems(run: Run) -> list[Problem]:
    # A single file has a hash of its own, and would not have opened otherwise.
    return check_run(run) if isinstance(run, StoredRun) else []


def check_bundle(folder: Path, results: Results, cluster: Cluster | None = None) -> bool:
    """Verify a bundle, and return whether it verified."""
    try:
        manifest = verify_bundle(folder, cluster=cluster).manifest
    except InvalidBundle as error:
        for line in str(error).split("\n"):
            results.fails("files", f"The bundle does not verify: {line}.")
        return False
    results.holds("files")
    results.remark("files", f"The bundle is consistent, with root {manifest.root}.")
    return True


def check_namesake(name: str, results: Results, cluster: Cluster | None = None) -> None:
    """A bundle with a stored run's name may be what was meant, so it must verify too."""
    bundle = find_bundle(name)
    if bundle or isdir(name):  # noqa: PTH112 (Path.is_dir raises on a name that is too long.)
        message = f"This is the stored run {name}. To audit the folder of that name, give ./{name}."
        results.remark("files", message)
    if bundle:
        check_bundle(bundle[0], results, cluster)


def check_folder(folder: Path, results: Results) -> None:
    if not (folder / checksums.SUMS_FILE).exists():
        results.remark("files", f"{folder} has no {checksums.SUMS_FILE}.")
        return
    for file in checksums.check_folder(folder):
        if file.state == "unlisted":
            results.remark("files", _describe(file))
            results.not_checked("files")
        else:
            _add_verdict(file, results)


def check_file(path: Path, sha256: str, results: Results) -> None:
    """Check one file against the SHA256SUMS beside it. Other files that it lists are not judged."""
    sums_file = path.with_name(checksums.SUMS_FILE)
    sums = checksums.read_sums(sums_file)[0] if sums_file.exists() else []
    names = [name.replace("\\", "/").removeprefix("./") for name, _ in sums]
    listed = {digest for name, (_, digest) in zip(names, sums, strict=True) if name == path.name}
    if not listed:
        lack = "is not in the" if sums_file.exists() else "has no"
        results.remark("files", f"{path.name} {lack} {checksums.SUMS_FILE} beside it.")
    elif listed == {sha256}:
        results.holds("files")
    else:  # The folder's check tells a change of line ends from any other.
        checked = checksums.check_folder(path.parent)
        wrong = (file for file in checked if file.name == path.name and file.state != "ok")
        _add_verdict(next(wrong, checksums.ChecksumResult(path.name, "changed")), results)
    results.remark("files", f"{path.name} has SHA-256 {sha256}.")
    if listed:
        _remark_on_absent(sorted(set(names) - set(checksums.list_files(path.parent))), results)


def _remark_on_absent(names: list[str], results: Results) -> None:
    if names:
        shown = ", ".join(names[:_MAX_NAMES])
        ending = ", …" if len(names) > _MAX_NAMES else "."
        results.remark(
            "files", f"{count(len(names), 'other listed file')} not here: {shown}{ending}"
        )


def _describe(file: checksums.ChecksumResult) -> str:
    detail = f", {file.detail}" if file.detail else ""
    return f"{file.name} {_STATE_MESSAGES[file.state]}{detail}."


def _add_verdict(file: checksums.ChecksumResult, results: Results) -> None:
    if file.state == "ok":
        results.holds("files")
    else:
        results.fails("files", _describe(file))
