"""A coding agent's session, put together from the lines of its log and then written as a run.

Such a log spreads one answer of the model over several lines, and gives a tool's result later.
It holds neither the system prompt nor the tools' definitions, so no prompts are rebuilt from it.
"""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.events import (
    Check,
    Event,
    Note,
    Response,
    Source,
    ToolCall,
)
from stillframe._core.evidence.importers.origin import ClaimedFigure
from stillframe._core.evidence.importers.parsers.logged_tools import LoggedTools, ToolResult
from stillframe._core.evidence.importers.parsers.unlogged import LACKS_TOOL_RESULTS, mark_unlogged
from stillframe._core.evidence.importers.parsers.values import is_unjudged, parse_time
from stillframe._core.evidence.importers.run_builder import RunBuilder, Where

LACKS_SINGLE_COUNTS = "the token counts of single answers (their sum is on the last)"


@dataclass
class LoggedAnswer:
    """One answer of the model, so far."""

    where: Where
    model: str | None = None
    texts: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    finish: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    error: str | None = None

    @property
    def text(self) -> str:
        return "\n".join(self.texts)

    def to_response(self) -> Response:
        return Response(
            model=self.model,
            text=self.text,
            reasoning="\n".join(filter(None, self.reasoning)),
            tool_calls=tuple(self.calls),
            finish=self.finish,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            error=self.error,
            **self.where,
        )


@dataclass
class _LoggedResult:
    where: Where
    result: ToolResult
    events: list[Event] | None = None
    """What it showed the agent. None until its call has been read."""


class AgentLog:
    def __init__(self, run: RunBuilder) -> None:
        self.run = run
        self.task: str | None = None
        self.answer: str | None = None
        self.ending: tuple[bool, Where] | None = None
        """Whether the harness ended without error, which says nothing of the task."""
        self.record: dict[str, Any] = {}
        self.figures: list[ClaimedFigure] = []
        self.answers: list[LoggedAnswer] = []
        self._entries: list[LoggedAnswer | _LoggedResult | Note] = []
        self._results: dict[str, _LoggedResult] = {}

    def locate(self, place: str, timestamp: Any) -> Where:
        self.run.latest_place = place
        return {"source": Source(place), "time": self.run.elapsed(parse_time(timestamp))}

    def begin_answer(self, where: Where, model: str | None) -> LoggedAnswer:
        answer = LoggedAnswer(where, model)
        self.answers.append(answer)
        self._entries.append(answer)
        return answer

    def add_result(self, call_id: str, result: ToolResult, where: Where) -> None:
        """Add the result of a call. Where a log gives it twice, the first counts."""
        if call_id not in self._results:
            self._results[call_id] = _LoggedResult(where, result)
            self._entries.append(self._results[call_id])

    def add_note(self, text: str, role: str, where: Where) -> None:
        if text:
            self._entries.append(Note(text=text, data={"role": role}, **where))

    def write(self) -> None:
        run, tools = self.run, LoggedTools()
        for entry in self._entries:
            if isinstance(entry, LoggedAnswer):
                self._write_answer(entry, tools)
            elif isinstance(entry, Note):
                run.add(entry)
            else:
                if entry.events is None:
                    _, entry.events = tools.read(ToolCall(name="tool"), entry.result)
                for event in entry.events:
                    run.add(replace(event, **entry.where))
        # A run that was stopped at a limit was not judged, even by its harness.
        limit = self.record.get("subtype") if is_unjudged(self.record.get("subtype")) else None
        if self.ending and not limit:
            is_well, where = self.ending
            run.add(Check(name="ended without error", ok=is_well, by="harness", **where))
        run.attempt = Attempt(
            task=self.task,
            answer=(self.answer or "") if self.answers or self.ending else None,
            unjudged_as=limit if self.ending else "no result",
            lists_actions=bool(self.answers),
        )
        run.describe(self.record, self.figures)

    def _write_answer(self, answer: LoggedAnswer, tools: LoggedTools) -> None:
        self.run.add(answer.to_response())
        for call in answer.calls:
            logged = self._results.get(call.id)
            did, saw = tools.read(call, logged.result if logged else ToolResult())
            for effect in did:
                self.run.add(replace(effect, **answer.where))
            if logged:
                logged.events = saw
            else:
                mark_unlogged(self.run, LACKS_TOOL_RESULTS, answer.where["source"])
