"""Checks that a run's record is whole: no damage, gap, duplicate, or time that goes backwards."""

import re
import time
from typing import Any

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.fingerprint import TIME_FIELD, hash_record
from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.datamodel.events import Effect, Event, Note, Prompt, Response, Source
from stillframe._core.evidence.seal.hidden_values import find_holes

_COUNTER_FIELD = re.compile(
    r"(?i)seq(?:uence)?(?:_?(?:no|num|number|id))?|step(?:_?(?:no|num|number|id))?"
)
_RECORD_ID_FIELD = re.compile(r"(?i)seq|sequence|uuid|event_?id")
_SUBSECOND_TIME = re.compile(r":\d\d\.\d*[1-9]|^\d{9,}\.\d*[1-9]|^\d{12}")
_BAD_ENDINGS = {
    "unfinished": "The record stops before the run's end.",
    "aborted": "Recording stopped with an error before the run's end.",
    "damaged": "The record of how the run ended is damaged.",
}
# Clocks that are read on several threads disagree by a little.
_MAX_CLOCK_SKEW = 0.05
_MAX_RECORDS = 10_000
# Several times what the fastest services and browsers manage.
_MAX_TOKENS_PER_SECOND = 20_000
_MIN_SECONDS_PER_ACT = 0.002
_MIN_ACTS = 5
_SECONDS_A_DAY = 86_400


class IntegrityAuditor(Auditor):
    def start(self) -> None:
        self._has_failed = self._has_holes = False
        # A recorded run has a hash chain. An import has only its own numbering and times.
        is_published_import = isinstance(self.run, BundleRun) and self.run.was_imported
        self._was_checked = self.run.header.origin != "import" and not is_published_import
        self._is_published = isinstance(self.run, BundleRun)
        self._output_tokens = self._acts = 0
        self._last_time: float | None = None
        self._last_place = ""
        self._counters: dict[str, tuple[int, int]] = {}
        """By field name, the last value of each counter and the line that it was on."""
        self._places_by_hash = BoundedDict[bytes, str](_MAX_RECORDS)

    def on_read(self, event: Event) -> None:
        if isinstance(event, Note) and event.by == "damage":
            self.fails(f"The record is damaged: {event.text}.", event)
        # A hole could hide that a note is of damage, or that a time or a number is out of order.
        self._has_holes |= event.hides("by", "time", "source")
        if type(event) is Response or type(event) is Effect:
            self._acts += 1
            self._output_tokens += getattr(event, "output_tokens", None) or 0
            if (event.seconds or 0) < 0:
                self._report_time(f"It takes {event.seconds:g} s.", event)
        source = event.source
        if source and source.record is not None:
            if source.place != self._last_place:  # Several events can come from one record.
                self._check_record(event, source)
        elif isinstance(event, Prompt) and not source:
            self._check_time(event)  # Other kinds of event overlap, and end in any order.

    def finish(self) -> None:
        summary = self.run.summary
        if self.run.header.origin == "import":
            self._check_duration(summary.seconds, self.run.header.started)
        if summary.ending in _BAD_ENDINGS:
            self.fails(_BAD_ENDINGS[summary.ending], summary.steps)
        elif summary.ending == "recording":
            self.remark("It is still being recorded.")
            self.not_checked()
        elif self._has_holes and not self._has_failed:
            self.hidden_by_holes()
        elif not self._has_failed:
            (self.holds if self._was_checked else self.not_checked)()

    def fails(self, message: str, at: Event | int | None = None, kind: str = "") -> None:
        self._has_failed = True
        super().fails(message, at, kind)

    def _report_time(self, message: str, at: Event | None = None) -> None:
        self.fails(message, at, kind="time")

    def _check_duration(self, seconds: float | None, started: float | None) -> None:
        if started and started > time.time() + _SECONDS_A_DAY:
            self._report_time("It begins at a time that is still to come.")
        if seconds is None or seconds < 0:  # The figures report a negative time.
            return
        has_tokens = self._output_tokens > _MAX_TOKENS_PER_SECOND * max(seconds, 0.1)
        if has_tokens and not self.run.header.taps:
            self._report_time(f"Its model writes {self._output_tokens:,} tokens in {seconds:g} s.")
        elif self._acts >= _MIN_ACTS and seconds < self._acts * _MIN_SECONDS_PER_ACT:
            self._report_time(f"It has {self._acts} answers and actions in {seconds:g} s.")

    def _check_record(self, event: Event, source: Source) -> None:
        self._last_place = source.place
        fields = source.record if type(source.record) is dict else {}
        if _must_be_unique(fields) and not (self._is_published and any(find_holes(fields))):
            digest = hash_record(fields)
            if first_place := self._places_by_hash.get(digest):
                self.fails(f"The record is a duplicate of {first_place}.", event)
                return
            self._places_by_hash[digest] = source.place
        self._check_time(event)
        for name, value in fields.items():
            if type(value) is int and _COUNTER_FIELD.fullmatch(name):
                self._check_counter(event, name, value, is_text_log="line" in fields)

    def _check_time(self, event: Event) -> None:
        if event.time is None:
            return
        if self._last_time is not None and self._last_time - event.time > _MAX_CLOCK_SKEW:
            message = f"Time goes backwards, by {self._last_time - event.time:,.2f} s."
            self._report_time(message, event)
        self._was_checked |= self._last_time is not None
        self._last_time = event.time

    def _check_counter(self, event: Event, name: str, value: int, is_text_log: bool) -> None:
        line_number = re.search(r"\d+$", self._last_place)
        line = int(line_number[0]) if line_number else 0
        self._was_checked |= name in self._counters
        last_value, last_line = self._counters.get(name, (value, line))
        self._counters[name] = value, line
        # Where runs interleave and share a counter, the lines in between have the other numbers.
        max_increase = 1 if is_text_log else max(1, line - last_line)
        if value - last_value > max_increase:
            self.fails(f"There is a gap: {name} {value} follows {last_value}.", event)


def _must_be_unique(record: dict[str, Any]) -> bool:
    """Whether no honest second record would equal it. Two can be written in one second."""
    return any(
        _RECORD_ID_FIELD.fullmatch(name)
        or (TIME_FIELD.fullmatch(name) and _SUBSECOND_TIME.search(str(value)))
        for name, value in record.items()
    )


CHECK = AuditCheck(
    name="whole", description="the record is whole", auditor=IntegrityAuditor, order=0
)
