"""From files to runs, and from there into a store."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.naming import free_name
from stillframe._core.evidence.datamodel.entries import Entry, Exit, Facts
from stillframe._core.evidence.importers.file_run import EntryBuffer, FileRun
from stillframe._core.evidence.importers.importer import Importer, all_importers
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.mapped.map_file import (
    ImportMap,
    find_shipped_map,
    load_map,
    with_verdict_field,
)
from stillframe._core.evidence.importers.mapped.reader import read_mapped
from stillframe._core.evidence.importers.mapped.starter import suggest_map
from stillframe._core.evidence.importers.origin import SOURCE
from stillframe._core.evidence.importers.run_builder import RunCollector, Scrub
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.writer import CompleteRun

# What an importer raises where a file does not have the shape of its format.
_SHAPE_ERRORS = (
    LookupError,
    TypeError,
    AttributeError,
    ValueError,
    ArithmeticError,
    RecursionError,
)


@contextmanager
def read_files(
    paths: Iterable[str | os.PathLike[str]],
    *,
    map: str | os.PathLike[str] | None = None,
    passed: str | None = None,
    name: str | None = None,
    scrub: Scrub = lambda entry: entry,
    is_taken: Callable[[str], bool] = lambda name: False,
    unread: Callable[[Path, BadInput], None] | None = None,
) -> Iterator[list[FileRun]]:
    """The runs in some files, without a store.

    `map` is the path of a map or the name of a shipped one. `passed` names the field with each
    run's verdict, and with no map makes each record a run. With a `name` all runs go under it,
    and otherwise each file's runs go under the file's. `scrub` is given each entry of traffic.
    With `unread`, a file that cannot be read is handed to it and left out.
    """
    import_map = load_map(map) if map else None
    groups: dict[str, list[FileRun]] = {}

    def is_unavailable(candidate: str) -> bool:
        # On the command line, `last` means the latest run.
        return candidate == "last" or candidate in groups or is_taken(candidate)

    with tempfile.TemporaryFile() as spool_file:
        buffer = EntryBuffer(spool_file)
        for path in (Path(path) for path in paths):
            try:
                with ExitStack() as resources:
                    file = InputFile(path, resources)
                    runs = _read_file(file, import_map, passed, RunCollector(buffer, scrub))
            except BadInput as error:
                if not unread:
                    raise
                unread(path, error)
                continue
            groups.setdefault(name or free_name(_stem(path), is_unavailable), []).extend(runs)
        yield [run for label, runs in groups.items() for run in _name_runs(runs, label)]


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
        if type(entry) is Exit:
            yield from (Facts(topic=SOURCE, body=chunk) for chunk in run.file.original_chunks())
        yield entry


def _read_file(
    file: InputFile, import_map: ImportMap | None, passed: str | None, runs: RunCollector
) -> list[FileRun]:
    if not file.head.strip():
        raise file.error("", "it is empty. Name a file that holds a run.")
    format = "a log"
    try:
        importer = None if import_map else _find_importer(file)
        if importer:
            format = importer.name
            importer.read(file, runs)
            if passed:
                file.warn(f"The field {passed} was not used: {format} has its own outcomes.")
        else:
            format = read_mapped(file, _choose_map(file, import_map, passed), runs)
        if runs.has_credentials:
            file.warn("It holds credentials. They are not in the run, but stay in the kept file.")
        finished = [builder.finish(file, format) for builder in runs.builders]
    except _SHAPE_ERRORS as error:
        logger.debug("%s cannot be read as %s", file.path, format, exc_info=True)
        place = runs.builders[-1].latest_place if runs.builders else ""
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        problem = f"this does not have the shape of {format} ({reason}). Mend it, or give a --map."
        raise file.error(f"at or after {place}" if place else "", problem) from None
    if not finished:
        raise file.error("", f"it is {format}, but holds no run. Name a file that does.")
    return finished


def _find_importer(file: InputFile) -> Importer | None:
    return next((importer for importer in all_importers() if importer.recognises(file)), None)


def _choose_map(file: InputFile, given: ImportMap | None, passed: str | None) -> ImportMap:
    import_map = given or find_shipped_map(file)
    if passed:
        return with_verdict_field(file, import_map, passed)
    if not import_map:
        raise suggest_map(file, [importer.name for importer in all_importers()])
    return import_map


def _stem(path: Path) -> str:
    stem = Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", path.name)).stem
    return "".join(character if character.isprintable() else "_" for character in stem)


def _name_runs(runs: list[FileRun], name: str) -> list[FileRun]:
    """One run gets the name, and several become a series of that name."""
    if len(runs) == 1:
        return [runs[0].with_header(replace(runs[0].header, name=name))]
    return [
        run.with_header(replace(run.header, series=name, position=position))
        for position, run in enumerate(runs, 1)
    ]
