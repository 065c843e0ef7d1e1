"""From files and folders to runs, and from there into a store."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.naming import free_name
from stillframe._core.evidence.datamodel.entries import Entry, Exit, Facts
from stillframe._core.evidence.importers.file_run import EntryBuffer, FileRun
from stillframe._core.evidence.importers.folders.contents import FoundLog
from stillframe._core.evidence.importers.folders.walk import explain_no_logs, read_folder
from stillframe._core.evidence.importers.log_reader import LogReader, open_file
from stillframe._core.evidence.importers.mapped.map_file import load_map
from stillframe._core.evidence.importers.origin import SOURCE
from stillframe._core.evidence.importers.run_builder import Scrub
from stillframe._core.evidence.importers.verdicts import refuse_unclear_verdicts
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.writer import CompleteRun


@contextmanager
def read_files(
    paths: Iterable[str | os.PathLike[str]],
    *,
    map: str | os.PathLike[str] | None = None,
    passed: str | None = None,
    name: str | None = None,
    scrub: Scrub = lambda entry: entry,
    is_taken: Callable[[str], bool] = lambda name: False,
    unread: Callable[[Path, BadInput], None] = lambda path, error: None,
) -> Iterator[list[FileRun]]:
    """The runs in some files and folders, without a store.

    `map` is the path of a map or the name of a shipped one. `passed` names the field with each
    run's verdict, and with no map makes each record a run. With a `name` all runs go under it,
    and otherwise under that of their file or folder. `scrub` is given each entry of traffic.
    `unread` is given each file of a folder that was passed over, and why.
    """
    import_map = load_map(map) if map else None
    groups: dict[str, list[tuple[FileRun, str | None]]] = {}

    def free_label(wanted: str) -> str:
        # On the command line, `last` means the latest run.
        return name or free_name(wanted, lambda it: it == "last" or it in groups or is_taken(it))

    with tempfile.TemporaryFile() as spool_file:
        reader = LogReader(EntryBuffer(spool_file), scrub, import_map, passed)
        for path in (Path(path) for path in paths):
            if not path.is_dir():
                with open_file(path) as file:
                    runs = reader.read(file, known="named")
                groups.setdefault(free_label(_stem(path)), []).extend((run, None) for run in runs)
                continue
            contents = read_folder(path, reader)
            if not contents.logs:
                raise explain_no_logs(contents)
            for unread_path, error in contents.unread.items():
                unread(unread_path, error)
            for log in contents.logs:
                _locate(log)
            if singles := [log for log in contents.logs if len(log.runs) == 1]:
                label = free_label(_printable(path.resolve().name) or "runs")
                groups.setdefault(label, []).extend(_name_by_path(singles))
            for log in contents.logs:
                if len(log.runs) > 1:
                    group = groups.setdefault(free_label(_stem(log.path)), [])
                    group.extend((run, None) for run in log.runs)
        runs = [run for label, group in groups.items() for run in _name_runs(group, label)]
        refuse_unclear_verdicts(runs)
        yield runs


def store_runs(store: Store, runs: Sequence[FileRun]) -> list[Header]:
    """Store runs with the files that they came from, all or none. Returns their stored headers."""
    # Were the file in each of its runs, reading a series would take the square of its size.
    first_runs: dict[object, FileRun] = {}
    for run in runs:
        first_runs.setdefault(run.file, run)

    def to_store(run: FileRun) -> CompleteRun:
        entries = _entries_with_file(run) if first_runs[run.file] is run else run.entries()
        return CompleteRun(run.header, entries, run.summary)

    return store.add(to_store(run) for run in runs)


def _entries_with_file(run: FileRun) -> Iterator[Entry]:
    for entry in run.entries():
        if type(entry) is Exit and run.file:
            yield from (Facts(topic=SOURCE, body=chunk) for chunk in run.file.original_chunks())
        yield entry


def _locate(log: FoundLog) -> None:
    """Outside the store, a folder's run goes by its path."""
    for number, run in enumerate(log.runs, 1):
        run.found_at = str(log.path) if len(log.runs) == 1 else f"{log.path}/{number}"


def _stem(path: Path) -> str:
    return _printable(Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", path.name)).stem)


def _printable(name: str) -> str:
    return "".join(character if character.isprintable() else "_" for character in name)


def _name_by_path(logs: list[FoundLog]) -> Iterator[tuple[FileRun, str]]:
    """Each run with its path from the folder that they are all in."""
    common = os.path.commonpath([log.path.absolute().parent for log in logs])
    for log in logs:
        path = log.path.absolute().relative_to(common)
        name = (path.with_name(_stem(path)) if log.kind == "file" else path).as_posix()
        # SERIES/3 is the third run, so the run of the folder 3 must have another name.
        yield log.runs[0], f"task-{name}" if name.isdecimal() else _printable(name)


def _name_runs(runs: list[tuple[FileRun, str | None]], label: str) -> Iterator[FileRun]:
    """One run gets the label as its name. Several become a series, and are SERIES/NAME in it."""
    taken: set[str] = set()
    for position, (run, name) in enumerate(runs, 1):
        if len(runs) == 1:
            run.header = replace(run.header, name=label)
        else:
            name = name and free_name(f"{label}/{name}", taken.__contains__)
            taken.add(name or "")
            run.header = replace(run.header, name=name, series=label, position=position)
        yield run
