"""Text search in a run: first in its events, then in the traffic and output that they omit."""

import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from stillframe._core.evidence.analysis.attempts import stated_attempt
from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.describe import full_text
from stillframe._core.evidence.datamodel.entries import Message, Output
from stillframe._core.evidence.datamodel.steps import steps_of_entries
from stillframe._core.evidence.dialects.calls import OpenCalls
from stillframe._core.evidence.run import Run

_CONTEXT_CHARACTERS = 50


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


def search(run: Run, pattern: re.Pattern[str]) -> Iterator[Match]:
    attempt = stated_attempt(run)
    # A recorded run's name was the user's own choice, and `ls` shows it.
    name = run.header.label if run.header.origin == "import" and run.header.name else None
    for kind, parts in ("task", [attempt.task_id, attempt.task]), ("name", [name]):
        if excerpt := _excerpt(pattern, "\n".join(filter(None, parts))):
            yield Match(run.reference, 1, kind, *excerpt)
            break
    reported_entries: set[int] = set()
    for event in run.events():
        if excerpt := _excerpt(pattern, full_text(event)):
            reported_entries.update(event.entries)
            yield Match(run.reference, event.step, event.kind, *excerpt)
    if not reported_entries and (excerpt := _excerpt(pattern, attempt.answer or "")):
        yield Match(run.reference, run.summary.steps or 1, "answer", *excerpt)
    raw_matches = []
    for index, kind, text in _raw_texts(run):
        if index not in reported_entries and (excerpt := _excerpt(pattern, text)):
            raw_matches.append((index, kind, excerpt))
    if raw_matches:
        steps = steps_of_entries(run.events(), {index for index, _, _ in raw_matches})
        for index, kind, excerpt in raw_matches:
            yield Match(run.reference, steps[index], kind, *excerpt)


def _raw_texts(run: Run) -> Iterator[tuple[int, str, str]]:
    """The entry index, kind and text of each call, message and piece of output."""
    calls = OpenCalls()
    partial_lines = {"stdout": b"", "stderr": b""}  # A read can cut a line anywhere.
    index = 0
    for index, entry in enumerate(run.entries()):
        if isinstance(entry, Output):
            output = partial_lines[entry.stream] + entry.body
            lines, _, partial_lines[entry.stream] = output.rpartition(b"\n")
            yield index, entry.stream, lines.decode(errors="backslashreplace")
        elif isinstance(entry, Message):
            yield index, "raw", _body_text(entry.body)
        elif (call := calls.add(index, entry)) and call.end:
            with suppress(TooLarge):
                bodies = _body_text(call.request_body), _body_text(call.body)
                yield call.first_entry, "raw", "\n".join((call.request.target, *bodies))
    for stream, line in partial_lines.items():
        yield index, stream, line.decode(errors="backslashreplace")


def _body_text(body: bytes) -> str:
    """A body as text, with the Unicode escapes of JSON decoded so that they can be found."""
    if b"\\u" in body and (value := jsontext.try_loads(body)) is not None:
        return jsontext.dumps(value)
    return body.decode(errors="backslashreplace")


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
