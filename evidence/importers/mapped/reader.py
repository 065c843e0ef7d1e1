"""Reads a file through a map: groups its records into runs, and makes events of them."""

import hashlib
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.events import Check, Note, Prompt, Response, Source, Turn
from stillframe._core.evidence.datamodel.provenance import Provenance, Telemetry, as_facts
from stillframe._core.evidence.importers.input_file import FileRecord, InputFile
from stillframe._core.evidence.importers.mapped.csv_table import number_or_text
from stillframe._core.evidence.importers.mapped.fields import lookup
from stillframe._core.evidence.importers.mapped.map_file import ImportMap
from stillframe._core.evidence.importers.mapped.rules import (
    EventRule,
    GetterFactory,
    compile_condition,
    fold_value,
)
from stillframe._core.evidence.importers.mapped.shapes import detect_shape
from stillframe._core.evidence.importers.mapped.starter import describe_fields
from stillframe._core.evidence.importers.parsers.chat import LACKS_SENT_PROMPTS, to_turn
from stillframe._core.evidence.importers.run_builder import RunBuilder, RunCollector

_RUN_VALUES = ("passed", "seconds", "exit_code", "model", "device", "battery", "temperature")


def read_mapped(file: InputFile, map: ImportMap, runs: RunCollector) -> str:
    """Read the file's runs, and return the name of its shape, such as "CSV"."""
    shape = detect_shape(file, map)
    reader = _MapReader(map, shape.decimal, runs)
    for record in shape.records:
        try:
            reader.add(record)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise file.error(record.place, error) from None
    reader.close_runs()
    if runs.builders:
        for path in reader.getters.unseen_paths:
            if path == map.run.passed:
                raise BadInput(f"No record of {file.path} has {path}. {describe_fields(file, map)}")
            file.warn(f"No record has the map's field {path}.")
    for rule in reader.rules:
        if not rule.has_matched and not map.recognise:
            file.warn(f"{rule.name} matches no record.")
    if map.run.passed and reader.undecided:
        file.warn(f"{count(reader.undecided, 'run')} neither passed nor failed: no verdict.")
    return shape.name


class _OpenRun:
    """A run to which more records may come."""

    def __init__(self, builder: RunBuilder, data: dict[str, Any]) -> None:
        self.builder = builder
        self.data = data
        """What becomes the run's record."""
        self.values: dict[str, Any] = {}
        """The latest of each of _RUN_VALUES."""
        self.verdict_source: Source | None = None
        self.conversation: list[Turn] = []
        self.lines_hash = hashlib.sha256()


class _MapReader:
    def __init__(self, map: ImportMap, decimal: str | None, runs: RunCollector) -> None:
        self._map = map
        self._decimal = decimal
        self._runs = runs
        self.getters = GetterFactory(map, decimal)
        self.rules = [
            EventRule(number, table, map, self.getters) for number, table in enumerate(map.event, 1)
        ]
        self.undecided = 0
        """How many runs ended with no verdict."""
        run, make_getter = map.run, self.getters.make
        self._key_paths = [run.by] if isinstance(run.by, str) else run.by
        self._get_time = make_getter("time", map.time) if map.time else None
        self._begins = compile_condition(run.begins) if run.begins else None
        self._ends = compile_condition(run.ends) if run.ends else None
        self._value_getters = [
            (key, make_getter(key, getattr(run, key))) for key in _RUN_VALUES if getattr(run, key)
        ]
        self._data_getters = [(name, make_getter("data", spec)) for name, spec in run.data.items()]
        self._is_text = map.is_for_text
        self._open_runs: dict[tuple[str, ...], _OpenRun] = {}
        self._current_key: tuple[str, ...] = ()

    def add(self, record: FileRecord) -> None:
        fields = record.fields
        run = self._find_run(record)
        time = run.builder.elapsed(self._get_time(fields)) if self._get_time else None
        if not self._add_events(run, record, time):
            source = Source(record.place, record.stored)
            run.builder.add(Note(text=self._note_text(record), time=time, source=source))
        self._update_values(run, record, time)
        if self._is_text:
            run.lines_hash.update(record.raw)
        if self._map.run.each:
            run.data = _typed_fields(record) | run.data
        if self._map.run.each or (self._ends and self._ends(fields) is not None):
            self.close_runs()

    def close_runs(self) -> None:
        for run in self._open_runs.values():
            self._close(run)
        self._open_runs.clear()

    def _find_run(self, record: FileRecord) -> _OpenRun:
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
            data = {path: lookup(_typed_fields(record), path) for path in self._key_paths}
            run = _OpenRun(self._runs.begin(record.place), data)
            self._open_runs[self._current_key] = run
        return run

    def _add_events(self, run: _OpenRun, record: FileRecord, time: float | None) -> bool:
        """Apply each rule that matches a record. Returns whether any of them made an event."""
        has_event = False
        for rule in self.rules:
            groups = rule.match(record.fields)
            if groups is None:
                continue
            rule.has_matched = True
            fields, stored = record.fields, record.stored
            if groups:
                fields = fields | groups
                stored = stored | {
                    name: number_or_text(text, self._decimal)
                    for name, text in groups.items()
                    if text
                }
            values = {key: value for key, get in rule.getters if (value := get(fields)) is not None}
            result = rule.build(time=time, source=Source(record.place, stored), **values)
            if isinstance(result, Turn):
                run.conversation.append(result)
                continue
            if run.conversation and isinstance(result, Response):
                prompt = Prompt(messages=tuple(run.conversation), source=Source(record.place))
                run.builder.add(prompt)
                run.builder.lacks.append(LACKS_SENT_PROMPTS)
                run.conversation.append(to_turn(result))
            run.builder.add(result)
            has_event = True
        return has_event

    def _update_values(self, run: _OpenRun, record: FileRecord, time: float | None) -> None:
        """Take what a record says of its run as a whole."""
        fields = record.fields
        values = {
            key: value for key, get in self._value_getters if (value := get(fields)) is not None
        }
        if values:
            run.values |= values
            if "passed" in values:
                run.verdict_source = Source(record.place, record.stored)
            if "battery" in values or "temperature" in values:
                telemetry = Telemetry(
                    time=time or 0.0,
                    battery=values.get("battery"),
                    temperature=values.get("temperature"),
                )
                run.builder.entries.append(as_facts(telemetry, telemetry.time))
        for name, get in self._data_getters:
            value = get(fields)
            if isinstance(value, str):
                run.data[name] = number_or_text(value, self._decimal)
            elif value is not None:
                run.data[name] = value

    def _close(self, run: _OpenRun) -> None:
        builder, values = run.builder, run.values
        if "passed" in values:
            spec = self._map.run.passed
            name = spec if isinstance(spec, str) else "passed"
            by = self._map.checked_by
            builder.add(Check(name=name, ok=values["passed"], by=by, source=run.verdict_source))
        else:
            self.undecided += 1
        builder.seconds = values.get("seconds")
        builder.exit_code = values.get("exit_code")
        builder.model = values.get("model", builder.model)
        if "device" in values:
            builder.entries.append(as_facts(Provenance(device=values["device"])))
        if self._is_text and (self._begins or self._ends):
            builder.part_sha256 = run.lines_hash.hexdigest()
        builder.flush()
        builder.describe(run.data)

    def _note_text(self, record: FileRecord) -> str:
        """The text of the note that stands for a record of which no rule made an event."""
        if self._is_text:
            return str(record.fields["line"]).strip()
        if record.stored is record.fields or not record.raw:
            return jsontext.dumps(record.stored)
        return record.raw.decode().strip()


def _typed_fields(record: FileRecord) -> dict[str, Any]:
    """The record's fields, in which a table's numbers and booleans are no longer text."""
    fields: dict[str, Any] = record.stored if isinstance(record.stored, dict) else record.fields
    return fields
