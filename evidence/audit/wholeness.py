"""Whether one run's record is whole: no damage, gap, duplicate, or time that goes backwards."""

import re
from hashlib import sha256
from typing import Any

from evidence import jsontext
from evidence.audit.verdicts import Sheet
from evidence.dialects.recent import Recent
from evidence.events import Event, Note, Prompt, Source
from evidence.run import Run

_COUNTER = re.compile(
    r"(?i)seq(?:uence)?(?:_?(?:no|num|number|id))?|step(?:_?(?:no|num|number|id))?"
)
_UNIQUE = re.compile(r"(?i)(?:^|_)(?:ts|time|timestamp|started|at|id|uuid|seq)$")
_BROKEN_OFF = {
    "unfinished": "The record stops before the run's end.",
    "aborted": "Recording stopped with an error before the run's end.",
    "damaged": "The record of how the run ended is damaged.",
}
# Clocks that are read on several threads disagree by a little.
_LEEWAY = 0.05


def is_unique(record: Any) -> bool:
    """Whether a record has a time or an id, so that no honest second one would equal it."""
    return isinstance(record, dict) and any(map(_UNIQUE.search, record))


def digest(value: Any) -> bytes:
    return sha256(jsontext.dumps(value).encode()).digest()[:16]


class Wholeness:
    def __init__(self, run: Run, sheet: Sheet) -> None:
        self._run, self._sheet = run, sheet
        self._latest: float | None = None
        self._place = ""
        self._counters: dict[str, tuple[int, int]] = {}
        self._records = Recent[bytes, str](10_000)
        self._story = sha256()
        self._is_timed = False
        self.is_damaged = False

    def add(self, event: Event) -> None:
        if isinstance(event, Note) and event.by == "damage":
            self.is_damaged = True
            self._sheet.fails("whole", f"The record is damaged: {event.text}.", event)
        self._is_timed |= bool(event.time)
        self._story.update(repr((event.kind, event.time, event.seconds)).encode())
        source = event.source
        if source and source.record is not None:
            if source.place != self._place:
                self._add_record(event, source)
        elif isinstance(event, Prompt) and not source:
            self._add_time(event)  # Other kinds of event overlap, and end in any order.

    def finish(self) -> bytes | None:
        """Gives a hash that only a copy of this run shares, where the run tells enough."""
        ending = self._run.summary.ending
        if ending in _BROKEN_OFF:
            self._sheet.fails("whole", _BROKEN_OFF[ending], self._run.summary.steps)
        elif ending == "recording":
            self._sheet.remark("whole", "It is still being recorded.")
            self._sheet.cannot_tell("whole")
        elif not self._sheet.tallies["whole"].failed:
            self._sheet.holds("whole")
        if self._records:
            return digest([it.hex() for it in self._records])
        started = self._run.header.started
        return digest([started, self._story.hexdigest()]) if started and self._is_timed else None

    def _add_record(self, event: Event, source: Source) -> None:
        self._place, record = source.place, source.record
        if is_unique(record):
            if first := self._records.get(key := digest(record)):
                self._sheet.fails("whole", f"The record is a duplicate of {first}.", event)
                return
            self._records[key] = source.place
        self._add_time(event)
        for name, value in record.items() if isinstance(record, dict) else ():
            if type(value) is int and _COUNTER.fullmatch(name):
                self._add_count(event, name, value, is_text="line" in record)

    def _add_time(self, event: Event) -> None:
        if event.time is None:
            return
        if self._latest is not None and (back := self._latest - event.time) > _LEEWAY:
            self._sheet.fails("whole", f"Time goes backwards, by {back:,.2f} s.", event)
        self._latest = event.time

    def _add_count(self, event: Event, name: str, value: int, is_text: bool) -> None:
        line = int(found[0]) if (found := re.search(r"\d+$", self._place)) else 0
        before, line_before = self._counters.get(name, (value, line))
        self._counters[name] = value, line
        # Where runs interleave and share a counter, the lines in between have the other numbers.
        if value - before > (1 if is_text else max(1, line - line_before)):
            self._sheet.fails("whole", f"There is a gap: {name} {value} follows {before}.", event)
