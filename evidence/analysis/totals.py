"""Figures of one run: what it asked of its model, and where its time went."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from stillframe._core.evidence.datamodel.entries import PAGES, End, Message, Request, Traffic
from stillframe._core.evidence.datamodel.events import Effect, Event, Response, Snapshot
from stillframe._core.evidence.run import Run

Span = tuple[float, float]


def _plus(first: int | None, second: int | None) -> int | None:
    return None if first is None and second is None else (first or 0) + (second or 0)


class Totals(Struct):
    """A token count is None where no response gives one."""

    responses: int = 0
    errors: int = 0
    tool_calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None

    def add(self, other: "Totals") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, _plus(getattr(self, name), getattr(other, name)))

    def counting(self, events: Iterable[Event]) -> Iterator[Event]:
        """Pass events through, and add up their responses on the way."""
        for event in events:
            if isinstance(event, Response):
                failed = bool(event.error)
                tokens = event.input_tokens, event.output_tokens
                self.add(Totals(int(not failed), int(failed), len(event.tool_calls), *tokens))
            yield event


class Figures(Struct, frozen=True):
    totals: Totals
    model_seconds: float
    browser_seconds: float
    tokens_per_second: list[float]


def figures(run: Run) -> Figures:
    """The model's time is while a prompt is open. The browser's is any other pause that it ends."""
    totals, speeds = Totals(), []
    model: list[Span] = []
    browser: list[Span] = []
    browser_taps = set()
    for event in totals.counting(run.events()):
        is_model = isinstance(event, Response)
        if isinstance(event, Snapshot | Effect):
            browser_taps.add(event.tap)
        elif not is_model:
            continue
        if event.time is not None and event.seconds:
            (model if is_model else browser).append((event.time - event.seconds, event.time))
        if isinstance(event, Response) and event.tokens_per_second:
            speeds.append(event.tokens_per_second)
    if browser_taps - {""}:
        browser += _pauses_ended_by(run, browser_taps)
    in_model = _length(model)
    return Figures(totals, in_model, _length(model + browser) - in_model, speeds)


def _pauses_ended_by(run: Run, taps: set[str]) -> Iterator[Span]:
    calls, before, of_page = set(), 0.0, None
    for entry in (entry for entry in run.entries() if isinstance(entry, Traffic)):
        if isinstance(entry, Request) and entry.tap == PAGES:
            of_page = entry.call  # Its entries are written together, and end no pause.
        if entry.call == of_page:
            continue
        if isinstance(entry, Request):
            calls |= {entry.call} if entry.tap in taps else set()
        elif entry.call in calls and not (isinstance(entry, Message | End) and entry.by == "agent"):
            yield before, entry.time
        before = entry.time


def _length(spans: list[Span]) -> float:
    """Of their union."""
    total, reached = 0.0, float("-inf")
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total
