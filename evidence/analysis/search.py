"""Finding text in a run: in its events first, and then in the traffic that they leave out."""

import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.describe import full_text
from stillframe._core.evidence.datamodel.entries import Message, Output
from stillframe._core.evidence.datamodel.steps import steps_of
from stillframe._core.evidence.dialects.calls import OpenCalls
from stillframe._core.evidence.run import Run

_CONTEXT = 50


class Found(Struct, frozen=True):
    run: str
    step: int
    kind: str
    """The event's kind, or `raw`, `stdout` or `stderr`."""
    text: str
    """The first match, with a little of its line on each side."""
    count: int


def search(run: Run, pattern: re.Pattern[str]) -> Iterator[Found]:
    label, covered = run.reference, set[int]()
    for event in run.events():
        if found := _excerpt(pattern, full_text(event)):
            covered.update(event.entries)
            yield Found(label, event.step, event.kind, *found)
    rest = [
        (index, kind, found)
        for index, kind, text in _raw_texts(run)
        if index not in covered and (found := _excerpt(pattern, text))
    ]
    steps = steps_of(run.events(), {index for index, _, _ in rest}) if rest else {}
    yield from (Found(label, steps[index], kind, *found) for index, kind, found in rest)


def _raw_texts(run: Run) -> Iterator[tuple[int, str, str]]:
    calls = OpenCalls()
    unended = {"stdout": b"", "stderr": b""}  # A read can cut a line anywhere.
    index = 0
    for index, entry in enumerate(run.entries()):
        if isinstance(entry, Output):
            lines, _, unended[entry.stream] = (unended[entry.stream] + entry.body).rpartition(b"\n")
            yield index, entry.stream, lines.decode(errors="backslashreplace")
        elif isinstance(entry, Message):
            yield index, "raw", _readable(entry.body)
        elif (call := calls.add(index, entry)) and call.end:
            with suppress(TooLarge):
                bodies = _readable(call.request_body), _readable(call.body)
                yield call.first, "raw", "\n".join((call.request.target, *bodies))
    for stream, line in unended.items():
        yield index, stream, line.decode(errors="backslashreplace")


def _readable(body: bytes) -> str:
    if b"\\u" in body and (value := jsontext.try_loads(body)) is not None:
        return jsontext.dumps(value)
    return body.decode(errors="backslashreplace")


def _excerpt(pattern: re.Pattern[str], text: str) -> tuple[str, int] | None:
    matches = pattern.finditer(text)
    if not text or not (first := next(matches, None)):
        return None
    before = text[max(0, first.start() - _CONTEXT - 1) : first.start()].rpartition("\n")[2]
    after = text[first.end() : first.end() + _CONTEXT + 1].partition("\n")[0]
    before = "…" + before[1:] if len(before) > _CONTEXT else before
    after = after[:-1] + "…" if len(after) > _CONTEXT else after
    return (before + first[0] + after).replace("\n", "\\n").strip(), 1 + sum(1 for _ in matches)
