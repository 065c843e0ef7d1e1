"""Copying runs between stores."""

from os import fspath

from stillframe._api.find import AnyPath, Reference, reference_text, store_of
from stillframe._api.progress import ProgressBars
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.store import Location, Store
from stillframe._core.evidence.transfer.copy_runs import Copied, copy_runs
from stillframe._core.evidence.transfer.stores import LocalStore, open_store


def push(
    *runs: Reference, to: AnyPath, all: bool = False, store: Location = None, progress: bool = False
) -> Copied:
    """Copy these runs, or `all`, to the store in a folder or at a URL. They are unredacted."""
    if bool(runs) == all:
        raise BadInput("Name the runs to push, or ask for all of them, but not both.")
    references = [reference_text(run) for run in runs]
    return copy_runs(
        LocalStore(store_of(runs, store)),
        open_store(fspath(to)),
        references,
        ProgressBars(progress).track,
    )


def pull(source: AnyPath, *runs: str, store: Location = None, progress: bool = False) -> Copied:
    """Copy runs, or with none named all, from the store in a folder or at a URL."""
    target = Store(store)
    track = ProgressBars(progress).track
    copied = copy_runs(open_store(fspath(source)), LocalStore(target), runs, track)
    target.pack_if_due()
    return copied
