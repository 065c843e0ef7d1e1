"""Imports the Agent Trajectory Interchange Format (ATIF), from v1.0 on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Image,
    Note,
    Prompt,
    Response,
    Snapshot,
    Source,
    Turn,
)
from stillframe._core.evidence.dialects.models.base.parse import parse_tools, parse_turn
from stillframe._core.evidence.dialects.models.base.response import parse_tool_call
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.origin import ClaimedFigure
from stillframe._core.evidence.importers.parsers.attached import (
    read_attached,
    to_image,
)
from stillframe._core.evidence.importers.parsers.chat import LACKS_SENT_PROMPTS, to_text, to_turn
from stillframe._core.evidence.importers.parsers.unlogged import LACKS_PICTURES, mark_unlogged
from stillframe._core.evidence.importers.parsers.values import parse_time
from stillframe._core.evidence.importers.run_builder import RunBuilder, RunCollector, Where

_TOTALS = {"total_prompt_tokens": "input_tokens", "total_completion_tokens": "output_tokens"}
_LACKS_OTHER_FILES = "steps that are in other files (a continuation or a sub-agent)"


def recognises(file: InputFile) -> bool:
    return str(file.first_record.get("schema_version")).startswith("ATIF-")


def read(file: InputFile, runs: RunCollector) -> None:
    for record in file.json_records():
        trajectory = record.fields
        run = runs.begin(record.place)
        if not trajectory["schema_version"].startswith("ATIF-v1."):
            problem = "it is newer than ATIF v1, which this stillframe reads. Upgrade stillframe."
            raise file.error(record.place, problem)
        reader = _TrajectoryReader(trajectory, record.place, run, file.path.parent)
        reader.read()
        # ATIF has no outcome, so `export` writes it under `extra`.
        outcome = (trajectory.get("extra") or {}).get("stillframe") or {}
        run.exit_code = outcome.get("exit_code")
        stated = outcome.get("attempt", {}) if outcome else {"answer": reader.answer}
        run.attempt = msgspec.convert(stated, Attempt)
        source = Source(f"{record.place}/extra/stillframe")
        for check in outcome.get("checks") or ():
            run.add(Check(name=check["name"], ok=check["ok"], by=check["by"], source=source))
        about = {k: v for k, v in trajectory.items() if k not in ("steps", "subagent_trajectories")}
        is_whole = _LACKS_OTHER_FILES not in run.lacks
        run.describe(about, _claimed_totals(trajectory, record.place, is_whole))


IMPORTER = Importer("ATIF", recognises, read, order=10)


def _claimed_totals(trajectory: Json, place: str, is_whole: bool) -> Iterator[ClaimedFigure]:
    metrics = trajectory.get("final_metrics") or {}
    for key, figure in _TOTALS.items():
        if metrics.get(key) is not None:
            pointer = f"{place}/final_metrics/{key}"
            yield ClaimedFigure(figure=figure, value=metrics[key], place=pointer, whole=is_whole)


class _TrajectoryReader:
    """Adds the steps of a trajectory, and of its embedded sub-agents, to one run."""

    def __init__(self, trajectory: Json, place: str, run: RunBuilder, folder: Path) -> None:
        self._trajectory = trajectory
        self._place = place
        self._run = run
        self._folder = folder
        self._agent = trajectory.get("agent") or {}
        # Popped, because the prompts hold them and the run's record need not.
        definitions = self._agent.pop("tool_definitions", None) or ()
        self._tools = parse_tools([dict(tool) for tool in definitions])
        self._conversation: list[Turn] = []
        self.answer: str | None = None
        """The agent's last message, if nothing came of it. The first prompt has the task."""
        self._unread_subagents = {
            subagent.get("trajectory_id", index): _TrajectoryReader(
                subagent, f"{place}/subagent_trajectories/{index}", run, folder
            )
            for index, subagent in enumerate(trajectory.get("subagent_trajectories") or ())
        }

    def read(self) -> None:
        if self._trajectory.get("continued_trajectory_ref"):
            self._run.lacks.append(_LACKS_OTHER_FILES)
        previous_id: object = None
        for index, step in enumerate(self._trajectory["steps"]):
            source = Source(f"{self._place}/steps/{index}")
            step_id = step.get("step_id")
            self._read_step(step, source)
            if type(previous_id) is int and type(step_id) is int and step_id != previous_id + 1:
                gap = f"step_id {step_id} follows {previous_id}"
                self._run.add(Note(text=gap, by="damage", source=source))
            previous_id = step_id
        for subagent in self._unread_subagents.values():
            subagent.read()

    def _read_step(self, step: Json, source: Source) -> None:
        run = self._run
        extra = step.get("extra") or {}
        # Copied context joins the conversation, but did not happen in this run.
        is_copy = bool(step.get("is_copied_context"))
        where: Where = {"source": source, "time": None}
        if not is_copy:
            where["time"] = run.elapsed(parse_time(step.get("timestamp")))
        elif not extra.get("stillframe"):
            run.lacks.append(_LACKS_OTHER_FILES)
        if step["source"] not in ("system", "user", "agent"):
            raise ValueError(f"the source of {source.place} is not system, user or agent")
        message = self._parse_turn(step["source"], step.get("message"), extra)
        if (extra.get("context_management") or {}).get("boundary") == "replace":
            self._conversation = []
        elif step["source"] != "agent":
            self._conversation.append(message)
        else:
            response = self._parse_response(step, message.text, where)
            if not is_copy:
                self._add_decision(step, response, where)
            self._conversation.append(to_turn(response))
            self.answer = None if response.tool_calls or step.get("observation") else response.text
        if step["source"] != "agent" and not is_copy:
            self._add_seen(message, message.role, where)
        for result in (step.get("observation") or {}).get("results") or ():
            self._read_observation(result, where, is_copy)

    def _parse_response(self, step: Json, text: str, where: Where) -> Response:
        metrics = step.get("metrics") or {}
        return Response(
            model=step.get("model_name") or self._agent.get("model_name"),
            text=text,
            reasoning=step.get("reasoning_content") or "",
            tool_calls=tuple(
                parse_tool_call(
                    call.get("tool_call_id"), call["function_name"], call.get("arguments")
                )
                for call in step.get("tool_calls") or ()
            ),
            input_tokens=metrics.get("prompt_tokens"),
            output_tokens=metrics.get("completion_tokens"),
            **where,
        )

    def _add_decision(self, step: Json, response: Response, where: Where) -> None:
        run = self._run
        model_calls = step.get("llm_call_count")
        if model_calls == 0:
            run.add(Note(text=response.text, data={"role": "agent"}, **where))
        else:
            if any(message.role == "user" for message in self._conversation):
                messages = tuple(self._conversation)
                run.add(Prompt(model=response.model, messages=messages, tools=self._tools, **where))
                run.lacks.append(LACKS_SENT_PROMPTS)
            run.add(response)
        if (model_calls or 0) > 1:
            run.lacks.append("the single calls of steps that made several")
        for call in response.tool_calls:
            run.add(Effect(action=call.name, value=to_text(call.arguments), **where))

    def _read_observation(self, result: Json, where: Where, is_copy: bool) -> None:
        for reference in result.get("subagent_trajectory_ref") or ():
            if subagent := self._unread_subagents.pop(reference.get("trajectory_id"), None):
                subagent.read()
            else:
                self._run.lacks.append(_LACKS_OTHER_FILES)
        if result.get("content") is not None:
            call_id = result.get("source_call_id")
            role = "tool" if call_id else "user"
            message = self._parse_turn(role, result["content"], result.get("extra") or {}, call_id)
            self._conversation.append(message)
            if not is_copy:
                self._add_seen(message, "tool", where)

    def _add_seen(self, message: Turn, role: str, where: Where) -> None:
        self._run.add(Note(text=message.text, data={"role": role}, **where))
        for image in message.images:
            self._run.add(Snapshot(how=role, image=Image(url=image.url), **where))

    def _parse_turn(self, role: str, content: Any, extra: Json, answers: str | None = None) -> Turn:
        parts = list(map(self._parse_part, content)) if isinstance(content, list) else content
        # Where `export` had no folder for the pictures, it put them here.
        images = [Image(url=url) for url in extra.get("stillframe_images") or ()]
        return parse_turn(role, parts, answers=answers, images=images)

    def _parse_part(self, part: Json) -> Json:
        if part.get("type") != "image":
            return part
        path = part["source"]["path"]
        if path.startswith(("data:", "http:", "https:")):
            return {"image_url": path}
        if image := to_image(read_attached(self._folder, path)):
            return {"image_url": image.url}
        mark_unlogged(self._run, LACKS_PICTURES, Source(f"{self._place}/steps"))
        return part
