"""Two runs, lined up by step."""

from collections.abc import Callable, Iterator
from itertools import dropwhile, zip_longest
from typing import Any

from msgspec import Struct, to_builtins

from evidence import jsontext
from evidence.events import Effect, Response, Step
from evidence.run import Run
from evidence.text import one_line
from evidence.wording import answer, full_text, headline
from replay.differences import Difference, differences


class StepDiff(Struct, frozen=True):
    step: int
    decisions: tuple[str | None, str | None]
    """What each run decided, in words. None where it has no such step."""
    differences: dict[str, list[Difference]]
    """By what differs: `decision`, `prompt`, `page`."""


def diff(first: Run, second: Run) -> Iterator[StepDiff]:
    for one, other in zip_longest(first.steps(), second.steps()):
        decisions = _in_words(one) if one else None, _in_words(other) if other else None
        if one is None or other is None:
            found = {"decision": [Difference("step", *decisions)]}
        else:
            values = {name: (read(one), read(other)) for name, read in _ASPECTS.items()}
            found = {name: differences(a, b) for name, (a, b) in values.items() if a != b}
        yield StepDiff((one or other).number, decisions, {k: v for k, v in found.items() if v})


def _chosen(step: Step) -> list[Effect]:
    """The effects that follow the response. Those before it are the agent setting out."""
    events = dropwhile(lambda event: not isinstance(event, Response), step.events)
    return [e for e in events if isinstance(e, Effect)] if step.response else step.effects


def _in_words(step: Step) -> str:
    said = one_line(answer(step.response)) if step.response else ""
    return " → ".join(filter(None, (said, "; ".join(map(headline, _chosen(step))))))


def _decision(step: Step) -> Any:
    """Ids of elements and of tool calls change from run to run, and are left out."""
    response = step.response or Response()
    said = jsontext.parsed(response.text)
    return {
        "response": response.text.strip() if said is None else said,
        "tool_calls": [{call.name: call.arguments} for call in response.tool_calls],
        "error": response.error,
        "effects": list(map(full_text, _chosen(step))),
    }


def _prompt(step: Step) -> Any:
    if not (prompt := step.prompt):
        return None
    messages = [
        {turn.role: turn.text, "tool_calls": [{c.name: c.arguments} for c in turn.tool_calls]}
        for turn in prompt.messages
    ]
    asked = {"model": prompt.model, "tools": to_builtins(prompt.tools), "schema": prompt.schema}
    return prompt.settings | asked | {"messages": messages}


def _page(step: Step) -> Any:
    """The last that was seen. How often an agent looked is a matter of timing."""
    seen = next((s for s in reversed(step.snapshots) if s.elements or s.text), None)
    return seen and {"title": seen.title, "text": "\n".join(map(str, seen.elements)) or seen.text}


_ASPECTS: dict[str, Callable[[Step], Any]] = {
    "decision": _decision,
    "prompt": _prompt,
    "page": _page,
}
