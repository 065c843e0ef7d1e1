"""The Agent Trajectory Interchange Format, from v1.0 on."""

from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Note,
    Prompt,
    Response,
    Source,
    Turn,
)
from stillframe._core.evidence.dialects.models.answer import tool_call
from stillframe._core.evidence.dialects.models.turns import tools, turn
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.chat import REBUILT, as_turn, text_of
from stillframe._core.evidence.importers.draft import Draft, Drafts
from stillframe._core.evidence.importers.origin import Claimed
from stillframe._core.evidence.importers.records import Input
from stillframe._core.evidence.importers.values import moment

_TOTALS = {"total_prompt_tokens": "input_tokens", "total_completion_tokens": "output_tokens"}
_ELSEWHERE = "steps that are in other files (a continuation or a sub-agent)"


def recognises(file: Input) -> bool:
    return str(file.first.get("schema_version")).startswith("ATIF-")


def read(file: Input, drafts: Drafts) -> None:
    for record in file.json_records():
        trajectory, draft = record.fields, drafts.begin(record.place)
        if not trajectory["schema_version"].startswith("ATIF-v1."):
            problem = "it is newer than ATIF v1, which this stillframe reads. Upgrade stillframe."
            raise file.refusal(record.place, problem)
        _Trajectory(trajectory, record.place, draft).read()
        outcome = (trajectory.get("extra") or {}).get("stillframe") or {}
        draft.exit_code = outcome.get("exit_code")
        source = Source(f"{record.place}/extra/stillframe")
        for check in outcome.get("checks") or ():
            draft.add(Check(name=check["name"], ok=check["ok"], by=check["by"], source=source))
        about = {k: v for k, v in trajectory.items() if k not in ("steps", "subagent_trajectories")}
        draft.describe(about, _claims(trajectory, record.place, _ELSEWHERE not in draft.lacks))


def _claims(trajectory: Json, place: str, whole: bool) -> Iterator[Claimed]:
    for key, figure in _TOTALS.items():
        if (value := (trajectory.get("final_metrics") or {}).get(key)) is not None:
            at = f"{place}/final_metrics/{key}"
            yield Claimed(figure=figure, value=value, place=at, whole=whole)


class _Trajectory:
    def __init__(self, trajectory: Json, place: str, draft: Draft) -> None:
        self._trajectory, self._place, self._draft = trajectory, place, draft
        self._agent = trajectory.get("agent") or {}
        self._tools = tools(
            [dict(tool) for tool in self._agent.pop("tool_definitions", None) or ()]
        )
        self._turns: list[Turn] = []
        self._subagents = {
            inner.get("trajectory_id", i): _Trajectory(
                inner, f"{place}/subagent_trajectories/{i}", draft
            )
            for i, inner in enumerate(trajectory.get("subagent_trajectories") or ())
        }

    def read(self) -> None:
        if self._trajectory.get("continued_trajectory_ref"):
            self._draft.lacks.append(_ELSEWHERE)
        before: object = None
        for index, step in enumerate(self._trajectory["steps"]):
            source, now = Source(f"{self._place}/steps/{index}"), step.get("step_id")
            self._step(step, source)
            if type(before) is int and type(now) is int and now != before + 1:
                gap = f"step_id {now} follows {before}"
                self._draft.add(Note(text=gap, by="damage", source=source))
            before = now
        for subagent in self._subagents.values():
            subagent.read()

    def _step(self, step: Json, source: Source) -> None:
        draft, extra = self._draft, step.get("extra") or {}
        is_copy = bool(step.get("is_copied_context"))
        where: Json = {"source": source, "time": None}
        if not is_copy:
            where["time"] = draft.at(moment(step.get("timestamp")))
        elif not extra.get("stillframe"):
            draft.lacks.append(_ELSEWHERE)
        if step["source"] not in ("system", "user", "agent"):
            raise ValueError(f"the source of {source.place} is not system, user or agent")
        said = _turn(step["source"], step.get("message"))
        if (extra.get("context_management") or {}).get("boundary") == "replace":
            self._turns = []
        elif step["source"] != "agent":
            self._turns.append(said)
        else:
            response = self._response(step, said.text, where)
            if not is_copy:
                self._decide(step, response, where)
            self._turns.append(as_turn(response))
        if step["source"] != "agent" and not is_copy:
            draft.add(Note(text=said.text, data={"role": said.role}, **where))
        for result in (step.get("observation") or {}).get("results") or ():
            self._observe(result, None if is_copy else where)

    def _response(self, step: Json, text: str, where: Json) -> Response:
        metrics = step.get("metrics") or {}
        return Response(
            model=step.get("model_name") or self._agent.get("model_name"),
            text=text,
            reasoning=step.get("reasoning_content") or "",
            tool_calls=tuple(
                tool_call(call.get("tool_call_id"), call["function_name"], call.get("arguments"))
                for call in step.get("tool_calls") or ()
            ),
            input_tokens=metrics.get("prompt_tokens"),
            output_tokens=metrics.get("completion_tokens"),
            **where,
        )

    def _decide(self, step: Json, response: Response, where: Json) -> None:
        draft = self._draft
        if (calls := step.get("llm_call_count")) == 0:
            draft.add(Note(text=response.text, data={"role": "agent"}, **where))
        else:
            if any(each.role == "user" for each in self._turns):
                messages = tuple(self._turns)
                draft.add(
                    Prompt(model=response.model, messages=messages, tools=self._tools, **where)
                )
                draft.lacks.append(REBUILT)
            draft.add(response)
        if (calls or 0) > 1:
            draft.lacks.append("the single calls of steps that made several")
        for call in response.tool_calls:
            draft.add(Effect(action=call.name, value=text_of(call.arguments), **where))

    def _observe(self, result: Json, where: Json | None) -> None:
        for reference in result.get("subagent_trajectory_ref") or ():
            if subagent := self._subagents.pop(reference.get("trajectory_id"), None):
                subagent.read()
            else:
                self._draft.lacks.append(_ELSEWHERE)
        if result.get("content") is not None:
            call = result.get("source_call_id")
            seen = _turn("tool" if call else "user", result["content"], answers=call)
            self._turns.append(seen)
            if where:
                self._draft.add(Note(text=seen.text, data={"role": "tool"}, **where))


def _turn(role: str, content: Any, **fields: Any) -> Turn:
    parts = [_part(part) for part in content] if isinstance(content, list) else content
    return turn(role, parts, **fields)


def _part(part: Json) -> Json:
    """A picture that is only a path beside the file stays a path. It is never opened."""
    path = part["source"]["path"] if part.get("type") == "image" else ""
    return {"image_url": path} if path.startswith(("data:", "http:", "https:")) else part
