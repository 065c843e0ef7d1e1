"""Copying runs between stores."""

from os import PathLike, fspath

from evidence.store import Location, Store
from evidence.store.progress import Progress, quietly
from evidence.transfer.copying import Copied, copy
from evidence.transfer.stores import InFolder, store_at

__all__ = ["Copied", "pull", "push"]

Place = str | PathLike[str]


def push(*runs: str, to: Place, store: Location = None, progress: Progress = quietly) -> Copied:
    """Copy runs, or with none named all, to the store in a folder or at a URL. Unredacted."""
    return copy(InFolder(Store(store)), store_at(fspath(to)), runs, progress)


def pull(source: Place, *runs: str, store: Location = None, progress: Progress = quietly) -> Copied:
    """Copy runs, or with none named all, from the store in a folder or at a URL."""
    return copy(store_at(fspath(source)), InFolder(Store(store)), runs, progress)
