"""Whether the agent made its requests in an order that the recording allows.

A request that was recorded after another's answer may depend on that answer, or may have come from
another thread. Which it is shows when it comes first: see docs/matcher.md.
"""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.replay.match.index import Scope, tap_scope
from stillframe._core.replay.match.matcher import RequestMatcher
from stillframe._core.replay.match.request_key import NO_ID

_MAX_OVERTAKEN = 50
# A request has clearly waited for an answer that took this long, if it was the next request and
# followed within a small part of that time.
SLOW_SECONDS = 0.2
_SMALL_PART = 0.25


class HeldAnswer(NamedTuple):
    entry: int
    request: int


class Swap(NamedTuple):
    """Two recorded requests, of which the second came first."""

    first: int
    second: int
    is_only_early: bool = False
    """The second came after the first, but did not wait for its answer."""


class SequenceCheck:
    """With `any_order`, it finds nothing."""

    def __init__(self, matcher: RequestMatcher, *, any_order: bool) -> None:
        self._matcher = matcher
        self._index = matcher.index
        self._any_order = any_order
        self._swaps: list[Swap] = []
        self._went_on_without: dict[int, int] = {}
        """For a pending request, a later one that the agent made and finished without it."""
        self._overtaken_on_socket: dict[int, list[int]] = {}
        """For a pending message, the later ones on its socket that have come."""
        self._crossed_commands: list[Swap] = []

    def note_request(self, index: int, socket: Scope | None = None) -> None:
        """The request at this index has come. Give `socket` if it is a message."""
        if index in self._went_on_without:
            self._swaps.append(Swap(index, self._went_on_without.pop(index)))
        for later in self._overtaken_on_socket.pop(index, ()):
            first, second = self._index.key(index), self._index.key(later)
            if first.rpc_id is NO_ID and second.rpc_id is NO_ID:
                self._swaps.append(Swap(index, later))
            elif first.session_id == second.session_id and self._was_answered(index, later):
                self._crossed_commands.append(Swap(index, later))
        for earlier in self._pending_before(index, socket) if socket else ():
            self._overtaken_on_socket.setdefault(earlier, []).append(index)

    def note_not_waiting(self, request: int, answer: HeldAnswer, since: float, took: float) -> None:
        """A request has come without this answer, `took` seconds after a recorded time."""
        wait = self._time_of(answer.entry) - since
        if took < wait * _SMALL_PART and self._had_waited(request, answer.entry, wait):
            self._swaps.append(Swap(answer.request, request, is_only_early=True))

    def note_overtaking(self, request: int, tap: str) -> None:
        """A request has come before others that were recorded before it."""
        for earlier in self._pending_before(request, tap_scope(tap)):
            answer = earlier
            while (following := self._index.links(answer).next_entry) and following < request:
                answer = following
            wait = self._time_of(answer) - self._time_of(earlier)
            if not following and self._had_waited(request, answer, wait):
                self._swaps.append(Swap(earlier, request))

    def would_diverge(self, request: int) -> bool:
        """Whether to answer this request now may be the first to let the agent out of order."""
        is_first = not self._swaps and all(map(self._matcher.is_consumed, self._went_on_without))
        return is_first and any(
            self._was_answered(p, request) for p in self._pending_before(request)
        )

    def note_went_on(self, request: int) -> None:
        """The agent waited for this request's answer, and made no earlier request meanwhile."""
        for earlier in self._pending_before(request):
            if self._was_answered(earlier, request):
                self._went_on_without.setdefault(earlier, request)

    def find_swap(self) -> Swap | None:
        """The first pair that was out of order. This may read the whole run."""
        swaps = list(self._swaps)
        if self._crossed_commands:
            effects = [e for e in self._index.run.events() if isinstance(e, Effect) and e.entries]
            starts = {effect.entries[0] for effect in effects}
            swaps += (
                swap for swap in self._crossed_commands if starts >= {swap.first, swap.second}
            )
        return min(swaps, default=None)

    def _pending_before(self, index: int, scope: Scope | None = None) -> Iterator[int]:
        first_pending = self._matcher.first_pending
        if self._any_order or first_pending is None or first_pending > index:
            return iter(())
        pending = (earlier for earlier, _ in self._matcher.pending_requests(scope))
        return islice(takewhile(lambda earlier: earlier < index, pending), _MAX_OVERTAKEN)

    def _had_waited(self, request: int, answer: int, wait: float) -> bool:
        if self._any_order or wait < SLOW_SECONDS or answer > request:
            return False
        following, _ = next(self._index.requests(answer))
        delay = self._time_of(request) - self._time_of(answer)
        return following == request and delay < wait * _SMALL_PART

    def _time_of(self, index: int) -> float:
        return self._index.links(index).time

    def _was_answered(self, request: int, before: int) -> bool:
        links = self._index.links(request)
        answer = links.response or links.next_entry
        return answer is not None and answer < before
