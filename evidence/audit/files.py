"""Whether files are the ones that their checksums name."""

from collections.abc import Iterable
from pathlib import Path

from stillframe._core.evidence.audit.results import Finding, Sheet
from stillframe._core.evidence.base.cluster import Cluster, spread
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.bundle import checksums
from stillframe._core.evidence.bundle.reading import Invalid
from stillframe._core.evidence.bundle.verify import verify_bundle
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import StoredRun
from stillframe._core.evidence.store.check import Problem, check_run
from stillframe._core.evidence.store.single_file import SingleFileRun

_STATES = {
    "changed": "is not the file that SHA256SUMS names",
    "missing": "is named by SHA256SUMS, and is not here",
    "outside": "is named by SHA256SUMS, and is outside its folder",
    "malformed": "cannot be read in full",
    "unlisted": "is not in SHA256SUMS",
}


def check_stored(runs: Iterable[Run], sheet: Sheet, cluster: Cluster | None = None) -> None:
    kept = [run for run in runs if isinstance(run, StoredRun | SingleFileRun)]
    for problems in spread(cluster, _problems, kept, is_damage=bool):
        for it in problems:
            sheet.add(Finding(run=it.run, step=it.step, message=f"{it.message}.", about="files"))
        if not problems:
            sheet.holds("files")


def _problems(run: Run) -> list[Problem]:
    # A single file has a hash of its own, and would not have opened otherwise.
    return check_run(run) if isinstance(run, StoredRun) else []


def check_bundle(folder: Path, sheet: Sheet, cluster: Cluster | None = None) -> bool:
    try:
        manifest = verify_bundle(folder, cluster=cluster).manifest
    except Invalid as error:
        for line in str(error).split("\n"):
            sheet.fails("files", f"The bundle does not verify: {line}.")
        return False
    sheet.holds("files")
    sheet.remark("files", f"The bundle is consistent, with root {manifest.root}.")
    return True


def check_folder(folder: Path, sheet: Sheet) -> None:
    if not (folder / checksums.NAME).exists():
        sheet.remark("files", f"{folder} has no {checksums.NAME}.")
        return
    for result in checksums.check_folder(folder):
        if result.state == "unlisted":
            sheet.remark("files", _told(result))
            sheet.cannot_tell("files")
        else:
            _judge(result, sheet)


def check_file(path: Path, sha256: str, sheet: Sheet) -> None:
    """Only this file is judged, by the list beside it."""
    beside = path.with_name(checksums.NAME)
    sums = checksums.read_sums(beside)[0] if beside.exists() else []
    names = [name.replace("\\", "/").removeprefix("./") for name, _ in sums]
    listed = {digest for name, (_, digest) in zip(names, sums, strict=True) if name == path.name}
    if not listed:
        lack = "is not in the" if beside.exists() else "has no"
        sheet.remark("files", f"{path.name} {lack} {checksums.NAME} beside it.")
    elif listed == {sha256}:
        sheet.holds("files")
    else:  # The folder's check tells a change of line ends from any other.
        results = checksums.check_folder(path.parent)
        wrong = [it for it in results if it.name == path.name and it.state != "ok"]
        _judge(next(iter(wrong), checksums.Checked(path.name, "changed")), sheet)
    sheet.remark("files", f"{path.name} has SHA-256 {sha256}.")
    if absent := set(names) - set(checksums.walk(path.parent)) if listed else None:
        told = (
            f"{count(len(absent), 'other listed file')} not here: {', '.join(sorted(absent)[:5])}"
        )
        sheet.remark("files", f"{told}{', …' if len(absent) > 5 else '.'}")


def _told(result: checksums.Checked) -> str:
    return f"{result.name} {_STATES[result.state]}{result.detail and ', ' + result.detail}."


def _judge(result: checksums.Checked, sheet: Sheet) -> None:
    if result.state == "ok":
        sheet.holds("files")
    else:
        sheet.fails("files", _told(result))
