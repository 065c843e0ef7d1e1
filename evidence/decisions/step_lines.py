"""A step as short lines: each response as what it decided, and repeated snapshots as one."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.describe import answer_text, headline, response_headline
from stillframe._core.evidence.datamodel.events import Event, Response, Snapshot, Step
from stillframe._core.evidence.decisions.context import (
    DecisionContext,
    effects_after_response,
    with_contexts,
)
from stillframe._core.evidence.decisions.decision import ModelAction, parse_decision

# Finding the elements in a prompt is slow, and a long run has a long prompt at every step.
_MAX_CONTEXT_LENGTH = 100_000
_CALL = re.compile(r"\w\(")


class StepLine(NamedTuple):
    kind: str
    text: str


def list_lines(step: Step) -> Iterator[StepLine]:
    snapshots: list[Snapshot] = []
    for event in step.events:
        if snapshots and not _repeats(snapshots, event):
            yield StepLine("snapshot", _describe_snapshots(snapshots))
            snapshots = []
        if isinstance(event, Snapshot):
            snapshots.append(event)
        else:
            yield StepLine(event.kind, describe_event(step, event))
    if snapshots:
        yield StepLine("snapshot", _describe_snapshots(snapshots))


def describe_event(step: Step, event: Event) -> str:
    """The headline of one of a step's events, with a response's actions decoded."""
    if isinstance(event, Response):
        return response_headline(event, decode_answer(step, event))
    return headline(event)


def decode_answer(step: Step, response: Response) -> str:
    """The actions that a response asks for, or its own words if they are not plainly actions."""
    decision = parse_decision(response, _recent_context(step))
    if decision.form == "code" and len(_CALL.findall(decision.text)) > len(decision.actions):
        return answer_text(response)  # A program reads best as it was written.
    is_decoded = all(_is_plain_action(action, step, response) for action in decision.actions)
    return str(decision) if decision.actions and is_decoded else answer_text(response)


def _is_plain_action(action: ModelAction, step: Step, response: Response) -> bool:
    if action.verb or not action.candidate:
        return bool(action.verb)
    # A final answer may quote the page. Only an effect shows that the name was meant as a choice.
    name = action.candidate.element.name
    is_quoted = bool(name) and name.casefold() in answer_text(response).casefold()
    return not is_quoted or bool(effects_after_response(step))


def _recent_context(step: Step) -> DecisionContext:
    """The step's context, or only the latest messages of a long prompt."""
    _, context = next(with_contexts([step]))
    messages = context.prompt.messages
    lengths = accumulate(len(turn.text) for turn in reversed(messages))
    skipped = sum(length > _MAX_CONTEXT_LENGTH for length in lengths)
    if not skipped:
        return context
    # With no snapshots: an id that a skipped message gave out may mean another element there.
    return DecisionContext(replace(context.prompt, messages=messages[skipped:]))


def _describe_snapshots(snapshots: list[Snapshot]) -> str:
    """One line for several looks at a page: the fullest, with what the others add, and a count."""
    if len(snapshots) == 1:
        return headline(snapshots[0])
    latest_first = snapshots[::-1]
    fullest = max(latest_first, key=lambda snapshot: (len(snapshot.elements), len(snapshot.text)))
    merged = replace(
        fullest,
        url=next((snapshot.url for snapshot in latest_first if snapshot.url), None),
        title=next((snapshot.title for snapshot in latest_first if snapshot.title), None),
        image=next((snapshot.image for snapshot in latest_first if snapshot.image), None),
    )
    return f"{headline(merged)} ({len(snapshots)} snapshots)"


def _repeats(snapshots: list[Snapshot], event: Event) -> bool:
    """Whether an event is one more look at the same page, with the same error if any."""
    if not isinstance(event, Snapshot):
        return False
    url = next((snapshot.url for snapshot in reversed(snapshots) if snapshot.url), None)
    is_same_page = not url or not event.url or event.url == url
    is_same_page &= event.hidden_fields == snapshots[0].hidden_fields
    return is_same_page and (event.tap, event.error) == (snapshots[0].tap, snapshots[0].error)
