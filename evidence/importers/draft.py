"""A run while its file is being read. Every format writes to one of these."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import force_setattr

from stillframe._core.evidence.datamodel.entries import Ending, Entry, Exit, Facts, Stated
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Event,
    Prompt,
    Response,
    Snapshot,
    from_entry,
    to_entry,
)
from stillframe._core.evidence.datamodel.steps import numbered
from stillframe._core.evidence.dialects import read_events
from stillframe._core.evidence.importers.input_file import SavedFile
from stillframe._core.evidence.importers.origin import ABILITIES, Claimed, Origin
from stillframe._core.evidence.importers.spool import FileRun, Spool, Track
from stillframe._core.evidence.run import Header, Summary, Tap

Scrub = Callable[[Entry], Entry]

_MOST_HELD = 64
_MOST_WARNINGS = 10
# A clock that reads less than this did not start in 1970.
_EARLIEST_DATE = 1e8
_encode = msgspec.json.Encoder().encode


class Draft:
    def __init__(self, track: Track, place: str) -> None:
        self.track = track
        self.place = place
        self.taps: tuple[Tap, ...] = ()
        self.ending: Ending = "exited"
        self.exit_code: int | None = None
        self.seconds: float | None = None
        self.model: str | None = None
        self.part_sha256: str | None = None
        self.lacks: list[str] = []
        self.latest = place
        """The place of the last event, near which a fault in the file must be."""
        self._started: float | None = None
        self._ended = 0.0
        self._checks: list[Check] = []
        self._held: list[Event] = []
        self._step = 1
        self._asked = self._answered = False
        self._has_prompts = self._has_responses = self._has_tokens = self._has_pages = False

    def at(self, moment: float | None) -> float | None:
        """Seconds since the run began, which is the first moment that this is given."""
        if moment is None:
            return None
        if self._started is None:
            self._started = moment
        time = moment - self._started
        if time > self._ended:
            self._ended = time
        return time

    def add(self, event: Event) -> None:
        """Add a new event, and number it as evidence.steps does.

        Many sources hold answers and no prompts, so here an answer too can begin a step.
        """
        kind = type(event)
        if kind is Prompt or kind is Response:
            self._step += self._answered or (self._asked and kind is Prompt)
            self._asked, self._answered = kind is Prompt, kind is Response
        elif (kind is Snapshot or (self._held and kind is not Effect)) and not event.step:
            self._held.append(event)
            if len(self._held) > _MOST_HELD:
                self._write(self._held.pop(0))
            return
        if self._held:
            self.release()
        self._write(event)

    def describe(self, record: Any = None, claimed: Iterable[Claimed] = ()) -> None:
        """Note what the source says of the run as a whole."""
        if record:
            self.track.append(Facts.of("record", record))
        if claimed := msgspec.convert(msgspec.to_builtins(list(claimed)), list[Claimed]):
            self.track.append(Facts.of("claimed", claimed))

    def finish(self, file: SavedFile, format: str) -> FileRun:
        self.release()
        if self.taps:
            for event in numbered(read_events(self.track)):
                self._notice(event)
        seconds = round(self._ended, 6) or None if self.seconds is None else self.seconds
        summary = Summary(
            ending=self.ending,
            exit_code=self.exit_code,
            checks=tuple(self._checks),
            seconds=seconds,
            steps=self._step,
            model=self.model,
        )
        unable = {"retested": not self._has_prompts, "replayed": not self.taps}
        origin = Origin(
            file=file.path.name,
            sha256=file.sha256,
            size=file.size,
            format=format,
            place=self.place,
            part_sha256=self.part_sha256,
            can=tuple(ability for ability in ABILITIES if not unable.get(ability)),
            lacks=(*self._missing(summary), *dict.fromkeys(self.lacks)),
            warnings=_fewer(file.warnings),
        )
        self.track.append(Facts.of("origin", origin))
        self.track.append(Exit(time=seconds or 0.0, ending=self.ending, code=self.exit_code))
        started = self._started if (self._started or 0) > _EARLIEST_DATE else None
        header = Header(origin="import", started=started, taps=self.taps)
        # A value of the wrong type in the file must not become a head that cannot be read.
        msgspec.convert(msgspec.to_builtins((header, summary)), tuple[Header, Summary])
        return FileRun(header, summary, origin, self.track, file)

    def release(self) -> None:
        """Write the events that wait to learn their step."""
        for event in self._held:
            self._write(event)
        self._held.clear()

    def _write(self, event: Event) -> None:
        if not event.step:
            force_setattr(event, "step", self._step)
        self._notice(event)
        source = event.source
        if source and type(source.record) is Raw:
            # From a line of strict JSON, whose values a map has given their types.
            self.track.append(Stated(time=event.time or 0.0, body=_encode(event)))
            return
        self.latest = source.place if source else self.latest
        entry = to_entry(event)
        from_entry(entry)
        self.track.append(entry)

    def _notice(self, event: Event) -> None:
        if event.step > self._step:
            self._step = event.step
        if type(event) is Response:
            self._has_responses = True
            self._has_tokens |= event.input_tokens is not None or event.output_tokens is not None
            self.model = self.model or event.model
        elif type(event) is Prompt:
            self._has_prompts |= bool(event.messages)
        elif type(event) is Snapshot:
            self._has_pages = True
        elif type(event) is Check:
            self._checks.append(Check(name=event.name, ok=event.ok, by=event.by, step=event.step))

    def _missing(self, summary: Summary) -> Iterator[str]:
        has = {
            "prompts": self._has_prompts,
            "responses": self._has_responses,
            "token counts": self._has_tokens,
            "snapshots": self._has_pages,
            "times": summary.seconds is not None,
            "an outcome": summary.passed is not None,
            "traffic": bool(self.taps),
        }
        return (what for what, present in has.items() if not present)


class Drafts:
    """The runs of one file, in the order in which they begin."""

    def __init__(self, spool: Spool, scrub: Scrub) -> None:
        self._spool = spool
        self._scrub = scrub
        self.all: list[Draft] = []
        self.has_credentials = False

    def scrub(self, entry: Entry) -> Entry:
        clean = self._scrub(entry)
        self.has_credentials |= clean != entry
        return clean

    def begin(self, place: str = "") -> Draft:
        self.all.append(Draft(Track(self._spool), place))
        return self.all[-1]


def _fewer(warnings: list[str]) -> tuple[str, ...]:
    more = len(warnings) - _MOST_WARNINGS
    return (*warnings[:_MOST_WARNINGS], *([f"And {more:,} more warnings."] if more > 0 else []))
