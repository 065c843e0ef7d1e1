"""Figures of one run: its responses and tokens, and how its time was spent."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from stillframe._core.evidence.datamodel.entries import PAGES, End, Message, Request, Traffic
from stillframe._core.evidence.datamodel.events import (
    Effect,
    Event,
    Image,
    Prompt,
    Response,
    Snapshot,
)
from stillframe._core.evidence.run import Run

Interval = tuple[float, float]

_BASE64_PICTURE = re.compile(r"data:[^,]{0,100},[A-Za-z0-9+/]{4}")


def add_known(first: int | None, second: int | None) -> int | None:
    return None if first is None and second is None else (first or 0) + (second or 0)


def _is_picture(image: Image) -> bool:
    """Whether the record holds the picture, and not a link, a placeholder or a hole."""
    return image.url.startswith("file:") or bool(_BASE64_PICTURE.match(image.url))


class Totals(Struct):
    """Counts over responses. A token count is None where no response gives one."""

    responses: int = 0
    errors: int = 0
    tool_calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    screenshots: int = 0

    def add(self, other: "Totals") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, add_known(getattr(self, name), getattr(other, name)))

    def count_events(self, events: Iterable[Event]) -> Iterator[Event]:
        """Pass events through, and add up their responses and screenshots on the way."""
        # A snapshot's picture may be sent to the model too, resized, and again at each step.
        before, in_snapshots = self.screenshots, 0
        in_prompts: set[int] = set()
        for event in events:
            if type(event) is Response:
                self._add_response(event)
            elif type(event) is Snapshot and event.image:
                in_snapshots += _is_picture(event.image)
            elif type(event) is Prompt:
                images = (image for turn in event.messages for image in turn.images)
                in_prompts.update(hash(image.url[-256:]) for image in images if _is_picture(image))
            self.screenshots = before + max(in_snapshots, len(in_prompts))
            yield event

    def _add_response(self, response: Response) -> None:
        if response.error:
            self.errors += 1
        else:
            self.responses += 1
        self.tool_calls += len(response.tool_calls)
        self.input_tokens = add_known(self.input_tokens, response.input_tokens)
        self.output_tokens = add_known(self.output_tokens, response.output_tokens)


class RunFigures(Struct, frozen=True):
    totals: Totals
    model_seconds: float
    browser_seconds: float
    tokens_per_second: list[float]


def run_figures(run: Run) -> RunFigures:
    """Measure a run.

    Model time is while a prompt awaits its response. Browser time is any other pause in the
    traffic that a message from the browser ends.
    """
    totals = Totals()
    speeds = []
    model: list[Interval] = []
    browser: list[Interval] = []
    browser_taps = set()
    for event in totals.count_events(run.events()):
        if isinstance(event, Response):
            model += _intervals_of(event)
            if event.tokens_per_second:
                speeds.append(event.tokens_per_second)
        elif isinstance(event, Snapshot | Effect):
            browser += _intervals_of(event)
            browser_taps.add(event.tap)
    if any(browser_taps):
        browser += _pauses_ended_by(run, browser_taps)
    model_seconds = _union_length(model)
    browser_seconds = _union_length(model + browser) - model_seconds
    return RunFigures(totals, model_seconds, browser_seconds, speeds)


def _intervals_of(event: Event) -> list[Interval]:
    """When the service was working on an event. Empty if that is not known."""
    if event.time is None or not event.seconds:
        return []
    return [(event.time - event.seconds, event.time)]


def _pauses_ended_by(run: Run, taps: set[str]) -> Iterator[Interval]:
    """The gaps in the traffic that end with an entry from the service behind one of the taps."""
    calls = set()
    previous_time = 0.0
    page_call = None
    for entry in run.skim():
        if not isinstance(entry, Traffic):
            continue
        if isinstance(entry, Request) and entry.tap == PAGES:
            page_call = entry.call  # Its entries are written together, and end no pause.
        if entry.call == page_call:
            continue
        is_from_agent = isinstance(entry, Message | End) and entry.by == "agent"
        if isinstance(entry, Request):
            if entry.tap in taps:
                calls.add(entry.call)
        elif entry.call in calls and not is_from_agent:
            yield previous_time, entry.time
        previous_time = entry.time


def _union_length(intervals: list[Interval]) -> float:
    total = 0.0
    reached = float("-inf")
    for start, end in sorted(intervals):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total
