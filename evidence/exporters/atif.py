"""Exports ATIF v1.7: one trajectory a run, each on a line of its own.

ATIF holds a conversation and a run holds whole prompts, so each prompt adds only its new turns.
One that does not go on from the last is marked as replacing the context.
"""

import hashlib
import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from stillframe._core.evidence.analysis.attempts import stated_attempt
from stillframe._core.evidence.datamodel.events import (
    Effect,
    Prompt,
    Response,
    Step,
    ToolCall,
    Turn,
)
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.exporters.strict_json import dumps, iso_time
from stillframe._core.evidence.run import Run

_IMAGE_DATA_URL = re.compile(r"data:image/(jpeg|png|gif|webp);base64,")
_CONTEXT_REPLACED = {
    "source": "system",
    "message": "The next prompt does not go on from the last.",
    "extra": {"context_management": {"type": "compaction", "boundary": "replace"}},
}


def export_atif(runs: Sequence[Run], picture_folder: Path | None = None) -> Iterator[str]:
    """ATIF keeps pictures in files. `picture_folder` is for them, and stands beside the export."""
    for run in runs:
        trajectory = _TrajectoryWriter(run, picture_folder).build()
        # Each replaced context repeats the history, so all the steps' text may not fit in memory.
        steps = trajectory.pop("steps")
        yield dumps(trajectory).removesuffix("}") + ',"steps":['
        yield from (("," if at else "") + dumps(step) for at, step in enumerate(steps))
        yield "]}\n"


class _TrajectoryWriter:
    def __init__(self, run: Run, picture_folder: Path | None) -> None:
        self._run = run
        self._picture_folder = picture_folder
        self._steps: list[Json] = []
        self._tools: dict[str, Json] = {}
        self._hidden: dict[str, Json] = {}
        """By step, what a bundle hides whole. ATIF's numbers have no room for a hole."""
        self._last_prompt: tuple[Turn, ...] = ()
        self._last_response: Json | None = None
        """The ATIF step that holds the response to `_last_prompt`."""

    def build(self) -> Json:
        header, summary = self._run.header, self._run.summary
        for step in self._run.steps():
            self._add_step(step)
        steps = self._steps or [{"source": "system", "message": "This run holds no decision."}]
        agent = {
            "name": header.series or header.name or "unknown",
            "version": "unknown",
            "model_name": summary.model,
            "tool_definitions": list(self._tools.values()) or None,
        }
        checks = [{"name": check.name, "ok": check.ok, "by": check.by} for check in summary.checks]
        outcome: Json = {"exit_code": summary.exit_code, "checks": checks}
        if attempt := msgspec.to_builtins(stated_attempt(self._run)):
            outcome["attempt"] = attempt
        if self._hidden:
            outcome["hidden_fields"] = self._hidden
        return {
            "schema_version": "ATIF-v1.7",
            "session_id": header.id or header.label,
            "agent": _without_none(agent),
            "steps": [
                _without_none({"step_id": number} | step) for number, step in enumerate(steps, 1)
            ],
            "final_metrics": _without_none(
                {f"total_{key}": self._total(key) for key in ("prompt_tokens", "completion_tokens")}
            ),
            "extra": {"stillframe": outcome},
        }

    def _add_step(self, step: Step) -> None:
        response = step.response
        effects = [_to_effect(effect) for effect in step.effects]
        hidden = {
            f"{event.kind}.{path}": hole
            for event in step.events
            for path, hole in (event.hidden_fields or {}).items()
        }
        if hidden:
            self._hidden[str(step.number)] = hidden
        if response and not response.error:
            if step.prompt:
                self._add_prompt(step.prompt)
            self._last_response = self._to_agent_step(response) | {"extra": {"effects": effects}}
            self._steps.append(self._last_response)
            return
        if response:
            self._steps.append(
                _CONTEXT_REPLACED | {"message": f"The model's call failed: {response.error}"}
            )
            self._last_prompt = ()
            self._last_response = None
        if effects:
            calls = [ToolCall(name=effect.pop("action"), arguments=effect) for effect in effects]
            scripted = {"source": "agent", "message": "", "llm_call_count": 0}
            self._steps.append(scripted | {"tool_calls": self._to_tool_calls(calls)})

    def _add_prompt(self, prompt: Prompt) -> None:
        for tool in prompt.tools:
            definition = {"description": tool.description, "parameters": tool.parameters}
            self._tools[tool.name] = {
                "type": "function",
                "function": {"name": tool.name} | definition,
            }
        new_turns = prompt.messages
        caller = None
        if self._continues_conversation(prompt.messages):
            new_turns = prompt.messages[len(self._last_prompt) + 1 :]
            caller = self._last_response
        elif self._last_response:
            self._steps.append(_CONTEXT_REPLACED)
        for turn in new_turns:
            caller = self._add_turn(turn, caller)
        self._last_prompt = prompt.messages

    def _continues_conversation(self, turns: tuple[Turn, ...]) -> bool:
        """Whether the turns begin with the last prompt and the response to it."""
        known = len(self._last_prompt)
        if not self._last_response or len(turns) <= known or turns[:known] != self._last_prompt:
            return False
        return (
            turns[known].role == "assistant" and turns[known].text == self._last_response["message"]
        )

    def _add_turn(self, turn: Turn, caller: Json | None) -> Json | None:
        """Add a turn. Returns the next `caller`: the step to which a tool's result would belong."""
        if turn.role == "tool" and caller:
            ids = [call["tool_call_id"] for call in caller["tool_calls"] or ()]
            results = caller.setdefault("observation", {"results": []})["results"]
            id = turn.answers if turn.answers in ids else next(iter(ids[len(results) :]), None)
            results.append(_without_none({"source_call_id": id} | self._to_fields(turn, "content")))
            return caller
        step: Json = {"source": "system" if turn.role == "system" else "user"}
        step |= self._to_fields(turn, "message")
        self._steps.append(step)
        if turn.role != "assistant":
            return None
        step |= {"source": "agent", "tool_calls": self._to_tool_calls(turn.tool_calls)}
        step |= {"is_copied_context": True}
        step.setdefault("extra", {})["stillframe"] = "from a prompt"
        return step

    def _to_fields(self, turn: Turn, key: str) -> Json:
        """A turn's content under a key. A `data:` URL is no path, so it can only go in `extra`."""
        pictures = list(filter(None, (_IMAGE_DATA_URL.match(image.url) for image in turn.images)))
        if not pictures:
            return {key: turn.text}
        if not (folder := self._picture_folder):
            urls = [picture.string for picture in pictures]
            return {key: turn.text, "extra": {"stillframe_images": urls}}
        parts = filter(None, (_save_picture(picture, folder) for picture in pictures))
        return {key: [{"type": "text", "text": turn.text}, *parts]}

    def _to_agent_step(self, response: Response) -> Json:
        started = self._run.header.started
        time = response.time
        tokens = {
            "prompt_tokens": response.input_tokens,
            "completion_tokens": response.output_tokens,
        }
        return {
            "timestamp": iso_time(started + time) if started and time is not None else None,
            "source": "agent",
            "model_name": response.model,
            "message": response.text,
            "reasoning_content": response.reasoning or None,
            "tool_calls": self._to_tool_calls(response.tool_calls),
            "metrics": _without_none(tokens) or None,
        }

    def _to_tool_calls(self, calls: Sequence[ToolCall]) -> list[Json] | None:
        return [
            {
                "tool_call_id": call.id or f"call_{len(self._steps)}_{index}",
                "function_name": call.name,
                "arguments": _to_object(call.arguments),
            }
            for index, call in enumerate(calls)
        ] or None

    def _total(self, key: str) -> int | None:
        counts = [
            step["metrics"][key] for step in self._steps if key in (step.get("metrics") or ())
        ]
        return sum(counts) if counts else None


def _to_object(arguments: Any) -> Json:
    return arguments if isinstance(arguments, dict) else _without_none({"input": arguments})


def _to_effect(effect: Effect) -> Json:
    fields = {"action": effect.action, "element": effect.element and str(effect.element)}
    return _without_none(fields | {"value": effect.value, "error": effect.error})


def _save_picture(picture: re.Match[str], folder: Path) -> Json | None:
    """The part that names the saved file. None if the data is not base64, as after redaction."""
    try:
        data = b64decode(picture.string[picture.end() :])
    except ValueError:
        return None
    name = f"{hashlib.sha256(data).hexdigest()[:32]}.{picture[1]}"
    folder.mkdir(0o700, exist_ok=True)
    (folder / name).touch(0o600)
    (folder / name).write_bytes(data)
    source = {"media_type": f"image/{picture[1]}", "path": f"{folder.name}/{name}"}
    return {"type": "image", "source": source}


def _without_none(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
