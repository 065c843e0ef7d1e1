"""A run's figures, from its events."""

from dataclasses import dataclass, field

from stillframe._core.evidence.report.v1.subject import Shown, member, number, text

_SPENT_IN = {"response": "model", "snapshot": "browser", "effect": "browser"}
_MOST_READINGS = 200


@dataclass
class Measures:
    steps: int = 0
    responses: int = 0
    tokens: dict[str, float] = field(default_factory=dict)
    spent: dict[str, float] = field(default_factory=lambda: {"model": 0.0, "browser": 0.0})
    """Seconds. Calls that overlap count once."""
    readings: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    """The battery and the temperature, each with its time."""


def measured(run: Shown) -> Measures:
    result, reached = Measures(steps=run.steps or 0), 0.0
    for event in run.events():
        kind, end, seconds = text(event, "kind"), number(event, "time"), number(event, "seconds")
        result.steps = max(result.steps, int(number(event, "step") or 0))
        result.responses += kind == "response" and not member(event, "error")
        for way in ("in", "out"):
            if (tokens := number(event, f"{way}put_tokens")) is not None:
                result.tokens[way] = result.tokens.get(way, 0) + tokens
        if kind in _SPENT_IN and seconds:
            if end is not None:
                seconds, reached = min(seconds, end - reached), max(reached, end)
            result.spent[_SPENT_IN[kind]] += max(seconds, 0)
    for reading in run.telemetry():
        for name in ("battery", "temperature"):
            if (value := number(reading, name)) is not None:
                result.readings.setdefault(name, []).append((number(reading, "time") or 0, value))
    result.readings = {name: _thinned(points) for name, points in result.readings.items()}
    return result


def _thinned(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    return [*points[: -1 : len(points) // _MOST_READINGS + 1], points[-1]]
