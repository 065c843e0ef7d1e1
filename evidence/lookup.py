"""Resolves RUN on a command line: a run or series in the store, a .frames file, or a bundle."""

from collections.abc import Sequence
from os.path import isdir
from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.single_file import SINGLE_FILE_SUFFIX, SingleFileRun
from stillframe._core.evidence.transfer.url import display_url, is_url


def find_runs(store: Store, reference: str) -> Sequence[Run]:
    """One run, or the runs of a series or bundle in order. A name in the store wins."""
    if runs := store.lookup(reference):
        return runs
    if reference.endswith(SINGLE_FILE_SUFFIX) and Path(reference).is_file():
        return _found_at(reference, [SingleFileRun(Path(reference))])
    found = find_bundle(reference)
    if not found:
        return store.find(reference)  # This raises the error that suggests similar names.
    from stillframe._core.evidence.bundle.run import open_bundle_runs

    folder, number = found
    published = open_bundle_runs(folder)
    if number is not None and not 0 < number <= len(published):
        raise BadInput(f"The runs of {folder} go from 1 to {len(published)}. Name one of those.")
    return _found_at(reference, published if number is None else [published[number - 1]])


def _found_at(reference: str, runs: Sequence[Run]) -> Sequence[Run]:
    location = display_url(reference) if is_url(reference) else reference
    if len(runs) == 1:
        return [runs[0].located_at(location)]
    folder = location.rstrip("/")
    return [run.located_at(f"{folder}/{number}") for number, run in enumerate(runs, 1)]


def find_bundle(reference: str) -> tuple[Path, int | None] | None:
    """The folder of the bundle that a path names, and N for BUNDLE/N or BUNDLE/runs/N."""
    if is_url(reference):
        return _fetch_bundle(reference)
    path = Path(reference)
    candidates: list[tuple[Path, int | None]] = [(path, None)]
    if path.name.isdecimal() and len(path.name) < 10:
        parent = path.parent.parent if path.parent.name == "runs" else path.parent
        candidates.append((parent, int(path.name)))
    # Unlike Path.is_dir, isdir does not raise for a name that is too long.
    folders = [(folder, number) for folder, number in candidates if isdir(folder)]  # noqa: PTH112
    if not reference or not folders:
        return None
    from stillframe._core.evidence.bundle.manifest import is_bundle

    return next(((folder, number) for folder, number in folders if is_bundle(folder)), None)


def _fetch_bundle(url: str) -> tuple[Path, int | None]:
    from stillframe._core.evidence.bundle.manifest import is_bundle
    from stillframe._core.evidence.transfer.download import download_folder

    folder, number = download_folder(url)
    if not is_bundle(folder):
        verify = suggest("verify", display_url(url), store=False)
        raise BadInput(f"{display_url(url)} is not a bundle. To check its files, run: {verify}")
    return folder, number


def find_run(store: Store, reference: str) -> Run:
    first, *others = find_runs(store, reference)
    if others:
        number = first.header.position if first.header.series == reference else 1
        raise BadInput(
            f"{reference} is a series of {len(others) + 1} runs. Name one of them, such as "
            f"{reference.rstrip('/')}/{number}."
        )
    return first


def is_series(reference: str, runs: Sequence[Run]) -> bool:
    return len(runs) > 1 or runs[0].header.series == reference
