"""Imports OpenTelemetry and OpenInference spans. Each trace is a run."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.events import (
    Effect,
    Event,
    Note,
    Prompt,
    Response,
    Source,
    Turn,
)
from stillframe._core.evidence.dialects.models.base.parse import rename_keys
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.parsers.chat import to_text
from stillframe._core.evidence.importers.parsers.span_messages import (
    input_messages,
    offered_tools,
    output_message,
    parse_attribute,
)
from stillframe._core.evidence.importers.parsers.spans import TraceSpan, find_spans
from stillframe._core.evidence.importers.parsers.values import parse_integer
from stillframe._core.evidence.importers.run_builder import RunBuilder, RunCollector, Where

# The attributes that can hold each field, the newest convention first.
_ATTRIBUTES = {
    "kind": "openinference.span.kind gen_ai.operation.name llm.request.type traceloop.span.kind "
    "langfuse.observation.type",
    "request_model": "gen_ai.request.model llm.model_name langfuse.observation.model.name",
    "response_model": "gen_ai.response.model llm.model_name gen_ai.request.model "
    "langfuse.observation.model.name",
    "settings": "llm.invocation_parameters langfuse.observation.model.parameters",
    "usage": "langfuse.observation.usage_details",
    "input_tokens": "gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens llm.token_count.prompt",
    "output_tokens": "gen_ai.usage.output_tokens gen_ai.usage.completion_tokens "
    "llm.token_count.completion",
    "finish": "gen_ai.response.finish_reasons gen_ai.completion.0.finish_reason llm.finish_reason",
    "tool": "gen_ai.tool.name tool.name traceloop.entity.name",
    "arguments": "gen_ai.tool.call.arguments gen_ai.tool.args gcp.vertex.agent.tool_call_args "
    "input.value traceloop.entity.input langfuse.observation.input",
    "result": "gen_ai.tool.call.result gen_ai.output gcp.vertex.agent.tool_response "
    "output.value traceloop.entity.output langfuse.observation.output",
}
_MODEL_KINDS = (
    *("llm", "chat", "completion", "text_completion", "generate_content", "call_llm"),
    "generation",
)
# The names that Langfuse's counts can have. Those that begin with `input_` are added to `input`.
_USAGE_KEYS = {
    "input": ("prompt_tokens", "input_tokens"),
    "output": ("completion_tokens", "output_tokens"),
}
_AGENT_KINDS = ("agent", "invoke_agent")
_TOOL_KINDS = ("tool", "execute_tool")
_SETTINGS = (
    *("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "seed", "stop"),
    *("frequency_penalty", "presence_penalty", "reasoning_effort"),
)


def recognises(file: InputFile) -> bool:
    return next(find_spans(file.first_record, ""), None) is not None


def read(file: InputFile, runs: RunCollector) -> None:
    traces: dict[str, dict[str, TraceSpan]] = {}
    for record in file.json_records():
        for span in find_spans(record.fields, record.place):
            trace = traces.setdefault(span.trace_id, {})
            if span.id in trace:
                file.warn("Some spans were exported twice. Each counts once.")
            trace[span.id] = span
    ordered = [sorted(trace.values(), key=_start_time) for trace in traces.values()]
    for spans in sorted(ordered, key=lambda spans: _start_time(spans[0])):
        first = spans[0]
        run = runs.begin(first.place)
        _read_trace(spans, run)
        run.describe({"trace_id": first.trace_id, "name": first.name, "spans": len(spans)})


IMPORTER = Importer("OpenTelemetry spans", recognises, read, order=60)


def _start_time(span: TraceSpan) -> float:
    return span.began or 0


def _get(field: str, *spans: TraceSpan) -> Any:
    """A field of _ATTRIBUTES, from the first of the spans that has it."""
    values = (span.attributes.get(name) for span in spans for name in _ATTRIBUTES[field].split())
    return next((value for value in values if value is not None), None)


def _is_model_call(span: TraceSpan) -> bool:
    if kind := _get("kind", span):
        return kind.lower() in _MODEL_KINDS
    return _get("output_tokens", span) is not None


def _read_trace(spans: list[TraceSpan], run: RunBuilder) -> None:
    model_calls = _group_model_calls(spans)
    answer = None
    for span in spans:
        where: Where = {"source": Source(span.place), "time": run.elapsed(span.began)}
        run.elapsed(span.ended)
        seconds = span.ended - span.began if span.began and span.ended else None
        events: Iterable[Event]
        if span.id in model_calls:
            events = _parse_model_call(model_calls[span.id], where, seconds)
        elif str(_get("kind", span)).lower() in _TOOL_KINDS:
            events = _parse_tool_call(span, where, seconds)
        else:
            text = f"{span.name}: {span.error}" if span.error else span.name
            events = [Note(text=text, seconds=seconds, **where)]
        for event in events:
            run.add(event)
            if isinstance(event, Response) and not event.error:
                answer = None if event.tool_calls else event.text or None
    # The span of the whole agent knows best. Without a task here, the first prompt's is taken.
    agent = [span for span in spans if str(_get("kind", span)).lower() in _AGENT_KINDS][:1]
    task = _plain_text(_get("arguments", *agent), "task", "input")
    answer = _plain_text(_get("result", *agent), "output", "answer") or answer
    run.attempt = Attempt(task=task, answer=answer)


def _plain_text(value: Any, *keys: str) -> str | None:
    """A text that is not JSON, or the text under one of some keys in one that is."""
    parsed = parse_attribute(value)
    if isinstance(parsed, dict):
        value = next((parsed[key] for key in keys if key in parsed), None)
    return value if isinstance(value, str) and not isinstance(parsed, list) else None


def _group_model_calls(spans: list[TraceSpan]) -> dict[str, list[TraceSpan]]:
    """The spans of each model call, innermost first, by the id of the innermost.

    Frameworks wrap a client's span in spans of their own, and each reports the same call.
    A wrapper around several calls belongs to none of them.
    """
    by_id = {span.id: span for span in spans}
    wrappers = {
        span.id: [ancestor for ancestor in _ancestors(span, by_id) if _is_model_call(ancestor)]
        for span in spans
        if _is_model_call(span)
    }
    wrapper_ids = {wrapper.id for chain in wrappers.values() for wrapper in chain}
    innermost = {id: chain for id, chain in wrappers.items() if id not in wrapper_ids}
    calls_within = Counter(wrapper.id for chain in innermost.values() for wrapper in chain)
    return {
        id: [by_id[id], *(wrapper for wrapper in chain if calls_within[wrapper.id] == 1)]
        for id, chain in innermost.items()
    }


def _ancestors(span: TraceSpan, by_id: dict[str, TraceSpan]) -> Iterator[TraceSpan]:
    seen = {span.id}
    while span.parent_id in by_id and span.parent_id not in seen:
        seen.add(span.parent_id)
        span = by_id[span.parent_id]
        yield span


def _parse_model_call(
    spans: list[TraceSpan], where: Where, seconds: float | None
) -> Iterator[Event]:
    """The prompt and response of one call. Each of its spans fills the others' gaps."""
    innermost = spans[0]
    messages = next(filter(None, map(input_messages, spans)), None)
    if messages:
        attributes = innermost.attributes
        sent = dict(parse_attribute(_get("settings", innermost)) or {})
        sent |= {key.removeprefix("gen_ai.request."): value for key, value in attributes.items()}
        rename_keys(sent, stop_sequences="stop", max_output_tokens="max_tokens")
        if str(sent.get("stop")).startswith("["):  # Some exporters write a list as JSON text.
            sent["stop"] = parse_attribute(sent["stop"]) or sent["stop"]
        yield Prompt(
            model=_get("request_model", *spans),
            messages=tuple(messages),
            tools=next(filter(None, map(offered_tools, spans)), ()),
            settings={name: sent[name] for name in _SETTINGS if name in sent},
            **where,
        )
    message = next(filter(None, map(output_message, spans)), Turn(role="assistant"))
    finish = _get("finish", *spans)
    finish = parse_attribute(finish) or finish
    yield Response(
        model=_get("response_model", *spans),
        text=message.text,
        reasoning=message.reasoning,
        tool_calls=message.tool_calls,
        finish=next(iter(finish), None) if isinstance(finish, list) else finish,
        input_tokens=_count_tokens("input", spans),
        output_tokens=_count_tokens("output", spans),
        error=innermost.error,
        seconds=seconds,
        **where,
    )


def _count_tokens(side: str, spans: list[TraceSpan]) -> int | None:
    usage = parse_attribute(_get("usage", *spans)) or {}
    counts = [_get(f"{side}_tokens", *spans), *map(usage.get, _USAGE_KEYS[side])]
    if side in usage:
        counts.append(sum(n for key, n in usage.items() if key.partition("_")[0] == side))
    return parse_integer(next((count for count in counts if count is not None), None))


def _parse_tool_call(span: TraceSpan, where: Where, seconds: float | None) -> Iterator[Event]:
    action = _get("tool", span) or span.name
    value = to_text(_get("arguments", span))
    yield Effect(action=action, value=value, error=span.error, seconds=seconds, **where)
    if result := to_text(_get("result", span)):
        yield Note(text=result, data={"role": "tool"}, **where)
