"""ATIF v1.7: one trajectory a run, each on a line of its own.

ATIF holds a conversation and a run holds whole prompts, so each prompt adds only its new turns.
One that does not go on from the last is marked as replacing the context.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from stillframe._core.evidence.datamodel.events import (
    Effect,
    Prompt,
    Response,
    Step,
    ToolCall,
    Turn,
)
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.exporters.strict import dumps, timestamp
from stillframe._core.evidence.run import Run

_PICTURE = re.compile(r"data:(image/(?:jpeg|png|gif|webp));")
_REPLACED = {
    "source": "system",
    "message": "The next prompt does not go on from the last.",
    "extra": {"context_management": {"type": "compaction", "boundary": "replace"}},
}


def write(runs: Sequence[Run]) -> Iterator[str]:
    for run in runs:
        yield dumps(_Trajectory(run).whole()) + "\n"


class _Trajectory:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._steps: list[Json] = []
        self._tools: dict[str, Json] = {}
        self._told: tuple[Turn, ...] = ()
        self._answer: Json | None = None
        """The step of the answer to the turns in `_told`."""

    def whole(self) -> Json:
        header, summary = self._run.header, self._run.summary
        for step in self._run.steps():
            self._add(step)
        steps = self._steps or [{"source": "system", "message": "This run holds no decision."}]
        agent = {
            "name": header.series or header.name or "unknown",
            "version": "unknown",
            "model_name": summary.model,
            "tool_definitions": list(self._tools.values()) or None,
        }
        checks = [{"name": c.name, "ok": c.ok, "by": c.by} for c in summary.checks]
        return {
            "schema_version": "ATIF-v1.7",
            "session_id": header.id or header.label,
            "agent": _given(agent),
            "steps": [_given({"step_id": number} | step) for number, step in enumerate(steps, 1)],
            "final_metrics": _given(
                {f"total_{key}": self._total(key) for key in ("prompt_tokens", "completion_tokens")}
            ),
            "extra": {"stillframe": {"exit_code": summary.exit_code, "checks": checks}},
        }

    def _add(self, step: Step) -> None:
        response, effects = step.response, [_effect(effect) for effect in step.effects]
        if response and not response.error:
            if step.prompt:
                self._ask(step.prompt)
            self._answer = self._decision(response) | {"extra": {"effects": effects}}
            self._steps.append(self._answer)
            return
        if response:
            self._steps.append(
                _REPLACED | {"message": f"The model's call failed: {response.error}"}
            )
            self._told, self._answer = (), None
        if effects:
            calls = [ToolCall(name=effect.pop("action"), arguments=effect) for effect in effects]
            done = {"source": "agent", "message": "", "llm_call_count": 0}
            self._steps.append(done | {"tool_calls": self._calls(calls)})

    def _ask(self, prompt: Prompt) -> None:
        for tool in prompt.tools:
            described = {"description": tool.description, "parameters": tool.parameters}
            self._tools[tool.name] = {
                "type": "function",
                "function": {"name": tool.name} | described,
            }
        known, turns = len(self._told), prompt.messages
        then = [(turn.role, turn.text) for turn in turns[known : known + 1]]
        repeats_answer = self._answer and then == [("assistant", self._answer["message"])]
        if repeats_answer and turns[:known] == self._told:
            new, caller = turns[known + 1 :], self._answer
        else:
            self._steps += [_REPLACED] * bool(self._answer)
            new, caller = turns, None
        for turn in new:
            caller = self._add_turn(turn, caller)
        self._told = turns

    def _add_turn(self, turn: Turn, caller: Json | None) -> Json | None:
        """Returns the step to which a tool's result would belong, if one came next."""
        if turn.role == "tool" and caller:
            ids = [call["tool_call_id"] for call in caller["tool_calls"] or ()]
            results = caller.setdefault("observation", {"results": []})["results"]
            id = turn.answers if turn.answers in ids else next(iter(ids[len(results) :]), None)
            results.append(_given({"source_call_id": id, "content": _content(turn)}))
            return caller
        step = {"source": "system" if turn.role == "system" else "user", "message": _content(turn)}
        self._steps.append(step)
        if turn.role != "assistant":
            return None
        step |= {"source": "agent", "tool_calls": self._calls(turn.tool_calls)}
        step |= {"is_copied_context": True, "extra": {"stillframe": "from a prompt"}}
        return step

    def _decision(self, response: Response) -> Json:
        started, time = self._run.header.started, response.time
        tokens = {
            "prompt_tokens": response.input_tokens,
            "completion_tokens": response.output_tokens,
        }
        return {
            "timestamp": timestamp(started + time) if started and time is not None else None,
            "source": "agent",
            "model_name": response.model,
            "message": response.text,
            "reasoning_content": response.reasoning or None,
            "tool_calls": self._calls(response.tool_calls),
            "metrics": _given(tokens) or None,
        }

    def _calls(self, calls: Sequence[ToolCall]) -> list[Json] | None:
        return [
            {
                "tool_call_id": call.id or f"call_{len(self._steps)}_{index}",
                "function_name": call.name,
                "arguments": _as_object(call.arguments),
            }
            for index, call in enumerate(calls)
        ] or None

    def _total(self, key: str) -> int | None:
        counts = [
            step["metrics"][key] for step in self._steps if key in (step.get("metrics") or ())
        ]
        return sum(counts) if counts else None


def _as_object(arguments: Any) -> Json:
    return arguments if isinstance(arguments, dict) else _given({"input": arguments})


def _effect(effect: Effect) -> Json:
    fields = {"action": effect.action, "element": effect.element and str(effect.element)}
    return _given(fields | {"value": effect.value, "error": effect.error})


def _content(turn: Turn) -> Any:
    pictures = [
        {"type": "image", "source": {"media_type": kind[1], "path": image.url}}
        for image in turn.images
        if (kind := _PICTURE.match(image.url))
    ]
    return [{"type": "text", "text": turn.text}, *pictures] if pictures else turn.text


def _given(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
