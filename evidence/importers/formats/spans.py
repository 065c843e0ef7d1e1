"""Spans out of their envelopes: OTLP, Tempo, Jaeger, Zipkin, the console exporter and Phoenix."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.values import moment

_HOLDERS = (
    *("resourceSpans", "scopeSpans", "instrumentationLibrarySpans", "resource_spans"),
    *("scope_spans", "batches", "trace", "data", "spans", "child_spans"),
)
_ERRORS = (2, "ERROR", "STATUS_CODE_ERROR")


class Span(NamedTuple):
    place: str
    trace: str
    id: str
    parent: str
    name: str
    began: float | None
    ended: float | None
    attributes: Json
    """Flat, with dots in the names."""
    events: list[tuple[str, Json]]
    error: str | None


def spans_in(value: Any, place: str) -> Iterator[Span]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from spans_in(item, f"{place}/{index}")
    elif isinstance(value, dict):
        if _is_span(value):
            yield _span(value, place)
        for key in _HOLDERS:
            yield from spans_in(value.get(key), f"{place}/{key}")


def _is_span(value: Json) -> bool:
    """Ordinary log lines carry the ids of spans too, but no start."""
    has_start = value.keys() & {
        "startTimeUnixNano",
        "start_time_unix_nano",
        "start_time",
        "startTime",
    }
    return bool(_first(value, "spanId", "spanID", "span_id") and has_start) or (
        {"traceId", "id", "timestamp", "tags"} <= value.keys()
    )


def _first(value: Json, *keys: str) -> Any:
    context = value["context"] if isinstance(value.get("context"), dict) else {}
    found = (value.get(key) or value.get(f"context.{key}") or context.get(key) for key in keys)
    return next(filter(None, found), None)


def _span(value: Json, place: str) -> Span:
    start = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "timestamp")
    began = moment(_first(value, *start))
    ended = moment(_first(value, "endTimeUnixNano", "end_time_unix_nano", "end_time"))
    if began and not ended and isinstance(value.get("duration"), int):
        ended = began + value["duration"] / 1e6
    references = [each["spanID"] for each in value.get("references") or ()]
    parent = _first(value, "parentSpanId", "parent_span_id", "parent_id", "parentId")
    status = value["status"] if isinstance(value.get("status"), dict) else value
    failed = _first(status, "code", "status_code") in _ERRORS
    why = _first(status, "message", "description", "status_message")
    columns = {k.removeprefix("attributes."): v for k, v in value.items() if "attributes." in k}
    return Span(
        place=place,
        trace=str(_first(value, "traceId", "traceID", "trace_id")),
        id=str(_first(value, "spanId", "spanID", "span_id", "id")),
        parent=str(parent or next(iter(references), "")),
        name=_first(value, "name", "operationName") or "",
        began=began,
        ended=ended,
        attributes=_flat(_first(value, "attributes", "span_attributes", "tags") or columns),
        events=[(e["name"], _flat(e.get("attributes") or {})) for e in value.get("events") or ()],
        error=(why or "the span ended in an error") if failed else None,
    )


def _flat(attributes: Any, prefix: str = "") -> Json:
    if isinstance(attributes, list):
        attributes = {pair["key"]: _plain(pair.get("value")) for pair in attributes}
    flat: Json = {}
    for key, value in attributes.items():
        # Phoenix nests what OpenInference flattens.
        if isinstance(value, list) and key.endswith(("put_messages", "contents", "calls", "tools")):
            value = {str(index): item for index, item in enumerate(value)}
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        elif value is not None:
            flat[prefix + key] = value
    return flat


def _plain(value: Any) -> Any:
    """Without OTLP's wrapper that names its type."""
    if not isinstance(value, dict):
        return value
    if not value:
        return None
    kind, inner = next(iter(value.items()))
    if kind.startswith("array"):
        return [_plain(item) for item in inner.get("values", ())]
    if kind.startswith("kvlist"):
        return {pair["key"]: _plain(pair.get("value")) for pair in inner.get("values", ())}
    return int(inner) if kind.startswith("int") else inner


def nested(attributes: Json, prefix: str) -> list[Json]:
    """The items of a flattened list: `prefix.0.role` is the role of the first."""
    items: dict[int, Json] = {}
    for key, value in attributes.items():
        index, _, rest = key.removeprefix(f"{prefix}.").partition(".")
        if key.startswith(f"{prefix}.") and index.isdecimal():
            items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]
