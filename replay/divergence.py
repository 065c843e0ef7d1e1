"""Divergences: where and how a replay left its recording."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.datamodel.steps import steps_of_entries
from stillframe._core.evidence.run import Run
from stillframe._core.replay.differences import Difference, find_differences, format_differences
from stillframe._core.replay.match.matcher import Miss, RequestMatcher
from stillframe._core.replay.match.request_key import key_fields

_MAX_MISSES = 20


class Divergence(Struct, frozen=True, kw_only=True):
    """One way in which a replay was not as recorded."""

    kind: Literal["miss", "unasked", "outcome"]
    """A request that was not recorded, one that never came, or another exit code or check."""
    message: str
    step: int | None = None
    differences: Sequence[Difference] = ()
    """From the nearest recorded request (`first`) to the one that came (`second`)."""


def format_divergences(divergences: Sequence[Divergence]) -> Iterator[str]:
    """Lines for the user. What follows a miss is mostly its consequence, so it is left out."""
    misses = [divergence for divergence in divergences if divergence.kind == "miss"]
    for divergence in misses[:1] or divergences:
        yield divergence.message
        yield from format_differences(divergence.differences, ("recorded", "now"))


def explain_misses(matcher: RequestMatcher, misses: Sequence[Miss]) -> list[Divergence]:
    """A divergence for each of the first misses, with its step and what differs."""
    if not misses:
        return []
    misses = misses[:_MAX_MISSES]
    indexes = [miss.furthest_match if miss.nearest is None else miss.nearest for miss in misses]
    steps = steps_of_entries(matcher.index.run.events(), set(indexes))
    return [
        _explain_miss(matcher, miss, steps[index])
        for miss, index in zip(misses, indexes, strict=True)
    ]


def explain_refusal(refusal: str) -> Divergence:
    """For a connection or a program that the gateway refused."""
    message = f"The agent {refusal}, which the recording cannot answer for. That was refused."
    return Divergence(kind="miss", message=message)


def explain_unasked(matcher: RequestMatcher) -> list[Divergence]:
    """One divergence for all the recorded requests that never came, if there are any."""
    first = matcher.first_pending
    if first is None:
        return []
    step = steps_of_entries(matcher.index.run.events(), [first])[first]
    requests = count(sum(1 for _ in matcher.pending_requests()), "recorded request")
    label = matcher.index.key(first).label
    message = f"The agent never made {requests}, the first at step {step} ({label})."
    return [Divergence(kind="unasked", step=step, message=message)]


def compare_exit_code(run: Run, exit_code: int | None) -> Iterator[Divergence]:
    recorded = run.summary
    ended_by_itself = recorded.ending in ("exited", "killed", "off the recording")
    if ended_by_itself and recorded.exit_code not in (None, exit_code):
        message = f"The agent exited with {exit_code}, and with {recorded.exit_code} when recorded."
        yield Divergence(kind="outcome", message=message)


def _explain_miss(matcher: RequestMatcher, miss: Miss, step: int) -> Divergence:
    message = f"Replay left the recording at step {step} ({miss.key.label})."
    if miss.nearest is None:
        if miss.is_repeat:
            reason = "This request was recorded, but fewer times."
        else:
            reason = f"Nothing more was recorded for {miss.tap}."
        return Divergence(kind="miss", step=step, message=f"{message} {reason}")

    def hide_volatile(text: str) -> str:
        if matcher.bindings.strict:
            return text
        shape = matcher.bindings.shape(text.encode(errors="surrogatepass"))
        return shape.decode(errors="surrogatepass")

    nearest = matcher.index.key(miss.nearest)
    if nearest.label == miss.key.label:
        differences = find_differences(key_fields(nearest), key_fields(miss.key), hide_volatile)
    else:
        is_http = isinstance(matcher.index.entry(miss.nearest), Request)
        path = "request" if is_http else "method"
        differences = [Difference(path, nearest.label, miss.key.label)]
    return Divergence(kind="miss", step=step, message=message, differences=differences)
