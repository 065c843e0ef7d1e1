"""Text search in a run: first in its events, then in the traffic and output that they omit."""

import re
from collections.abc import Callable, Container, Iterator
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.analysis.attempts import stated_attempt
from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.base.recent_cache import RecentCache
from stillframe._core.evidence.datamodel.describe import full_text, turn_text
from stillframe._core.evidence.datamodel.entries import Message, Output
from stillframe._core.evidence.datamodel.events import Event, Note, Prompt, Turn
from stillframe._core.evidence.datamodel.pieces import CutBody, CutEntry
from stillframe._core.evidence.datamodel.steps import steps_of_entries
from stillframe._core.evidence.dialects.calls import OpenCalls
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.step_index.stored import read_steps

_CONTEXT_CHARACTERS = 50
_MARGIN = 256
_UNICODE_ESCAPES = re.compile(r"(\\(?:\\|u[0-9A-Fa-f]{4}(?:\\u[0-9A-Fa-f]{4})*))")


class Match(Struct, frozen=True):
    """An event or a piece of traffic that contains the text."""

    run: str
    step: int
    kind: str
    """The event's kind, or `task`, `name`, `answer`, `raw`, `stdout` or `stderr`."""
    text: str
    """The first match, with a little of its line on each side."""
    count: int
    """How many matches it has."""


class Unsearched(Struct, frozen=True):
    """A part of a run in which the text could be, and was not sought."""

    run: str
    reason: str


def search(
    run: Run, pattern: re.Pattern[str], report: Callable[[Unsearched], None] | None = None
) -> Iterator[Match]:
    """`report` is told once of each kind of part that could not be searched."""
    gaps = dict.fromkeys(run.describe_omissions())
    yield from _search(run.as_published(), pattern, gaps)
    if report:
        for reason in gaps:
            report(Unsearched(run.reference, reason))


def _search(run: Run, pattern: re.Pattern[str], gaps: dict[str, None]) -> Iterator[Match]:
    attempt = stated_attempt(run)
    # A recorded run's name was the user's own choice, and `ls` shows it.
    name = run.header.label if run.header.origin == "import" and run.header.name else None
    for kind, parts in ("task", [attempt.task_id, attempt.task]), ("name", [name]):
        if excerpt := _excerpt(pattern, "\n".join(filter(None, parts))):
            yield Match(run.reference, 1, kind, *excerpt)
            break
    reported_entries: set[int] = set()
    history = _HistorySearch(pattern)
    ends = []
    for event in (event for step in read_steps(run) for event in step.events):
        ends.append(Note(step=event.step, entries=event.entries[-1:], text=""))
        if isinstance(event, Note) and event.by == "damage":
            gaps["part of it is damaged, and could not be read"] = None
        if excerpt := history.search_event(event):
            reported_entries.update(event.entries)
            yield Match(run.reference, event.step, event.kind, *excerpt)
    if not reported_entries and (excerpt := _excerpt(pattern, attempt.answer or "")):
        yield Match(run.reference, run.summary.steps or 1, "answer", *excerpt)
    raw_matches = []
    for index, kind, text in _raw_texts(run, reported_entries, history, gaps):
        if excerpt := _excerpt(pattern, text):
            raw_matches.append((index, kind, excerpt))
    if raw_matches:
        ends.sort(key=lambda end: end.entries)
        steps = steps_of_entries(ends, {index for index, _, _ in raw_matches})
        for index, kind, excerpt in raw_matches:
            yield Match(run.reference, steps[index], kind, *excerpt)


class _HistorySearch:
    """Searches each message of a chat once, however many prompts repeat it."""

    def __init__(self, pattern: re.Pattern[str]) -> None:
        self._pattern = pattern
        self._turns = RecentCache[object, tuple[str, int]]()
        self._pieces = RecentCache[bytes, bool]()

    def search_event(self, event: Event) -> tuple[str, int] | None:
        if not isinstance(event, Prompt):
            return _excerpt(self._pattern, full_text(event))
        self._turns.trim()
        tools = _excerpt(self._pattern, full_text(replace(event, messages=())))
        found = [*map(self._search_turn, event.messages), tools or ("", 0)]
        total = sum(count for _, count in found)
        return (next(text for text, count in found if count), total) if total else None

    def may_match(self, body: CutBody) -> bool:
        """Whether there is a match in a piece, or around its ends."""
        self._pieces.trim()
        outline = list(body)
        outline[1::2] = [piece[:_MARGIN] + piece[-_MARGIN:] for piece in body[1::2]]
        around = _body_text(b"".join(outline))
        return bool(self._pattern.search(around)) or any(map(self._search_piece, body[1::2]))

    def _search_turn(self, turn: Turn) -> tuple[str, int]:
        key = turn.role, turn.text, len(turn.images), repr(turn.tool_calls)
        return self._turns.get(key) or self._turns.add(
            key, _excerpt(self._pattern, turn_text(turn)) or ("", 0), len(turn.text)
        )

    def _search_piece(self, piece: bytes) -> bool:
        found = self._pieces.get(piece)
        if found is None:
            found = bool(self._pattern.search(_body_text(piece)))
            self._pieces.add(piece, found, len(piece))
        return found


def _raw_texts(
    run: Run, skipped: Container[int], history: _HistorySearch, gaps: dict[str, None]
) -> Iterator[tuple[int, str, str]]:
    """The entry index, kind and text of each call, message and piece of output."""
    calls = OpenCalls()
    partial_lines = {"stdout": b"", "stderr": b""}  # A read can cut a line anywhere.
    index = 0
    has_calls = next(run.request_heads(), None)  # Without any, no prompt need be read again.
    for index, item in enumerate(run.cut_entries() if has_calls else run.skim(Output, Message)):
        entry, cut_body = item if isinstance(item, CutEntry) else (item, ())
        if isinstance(entry, Output):
            output = partial_lines[entry.stream] + entry.body
            lines, _, partial_lines[entry.stream] = output.rpartition(b"\n")
            yield index, entry.stream, lines.decode(errors="backslashreplace")
        elif isinstance(entry, Message):
            if index not in skipped:
                yield index, "raw", _body_text(entry.body)
        elif (call := calls.add(index, entry, cut_body)) and call.end:
            if call.first_entry in skipped:
                continue
            if call.cut_body and not history.may_match(call.cut_body):
                call.cut_body = ()
            try:
                bodies = _body_text(call.request_body), _body_text(call.body)
            except TooLarge:
                gaps["a body is larger than --max-body"] = None
            else:
                yield call.first_entry, "raw", "\n".join((call.request.target, *bodies))
    for stream, line in partial_lines.items():
        yield index, stream, line.decode(errors="backslashreplace")


def _body_text(body: bytes) -> str:
    """A body as text, with the Unicode escapes of JSON decoded so that they can be found."""
    parts = _UNICODE_ESCAPES.split(body.decode(errors="backslashreplace"))
    parts[1::2] = map(_decode_escapes, parts[1::2])
    return "".join(parts)


@lru_cache(4096)
def _decode_escapes(escapes: str) -> str:
    return jsontext.dumps(jsontext.parse(f'"{escapes}"'))[1:-1]


def _excerpt(pattern: re.Pattern[str], text: str) -> tuple[str, int] | None:
    """The first match with its context, and the number of matches."""
    matches = pattern.finditer(text)
    first = next(matches, None)
    if not text or not first:
        return None
    reach = _CONTEXT_CHARACTERS + 1
    before = text[max(0, first.start() - reach) : first.start()].rpartition("\n")[2]
    after = text[first.end() : first.end() + reach].partition("\n")[0]
    if len(before) == reach:
        before = "…" + before[1:]
    if len(after) == reach:
        after = after[:-1] + "…"
    excerpt = (before + first[0] + after).replace("\n", "\\n").strip()
    return excerpt, 1 + sum(1 for _ in matches)
