"""Reads a file through a map: groups its records into runs, and makes events of them."""

from typing import Any, Literal

from stillframe._core.evidence.importers.attachments import Attachments
from stillframe._core.evidence.importers.input_file import FileRecord, InputFile, NotALog
from stillframe._core.evidence.importers.mapped.fields import fold_name, lookup
from stillframe._core.evidence.importers.mapped.map_file import ImportMap, paths_of
from stillframe._core.evidence.importers.mapped.mapped_run import CompiledMap, MappedRun
from stillframe._core.evidence.importers.mapped.rules import compile_condition, fold_value
from stillframe._core.evidence.importers.mapped.shapes import TEXT, detect_shape
from stillframe._core.evidence.importers.mapped.starter import describe_fields
from stillframe._core.evidence.importers.run_builder import RunCollector

HowKnown = Literal["named", "found", "like a log"]
"""Why a file is read: the user named it, it is in a folder, or it is like the logs beside it.
Only the last may lack its verdict, and only a file that is merely found may have nothing else."""


class MissingFields(NotALog):
    """A file has none of the fields that were asked for."""


def read_mapped(
    file: InputFile,
    map: ImportMap,
    runs: RunCollector,
    attachments: Attachments | None = None,
    known: HowKnown = "found",
) -> str:
    """Read the file's runs, and return the name of its shape, such as "CSV"."""
    is_known_log = known == "like a log"
    shape = detect_shape(file, map)
    compiled = CompiledMap(map, shape.decimal, file.path.parent, file.path.name, shape.columns)
    reader = _RunSplitter(compiled, runs, attachments)
    is_alone = bool(attachments and attachments.documents) and file.is_one_object
    if shape.columns and isinstance(map.run.passed, str) and not is_known_log:
        _refuse_missing_column(file, map, shape.columns, paths_of(map.run.passed))
    for record in shape.records:
        if shape.name == TEXT and not compiled.reads_lines:
            break
        try:
            reader.add(_with_documents(record, attachments) if is_alone else record)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise file.error(record.place, error) from None
    if not is_known_log and (runs.builders or shape.name == TEXT):
        _refuse_if_unrelated(file, compiled, is_named=known == "named")
    reader.close_runs()
    compiled.mark_empty_answers(runs.builders)
    if not map.is_shipped and not is_known_log:
        for path in compiled.getters.unseen_paths:
            file.warn(f"No record has the map's field {path}.")
        for rule in compiled.rules:
            if not rule.has_matched:
                file.warn(f"{rule.name} matches no record.")
    return shape.name


def read_record(map: ImportMap, runs: RunCollector, attachments: Attachments) -> None:
    """Read one run, whose record is the JSON files of its folder."""
    compiled = CompiledMap(map, map.decimal or ".", attachments.folder)
    run = MappedRun(compiled, runs.begin(), attachments, is_one_record=True)
    try:
        run.add(_with_documents(FileRecord("", {}, {}), attachments))
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise NotALog(f"{attachments.folder}: {error}") from None
    run.close()


def _with_documents(record: FileRecord, attachments: Attachments | None) -> FileRecord:
    """A record with the other JSON files of its folder, each under its name.

    Their fields can also be named alone, where no earlier file has the same.
    """
    documents = attachments.documents if attachments else {}
    merged: dict[str, Any] = {}
    for document in reversed(documents.values()):
        merged |= document
    # The first is the record itself, whose fields are kept at the top.
    first, *others = documents.items() or [("", {})]
    return FileRecord(record.place, documents | merged, first[1] | dict(others))


def _refuse_missing_column(
    file: InputFile, map: ImportMap, columns: tuple[str, ...], paths: list[str]
) -> None:
    """A table's header shows at once that it lacks the verdicts."""
    if {fold_name(name) for name in columns}.isdisjoint(fold_name(path) for path in paths):
        raise _no_such_field(file, map, paths[0])


def _no_such_field(file: InputFile, map: ImportMap, path: str) -> MissingFields:
    return MissingFields(f"No record of {file.path} has {path}. {describe_fields(file, map)}")


def _refuse_if_unrelated(file: InputFile, compiled: CompiledMap, is_named: bool) -> None:
    """A file of which a map finds nothing is no log, however many lines it has."""
    map = compiled.map
    if map.run.passed and (isinstance(map.run.passed, str) or map.is_shipped or not map.event):
        path = paths_of(map.run.passed)[0]
        if path in compiled.getters.unseen_paths:
            raise _no_such_field(file, map, path)
    if compiled.has_found_nothing and not is_named:
        raise MissingFields(f"The map finds nothing in {file.path}. {describe_fields(file, map)}")


class _RunSplitter:
    """Hands each record to the run that it belongs to."""

    def __init__(
        self,
        compiled: CompiledMap,
        runs: RunCollector,
        attachments: Attachments | None,
    ) -> None:
        self._compiled = compiled
        self._runs = runs
        self._attachments = attachments
        table = compiled.map.run
        self._key_paths = [table.by] if isinstance(table.by, str) else table.by
        self._begins = compile_condition(table.begins) if table.begins else None
        self._ends = compile_condition(table.ends) if table.ends else None
        self._is_each = table.each or bool(compiled.map.steps and not self._key_paths)
        self._open_runs: dict[tuple[str, ...], MappedRun] = {}
        self._current_key: tuple[str, ...] = ()

    def add(self, record: FileRecord) -> None:
        self._find_run(record).add(record)
        if self._is_each or (self._ends and self._ends(record.fields) is not None):
            self.close_runs()

    def close_runs(self) -> None:
        for run in self._open_runs.values():
            run.close()
        self._open_runs.clear()

    def _find_run(self, record: FileRecord) -> MappedRun:
        """The run that a record belongs to, which is begun if it is new."""
        if self._key_paths:
            key = [lookup(record.fields, path) for path in self._key_paths]
            # A record that names no run belongs to the run of the record before it.
            if key.count(None) < len(key):
                self._current_key = tuple(map(fold_value, key))
            elif not self._current_key:
                advice = "Mend `by`, or leave it out by `skip`."
                raise ValueError(f"it has no {self._key_paths[0]}. {advice}")
        elif self._begins and self._begins(record.fields) is not None:
            self.close_runs()
        run = self._open_runs.get(self._current_key)
        if not run:
            builder = self._runs.begin(record.place)
            run = MappedRun(self._compiled, builder, self._attachments, self._is_each)
            self._attachments = None  # They belong to one run.
            run.data |= {path: lookup(record.typed_fields, path) for path in self._key_paths}
            self._open_runs[self._current_key] = run
        return run
