"""Resolves the argument of `stillframe view`: the store, a run, a series, a bundle or a path."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from stillframe._api.open_runs import open_runs
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.names import find_series


class ViewTarget(NamedTuple):
    name: str
    runs: Sequence[Run] | None = None
    """None for the whole store."""
    is_series: bool = False

    @property
    def single_run(self) -> Run | None:
        return self.runs[0] if self.runs and not self.is_series else None


class _LazyRuns(Sequence[Run]):
    """Opens each run when it is first asked for, so that a series of thousands is shown at once."""

    def __init__(self, store: Store, folders: Sequence[str]) -> None:
        self._folders = folders
        self._open_run = cache(store.layout.open_run)

    def __len__(self) -> int:
        return len(self._folders)

    def __getitem__(self, index: Any) -> Any:
        found = self._folders[index]
        return (
            list(map(self._open_run, found)) if isinstance(index, slice) else self._open_run(found)
        )


def _open_series(store: Store, name: str) -> _LazyRuns:
    members = find_series(store.layout.list_folders(), name)
    members.sort(key=lambda folder: int(folder.position))
    return _LazyRuns(store, list(map(str, members)))


@contextmanager
def open_target(
    store: Store, reference: str | None, *, map: str | None = None, passed: str | None = None
) -> Iterator[ViewTarget]:
    """A file's runs can be read until the block ends. Nothing is put into the store."""
    if reference is None:
        yield ViewTarget(str(store.path))
    elif not (map or passed) and (series := _open_series(store, reference)):
        yield ViewTarget(reference, series, is_series=True)
    else:
        with open_runs(store, reference, map=map, passed=passed) as found:
            yield ViewTarget(reference, found.runs, found.is_series)
