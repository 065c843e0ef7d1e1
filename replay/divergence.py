"""Divergences: where and how a replay left its recording."""

import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.datamodel.steps import steps_of_entries
from stillframe._core.evidence.run import Run
from stillframe._core.replay.differences import (
    Difference,
    compare_leaves,
    find_differences,
    format_differences,
)
from stillframe._core.replay.match.matcher import Miss, RequestMatcher
from stillframe._core.replay.match.request_key import key_fields
from stillframe._core.replay.nonces import Nonce, find_given, find_nonces
from stillframe._core.replay.order.sequence import Swap

_MAX_MISSES = 20


class Divergence(Struct, frozen=True, kw_only=True):
    """One way in which a replay was not as recorded."""

    kind: Literal["miss", "order", "unasked", "outcome"]
    """A request that was not recorded, came too early or never came, or another result."""
    message: str
    step: int | None = None
    differences: Sequence[Difference] = ()
    """From the nearest recorded request (`first`) to the one that came (`second`)."""
    flags: Sequence[tuple[str, str]] = ()
    """If only nonces seem to differ, the flags that allow it, such as `("--ignore", "nonce")`."""


def format_divergences(divergences: Sequence[Divergence]) -> Iterator[str]:
    """Lines for the user. What follows a miss is mostly its consequence, so it is left out."""
    misses = [divergence for divergence in divergences if divergence.kind == "miss"]
    for divergence in misses[:1] or divergences:
        yield divergence.message
        yield from format_differences(divergence.differences, ("recorded", "now"))
    yield from format_nonce_flags(misses)


def format_nonce_flags(misses: Sequence[Divergence]) -> Iterator[str]:
    """The later misses' flags come too, so that one more try is enough."""
    if misses and misses[0].flags:
        flags = dict.fromkeys(flag for miss in misses for flag in miss.flags)
        yield "If the value is new in every run, add:  " + " ".join(map(shlex.join, flags))


def explain_misses(matcher: RequestMatcher, misses: Sequence[Miss]) -> list[Divergence]:
    """A divergence for each of the first misses, with its step and what differs."""
    if not misses:
        return []
    misses = misses[:_MAX_MISSES]
    indexes = [miss.furthest_match if miss.nearest is None else miss.nearest for miss in misses]
    steps = steps_of_entries(matcher.index.run.events(), set(indexes))
    nonces = [_find_nonces(matcher, miss) for miss in misses]
    values = [{text for nonce in found for text in (nonce.recorded, nonce.now)} for found in nonces]
    given = find_given(matcher.index.run, set().union(*values))
    divergences = []
    for miss, index, its_nonces, its_values in zip(misses, indexes, nonces, values, strict=True):
        flags = [] if its_values & given else [nonce.flag for nonce in its_nonces]
        divergence = _explain_miss(matcher, miss, steps[index])
        divergences.append(replace(divergence, flags=tuple(dict.fromkeys(flags))))
    return divergences


def explain_refusal(refusal: str) -> Divergence:
    """For a connection or a program that the gateway refused."""
    message = f"The agent {refusal}, which the recording cannot answer for. That was refused."
    return Divergence(kind="miss", message=message)


def explain_swap(matcher: RequestMatcher, swap: Swap | None) -> list[Divergence]:
    if swap is None:
        return []
    index = matcher.index
    step = steps_of_entries(index.run.events(), [swap.first])[swap.first]
    first, second = index.key(swap.first), index.key(swap.second)
    earlier = f"the answer to {first.label}" if swap.is_only_early else first.label
    later = f"a later {second.label}" if first.label == second.label else second.label
    message = (
        f"The agent changed the order of its requests at step {step}: {later} came before "
        f"{earlier}, and after it when recorded. If that order is chance, add --any-order."
    )
    differences = []
    if first.label == second.label and not swap.is_only_early:
        differences = find_differences(key_fields(first), key_fields(second))
    return [Divergence(kind="order", step=step, message=message, differences=differences)]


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

    hide_volatile = partial(_hide_volatile, matcher)
    nearest = matcher.index.key(miss.nearest)
    if nearest.label == miss.key.label:
        fields = key_fields(nearest), key_fields(miss.key)
        differences = find_differences(*fields, hide_volatile, partial(_would_bind, matcher))
    else:
        is_http = isinstance(matcher.index.entry(miss.nearest), Request)
        path = "request" if is_http else "method"
        differences = [Difference(path, nearest.label, miss.key.label)]
    return Divergence(kind="miss", step=step, message=message, differences=differences)


def _find_nonces(matcher: RequestMatcher, miss: Miss) -> list[Nonce]:
    if miss.nearest is None:
        return []
    nearest = matcher.index.key(miss.nearest)
    leaves = list(compare_leaves(key_fields(nearest), key_fields(miss.key)))
    if nearest.label != miss.key.label:
        leaves.append(Difference("", nearest.label, miss.key.label))
    unexplained = [leaf for leaf in leaves if not _would_bind(matcher, leaf)]
    return find_nonces(unexplained, partial(_hide_volatile, matcher))


def _would_bind(matcher: RequestMatcher, difference: Difference) -> bool:
    recorded, now = difference.first, difference.second
    return recorded is not None and now is not None and matcher.would_bind(recorded, now)


def _hide_volatile(matcher: RequestMatcher, text: str) -> str:
    if matcher.bindings.strict:
        return text
    shape = matcher.bindings.shape(text.encode(errors="surrogatepass"))
    return shape.decode(errors="surrogatepass")
