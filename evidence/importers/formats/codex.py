"""Imports Codex's logs: `codex exec --json`, of items or of the older events, and rollout files."""

import re
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.dialects.models.base.parse import parse_turn
from stillframe._core.evidence.dialects.models.base.response import parse_tool_call
from stillframe._core.evidence.dialects.payloads import Json, error_text
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.parsers.agent_log import (
    LACKS_SINGLE_COUNTS,
    AgentLog,
    LoggedAnswer,
)
from stillframe._core.evidence.importers.parsers.chat import to_text
from stillframe._core.evidence.importers.parsers.logged_tools import ToolResult
from stillframe._core.evidence.importers.run_builder import RunCollector, Where

# What Codex itself tells the model in the user's name.
_CONTEXT = re.compile(r"\s*(<(\w+_\w+|INSTRUCTIONS)>|# AGENTS\.md instructions)")
_TIMED_OUTPUT = re.compile(r"\AWall time: .*\nOutput:\s*")
# For each type of item that is a tool's call: the tool, and the field with its arguments.
_TOOL_ITEMS = {
    "command_execution": ("shell", "command"),
    "file_change": ("apply_patch", "changes"),
    "web_search": ("web_search", "query"),
    "mcp_tool_call": ("", "arguments"),
    "collab_tool_call": ("", "prompt"),
}
# The same for the older events, whose names end in `_begin` and `_end`.
_TOOL_EVENTS = {
    "exec_command": ("shell", "command"),
    "patch_apply": ("apply_patch", "changes"),
    "web_search": ("web_search", "query"),
    "mcp_tool_call": ("", "arguments"),
}
_TOKEN_KEYS = ("input_tokens", "output_tokens")
_RECORD_KEYS = ("thread_id", "session_id", "cli_version", "originator", "model_provider")


def recognises(file: InputFile) -> bool:
    return _starts_session(file.first_record) or _is_first_event(file.first_record)


def _starts_session(line: Any) -> bool:
    match line:
        case (
            {"type": "thread.started", "thread_id": str()}
            | {"type": "session.created", "session_id": str()}
            | {"type": "session_meta", "payload": {"id": str(), "cwd": _}}
            | {"workdir": str(), "provider": str(), "approval": str(), "sandbox": str()}
        ):
            return True
        case {"id": str(), "timestamp": str(), "instructions": _, **rest}:  # The oldest rollouts.
            return rest.keys() <= {"git"}
    return False


def _is_first_event(line: Any) -> bool:
    match line:
        case {"id": str(), "msg": {"type": "session_configured" | "task_started"}}:
            return True
    return False


def read(file: InputFile, runs: RunCollector) -> None:
    session = None
    for record in file.json_records():
        line = record.fields
        if not session or (_starts_session(line) and not session.goes_on_with(line)):
            if session:
                session.finish()
            session = _SessionReader(AgentLog(runs.begin(record.place)))
        session.read(line, record.place)
    if session:
        session.finish()


IMPORTER = Importer("a Codex log", recognises, read, order=63)


class _SessionReader:
    def __init__(self, log: AgentLog) -> None:
        self._log = log
        self._model: str | None = None
        self._open_answer: LoggedAnswer | None = None
        """The answer that is being added to. A tool's result, or the user's turn, ends it."""
        self._call_ids: set[str] = set()
        self._running_calls: set[str] = set()
        self._turn = 0
        self._is_rollout = False
        self._usages: list[Json] = []
        """The token counts of each call of the model, where the log gives them."""
        self._total_usage: Json | None = None

    def goes_on_with(self, line: Json) -> bool:
        """A resumed thread keeps its id, and a forked rollout repeats its parent's first line."""
        if line.get("type") == "session_meta":
            return self._is_rollout
        return "thread_id" in line and line["thread_id"] == self._log.record.get("thread_id")

    def read(self, line: Json, place: str) -> None:
        where = self._log.locate(place, line.get("timestamp"))
        match line:
            case {"msg": dict(event)} | {"type": "event_msg", "payload": dict(event)}:
                self._read_event(event, where)
            case {"type": "response_item", "payload": dict(item)}:
                self._read_response_item(item, where)
            case {"type": "session_meta" | "turn_context", "payload": dict(settings)}:
                self._is_rollout = True
                self._read_settings(settings)
            case {"type": str(kind)} if "." in kind or kind == "error":
                self._read_thread_event(line, where)
            case {"type": _}:  # The oldest rollouts have no envelope.
                self._read_response_item(line, where)
            case {"prompt": str(prompt)}:
                self._add_user_text(prompt, where)
            case _:
                self._read_settings(line)

    def finish(self) -> None:
        log = self._log
        answers = log.answers
        usages = self._usages or list(filter(None, [self._total_usage]))
        if answers and usages and len(usages) != len(answers):
            keys = [key for key in _TOKEN_KEYS if usages[-1].get(key) is not None]
            usages = [{key: sum(usage.get(key) or 0 for usage in usages) for key in keys}]
            log.run.lacks.append(LACKS_SINGLE_COUNTS)
        for answer, usage in zip(reversed(answers), reversed(usages), strict=False):
            answer.input_tokens = usage.get("input_tokens")
            answer.output_tokens = usage.get("output_tokens")
        if answers and not answers[-1].calls and not (log.ending and not log.ending[0]):
            log.answer = next(reversed(answers[-1].texts), None)
        if not self._is_rollout and len(self._usages) != len(answers):
            log.run.lacks.append("which tool calls came in one answer")
        log.write()

    def _read_settings(self, settings: Json) -> None:
        self._model = settings.get("model") or self._model
        given = {key: settings[key] for key in _RECORD_KEYS if key in settings}
        self._log.record = given | self._log.record

    def _read_thread_event(self, line: Json, where: Where) -> None:
        match line["type"]:
            case "thread.started" | "session.created":
                self._read_settings(line)
            case "turn.started":
                self._begin_turn()
            case "turn.completed":
                self._total_usage = line.get("usage")  # It counts the whole thread so far.
                self._end_turn(None, where)
            case "turn.failed":
                self._end_turn(line.get("error") or "the turn failed", where)
            case "error":
                self._log.add_note(error_text(line), "system", where)
            case "item.started" | "item.completed":
                self._read_item(line["item"], line["type"] == "item.completed", where)

    def _read_item(self, item: Json, is_complete: bool, where: Where) -> None:
        kind = item.get("type") or item["item_type"]
        if kind in _TOOL_ITEMS:
            id = f"{self._turn}/{item['id']}"  # A resumed thread numbers its items from 0 again.
            name, key = _TOOL_ITEMS[kind]
            if is_complete or kind != "web_search":  # A search starts without its query.
                self._add_call(id, name or _tool_name(item), item.get(key), where)
            if is_complete:
                self._add_result(id, None if kind == "web_search" else _parse_result(item), where)
        elif not is_complete:
            return
        elif kind in ("agent_message", "assistant_message"):
            self._answer(where).texts.append(item["text"])
        elif kind == "reasoning":
            self._answer(where).reasoning.append(item["text"])
        else:
            self._log.add_note(error_text(item), "system", where)

    def _read_event(self, event: Json, where: Where) -> None:
        """A rollout has these beside its items, and there they count only for what items lack."""
        kind = event["type"]
        if kind == "token_count":
            self._read_usage(event)
        elif kind in ("task_started", "turn_started"):
            self._begin_turn()
        elif kind in ("task_complete", "turn_complete"):
            if not self._log.ending:  # It follows an error too.
                self._end_turn(event.get("error"), where)
        elif kind in ("error", "turn_aborted"):
            self._end_turn(event.get("message") or event.get("reason") or kind, where)
        elif self._is_rollout:
            self._read_rollout_event(event, where)
        elif kind == "agent_message":
            self._answer(where).texts.append(event["message"])
        elif kind == "agent_reasoning":
            self._answer(where).reasoning.append(event["text"])
        elif kind == "session_configured":
            self._read_settings(event)
        else:
            self._read_tool_event(event, where)

    def _read_rollout_event(self, event: Json, where: Where) -> None:
        """An MCP tool's own result is whole, and may be of a call that a script has made."""
        if event["type"] != "mcp_tool_call_end" or not self._running_calls:
            return  # Older versions write the items of a call after its events.
        id, call = event["call_id"], event["invocation"]
        if id not in self._call_ids:
            nested = parse_tool_call(id, _tool_name(call), call.get("arguments"))
            self._log.answers[-1].calls.append(nested)
        self._add_result(id, _parse_result(event), where)

    def _read_tool_event(self, event: Json, where: Where) -> None:
        tool, _, stage = event["type"].rpartition("_")
        if tool not in _TOOL_EVENTS or stage not in ("begin", "end"):
            return
        name, key = _TOOL_EVENTS[tool]
        call = event.get("invocation") or event
        if stage == "end" or tool != "web_search":
            self._add_call(event["call_id"], name or _tool_name(call), call.get(key), where)
        if stage == "end":
            result = None if tool == "web_search" else _parse_result(event)
            self._add_result(event["call_id"], result, where)

    def _read_usage(self, event: Json) -> None:
        """The event is sent again with the same totals when only the rate limits have changed."""
        info = event.get("info") or {}
        total = info.get("total_token_usage")
        if "input_tokens" in event:
            self._usages.append(event)
        elif total and total != self._total_usage:
            self._total_usage = total
            if last := info.get("last_token_usage"):
                self._usages.append(last)

    def _read_response_item(self, item: Json, where: Where) -> None:
        kind = item["type"]
        id = item.get("call_id") or where["source"].place
        if kind == "message":
            text = parse_turn(item["role"], item["content"]).text
            if item["role"] == "assistant":
                self._answer(where).texts.append(text)
            elif item["role"] == "user":
                self._add_user_text(text, where)
        elif kind == "reasoning":
            self._answer(where).reasoning += [part["text"] for part in item.get("summary") or ()]
        elif kind.endswith("_call"):
            name = item.get("name") or kind.removesuffix("_call")
            if item.get("namespace"):
                name = f"{item['namespace'].rstrip('_')}__{name}"
            keys = ("arguments", "input", "action")
            self._add_call(id, name, next((item[key] for key in keys if key in item), None), where)
            if "call_id" not in item:  # The service ran it, within this answer.
                self._running_calls.discard(id)
        elif kind.endswith("_output"):
            self._add_result(id, _parse_output(item.get("output")), where)

    def _answer(self, where: Where) -> LoggedAnswer:
        self._open_answer = self._open_answer or self._log.begin_answer(where, self._model)
        return self._open_answer

    def _add_call(self, id: str, name: str, arguments: Any, where: Where) -> None:
        if id not in self._call_ids:
            self._call_ids.add(id)
            self._running_calls.add(id)
            self._answer(where).calls.append(parse_tool_call(id, name, arguments))

    def _add_result(self, id: str, result: ToolResult | None, where: Where) -> None:
        """`result` is None where the log leaves it out, as it does what a web search found."""
        self._open_answer = None
        self._running_calls.discard(id)
        if result:
            self._log.add_result(id, result, where)

    def _add_user_text(self, text: str, where: Where) -> None:
        self._open_answer = None
        if not _CONTEXT.match(text):
            self._log.task = self._log.task or text
            self._log.add_note(text, "user", where)

    def _begin_turn(self) -> None:
        self._turn += 1
        self._open_answer = self._log.ending = None

    def _end_turn(self, error: Any, where: Where) -> None:
        self._open_answer = None
        self._log.ending = not error, where
        if error:
            self._log.add_note(error_text(error), "system", where)


def _tool_name(call: Json) -> str:
    tool: str = call.get("tool") or "tool"
    return f"mcp__{call['server']}__{tool}" if "server" in call else tool


def _parse_result(end: Json) -> ToolResult:
    """The result in a completed item, or in the event that ends a call."""
    match end:
        case {"error": {"message": str(error)}} | {"result": {"Err": str(error)}}:
            return ToolResult(error, is_error=True)
        case {"result": {"Ok": dict(result)}} | {"result": dict(result)}:
            structured = result.get("structured_content") or result.get("structuredContent")
            output = _parse_output(result.get("content") or to_text(structured))
            is_error = bool(result.get("isError")) or end.get("status") == "failed"
            return output._replace(is_error=is_error)
    streams = (end.get("stdout") or "") + (end.get("stderr") or "")
    text = end.get("aggregated_output") or streams or to_text(end.get("agents_states"))
    has_failed = end.get("status") in ("failed", "declined") or end.get("success") is False
    return ToolResult(text, is_error=has_failed or bool(end.get("exit_code")))


def _parse_output(output: Any) -> ToolResult:
    """What the model was given: a text, parts, or the JSON of MCP's blocks or a command's end."""
    if isinstance(output, str):
        match jsontext.try_loads(_TIMED_OUTPUT.sub("", output)):
            case {"output": str(text), "metadata": {"exit_code": code}}:
                return ToolResult(text, is_error=bool(code))
            case [{"type": "text", "text": str()} | {"type": "image", "data": _}, *_] as blocks:
                output = blocks
    parts = output if isinstance(output, list) else [to_text(output)]
    turn = parse_turn("tool", list(map(_parse_part, parts)))
    return ToolResult(turn.text, turn.images)


def _parse_part(part: Any) -> Any:
    match part:
        case {"type": "image", "mimeType": str(media_type), "data": str(data)}:
            return {"image_url": f"data:{media_type};base64,{data}"}
        case {"text": str(text)} | {"resource": {"text": str(text)}}:
            return text
    return part if isinstance(part, dict) else to_text(part)
