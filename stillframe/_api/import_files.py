"""Importing other tools' files as runs, with credentials taken out of their traffic."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from stillframe._api.find import AnyPath
from stillframe._api.progress import ProgressBars
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.importers.file_run import FileRun
from stillframe._core.evidence.importers.files import read_files, store_runs
from stillframe._core.evidence.importers.folders.passed_over import (
    describe_broken,
    describe_passed_over,
)
from stillframe._core.evidence.importers.origin import Origin
from stillframe._core.evidence.run import Header, Summary
from stillframe._core.evidence.step_index.stored import index_steps, is_long
from stillframe._core.evidence.store import Location, Store
from stillframe._core.redact.capture.credentials import Scrubber


class Imported(NamedTuple):
    """A run that `import_files` has stored."""

    header: Header
    summary: Summary
    origin: Origin


def open_files(
    *files: AnyPath, map: AnyPath | None = None, passed: str | None = None
) -> AbstractContextManager[list[FileRun]]:
    """The runs in some files and folders, to be read within a `with` block. No store is touched.

    `map` is the path of a map, or the name of a shipped one. `passed` names the field that holds
    each run's verdict, and with no map makes each record a run.
    """
    return read_files(files, map=map, passed=passed, scrub=Scrubber().scrub_entry)


def import_files(
    *files: AnyPath,
    name: str | None = None,
    map: AnyPath | None = None,
    passed: str | None = None,
    store: Location = None,
    progress: bool = False,
    on_message: Callable[[str], None] | None = None,
) -> list[Imported]:
    """Store the runs in some files and folders, all or none. With no `name`, theirs are used.

    `on_message` is told which files of a folder were not read as runs.
    """
    unread: dict[Path, BadInput] = {}
    store = Store(store)
    paths = ProgressBars(progress).track(files, "Reading")
    if name is not None:
        store.check_name(name)
    with read_files(
        paths,
        map=map,
        passed=passed,
        name=name,
        scrub=Scrubber().scrub_entry,
        is_taken=store.is_taken,
        unread=unread.__setitem__,
    ) as runs:
        headers = store_runs(store, runs)
    long = [header for header, run in zip(headers, runs, strict=True) if is_long(run.summary)]
    for header in long:
        index_steps(*store.lookup(header.id))
    store.pack_if_due()
    for message in *describe_broken(unread).values(), *describe_passed_over(unread):
        if on_message:
            on_message(message)
    return [
        Imported(header, run.summary, run.origin) for header, run in zip(headers, runs, strict=True)
    ]
