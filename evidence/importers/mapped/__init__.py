"""Files in a project's own shape, read through a map."""

import hashlib
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.events import Check, Note, Prompt, Response, Source, Turn
from stillframe._core.evidence.datamodel.provenance import Provenance, Telemetry, as_facts
from stillframe._core.evidence.importers.chat import REBUILT, as_turn
from stillframe._core.evidence.importers.draft import Draft, Drafts
from stillframe._core.evidence.importers.mapped.fields import lookup
from stillframe._core.evidence.importers.mapped.maps import Map
from stillframe._core.evidence.importers.mapped.rules import Reader, Rule, matcher, word
from stillframe._core.evidence.importers.mapped.shapes import shape_of
from stillframe._core.evidence.importers.mapped.starter import field_list
from stillframe._core.evidence.importers.mapped.tables import typed
from stillframe._core.evidence.importers.records import Input, Record

_OF_A_RUN = ("passed", "seconds", "exit_code", "model", "device", "battery", "temperature")


class _Open:
    """A run to which more records may come."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.latest: dict[str, Any] = {}
        self.data: dict[str, Any] = {}
        self.verdict: Source | None = None
        self.turns: list[Turn] = []
        self.hash = hashlib.sha256()


def read_mapped(file: Input, map: Map, drafts: Drafts) -> str:
    """Read the file's runs, and return the name of its shape."""
    shape = shape_of(file, map)
    reading = _Reading(map, shape.decimal, drafts)
    for record in shape.records:
        try:
            reading.add(record)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise file.refusal(record.place, error) from None
    reading.end()
    for path in reading.reader.unseen if drafts.all else ():
        if path == map.run.passed:
            raise BadInput(f"No record of {file.path} has {path}. {field_list(file, map)}")
        file.warn(f"No record has the map's field {path}.")
    for rule in reading.rules:
        if not rule.is_used and not map.recognise:
            file.warn(f"{rule.name} matches no record.")
    if map.run.passed and reading.undecided:
        file.warn(f"{count(reading.undecided, 'run')} neither passed nor failed: no verdict.")
    return shape.name


class _Reading:
    def __init__(self, map: Map, decimal: str | None, drafts: Drafts) -> None:
        self._map, self._decimal, self._drafts = map, decimal, drafts
        run, self.reader = map.run, Reader(map, decimal)
        getter = self.reader.getter
        self.rules = [Rule(n, rule, map, self.reader) for n, rule in enumerate(map.event, 1)]
        self._keys = [run.by] if isinstance(run.by, str) else run.by
        self.undecided = 0
        self._time = getter("time", map.time) if map.time else None
        self._begins = matcher(run.begins) if run.begins else None
        self._ends = matcher(run.ends) if run.ends else None
        self._facts = [(k, getter(k, value)) for k in _OF_A_RUN if (value := getattr(run, k))]
        self._data = [(name, getter("data", value)) for name, value in run.data.items()]
        self._is_text = map.is_for_text
        self._open: dict[tuple[str, ...], _Open] = {}
        self._key: tuple[str, ...] = ()

    def add(self, record: Record) -> None:
        fields = record.fields
        run = self._run_of(record)
        time = run.draft.at(self._time(fields)) if self._time else None
        if not self._add_events(run, record, time):
            source = Source(record.place, record.kept)
            run.draft.add(Note(text=self._text(record), time=time, source=source))
        self._note_facts(run, record, time)
        if self._is_text:
            run.hash.update(record.raw)
        if self._map.run.each:
            run.data = self._plain(record) | run.data
        if self._map.run.each or (self._ends and self._ends(fields) is not None):
            self.end()

    def end(self) -> None:
        for run in self._open.values():
            self._close(run)
        self._open.clear()

    def _run_of(self, record: Record) -> _Open:
        if self._keys:
            found = [lookup(record.fields, path) for path in self._keys]
            # A record that names no run belongs to the run of the record before it.
            if found.count(None) < len(found):
                self._key = tuple(map(word, found))
            elif not self._key:
                raise ValueError(
                    f"it has no {self._keys[0]}. Mend `by`, or leave it out by `skip`."
                )
        elif self._begins and self._begins(record.fields) is not None:
            self.end()
        if not (run := self._open.get(self._key)):
            run = self._open[self._key] = _Open(self._drafts.begin(record.place))
            run.data = {path: lookup(self._plain(record), path) for path in self._keys}
        return run

    def _add_events(self, run: _Open, record: Record, time: float | None) -> bool:
        added = False
        for rule in self.rules:
            if (groups := rule.matches(record.fields)) is None:
                continue
            rule.is_used = True
            fields, kept = record.fields, record.kept
            if groups:
                fields = fields | groups
                kept = kept | {k: typed(v, self._decimal) for k, v in groups.items() if v}
            given = {key: value for key, get in rule.getters if (value := get(fields)) is not None}
            source = Source(record.place, kept)
            made = rule.make(time=time, source=source, **given)
            if isinstance(made, Turn):
                run.turns.append(made)
                continue
            if run.turns and isinstance(made, Response):
                run.draft.add(Prompt(messages=tuple(run.turns), source=Source(record.place)))
                run.draft.lacks.append(REBUILT)
                run.turns.append(as_turn(made))
            run.draft.add(made)
            added = True
        return added

    def _note_facts(self, run: _Open, record: Record, time: float | None) -> None:
        found = {k: value for k, get in self._facts if (value := get(record.fields)) is not None}
        if found:
            run.latest |= found
            if "passed" in found:
                run.verdict = Source(record.place, record.kept)
            if "battery" in found or "temperature" in found:
                battery, heat = found.get("battery"), found.get("temperature")
                reading = Telemetry(time=time or 0.0, battery=battery, temperature=heat)
                run.draft.track.append(as_facts(reading, reading.time))
        for name, get in self._data:
            if (value := get(record.fields)) is not None:
                run.data[name] = typed(value, self._decimal) if isinstance(value, str) else value

    def _close(self, run: _Open) -> None:
        draft, latest = run.draft, run.latest
        if "passed" in latest:
            passed = self._map.run.passed
            name = passed if isinstance(passed, str) else "passed"
            by = self._map.checked_by
            draft.add(Check(name=name, ok=latest["passed"], by=by, source=run.verdict))
        else:
            self.undecided += 1
        draft.seconds, draft.exit_code = latest.get("seconds"), latest.get("exit_code")
        draft.model = latest.get("model", draft.model)
        if "device" in latest:
            draft.track.append(as_facts(Provenance(device=latest["device"])))
        if self._is_text and (self._begins or self._ends):
            draft.part_sha256 = run.hash.hexdigest()
        draft.release()
        draft.describe(run.data)

    def _text(self, record: Record) -> str:
        if self._is_text:
            return str(record.fields["line"]).strip()
        if record.kept is record.fields or not record.raw:
            return jsontext.dumps(record.kept)
        return record.raw.decode().strip()

    @staticmethod
    def _plain(record: Record) -> dict[str, Any]:
        plain: dict[str, Any] = record.kept if isinstance(record.kept, dict) else record.fields
        return plain
