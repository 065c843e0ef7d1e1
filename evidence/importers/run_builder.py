"""Building runs from the events that an importer finds: their steps, times, summary and origin."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import force_setattr, replace

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.describe import headline
from stillframe._core.evidence.datamodel.entries import Entry, Facts, Stated
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Event,
    Image,
    Note,
    Prompt,
    Response,
    Snapshot,
    Source,
    from_entry,
    to_entry,
    validate_event,
)
from stillframe._core.evidence.datamodel.steps import number_events
from stillframe._core.evidence.dialects import read_events
from stillframe._core.evidence.importers.attachments import Attachments, Picture
from stillframe._core.evidence.importers.decoded_file import DecodedFile
from stillframe._core.evidence.importers.file_run import EntryBuffer, FileRun, SpooledEntries
from stillframe._core.evidence.importers.origin import ABILITIES, ClaimedFigure, Origin, Verdict
from stillframe._core.evidence.run import Header, Summary, Tap

Scrub = Callable[[Entry], Entry]
"""Takes the credentials out of an entry of traffic."""
Where = dict[str, Any]
"""The `source` and `time` that the events of one record share, as keyword arguments."""

LFS_SCHEME = "git-lfs:"
"""The URL of a screenshot that a repository holds only as a pointer is this and its hash."""

_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:([0-9a-f]{64})")
_MAX_POINTER_SIZE = 1024
LACKS_LFS_FILES = "its screenshots (they are Git LFS pointers, which `git lfs pull` fetches)"
_MAX_PENDING = 64
_MAX_WARNINGS = 10
# A clock that reads less than this did not start in 1970.
_EARLIEST_DATE = 1e8
_encode = msgspec.json.Encoder().encode


class RunCollector:
    """The runs of one file, in the order in which they begin. Only `add` is public."""

    def __init__(self, buffer: EntryBuffer, scrub: Scrub) -> None:
        self._buffer = buffer
        self._scrub = scrub
        self.builders: list[RunBuilder] = []
        self.has_credentials = False

    def add(
        self,
        events: Iterable[Event],
        *,
        place: str = "",
        started: float | None = None,
        seconds: float | None = None,
        exit_code: int | None = None,
        record: dict[str, Any] | None = None,
        task_id: str | None = None,
        task: str | None = None,
        answer: str | None = None,
    ) -> None:
        """Add a run. Its events may come from a generator, and are given their step numbers here.

        `place` is where the run begins in the file, and the `source` of events that have none.
        `started` is in seconds since the epoch. `seconds` defaults to the latest event's `time`.
        `record` is what else the file says of the run, for `audit` to group and query by.
        Without a `task` or an `answer`, they are read from the first prompt and the last response.
        """
        # A value of the wrong type is found now, while it is known whose fault it is.
        types = tuple[str, float | None, float | None, int | None, dict[str, Any] | None]
        msgspec.convert((place, started, seconds, exit_code, record), types)
        run = self.begin(place)
        run.elapsed(started)
        for event in events:
            if not isinstance(event, Event):
                raise TypeError(f"a run's events include a {type(event).__name__}")
            validate_event(event)
            run.extend_to(event.time)
            run.add(replace(event, entries=(), source=event.source or Source(place)))
        run.flush()
        run.seconds = seconds
        run.exit_code = exit_code
        run.describe(record)
        run.attempt = Attempt(task_id=task_id, task=task, answer=answer)

    def begin(self, place: str = "") -> "RunBuilder":
        """Add an empty run, for a format whose runs interleave or hold more than events."""
        builder = RunBuilder(SpooledEntries(self._buffer), place)
        self.builders.append(builder)
        return builder

    def scrub(self, entry: Entry) -> Entry:
        clean = self._scrub(entry)
        self.has_credentials |= clean != entry
        return clean


class RunBuilder:
    """A run while its file is being read."""

    def __init__(self, entries: SpooledEntries, place: str) -> None:
        self.entries = entries
        self.place = place
        self.taps: tuple[Tap, ...] = ()
        self.exit_code: int | None = None
        self.seconds: float | None = None
        self.model: str | None = None
        self.attempt = Attempt()
        """The task and the answer, where the file gives them. A verdict is a `Check` event."""
        self.part_sha256: str | None = None
        self.lacks: list[str] = []
        """What the format leaves out, besides what `finish` finds to be missing."""
        self.warnings: list[str] = []
        """About this run alone."""
        self.verdict: tuple[str, Verdict] | None = None
        """The field that a map took the verdict from, and its value."""
        self.by_name: dict[str, str] = {}
        self.is_mapped = False
        """Whether a map has given the events' values their types, so that none needs checking."""
        self.step_count: int | None = None
        """Where the file counts steps that it does not hold."""
        self.latest_place = place
        """The place of the last event, near which a fault in the file must be."""
        self._started: float | None = None
        self._duration = 0.0
        self._checks: list[Check] = []
        self._pending: list[Event] = []
        """Snapshots, and what follows them, until the next event shows which step they are in."""
        self._pictures = deque[Picture]()
        self._picture_files: dict[str, Path] = {}
        self._joined: list[FileRun] = []
        self._step = 1
        self._step_has_prompt = self._step_has_response = False
        self._has_prompts = self._has_responses = self._has_tokens = self._has_snapshots = False
        self._has_images = False

    def elapsed(self, timestamp: float | None) -> float | None:
        """Seconds since the run began. The run lasts from the first timestamp to the latest."""
        if timestamp is None:
            return None
        if self._started is None:
            self._started = timestamp
        time = timestamp - self._started
        if time > self._duration:
            self._duration = time
        return time

    def extend_to(self, time: float | None) -> None:
        """Make the run last at least `time` seconds."""
        self._duration = max(self._duration, time or 0.0)

    def add(self, event: Event) -> None:
        """Add a new event, and give it a step number as a recorded run's events get theirs.

        Many sources hold responses and no prompts, so here a response too can begin a step.
        """
        kind = type(event)
        if kind is Prompt or kind is Response:
            if self._step_has_response or (self._step_has_prompt and kind is Prompt):
                self._step += 1
            self._step_has_prompt = kind is Prompt
            self._step_has_response = kind is Response
        elif (kind is Snapshot or (self._pending and kind is not Effect)) and not event.step:
            self._pending.append(event)
            if len(self._pending) > _MAX_PENDING:
                self._write(self._pending.pop(0))
            return
        if self._pending:
            self.flush()
        self._write(event)

    def flush(self) -> None:
        """Write the pending events, as part of the current step."""
        for event in self._pending:
            self._write(event)
        self._pending.clear()

    def attach(self, attachments: Attachments) -> None:
        """Make the other logs of the run's folder part of it, and queue its screenshots."""
        for log in attachments.logs:
            self._join(log)
        if not self._has_images:
            self._pictures.extend(attachments.pictures)

    def add_pictures(self, last_number: int | None = None, step: int = 0) -> None:
        """Add the queued screenshots up to a number, or all of them."""
        while self._pictures:
            number = self._pictures[0].number
            if last_number is not None and (number is None or number > last_number):
                return
            picture = self._pictures.popleft()
            image, source = self.image_of(picture.path), Source(picture.name)
            self.add(Snapshot(how="screenshot", image=image, source=source, step=step))

    def image_of(self, path: Path) -> Image:
        """A picture's file as an image, which is read only when it is needed."""
        size = path.stat().st_size
        if size > BODY.value:
            raise BODY.refusal(str(path))
        if size < _MAX_POINTER_SIZE and (pointer := _LFS_POINTER.match(path.read_bytes())):
            if LACKS_LFS_FILES not in self.lacks:
                self.lacks.append(LACKS_LFS_FILES)
            return Image(url=LFS_SCHEME + pointer[1].decode())
        url = f"file:{path}"
        self._picture_files[url] = path
        return Image(url=url)

    def mark_unjudged(self, why: str) -> None:
        self.attempt = replace(self.attempt, unjudged_as=why)

    def describe(self, record: Any = None, figures: Iterable[ClaimedFigure] = ()) -> None:
        """Keep what the source says of the run as a whole."""
        if record:
            self.entries.append(Facts.of("record", record))
        checked = msgspec.convert(msgspec.to_builtins(list(figures)), list[ClaimedFigure])
        if checked:
            self.entries.append(Facts.of("claimed", checked))

    def finish(self, file: DecodedFile | None, format: str) -> FileRun:
        self.add_pictures()
        self.flush()
        for log in self._joined:
            self._fill_in_from(log)
        if self.taps:
            for event in number_events(read_events(self.entries)):
                self._tally(event)
        seconds = self.seconds
        if seconds is None:
            seconds = round(self._duration, 6) or None
        summary = Summary(
            ending="exited",
            exit_code=self.exit_code,
            checks=tuple(self._checks),
            seconds=seconds,
            steps=self._step if self.step_count is None else self.step_count,
            model=self.model,
        )
        is_able = {"retested": self._has_prompts, "replayed": bool(self.taps)}
        origin = Origin(
            file=file.path.name if file else "",
            sha256=file.sha256 if file else "",
            size=file.size if file else 0,
            format=format,
            place=self.place,
            part_sha256=self.part_sha256,
            can=tuple(ability for ability in ABILITIES if is_able.get(ability, True)),
            lacks=(*self._find_missing(summary), *dict.fromkeys(self.lacks)),
            warnings=_truncate([*(file.warnings if file else ()), *self.warnings]),
            joined=tuple(log.origin.file for log in self._joined),
            by_name=self.by_name,
        )
        started = self._started if (self._started or 0) > _EARLIEST_DATE else None
        header = Header(origin="import", started=started, taps=self.taps)
        # A value of the wrong type in the file must not become a head that cannot be read.
        parts = header, summary, self.attempt
        msgspec.convert(msgspec.to_builtins(parts), tuple[Header, Summary, Attempt])
        return FileRun(
            header=header,
            stated_summary=summary,
            origin=origin,
            attempt=self.attempt,
            spooled=self.entries,
            file=file,
            picture_files=self._picture_files,
            verdict=self.verdict,
        )

    def _join(self, log: FileRun) -> None:
        """Take in another log of the same attempt. The verdict stays this run's own."""
        self._joined.append(log)
        self._picture_files |= log.picture_files
        self.taps = self.taps or log.header.taps
        self.warnings += (f"{log.origin.file}: {warning}" for warning in log.origin.warnings)
        for entry in log.spooled:
            if type(entry) is Stated:
                event = from_entry(entry)
                if isinstance(event, Check):
                    text = f"{log.origin.file} says: {headline(event)}"
                    event = Note(text=text, by="stillframe", step=event.step)
                # Its records were checked for gaps as one file's, and are not this file's.
                place = f"{log.origin.file} {event.source.place if event.source else ''}".strip()
                self._write(replace(event, source=Source(place)))
            elif getattr(entry, "topic", "") not in ("record", "claimed"):
                self.entries.append(entry)

    def _fill_in_from(self, log: FileRun) -> None:
        """What this run's own file does not say, a joined log may."""
        theirs = msgspec.to_builtins(log.attempt)
        theirs.pop("unjudged_as", None)
        claims = [check.ok for check in log.summary.checks if check.by == "agent"]
        if claims:
            theirs["claims_success"] = all(claims)
        self.attempt = msgspec.convert(theirs | msgspec.to_builtins(self.attempt), Attempt)
        self.model = self.model or log.summary.model
        if self.seconds is None and not self._duration and not log.header.taps:
            self.seconds = log.summary.seconds

    def _write(self, event: Event) -> None:
        if not event.step:
            force_setattr(event, "step", self._step)
        self._tally(event)
        source = event.source
        if source and self.is_mapped and (type(source.record) is Raw or _is_plain(event)):
            try:
                self.entries.append(Stated(time=event.time or 0.0, body=_encode(event)))
                return
            except UnicodeError:  # It has a lone surrogate.
                pass
        if source:
            self.latest_place = source.place
        entry = to_entry(event)
        from_entry(entry)  # Raises if a value has the wrong type.
        self.entries.append(entry)

    def _tally(self, event: Event) -> None:
        """Update what the summary and the origin will say."""
        if event.step > self._step:
            self._step = event.step
        if type(event) is Response:
            self._has_responses = True
            self._has_tokens |= event.input_tokens is not None or event.output_tokens is not None
            self.model = self.model or event.model
        elif type(event) is Prompt:
            self._has_prompts |= bool(event.messages)
        elif type(event) is Snapshot:
            self._has_snapshots = True
            self._has_images |= event.image is not None
        elif type(event) is Check:
            self._checks.append(Check(name=event.name, ok=event.ok, by=event.by, step=event.step))

    def _find_missing(self, summary: Summary) -> Iterator[str]:
        has = {
            "prompts": self._has_prompts,
            "responses": self._has_responses,
            "token counts": self._has_tokens,
            "snapshots": self._has_snapshots,
            "times": summary.seconds is not None,
            "an outcome": summary.passed is not None,
            "traffic": bool(self.taps),
        }
        return (what for what, is_present in has.items() if not is_present)


def _is_plain(event: Event) -> bool:
    """Whether an event has no value of the file's own, such as NaN, that strict JSON lacks."""
    return type(event) in (Effect, Snapshot, Note) and not (event.source and event.source.record)


def _truncate(warnings: list[str]) -> tuple[str, ...]:
    if len(warnings) <= _MAX_WARNINGS:
        return tuple(warnings)
    return (*warnings[:_MAX_WARNINGS], f"And {len(warnings) - _MAX_WARNINGS:,} more warnings.")
