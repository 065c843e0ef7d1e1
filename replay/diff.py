"""Comparing two runs step by step: their decisions, prompts and pages."""

import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import Any, NamedTuple

from msgspec import Struct, to_builtins

from stillframe._core.evidence.analysis.comparable import comparable_events
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.describe import full_text, headline
from stillframe._core.evidence.datamodel.events import Effect, Response, Step
from stillframe._core.evidence.datamodel.steps import group_into_steps
from stillframe._core.evidence.decisions import (
    Decision,
    DecisionContext,
    agree,
    parse_decision,
    with_contexts,
)
from stillframe._core.evidence.decisions.agreement import is_action_hidden
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.hidden_values import find_holes
from stillframe._core.evidence.step_index.summary import is_damage
from stillframe._core.replay.differences import (
    Difference,
    HunkCache,
    find_differences,
    find_shown_differences,
)

_ASPECT_BY_KIND = {
    "response": "decision",
    "effect": "decision",
    "prompt": "prompt",
    "snapshot": "page",
}
_COMPARED_PATH = re.compile(r"(?:messages|tools|settings|tool_calls|elements?)(?!.*(?:box|extra))")


class StepDiff(Struct, frozen=True):
    """How two runs differ at one step."""

    step: int
    first: str | None
    """What the first run decided, in words. None where it has no such step."""
    second: str | None
    differences: dict[str, list[Difference]]
    """By what differs: `decision`, `prompt`, `page`."""
    not_compared: str | None = None
    """Why the decisions were not compared: a retest has no answer here, or a run is damaged."""
    holes: dict[str, list[str]] = {}
    """By aspect, the holes of a bundle. What they hide was not compared, whatever their labels."""

    @property
    def decision_differs(self) -> bool:
        return "decision" in self.differences


class _ComparedStep(NamedTuple):
    """One run's side of a step."""

    step: Step
    decision_context: DecisionContext
    decision: Decision
    has_agent: bool
    """False when either run is a retest: then only the model's part is compared."""

    @property
    def effects(self) -> list[Effect]:
        """The effects of the decision. Any before the response are the agent starting up."""
        if not self.has_agent:
            return []
        if not self.step.response:
            return self.step.effects
        events = dropwhile(lambda event: not isinstance(event, Response), self.step.events)
        return [event for event in events if isinstance(event, Effect)]

    def describe(self) -> str:
        decision = one_line(str(self.decision)) if self.step.response else ""
        effects = "; ".join(map(headline, self.effects))
        if decision and effects and decision != effects:
            return f"{decision} → {effects}"
        return decision or effects


def is_retest(run: Run) -> bool:
    """No agent acted on a retest's answers, so it has no effects and no outcome to compare."""
    return run.header.origin != "record" and bool(run.facts("retest"))


def diff_steps(first: Run, second: Run) -> Iterator[StepDiff]:
    """Compare each step that either run has."""
    has_agent = not (is_retest(first) or is_retest(second))
    pairs = _align_by_number(
        _read_steps(first, second, has_agent), _read_steps(second, first, has_agent)
    )
    hunks = HunkCache()
    has_holes = "publish" in (first.header.origin, second.header.origin)
    for number, left, right in pairs:
        hunks.trim()
        decisions = left.describe() if left else None, right.describe() if right else None
        if left is None or right is None:
            yield StepDiff(number, *decisions, {"decision": [Difference("step", *decisions)]})
            continue
        aspects = {
            "decision": _decision_values(left, right),
            "prompt": (_prompt_value(left), _prompt_value(right)),
            "page": (_page_value(left), _page_value(right)),
        }
        # A retest's error is no decision. Between two recordings, it is what the agent got.
        not_compared = None if has_agent else left.decision.error or right.decision.error
        if not_compared:
            del aspects["decision"]
        holes = _set_hidden_aside(aspects, left, right) if has_holes else {}
        differences = {}
        for aspect, (left_value, right_value) in aspects.items():
            if left_value == right_value:
                continue
            if aspect == "prompt" and left_value and right_value:
                _share_equal_parts(left_value, right_value)
            find = find_shown_differences if aspect in holes else find_differences
            if found := find(left_value, right_value, cache=hunks):
                differences[aspect] = found
        events = *left.step.events, *right.step.events
        if "decision" not in differences and any(map(is_damage, events)):
            not_compared = not_compared or "a run is damaged here"
        if "decision" not in differences and "decision" in holes:
            not_compared = not_compared or "a hole hides part of it"
        yield StepDiff(number, *decisions, differences, not_compared, holes)


def _set_hidden_aside(aspects: dict[str, Any], *sides: _ComparedStep) -> dict[str, list[str]]:
    """The holes of each aspect. What is hidden whole is taken out, as even its size is unknown."""
    holes = {aspect: list(find_holes(values)) for aspect, values in aspects.items()}
    for event in (event for side in sides for event in side.step.events if event.hidden_fields):
        aspect = _ASPECT_BY_KIND.get(event.kind, "")
        hidden = event.hidden_fields or {}
        paths = [path for path in hidden if _COMPARED_PATH.match(path)]
        if aspect in aspects and paths:
            holes[aspect] += (hidden[path] for path in paths)
            if not all(path.endswith("text") for path in paths):
                aspects[aspect] = None, None
    return {aspect: list(dict.fromkeys(found)) for aspect, found in holes.items() if found}


def _read_steps(run: Run, other: Run, has_agent: bool) -> Iterator[_ComparedStep]:
    events = comparable_events(run, other) if has_agent else run.events()
    for step, decision_context in with_contexts(group_into_steps(events)):
        if has_agent or step.prompt:
            yield _ComparedStep(
                step, decision_context, parse_decision(step.response, decision_context), has_agent
            )


def _align_by_number(
    first: Iterator[_ComparedStep], second: Iterator[_ComparedStep]
) -> Iterator[tuple[int, _ComparedStep | None, _ComparedStep | None]]:
    """Pair steps by their number, since a slice or a retest may lack some."""
    left, right = next(first, None), next(second, None)
    while left or right:
        if left and right and left.step.number == right.step.number:
            yield left.step.number, left, right
            left, right = next(first, None), next(second, None)
        elif left and (not right or left.step.number < right.step.number):
            yield left.step.number, left, None
            left = next(first, None)
        elif right:
            yield right.step.number, None, right
            right = next(second, None)


def _decision_values(left: _ComparedStep, right: _ComparedStep) -> list[Any]:
    """Both decisions, to compare. Spelling, and the ids of elements and tool calls, don't count."""
    sides = left, right
    responses: list[str | None] = [str(side.decision) for side in sides]
    right_fits_left = agree(right.decision, left.decision, left.decision_context)
    if any(is_action_hidden(side.decision) for side in sides):
        responses = [" ".join(find_holes([str(side.decision).upper() for side in sides]))] * 2
    elif right_fits_left and agree(left.decision, right.decision, right.decision_context):
        responses = [None, None]
    elif responses[0] == responses[1] and not left.decision.error:
        responses = [f"{side.decision} (as {side.decision.form})" for side in sides]
    return [
        {"response": response, "effects": list(map(full_text, side.effects))}
        for side, response in zip(sides, responses, strict=True)
    ]


def _prompt_value(side: _ComparedStep) -> dict[str, Any] | None:
    prompt = side.step.prompt
    if not prompt:
        return None
    messages = [
        {
            turn.role: turn.text,
            "tool_calls": [{call.name: call.arguments} for call in turn.tool_calls],
        }
        for turn in prompt.messages
    ]
    value = prompt.settings | {
        "tools": to_builtins(prompt.tools),
        "schema": prompt.schema,
        "messages": messages,
    }
    if side.has_agent:  # A retest asks another model on purpose.
        value["model"] = prompt.model
    return value


def _share_equal_parts(first: dict[str, Any], second: dict[str, Any]) -> None:
    """Make equal messages and tools the same object, so that the comparison passes over them.

    `repr` tells 1 from True, which `==` does not.
    """
    if repr(first["tools"]) == repr(second["tools"]):
        second["tools"] = first["tools"]
    for at, (one, other) in enumerate(zip(first["messages"], second["messages"], strict=False)):
        if one == other and repr(one["tool_calls"]) == repr(other["tool_calls"]):
            second["messages"][at] = one


def _page_value(side: _ComparedStep) -> dict[str, Any] | None:
    """The last page that was seen. How often an agent looked is a matter of timing."""
    snapshots = side.step.snapshots if side.has_agent else list(side.decision_context.snapshots)
    for snapshot in reversed(snapshots):
        if snapshot.elements or snapshot.text:
            text = "\n".join(map(str, snapshot.elements)) or snapshot.text
            return {"title": snapshot.title, "text": text}
    return None
