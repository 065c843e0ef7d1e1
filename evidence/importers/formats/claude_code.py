"""Imports Claude Code's logs: `--output-format json` or `stream-json`, and session transcripts."""

from itertools import islice
from typing import Any

from stillframe._core.evidence.dialects.models.base.parse import parse_turn
from stillframe._core.evidence.dialects.models.base.response import parse_tool_call
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.origin import ClaimedFigure
from stillframe._core.evidence.importers.parsers.agent_log import (
    LACKS_SINGLE_COUNTS,
    AgentLog,
    LoggedAnswer,
)
from stillframe._core.evidence.importers.parsers.chat import to_text
from stillframe._core.evidence.importers.parsers.logged_tools import ToolResult
from stillframe._core.evidence.importers.run_builder import RunCollector, Where

# A log can open with the output of hooks, and a transcript with titles and lists of files.
_MAX_OPENING_LINES = 200
_OPENING_KEYS = {"session_id", "sessionId", "leafUuid", "messageId"}
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_NOT_TYPED = ("isMeta", "isSynthetic", "isCompactSummary")
_COMMAND_TAGS = ("<command-", "<local-command-", "<bash-")
_RECORD_KEYS = (
    *("session_id", "sessionId", "claude_code_version", "version", "mcp_servers"),
    *("is_error", "num_turns", "duration_ms", "total_cost_usd"),
)


def recognises(file: InputFile) -> bool:
    first = file.first_record
    if "type" not in first or not first.keys() & _OPENING_KEYS:
        return False
    opening = islice(file.json_records(), _MAX_OPENING_LINES)
    return any(_is_claude_codes(record.fields) for record in opening)


def _is_claude_codes(line: Any) -> bool:
    """Other agents copy the outline of these lines, but not these fields."""
    match line:
        case (
            {"type": "system", "subtype": "init", "session_id": _, "tools": list()}
            | {"type": "result", "subtype": str(), "session_id": _, "num_turns": int()}
            | {"type": "user" | "assistant", "message": {"content": _}, "parentUuid": _}
            | {"type": "assistant", "message": {"content": _}, "parent_tool_use_id": _}
        ):
            return True
    return False


def read(file: InputFile, runs: RunCollector) -> None:
    sessions: dict[str | None, _SessionReader] = {}
    key = None
    for record in file.json_records():
        # A transcript spells it `sessionId`, and is one run even if it was resumed under a new id.
        key = record.fields.get("session_id") or key
        if "parentUuid" in record.fields:
            key = None
        if key not in sessions:
            sessions[key] = _SessionReader(AgentLog(runs.begin(record.place)))
        sessions[key].read(record.fields, record.place)
    for session in sessions.values():
        session.finish()


IMPORTER = Importer("a Claude Code log", recognises, read, order=62)


class _SessionReader:
    def __init__(self, log: AgentLog) -> None:
        self._log = log
        self._seen_lines: set[str] = set()
        self._answers: dict[str, LoggedAnswer] = {}
        """By the id of the message. Each of its content blocks has a line."""
        self._streaming: dict[str | None, str] = {}
        """The id of the message that each agent is streaming, by the call that started it."""
        self._own_answers: list[LoggedAnswer] = []
        """The main agent's answers since the last result."""
        self._last_totals = (0, 0)
        self._settled = 0
        """How many answers have their output tokens counted on a later one."""
        self._has_subagents = False

    def read(self, line: Json, place: str) -> None:
        match line:
            case {"type": "progress", "data": {"type": "agent_progress", "message": dict(inner)}}:
                line = inner | {"parent_tool_use_id": line.get("parentToolUseID")}
        if uuid := line.get("uuid"):
            if uuid in self._seen_lines:
                return
            self._seen_lines.add(uuid)
        log = self._log
        where = log.locate(place, line.get("timestamp"))
        log.record |= {key: line[key] for key in _RECORD_KEYS if key in line}
        match line:
            case {"type": "assistant"}:
                self._read_assistant(line, where)
            case {"type": "user"}:
                self._read_user(line, where)
            case {"type": "stream_event"}:
                self._read_partial(line, where)
            case {"type": "result", "subtype": _}:
                self._read_result(line, where)
            case {"type": "system", "subtype": "init"}:
                log.run.model = log.run.model or line.get("model")
                log.ending = None

    def finish(self) -> None:
        log = self._log
        last = self._own_answers[-1] if self._own_answers else None
        if last:  # No result follows it.
            log.ending = None
            log.answer = None if last.calls or last.error else last.text
        uncounted = sum(answer.output_tokens is None and not answer.error for answer in log.answers)
        if uncounted > self._settled:
            log.run.lacks.append("the output tokens of some answers")
        if self._settled:
            log.run.lacks.append(LACKS_SINGLE_COUNTS)
        calls = (call.name for answer in log.answers for call in answer.calls)
        if not self._has_subagents and any(name in ("Task", "Agent") for name in calls):
            log.run.lacks.append("the steps of sub-agents, which are in other files")
        log.write()

    def _is_of_subagent(self, line: Json) -> bool:
        """A sub-agent's own transcript is all side chain, and there it is the main agent."""
        is_beside_main = bool(line.get("isSidechain")) and not line.get("agentId")
        is_of_subagent = is_beside_main or bool(line.get("parent_tool_use_id"))
        self._has_subagents |= is_of_subagent
        return is_of_subagent

    def _find_answer(self, message: Json, line: Json, where: Where) -> LoggedAnswer:
        id = message.get("id") or where["source"].place
        if id not in self._answers:
            self._answers[id] = self._log.begin_answer(where, message.get("model"))
            if not self._is_of_subagent(line):
                self._own_answers.append(self._answers[id])
        return self._answers[id]

    def _read_assistant(self, line: Json, where: Where) -> None:
        message = line["message"]
        blocks = _to_blocks(message["content"])
        if message.get("model") == "<synthetic>":  # Claude Code wrote it, and no model did.
            text = parse_turn("assistant", blocks).text
            if line.get("isApiErrorMessage") or line.get("error"):
                self._find_answer({}, line, where).error = text
            else:
                self._log.add_note(text, "system", where)
            return
        answer = self._find_answer(message, line, where)
        for block in blocks:
            if block["type"] == "text":
                answer.texts.append(block["text"])
            elif block["type"] == "thinking":
                answer.reasoning.append(block["thinking"])
            elif block["type"].endswith("tool_use"):
                call = parse_tool_call(block.get("id"), block["name"], block.get("input"))
                if call not in answer.calls:
                    answer.calls.append(call)
        _add_usage(answer, message.get("usage") or {}, message.get("stop_reason"))

    def _read_partial(self, line: Json, where: Where) -> None:
        """Whole blocks follow their pieces, so only the final usage is new here."""
        event, agent = line["event"], line.get("parent_tool_use_id")
        if event["type"] == "message_start":
            self._streaming[agent] = event["message"]["id"]
            answer = self._find_answer(event["message"], line, where)
            _add_usage(answer, event["message"].get("usage") or {}, None)
        elif event["type"] == "message_delta" and agent in self._streaming:
            answer = self._answers[self._streaming[agent]]
            _add_usage(answer, event.get("usage") or {}, event["delta"].get("stop_reason"))

    def _read_user(self, line: Json, where: Where) -> None:
        log = self._log
        other_blocks = []
        for block in _to_blocks(line["message"]["content"]):
            if block["type"] == "tool_result":
                content = parse_turn("tool", block.get("content"))
                result = ToolResult(content.text, content.images, bool(block.get("is_error")))
                log.add_result(block.get("tool_use_id") or where["source"].place, result, where)
            else:
                other_blocks.append(block)
        text = parse_turn("user", other_blocks).text
        is_typed = not any(map(line.get, _NOT_TYPED)) and not text.startswith(_COMMAND_TAGS)
        log.add_note(text, "user" if is_typed else "system", where)
        # A stream leaves out the prompt, and what the user seems to say later is not the task.
        if text and is_typed and not self._is_of_subagent(line) and not log.answers:
            log.task = log.task or text

    def _read_result(self, line: Json, where: Where) -> None:
        log = self._log
        is_well = line["subtype"] == "success" and not line.get("is_error")
        log.ending = is_well, where
        log.record["subtype"] = line["subtype"]
        output = line.get("structured_output") or line.get("result")
        log.answer = to_text(output) if is_well else None
        if not is_well:
            log.add_note(to_text(output or line.get("errors") or line["subtype"]), "system", where)
        if line.get("duration_ms") is not None:
            log.run.seconds = (log.run.seconds or 0) + line["duration_ms"] / 1000
        usage = line.get("usage") or {}
        if not log.answers:  # `--output-format json` gives nothing but the result.
            log.record["usage"] = usage
        elif self._own_answers and "output_tokens" in usage:
            self._settle_tokens(usage, where["source"].place)
        self._own_answers = []

    def _settle_tokens(self, usage: Json, place: str) -> None:
        """Only a result has all the output tokens. It counts the main agent's answers alone."""
        log, answers = self._log, self._own_answers
        totals = tokens_in, tokens_out = _input_tokens(usage) or 0, usage["output_tokens"]
        counted_in = sum(answer.input_tokens or 0 for answer in answers)
        if tokens_in - self._last_totals[0] == counted_in:  # It may count earlier turns too.
            tokens_out -= self._last_totals[1]
        self._last_totals = totals
        unknown = [answer for answer in answers if answer.output_tokens is None]
        rest = tokens_out - sum(answer.output_tokens or 0 for answer in answers)
        if unknown and rest > 0:
            self._settled += len(unknown) - 1
            unknown[-1].output_tokens = rest
        # Calls that compact the context are in no line, so a difference proves nothing.
        claim = ClaimedFigure(figure="input_tokens", value=tokens_in, place=place, whole=False)
        log.figures = [claim] if len(answers) == len(log.answers) else []


def _to_blocks(content: Any) -> list[Json]:
    blocks = content if isinstance(content, list) else [content]
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in blocks]


def _input_tokens(usage: Json) -> int | None:
    counts = [usage[key] for key in _INPUT_TOKENS if usage.get(key) is not None]
    return sum(counts) if counts else None


def _add_usage(answer: LoggedAnswer, usage: Json, stop_reason: str | None) -> None:
    """Every line of an answer repeats its usage. The output is counted in full only at its end."""
    if (tokens := _input_tokens(usage)) is not None:
        answer.input_tokens = max(tokens, answer.input_tokens or 0)
    if stop_reason:
        answer.finish = stop_reason
        answer.output_tokens = usage.get("output_tokens")
