"""Makes one run of the records that a map gives it: its events, task, answer and verdict."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.events import (
    Check,
    Image,
    Note,
    Prompt,
    Response,
    Source,
    Turn,
)
from stillframe._core.evidence.datamodel.provenance import Provenance, Telemetry, as_facts
from stillframe._core.evidence.importers.attachments import (
    Attachments,
    is_traffic,
    to_pictures,
)
from stillframe._core.evidence.importers.input_file import FileRecord
from stillframe._core.evidence.importers.mapped.conventions import conventional_fields
from stillframe._core.evidence.importers.mapped.csv_table import number_or_text
from stillframe._core.evidence.importers.mapped.fields import lookup
from stillframe._core.evidence.importers.mapped.map_file import ImportMap, paths_of
from stillframe._core.evidence.importers.mapped.rules import EventRule, Fields, GetterFactory
from stillframe._core.evidence.importers.origin import Verdict
from stillframe._core.evidence.importers.parsers.attached import find_attached
from stillframe._core.evidence.importers.parsers.chat import LACKS_SENT_PROMPTS, to_text, to_turn
from stillframe._core.evidence.importers.run_builder import RunBuilder

_ATTEMPT_VALUES = ("task_id", "task", "answer", "claims_success")
_RUN_VALUES = ("seconds", "exit_code", "step_count", "model", "device", "battery", "temperature")
_BASE64_STARTS = {"iVBORw0": "png", "/9j/": "jpeg", "UklGR": "webp"}


class CompiledMap:
    """A map as functions of a record, and what they have found in one file."""

    def __init__(
        self,
        map: ImportMap,
        decimal: str | None,
        folder: Path,
        file_name: str = "",
        columns: tuple[str, ...] = (),
    ) -> None:
        self.map = map
        self.decimal = decimal
        self.folder = folder
        self.columns = columns
        self.getters = GetterFactory(map, decimal)
        make = self.getters.make
        self.rules = [
            EventRule(number, table, map, self.getters) for number, table in enumerate(map.event, 1)
        ]
        self.get_time = make("time", map.time) if map.time else None
        specs = ((key, getattr(map.run, key)) for key in (*_ATTEMPT_VALUES, *_RUN_VALUES))
        self.value_getters = [(key, make(key, spec)) for key, spec in specs if spec]
        self.data_getters = [(name, make("data", spec)) for name, spec in map.run.data.items()]
        self.verdict_getters = [
            (path, table.by, make("passed", [path] if type(table.passed) is list else table.passed))
            for table in map.verdicts
            for path in paths_of(table.passed)
        ]
        self.is_text = map.is_for_text
        self.reads_lines = self.is_text or "line" in self.getters.unseen_paths or not map.verdicts
        self.has_model_rules = any(rule.kind in ("prompt", "response") for rule in self.rules)
        self.file_fields: Fields = {}
        """The names of the file and its folder, if the map asks for them."""
        if not {"(folder)", "(file)"}.isdisjoint(self.getters.unseen_paths):
            self.file_fields = {"(folder)": folder.resolve().name, "(file)": file_name}

    @property
    def has_found_nothing(self) -> bool:
        """Whether the map asks for something, and no record has had any of it."""
        if any(rule.has_matched and rule.has_condition for rule in self.rules):
            return False
        has_asked = self.getters.unseen_paths or any(rule.has_condition for rule in self.rules)
        return bool(has_asked) and not self.getters.has_found_any

    def mark_empty_answers(self, builders: Sequence[RunBuilder]) -> None:
        """Where some runs of a file have an answer, the others gave none."""
        if any(builder.attempt.answer is not None for builder in builders):
            for builder in builders:
                if builder.attempt.answer is None:
                    builder.attempt = replace(builder.attempt, answer="")


class MappedRun:
    """A run to which more records may come."""

    def __init__(
        self,
        compiled: CompiledMap,
        builder: RunBuilder,
        attachments: Attachments | None,
        is_one_record: bool,
    ) -> None:
        self.builder = builder
        builder.is_mapped = True
        self.data: dict[str, Any] = {}
        """What becomes the run's record."""
        self._compiled = compiled
        self._map = compiled.map
        self._is_one_record = is_one_record
        self._values: dict[str, Any] = {}
        """The latest of each of the run's values."""
        self._verdicts: dict[int, tuple[Verdict, Source]] = {}
        """The latest of each verdict, by its rank in the map."""
        self._conversation: list[Turn] = []
        self._lines_hash = hashlib.sha256()
        self._decisions = 0
        """How many records have made a response or an effect."""
        self._has_steps = False
        self._has_joined_steps = bool(attachments and not all(map(is_traffic, attachments.logs)))
        if self._map.pictures.files:
            attachments = _with_pictures(attachments, compiled.folder, self._map.pictures.files)
        if attachments:
            builder.attach(attachments)

    def add(self, record: FileRecord) -> None:
        compiled = self._compiled
        if compiled.file_fields:
            record = replace(record, fields=record.fields | compiled.file_fields)
        time = None
        if self._map.steps:
            record = self._add_steps(record, self._map.steps)
        else:
            time = self._add_events(record)
        self._update_values(record, time)
        if compiled.is_text:
            self._lines_hash.update(record.raw)
        if self._is_one_record:
            self.data = record.typed_fields | self.data
            self._take_conventional_fields(record.fields)

    def close(self) -> None:
        builder, values = self.builder, self._values
        builder.add_pictures(step=self._decisions if self._numbers_steps else 0)
        stated = {key: values[key] for key in _ATTEMPT_VALUES if key in values}
        has_actions = self._has_steps and any(it.kind == "effect" for it in self._compiled.rules)
        builder.attempt = Attempt(**stated, lists_actions=has_actions)
        if self._verdicts:
            self._add_verdict()
        builder.seconds = values.get("seconds")
        builder.exit_code = values.get("exit_code")
        builder.step_count = values.get("step_count")
        builder.model = values.get("model", builder.model)
        if "device" in values:
            builder.entries.append(as_facts(Provenance(device=values["device"])))
        if self._compiled.is_text and (self._map.run.begins or self._map.run.ends):
            builder.part_sha256 = self._lines_hash.hexdigest()
        builder.flush()
        builder.describe(self.data)

    @property
    def _numbers_steps(self) -> bool:
        """With no model call to begin a step, each item of the list of steps is one."""
        return bool(self._map.steps) and not self._compiled.has_model_rules

    def _add_steps(self, record: FileRecord, steps: str | dict[str, str]) -> FileRecord:
        """Add the events of a record's steps, and return the record without them."""
        paths = [steps] if isinstance(steps, str) else list(steps.values())
        self._has_steps = isinstance(_find_list(record.fields, paths[0]), list)
        if not self._has_joined_steps:  # The other log has the same steps, in more detail.
            for number, item in enumerate(_read_steps(record, steps), 1):
                self._add_events(item, number if self._numbers_steps else 0)
        rest = {key: value for key, value in record.typed_fields.items() if key not in paths}
        return replace(record, stored=rest)

    def _add_events(self, record: FileRecord, step: int = 0) -> float | None:
        """Apply each rule that matches a record, and return the record's time."""
        compiled, builder = self._compiled, self.builder
        time = builder.elapsed(compiled.get_time(record.fields)) if compiled.get_time else None
        kinds: list[str] = []
        results = []
        for rule in compiled.rules:
            if rule.is_fallback and rule.kind in kinds:
                continue
            groups = rule.match(record.fields)
            if groups is not None:
                rule.has_matched = True
                kinds.append(rule.kind)
                results.append(self._build(rule, record, groups, time, step))
        if step or "response" in kinds or "effect" in kinds:
            builder.add_pictures(self._decisions + self._map.pictures.first, step)
            self._decisions += 1
        for result in results:
            if isinstance(result, Turn):
                self._conversation.append(result)
                continue
            if self._conversation and isinstance(result, Response):
                builder.add(Prompt(messages=tuple(self._conversation), source=Source(record.place)))
                builder.lacks.append(LACKS_SENT_PROMPTS)
                self._conversation.append(to_turn(result))
            builder.add(result)
        if all(kind == "turn" for kind in kinds):
            source = Source(record.place, record.stored)
            builder.add(Note(text=self._note_text(record), time=time, source=source, step=step))
        return time

    def _build(
        self, rule: EventRule, record: FileRecord, groups: Fields, time: float | None, step: int
    ) -> Any:
        fields, stored = record.fields, record.stored
        if groups:
            fields = fields | groups
            if self._compiled.is_text:
                decimal = self._compiled.decimal
                stored = stored | {
                    name: number_or_text(text, decimal) for name, text in groups.items() if text
                }
        values = {key: value for key, get in rule.getters if (value := get(fields)) is not None}
        if "image" in values:
            values["image"] = self._to_image(values["image"])
        return rule.build(time=time, step=step, source=Source(record.place, stored), **values)

    def _to_image(self, text: str) -> Image | None:
        """A picture from a URL, from base64, or from the path of a file beside the log."""
        if re.match("data:|https?:", text):
            return Image(url=text)
        for start, subtype in _BASE64_STARTS.items():
            if text.startswith(start):
                return Image(url=f"data:image/{subtype};base64,{text}")
        folder = self._compiled.folder
        # A path from the author's machine still ends as the published one does.
        parts = re.split(r"[\\/]", text)
        for first in range(len(parts)):
            if path := find_attached(folder, "/".join(parts[first:])):
                return self.builder.image_of(path)
        self.builder.lacks.append("some screenshots (their files are not in its folder)")
        return None

    def _update_values(self, record: FileRecord, time: float | None) -> None:
        """Take what a record says of its run as a whole."""
        compiled, fields = self._compiled, record.fields
        values = {
            key: value for key, get in compiled.value_getters if (value := get(fields)) is not None
        }
        self._values |= values
        if "battery" in values or "temperature" in values:
            telemetry = Telemetry(
                time=time or 0.0,
                battery=values.get("battery"),
                temperature=values.get("temperature"),
            )
            self.builder.entries.append(as_facts(telemetry, telemetry.time))
        for rank, (_, _, get) in enumerate(compiled.verdict_getters):
            if verdict := get(fields):
                self._verdicts[rank] = verdict, Source(record.place, record.stored)
        for name, get in compiled.data_getters:
            value = get(fields)
            if isinstance(value, str):
                self.data[name] = number_or_text(value, compiled.decimal)
            elif value is not None:
                self.data[name] = value

    def _take_conventional_fields(self, fields: Fields) -> None:
        """Fill in what the map does not name. A field that is there, and null, is no answer."""
        table = self._map.run
        if isinstance(table.answer, str) and table.answer in fields:
            self._values.setdefault("answer", "")
        if self._map.is_shipped:
            return
        taken = [path for path, _, _ in self._compiled.verdict_getters]
        names = tuple(name for name in self._compiled.columns or fields if name not in taken)
        for key, name in conventional_fields(names).items():
            value = fields.get(name)
            is_usable = key == "answer" or isinstance(value, str | int)
            if is_usable and not getattr(table, key) and not isinstance(value, bool):
                self._values[key] = to_text(value)
                self.builder.by_name[key] = name

    def _add_verdict(self) -> None:
        """The first verdict decides. A later one is only a claim, where it is the agent's."""
        rank = min(self._verdicts)
        verdict, source = self._verdicts[rank]
        path, by, _ = self._compiled.verdict_getters[rank]
        self.builder.verdict = path, verdict
        if verdict.ok is None:
            self.builder.mark_unjudged(verdict.word)
            if not verdict.is_understood:
                self.builder.warnings.append(
                    f"The verdict {verdict.word!r} is neither a pass nor a fail, and counts as "
                    f"unjudged. Say which values pass with --passed '{path}=VALUE'."
                )
        else:
            name = "passed" if path == "line" else path
            step = self._decisions if self._numbers_steps else 0
            self.builder.add(Check(name=name, ok=verdict.ok, by=by, source=source, step=step))
        for other, (claim, _) in self._verdicts.items():
            if other != rank and self._compiled.verdict_getters[other][1] == "agent":
                self.builder.attempt = replace(self.builder.attempt, claims_success=claim.ok)

    def _note_text(self, record: FileRecord) -> str:
        """The text of the note that stands for a record of which no rule made an event."""
        if self._compiled.is_text:
            return str(record.fields["line"]).strip()
        if record.stored is record.fields or not record.raw:
            return jsontext.dumps(record.stored or record.fields)
        return record.raw.decode().strip()


def _with_pictures(attachments: Attachments | None, folder: Path, pattern: str) -> Attachments:
    """The attachments, with the files that match a map's pattern as their pictures."""
    try:
        paths = [path for path in folder.glob(pattern) if find_attached(folder, path.absolute())]
    except NotImplementedError:
        raise ValueError(f"the pictures' {pattern} must be a path from the run's folder") from None
    pictures = to_pictures(folder, (path.relative_to(folder).as_posix() for path in paths))
    if not attachments:
        return Attachments(folder, pictures=pictures)
    return Attachments(folder, attachments.documents, pictures, attachments.logs)


def _find_list(fields: Fields, path: str) -> Any:
    """A list, which a cell of a table holds as JSON."""
    value = lookup(fields, path)
    return jsontext.try_loads(value) if isinstance(value, str) else value


def _read_steps(record: FileRecord, steps: str | dict[str, str]) -> Iterator[FileRecord]:
    """Each item of a record's list of steps, or each row of its parallel lists."""
    paths = {"value": steps} if isinstance(steps, str) else steps
    lists = [_find_list(record.fields, path) for path in paths.values()]
    place = f"{record.place}/{next(iter(paths.values())).replace('.', '/')}"
    for index, items in enumerate(zip_longest(*(it if type(it) is list else () for it in lists))):
        is_record = isinstance(steps, str) and isinstance(items[0], dict)
        fields = items[0] if is_record else dict(zip(paths, items, strict=True))
        yield FileRecord(f"{place}/{index}", fields, fields if is_record else None)
