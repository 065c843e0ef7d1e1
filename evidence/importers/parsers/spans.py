"""Finds spans in the JSON of OTLP, Tempo, Jaeger, Zipkin, the console exporter and Phoenix."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.parsers.values import parse_time

_CONTAINER_KEYS = (
    *("resourceSpans", "scopeSpans", "instrumentationLibrarySpans", "resource_spans"),
    *("scope_spans", "batches", "trace", "data", "spans", "child_spans"),
)
_ID_KEYS = ("spanId", "spanID", "span_id")
_START_KEYS = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
_ZIPKIN_KEYS = {"traceId", "id", "timestamp", "tags"}
_ERROR_CODES = (2, "ERROR", "STATUS_CODE_ERROR")


class TraceSpan(NamedTuple):
    place: str
    trace_id: str
    id: str
    parent_id: str
    name: str
    began: float | None
    ended: float | None
    attributes: Json
    """Flat, with dots in the names."""
    events: list[tuple[str, Json]]
    """The name and attributes of each span event."""
    error: str | None


def find_spans(value: Any, place: str) -> Iterator[TraceSpan]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from find_spans(item, f"{place}/{index}")
    elif isinstance(value, dict):
        if _is_span(value):
            yield _parse_span(value, place)
        for key in _CONTAINER_KEYS:
            yield from find_spans(value.get(key), f"{place}/{key}")


def unflatten_list(attributes: Json, prefix: str) -> list[Json]:
    """The items of a flattened list: `prefix.0.role` is the role of the first."""
    items: dict[int, Json] = {}
    for key, value in attributes.items():
        index, _, rest = key.removeprefix(f"{prefix}.").partition(".")
        if key.startswith(f"{prefix}.") and index.isdecimal():
            items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]


def _is_span(value: Json) -> bool:
    # Ordinary log lines carry the ids of spans too, but no start.
    has_start = any(key in value for key in _START_KEYS)
    return bool(has_start and _first_of(value, *_ID_KEYS)) or value.keys() >= _ZIPKIN_KEYS


def _first_of(value: Json, *keys: str) -> Any:
    """The first of some fields that is set, on the span or in its `context`."""
    context = value["context"] if isinstance(value.get("context"), dict) else {}
    fields = (value.get(key) or value.get(f"context.{key}") or context.get(key) for key in keys)
    return next(filter(None, fields), None)


def _parse_span(value: Json, place: str) -> TraceSpan:
    began = parse_time(_first_of(value, *_START_KEYS, "timestamp"))
    ended = parse_time(_first_of(value, "endTimeUnixNano", "end_time_unix_nano", "end_time"))
    if began and not ended and isinstance(value.get("duration"), int):
        ended = began + value["duration"] / 1e6
    references = [reference["spanID"] for reference in value.get("references") or ()]
    parent_id = _first_of(value, "parentSpanId", "parent_span_id", "parent_id", "parentId")
    # In a table of spans, each attribute is a column.
    columns = {k.removeprefix("attributes."): v for k, v in value.items() if "attributes." in k}
    return TraceSpan(
        place=place,
        trace_id=str(_first_of(value, "traceId", "traceID", "trace_id")),
        id=str(_first_of(value, *_ID_KEYS, "id")),
        parent_id=str(parent_id or next(iter(references), "")),
        name=_first_of(value, "name", "operationName") or "",
        began=began,
        ended=ended,
        attributes=_flatten(_first_of(value, "attributes", "span_attributes", "tags") or columns),
        events=[
            (event["name"], _flatten(event.get("attributes") or {}))
            for event in value.get("events") or ()
        ],
        error=_parse_error(value),
    )


def _parse_error(span: Json) -> str | None:
    status = span["status"] if isinstance(span.get("status"), dict) else span
    if _first_of(status, "code", "status_code") not in _ERROR_CODES:
        return None
    message = _first_of(status, "message", "description", "status_message")
    return message or "the span ended in an error"


def _flatten(attributes: Any, prefix: str = "") -> Json:
    if isinstance(attributes, list):
        attributes = {pair["key"]: _unwrap(pair.get("value")) for pair in attributes}
    flat: Json = {}
    for key, value in attributes.items():
        # Phoenix nests what OpenInference flattens.
        if isinstance(value, list) and key.endswith(("put_messages", "contents", "calls", "tools")):
            value = {str(index): item for index, item in enumerate(value)}
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            flat[prefix + key] = value
    return flat


def _unwrap(value: Any) -> Any:
    """The value inside OTLP's wrapper that names its type, such as `{"intValue": "3"}`."""
    if not isinstance(value, dict):
        return value
    if not value:
        return None
    kind, inner = next(iter(value.items()))
    if kind.startswith("array"):
        return [_unwrap(item) for item in inner.get("values", ())]
    if kind.startswith("kvlist"):
        return {pair["key"]: _unwrap(pair.get("value")) for pair in inner.get("values", ())}
    return int(inner) if kind.startswith("int") else inner
