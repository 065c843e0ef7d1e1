"""What a list of steps shows of each, so that it need not read them."""

from msgspec import Struct

from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.describe import count_images, headline
from stillframe._core.evidence.datamodel.events import Check, Event, Note, Step
from stillframe._core.evidence.decisions.chosen_element import snapshots_with_content
from stillframe._core.evidence.decisions.context import effects_after_response
from stillframe._core.evidence.decisions.step_lines import decode_answer, list_lines


class StepSummary(Struct, frozen=True, array_like=True, gc=False):
    """What the step list and the timeline show of a step."""

    number: int
    description: str
    has_image: bool
    """Its prompt has one."""
    event_count: int
    seconds: float | None
    """How long the model and the browser took."""
    input_tokens: int | None
    output_tokens: int | None
    failure: str | None
    is_damaged: bool
    entries_end: int
    """One more than the highest entry index that this step or an earlier one refers to."""
    latest_page_index: int | None
    """The index of the latest step, up to this one, that has a page."""
    latest_prompt_index: int | None
    """The same for a prompt."""


def is_damage(event: Event) -> bool:
    return isinstance(event, Note) and event.by == "damage"


def is_failure(event: Event) -> bool:
    has_error = bool(getattr(event, "error", None))
    return has_error or is_damage(event) or (isinstance(event, Check) and not event.ok)


def describe_step(step: Step) -> str:
    """Return one line on a step: the effect that was chosen, the response, or its last line."""
    if effects := effects_after_response(step):
        return one_line(headline(effects[0]))
    if step.response:
        return one_line(decode_answer(step, step.response) or headline(step.response))
    lines = list(list_lines(step))
    return one_line(lines[-1].text) if lines else ""


def summarize_step(step: Step, index: int, previous: StepSummary | None) -> StepSummary:
    totals = Totals()
    events = list(totals.count_events(step.events))
    durations = [event.seconds for event in events if event.seconds is not None]
    failures = sorted(filter(is_failure, events), key=is_damage, reverse=True)
    entry_ends = [entry + 1 for event in events for entry in event.entries]
    page_index = prompt_index = None
    if previous:
        entry_ends.append(previous.entries_end)
        page_index = previous.latest_page_index
        prompt_index = previous.latest_prompt_index
    return StepSummary(
        number=step.number,
        description=describe_step(step),
        has_image=bool(step.prompt and count_images(step.prompt)),
        event_count=len(events),
        seconds=sum(durations) if durations else None,
        input_tokens=totals.input_tokens,
        output_tokens=totals.output_tokens,
        failure=one_line(headline(failures[0]), 200) if failures else None,
        is_damaged=any(map(is_damage, failures)),
        entries_end=max(entry_ends, default=0),
        latest_page_index=index if snapshots_with_content(step.snapshots) else page_index,
        latest_prompt_index=index if step.prompt else prompt_index,
    )
