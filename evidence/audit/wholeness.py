"""Whether one run's record is whole: no damage, gap, duplicate, or time that goes backwards."""

import re
from hashlib import sha256
from typing import Any

from stillframe._core.evidence.audit.results import Sheet
from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Event, Note, Prompt, Source
from stillframe._core.evidence.dialects.recent import Recent
from stillframe._core.evidence.run import Run

_COUNTER = re.compile(
    r"(?i)seq(?:uence)?(?:_?(?:no|num|number|id))?|step(?:_?(?:no|num|number|id))?"
)
_TIME = re.compile(r"(?i)ts|time|timestamp|started|\w+_at")
_RECORD_ID = re.compile(r"(?i)seq|sequence|uuid|event_?id")
_RUN_ID = re.compile(r"(?i)(?:run|episode)_?id|uuid")
_FINE_TIME = re.compile(r":\d\d\.\d*[1-9]|^\d{9,}\.\d*[1-9]|^\d{12}")
_BROKEN_OFF = {
    "unfinished": "The record stops before the run's end.",
    "aborted": "Recording stopped with an error before the run's end.",
    "damaged": "The record of how the run ended is damaged.",
}
# Clocks that are read on several threads disagree by a little.
_LEEWAY = 0.05


def _is_unique(record: dict[str, Any]) -> bool:
    """Whether no honest second record would equal it. Two can be written in one second."""
    return any(
        _RECORD_ID.fullmatch(name) or (_TIME.fullmatch(name) and _FINE_TIME.search(str(value)))
        for name, value in record.items()
    )


def _names_a_run(record: dict[str, Any]) -> bool:
    """Two tries at one task can have the same row, but not the same id or date."""
    return any(
        (_RUN_ID.fullmatch(name) and value) or (_TIME.fullmatch(name) and len(str(value)) > 10)
        for name, value in record.items()
    )


class Wholeness:
    def __init__(self, run: Run, sheet: Sheet) -> None:
        self._run, self._sheet = run, sheet
        self._latest: float | None = None
        self._place = ""
        self._counters: dict[str, tuple[int, int]] = {}
        self._records = Recent[bytes, str](10_000)
        self._digest = sha256(repr(run.header.started).encode())
        self._is_distinct = False
        self.is_damaged = False

    def add(self, event: Event) -> None:
        if isinstance(event, Note) and event.by == "damage":
            self.is_damaged = True
            self._sheet.fails("whole", f"The record is damaged: {event.text}.", event)
        self._is_distinct |= bool(event.time and self._run.header.started)
        self._digest.update(repr((event.kind, event.time, event.seconds)).encode())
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
        return self._digest.digest() if self._is_distinct else None

    def _add_record(self, event: Event, source: Source) -> None:
        self._place, record = source.place, source.record if type(source.record) is dict else {}
        key = sha256(jsontext.dumps(source.record).encode()).digest()
        self._digest.update(key)
        self._is_distinct = self._is_distinct or _names_a_run(record)
        if _is_unique(record):
            if first := self._records.get(key):
                self._sheet.fails("whole", f"The record is a duplicate of {first}.", event)
                return
            self._records[key] = source.place
        self._add_time(event)
        for name, value in record.items():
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
