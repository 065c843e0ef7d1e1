"""Two runs, lined up by step."""

from collections.abc import Iterator
from itertools import dropwhile
from typing import Any, NamedTuple

from msgspec import Struct, to_builtins

from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.describe import full_text, headline
from stillframe._core.evidence.datamodel.events import Effect, Response, Snapshot, Step
from stillframe._core.evidence.decisions import Decision, Scene, agree, decide, scenes
from stillframe._core.evidence.run import Run
from stillframe._core.replay.differences import Difference, differences


class StepDiff(Struct, frozen=True):
    step: int
    decisions: tuple[str | None, str | None]
    """What each run decided, in words. None where it has no such step."""
    differences: dict[str, list[Difference]]
    """By what differs: `decision`, `prompt`, `page`."""


class _Side(NamedTuple):
    step: Step
    scene: Scene
    decision: Decision
    acted: bool
    """False where only the asking is compared."""

    @property
    def effects(self) -> list[Effect]:
        """Those that follow the response. Any before it are the agent setting out."""
        step = self.step
        events = dropwhile(lambda event: not isinstance(event, Response), step.events)
        chosen = [e for e in events if isinstance(e, Effect)] if step.response else step.effects
        return chosen if self.acted else []

    def __str__(self) -> str:
        said = one_line(str(self.decision)) if self.step.response else ""
        done = "; ".join(map(headline, self.effects))
        return " → ".join(filter(None, dict.fromkeys((said, done))))


def is_retest(run: Run) -> bool:
    """No agent acted on a retest's answers, so it has no effects and no outcome to compare."""
    return run.header.origin != "record" and bool(run.facts("retest"))


def diff(first: Run, second: Run) -> Iterator[StepDiff]:
    acted = not (is_retest(first) or is_retest(second))
    for number, one, other in _lined_up(_sides(first, acted), _sides(second, acted)):
        decisions = str(one) if one else None, str(other) if other else None
        if one is None or other is None:
            yield StepDiff(number, decisions, {"decision": [Difference("step", *decisions)]})
            continue
        values = {
            "decision": _decisions(one, other),
            "prompt": (_prompt(one), _prompt(other)),
            "page": (_page(one), _page(other)),
        }
        found = {name: differences(a, b) for name, (a, b) in values.items() if a != b}
        yield StepDiff(number, decisions, {name: it for name, it in found.items() if it})


def _sides(run: Run, acted: bool) -> Iterator[_Side]:
    for step, scene in scenes(run.steps()):
        if acted or step.prompt:
            yield _Side(step, scene, decide(step.response, scene), acted)


def _lined_up(
    first: Iterator[_Side], second: Iterator[_Side]
) -> Iterator[tuple[int, _Side | None, _Side | None]]:
    """By number, since a slice or a retest may lack some steps."""
    one, other = next(first, None), next(second, None)
    while numbers := [side.step.number for side in (one, other) if side]:
        left, right = (s if s and s.step.number == min(numbers) else None for s in (one, other))
        yield min(numbers), left, right
        one, other = next(first, None) if left else one, next(second, None) if right else other


def _decisions(one: _Side, other: _Side) -> list[Any]:
    """Spelling, and the ids of elements and of tool calls, do not count."""
    same = agree(other.decision, one.decision, one.scene) and agree(
        one.decision, other.decision, other.scene
    )
    words = [str(side.decision) for side in (one, other)]
    if not same and words[0] == words[1] and not one.decision.error:
        words = [f"{side.decision} (as {side.decision.form})" for side in (one, other)]
    return [
        {"response": None if same else said, "effects": list(map(full_text, side.effects))}
        for side, said in zip((one, other), words, strict=True)
    ]


def _prompt(side: _Side) -> Any:
    if not (prompt := side.step.prompt):
        return None
    messages = [
        {turn.role: turn.text, "tool_calls": [{c.name: c.arguments} for c in turn.tool_calls]}
        for turn in prompt.messages
    ]
    asked = {"tools": to_builtins(prompt.tools), "schema": prompt.schema, "messages": messages}
    return prompt.settings | asked | ({"model": prompt.model} if side.acted else {})


def _page(side: _Side) -> Any:
    """The last that was seen. How often an agent looked is a matter of timing."""
    snapshots: list[Snapshot] = side.step.snapshots if side.acted else list(side.scene.snapshots)
    seen = next((s for s in reversed(snapshots) if s.elements or s.text), None)
    return seen and {"title": seen.title, "text": "\n".join(map(str, seen.elements)) or seen.text}
