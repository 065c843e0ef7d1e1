"""Computes a run's steps, tokens, time and telemetry from its records."""

from dataclasses import dataclass, field
from typing import Any

from stillframe._core.evidence.report.v1.data import ReportRun, get_number, get_text, get_value

TOKEN_FIELDS = {"in": "input_tokens", "out": "output_tokens"}

_ACTIVITY_OF_EVENT = {"response": "model", "snapshot": "browser", "effect": "browser"}
_MAX_READINGS = 200

TelemetryPoints = list[tuple[float, float]]
"""Each reading's time and value."""


@dataclass
class RunMetrics:
    steps: int = 0
    responses: int = 0
    tokens: dict[str, float] = field(default_factory=dict)
    """By "in" and "out". A key is missing if no event has that count."""
    seconds: dict[str, float] = field(default_factory=lambda: {"model": 0.0, "browser": 0.0})
    """The time spent in each activity. Calls that overlap count once."""
    telemetry: dict[str, TelemetryPoints] = field(default_factory=dict)
    """By "battery" and "temperature"."""


def measure_run(run: ReportRun) -> RunMetrics:
    metrics = RunMetrics(steps=run.steps or 0)
    counted_until = 0.0
    for event in run.events():
        kind = get_text(event, "kind")
        metrics.steps = max(metrics.steps, int(get_number(event, "step") or 0))
        if kind == "response" and not get_value(event, "error"):
            metrics.responses += 1
        for direction, tokens in get_tokens(event).items():
            metrics.tokens[direction] = metrics.tokens.get(direction, 0) + tokens
        seconds = get_number(event, "seconds")
        if kind in _ACTIVITY_OF_EVENT and seconds:
            end = get_number(event, "time")
            if end is not None:
                seconds = min(seconds, end - counted_until)
                counted_until = max(counted_until, end)
            metrics.seconds[_ACTIVITY_OF_EVENT[kind]] += max(seconds, 0)
    metrics.telemetry = _read_telemetry(run)
    return metrics


def get_tokens(event: Any) -> dict[str, float]:
    """Return the token counts that an event has, by "in" and "out"."""
    counts = {direction: get_number(event, name) for direction, name in TOKEN_FIELDS.items()}
    return {direction: count for direction, count in counts.items() if count is not None}


def _read_telemetry(run: ReportRun) -> dict[str, TelemetryPoints]:
    series: dict[str, TelemetryPoints] = {}
    for reading in run.telemetry():
        time = get_number(reading, "time") or 0
        for name in ("battery", "temperature"):
            value = get_number(reading, name)
            if value is not None:
                series.setdefault(name, []).append((time, value))
    return {name: _downsample(points) for name, points in series.items()}


def _downsample(points: TelemetryPoints) -> TelemetryPoints:
    """Keep evenly spaced points, and always the last one."""
    stride = len(points) // _MAX_READINGS + 1
    return [*points[:-1:stride], points[-1]]
