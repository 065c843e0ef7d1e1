"""OpenTelemetry and OpenInference spans. Each trace is a run."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.datamodel.events import (
    Effect,
    Event,
    Note,
    Prompt,
    Response,
    Source,
    Turn,
)
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.chat import text_of
from stillframe._core.evidence.importers.draft import Draft, Drafts
from stillframe._core.evidence.importers.formats import span_messages
from stillframe._core.evidence.importers.formats.spans import Span, spans_in
from stillframe._core.evidence.importers.records import Input
from stillframe._core.evidence.importers.values import whole

# The attributes that can hold each thing, the newest convention first.
_NAMES = {
    "kind": "openinference.span.kind gen_ai.operation.name llm.request.type traceloop.span.kind",
    "asked": "gen_ai.request.model llm.model_name",
    "model": "gen_ai.response.model llm.model_name gen_ai.request.model",
    "input": "gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens llm.token_count.prompt",
    "output": "gen_ai.usage.output_tokens gen_ai.usage.completion_tokens "
    "llm.token_count.completion",
    "finish": "gen_ai.response.finish_reasons gen_ai.completion.0.finish_reason llm.finish_reason",
    "tool": "gen_ai.tool.name tool.name traceloop.entity.name",
    "arguments": "gen_ai.tool.call.arguments gen_ai.tool.args gcp.vertex.agent.tool_call_args "
    "input.value traceloop.entity.input",
    "result": "gen_ai.tool.call.result gen_ai.output gcp.vertex.agent.tool_response "
    "output.value traceloop.entity.output",
}
_MODEL_CALLS = ("llm", "chat", "completion", "text_completion", "generate_content", "call_llm")
_TOOL_CALLS = ("tool", "execute_tool")
_SETTINGS = (
    *("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "seed", "stop"),
    *("frequency_penalty", "presence_penalty", "reasoning_effort"),
)


def recognises(file: Input) -> bool:
    return next(spans_in(file.first, ""), None) is not None


def read(file: Input, drafts: Drafts) -> None:
    traces: dict[str, dict[str, Span]] = {}
    for record in file.json_records():
        for span in spans_in(record.fields, record.place):
            if span.id in traces.setdefault(span.trace, {}):
                file.warn("Some spans were exported twice. Each counts once.")
            traces[span.trace][span.id] = span
    ordered = [sorted(spans.values(), key=_start) for spans in traces.values()]
    for spans in sorted(ordered, key=lambda spans: _start(spans[0])):
        draft = drafts.begin(spans[0].place)
        _read_trace(spans, draft)
        draft.describe({"trace_id": spans[0].trace, "name": spans[0].name, "spans": len(spans)})


def _start(span: Span) -> float:
    return span.began or 0


def _get(span: Span, what: str) -> Any:
    found = (span.attributes.get(name) for name in _NAMES[what].split())
    return next((value for value in found if value is not None), None)


def _is_model_call(span: Span) -> bool:
    if kind := _get(span, "kind"):
        return kind.lower() in _MODEL_CALLS
    return _get(span, "output") is not None


def _read_trace(spans: list[Span], draft: Draft) -> None:
    by_id = {span.id: span for span in spans}
    # Frameworks wrap a client's span in spans of their own, and each reports the same call.
    wrappers = {
        span.id: [outer for outer in _ancestors(span, by_id) if _is_model_call(outer)]
        for span in spans
        if _is_model_call(span)
    }
    outer_ids = {outer.id for outers in wrappers.values() for outer in outers}
    calls = {id: outers for id, outers in wrappers.items() if id not in outer_ids}
    calls_within = Counter(outer.id for outers in calls.values() for outer in outers)
    for span in spans:
        where: Json = {"source": Source(span.place), "time": draft.at(span.began)}
        draft.at(span.ended)
        seconds = span.ended - span.began if span.began and span.ended else None
        events: Iterator[Event] | list[Event]
        if span.id in calls:
            own = [outer for outer in calls[span.id] if calls_within[outer.id] == 1]
            events = _model_call([span, *own], where, seconds)
        elif str(_get(span, "kind")).lower() in _TOOL_CALLS:
            events = _tool_call(span, where, seconds)
        else:
            text = f"{span.name}: {span.error}" if span.error else span.name
            events = [Note(text=text, seconds=seconds, **where)]
        for event in events:
            draft.add(event)


def _ancestors(span: Span, by_id: dict[str, Span]) -> Iterator[Span]:
    seen = {span.id}
    while span.parent in by_id and span.parent not in seen:
        seen.add(span.parent)
        yield (span := by_id[span.parent])


def _model_call(views: list[Span], where: Json, seconds: float | None) -> Iterator[Event]:
    """`views` are the spans of this one call, the innermost first. Each fills the others' gaps."""

    def get(what: str) -> Any:
        return next((value for view in views if (value := _get(view, what)) is not None), None)

    span = views[0]
    if messages := next(filter(None, map(span_messages.asked, views)), None):
        given = span_messages.unpacked(span.attributes.get("llm.invocation_parameters")) or {}
        given |= {key.removeprefix("gen_ai.request."): v for key, v in span.attributes.items()}
        yield Prompt(
            model=get("asked"),
            messages=tuple(messages),
            tools=next(filter(None, map(span_messages.offered, views)), ()),
            settings={name: given[name] for name in _SETTINGS if name in given},
            **where,
        )
    said = next(filter(None, map(span_messages.answered, views)), Turn(role="assistant"))
    finish = span_messages.unpacked(get("finish")) or get("finish")
    yield Response(
        model=get("model"),
        text=said.text,
        reasoning=said.reasoning,
        tool_calls=said.tool_calls,
        finish=next(iter(finish), None) if isinstance(finish, list) else finish,
        input_tokens=whole(get("input")),
        output_tokens=whole(get("output")),
        error=span.error,
        seconds=seconds,
        **where,
    )


def _tool_call(span: Span, where: Json, seconds: float | None) -> Iterator[Event]:
    action, value = _get(span, "tool") or span.name, text_of(_get(span, "arguments"))
    yield Effect(action=action, value=value, error=span.error, seconds=seconds, **where)
    if result := text_of(_get(span, "result")):
        yield Note(text=result, data={"role": "tool"}, **where)
