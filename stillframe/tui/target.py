"""Resolves the argument of `stillframe view`: the store, a run, a series, a bundle or a path."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from stillframe._api.open_runs import open_runs
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store


class ViewTarget(NamedTuple):
    name: str
    runs: Sequence[Run] | None = None
    """None for the whole store."""
    is_series: bool = False

    @property
    def single_run(self) -> Run | None:
        return self.runs[0] if self.runs and not self.is_series else None


@contextmanager
def open_target(
    store: Store, reference: str | None, *, map: str | None = None, passed: str | None = None
) -> Iterator[ViewTarget]:
    """A file's runs can be read until the block ends. Nothing is put into the store."""
    if reference is None:
        yield ViewTarget(str(store.path))
    else:
        with open_runs(store, reference, map=map, passed=passed) as found:
            yield ViewTarget(reference, found.runs, found.is_series)
