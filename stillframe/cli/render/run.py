"""What `show` prints for one run."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from textwrap import indent
from typing import Any

import msgspec

from stillframe._core.evidence.analysis.attempts import AttemptReader
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.describe import entry_line, full_text
from stillframe._core.evidence.datamodel.entries import Entry, Output
from stillframe._core.evidence.datamodel.events import Event, Step
from stillframe._core.evidence.decisions.step_lines import describe_event, list_lines
from stillframe._core.evidence.importers.origin import (
    describe_origin,
    events_with_source,
    origin_of,
)
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.stdin import readable_input
from stillframe._core.evidence.step_index.stored import find_step, read_steps
from stillframe.cli.output import show, show_json, show_table
from stillframe.cli.render.json_fields import attempt_fields, run_fields, tap_fields
from stillframe.display import provenance_rows, run_line, totals_line

_OUTPUT_LINES = 20


def _find_step(run: Run, number: int) -> Step:
    if indexed := find_step(run, number):
        return indexed
    last = 0
    for step in run.steps():
        if step.number == number:
            return step
        last = step.number
    raise BadInput(f"{run.reference} has no step {number}. Its last is step {last}.")


def _read_output(run: Run) -> dict[str, str]:
    streams = {"stdout": bytearray(), "stderr": bytearray()}
    for entry in run.entries_of(Output):
        streams[entry.stream] += entry.body
    output = {name: data.decode(errors="backslashreplace") for name, data in streams.items()}
    return {"stdin": readable_input(run)} | output


def show_run_json(run: Run, step: int | None) -> None:
    totals = Totals()
    events: Iterable[Event] = _find_step(run, step).events if step else events_with_source(run)
    facts: dict[str, Any] = {
        "provenance": run.provenance(),
        "telemetry": run.telemetry(),
    } | _read_output(run)
    facts["taps"] = tap_fields(run.taps())
    facts["imported"] = origin_of(run)
    show_json(
        run_fields(run)
        | attempt_fields(run)
        | facts
        | {"events": totals.count_events(events), "totals": totals}
    )


def show_run(run: Run, number: int | None) -> None:
    if number:
        step = _find_step(run, number)
        for event in step.events:
            line = describe_event(step, event)
            show(f"Step {number}, {event.kind}: {line}")
            if (text := full_text(event)) and text not in line:
                for text_line in text.split("\n"):  # A long prompt is not copied whole again.
                    show(indent(text_line, "    "))
        return
    show(run_line(run))
    if origin := origin_of(run):
        show(indent("\n".join(describe_origin(origin)), "  "))
    totals, attempt, lines = Totals(), AttemptReader(run), []
    for step in read_steps(run):  # The answer is shown first, and is known only after these.
        attempt.add_all(step.events)
        counted = Step(step.number, tuple(totals.count_events(step.events)))
        lines.append(f"\nStep {step.number}")
        lines += (f"  {kind:8}  {text}" for kind, text in list_lines(counted))
    rows = [*_attempt_rows(attempt.attempt()), *provenance_rows(run)]
    show_table(((name, value) for name, value in rows if value), indent="  ")
    for line in lines:
        show(line)
    for stream, text in _read_output(run).items():
        _show_tail(stream, text.splitlines())
    show(f"\n{totals_line(totals)} See a step in full with --step STEP, or the traffic with --raw.")


def _attempt_rows(attempt: Attempt) -> Iterator[tuple[str, str | None]]:
    yield "task id", attempt.task_id
    yield "task", attempt.task and one_line(attempt.task, 300)
    yield "answer", "(empty)" if attempt.answer == "" else one_line(attempt.answer or "", 300)
    yield "unjudged", attempt.unjudged_as


def _show_tail(stream: str, lines: list[str]) -> None:
    if not lines:
        return
    if len(lines) > _OUTPUT_LINES:
        show(f"\n{stream}, the last {_OUTPUT_LINES} of {count(len(lines), 'line')}")
    else:
        show(f"\n{stream}")
    show(indent("\n".join(lines[-_OUTPUT_LINES:]), "  "))


def show_entries(run: Run, step: int | None, *, as_json: bool) -> None:
    numbered: Iterable[tuple[int, Entry]] = enumerate(run.entries())
    if step:
        indexes = [index for event in _find_step(run, step).events for index in event.entries]
        span = range(min(indexes), max(indexes) + 1) if indexes else ()
        numbered = ((index, run.entry(index)) for index in span)
    if as_json:
        show_json({"entries": (_entry_fields(*pair) for pair in numbered)})
        return
    for index, entry in numbered:
        show(f"{index:5} {entry.time:9.3f}  {entry_line(entry)}")
        headers = [f"{name}: {value}" for name, value in getattr(entry, "headers", ())]
        if text := "\n".join([*headers, entry.body.decode(errors="backslashreplace")]).strip("\n"):
            show(indent(text, " " * 19))


def _entry_fields(index: int, entry: Entry) -> dict[str, Any]:
    fields = {"index": index, "type": type(entry).__name__.lower()} | msgspec.structs.asdict(entry)
    try:
        return fields | {"body": entry.body.decode()}
    except UnicodeDecodeError:
        return fields | {"body": None, "base64": b64encode(entry.body).decode()}
