"""Resolves the argument of `stillframe view`: the store, a run, a series, a bundle or a file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from stillframe._api.find import kind_of
from stillframe._core.evidence.lookup import find_runs, is_series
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
    elif kind_of(store, reference) != "file":
        runs = find_runs(store, reference)
        yield ViewTarget(reference, runs, is_series(reference, runs))
    else:
        # The importers are slow to import, and only a file needs them.
        from stillframe._api.import_files import open_files

        with open_files(reference, map=map, passed=passed) as imported:
            yield ViewTarget(reference, imported, is_series=len(imported) > 1)
