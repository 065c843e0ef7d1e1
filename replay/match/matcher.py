"""The matcher: which recorded request a new one is, and which recorded entries are due.

docs/matcher.md is the theory of operation, with a worked example.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from stillframe._core.evidence.datamodel.entries import Message, Request, header_value
from stillframe._core.replay.match.history import ValueHistory
from stillframe._core.replay.match.index import (
    Scope,
    TrafficIndex,
    socket_scope,
    tap_scope,
)
from stillframe._core.replay.match.request_key import NO_ID, RequestKey
from stillframe._core.replay.match.values.align import Change, DrawName
from stillframe._core.replay.match.volatile import Bindings

_MAX_NEAREST_CANDIDATES = 200
_MAX_INEXACT_CANDIDATES = 256
# The User-Agent of programs that are neither Python nor Node.
_CLIENTS_WITHOUT_HOOKS = (
    "curl/",
    "Wget/",
    "Go-http-client/",
    "Java",
    "okhttp/",
    "Ruby",
    "Deno/",
    "Bun/",
)


class Miss(NamedTuple):
    """A request that the recording cannot answer."""

    tap: str
    key: RequestKey
    nearest: int | None
    """The index of the recorded request that it most likely stands for."""
    is_repeat: bool
    """The recording has this very request, but not this many times."""
    furthest_match: int
    """The highest index that was matched before it."""


class DueEntry(NamedTuple):
    """An entry of the service's that is to be sent now."""

    entry: int
    rpc_id: Any
    """For an RPC response, the id that the agent used this time. Otherwise NO_ID."""


class OwedResponse(NamedTuple):
    request: int
    rpc_id: Any
    """The id that the agent used this time."""


@dataclass(eq=False)
class ReplayedCall:
    """A recorded call that the agent has opened again."""

    tap: str
    request: int
    """The index of the request that opened the recorded call."""
    next_entry: int | None
    """The service's next entry, or None after the last."""
    owed_responses: dict[int, OwedResponse] = field(default_factory=dict)
    """The RPC responses whose request has come, by index."""
    last_match: int = 0
    """The recorded request, or message, that the agent made last on it."""

    @property
    def scope(self) -> Scope:
        """The scope of the messages on it, if it is a socket."""
        return socket_scope(self.request)


class RequestMatcher:
    """Each recorded request is consumed once, by the request that matches it."""

    def __init__(self, index: TrafficIndex, bindings: Bindings) -> None:
        self.index = index
        self.bindings = bindings
        self._consumed = bytearray(index.entry_count)
        self.first_pending = self._find_pending(0)
        """The index of the first recorded request that has not come. None once all have."""
        self.stand_ins: dict[tuple[DrawName, DrawName], tuple[int, Change]] = {}
        """The draws that were bound to another than their own, each with its first request."""
        self._furthest_match = 0
        self._history = ValueHistory(index)
        self._unused_sockets: dict[int, ReplayedCall] = {}
        """The opened sockets on which neither side has spoken, by their recorded request."""
        self._traded_sockets: dict[int, int] = {}
        """For a pending request whose socket a twin has taken, the one that it gets instead."""
        self._spare_requests: dict[tuple[str, bytes], list[int]] = {}
        """By tap and key, the opening requests that may come but need not."""

    def match_verbatim(self, tap: str, key: RequestKey) -> ReplayedCall | None:
        """Match a prompt by its verbatim key. None is no miss, since its other key may match."""
        pending = self.index.verbatim_prompts.pending(tap_scope(tap), key.text, self._consumed)
        match = next(pending, None)
        return None if match is None else self._open_call(tap, match)

    def match_request(self, tap: str, key: RequestKey) -> ReplayedCall | Miss:
        """Match an HTTP request, which may be one that opens a socket."""
        text = self.bindings.with_recorded_addresses(key.text)
        match = self._find(tap_scope(tap), text)
        if match is None:
            text = self.bindings.to_recorded(text)
            if spares := self._spare_requests.get((tap, text)):
                match = spares.pop(0)
        if match is None:
            return self._note_miss(tap, tap_scope(tap), key._replace(text=text))
        return self._open_call(tap, match)

    def _open_call(self, tap: str, match: int) -> ReplayedCall:
        self._note_match(match)
        request = self._traded_sockets.pop(match, match)
        call = ReplayedCall(tap, request, self.index.links(request).next_entry, last_match=match)
        if self.index.handshake(request):
            self._unused_sockets[request] = call
        return call

    def match_message(self, call: ReplayedCall, key: RequestKey) -> Miss | None:
        """Match a message on a socket. Its response, if it has one, is owed from now on."""
        text = self.bindings.with_recorded_addresses(key.text)
        match = self._find(call.scope, text)
        if match is None and self.is_unused(call):
            match = self._trade_with_twin(call, text)
        if match is not None and self.is_unused(call) and not self.bindings.strict:
            self._excuse_spare_twins(call)
        self._unused_sockets.pop(call.request, None)
        if match is None:
            text = self.bindings.to_recorded(text)
            return self._note_miss(call.tap, call.scope, key._replace(text=text))
        self._note_match(match)
        call.last_match = match
        response = self.index.links(match).response
        if response is not None:
            call.owed_responses[response] = OwedResponse(match, key.rpc_id)
        return None

    def find_extra_answer(self, call: ReplayedCall, key: RequestKey) -> int | None:
        """The recorded response for a message that may come more often than it was recorded.

        Only a bundle's matcher knows of any.
        """
        return None

    def take_reply(self, call: ReplayedCall) -> list[int]:
        """The indexes of a call's HTTP reply: all of it, or the head of a socket or a stream."""
        indexes = []
        while (index := call.next_entry) is not None:
            links = self.index.links(index)
            if links.role is not None:
                break
            call.next_entry = links.next_entry
            self._history.add(index)
            indexes.append(index)
        return indexes

    def next_due(self, call: ReplayedCall) -> int | None:
        """The service's next entry, unless a request that was recorded before it has not come."""
        while (index := call.next_entry) is not None:
            links = self.index.links(index)
            if links.role is not None and not self.is_due(index):
                return None
            if links.role != "response" or index in call.owed_responses:
                return index
            call.next_entry = links.next_entry  # It was sent early, or its request was missed.
        return None

    def is_due(self, index: int) -> bool:
        return self.first_pending is None or index < self.first_pending

    def take(self, call: ReplayedCall, index: int) -> DueEntry:
        """Take the call's next entry, or out of turn a response that is owed."""
        if index == call.next_entry:
            call.next_entry = self.index.links(index).next_entry
        self._unused_sockets.pop(call.request, None)
        self._history.add(index)
        owed = call.owed_responses.pop(index, None)
        return DueEntry(index, owed.rpc_id if owed else NO_ID)

    def is_unused(self, call: ReplayedCall) -> bool:
        """Whether it is a socket on which neither side has spoken, so that it can be traded."""
        return call.request in self._unused_sockets

    def is_consumed(self, index: int) -> bool:
        return bool(self._consumed[index])

    def pending_requests(self, scope: Scope | None = None) -> Iterator[tuple[int, Scope]]:
        """The index and scope of each recorded request that has not come, or those of a scope."""
        if self.first_pending is not None:
            for index, its_scope in self.index.requests(self.first_pending, scope):
                if not self._consumed[index]:
                    yield index, its_scope

    def would_bind(self, recorded: str, now: str) -> bool:
        """Whether two parts of a missed request differ only in volatile values."""
        old, new = (text.encode(errors="surrogatepass") for text in (recorded, now))
        return self.bindings.find_changes(old, new, self._history.has, lambda: False) is not None

    def explain(self, misses: Sequence[Miss]) -> Iterator[str]:
        """Notes on what else may have caused a divergence. Only a bundle's matcher has any."""
        return iter(())

    def _find(self, scope: Scope, text: bytes) -> int | None:
        index = self._find_exact(scope, text)
        return self._find_inexact(scope, text) if index is None else index

    def _note_match(self, index: int) -> None:
        self._consume(index)
        self._history.add(index)
        self._furthest_match = max(self._furthest_match, index)

    def _note_miss(self, tap: str, scope: Scope, key: RequestKey) -> Miss:
        is_repeat = self.index.requests_by_text.has(scope, key.text)
        nearest = self._find_nearest(scope, key.label, key.text, same_label_only=is_repeat)
        if nearest is not None:  # It will not come now, and need not be reported twice.
            self._consume(nearest)
        return Miss(tap, key, nearest, is_repeat, self._furthest_match)

    def _trade_with_twin(self, call: ReplayedCall, text: bytes) -> int | None:
        """Find a socket's first message on a twin, and let the two trade recorded sockets."""
        # A pending request is listed with the recorded socket that it would get.
        opening = self.index.key(call.request).text
        pending = self.index.requests_by_text.pending(tap_scope(call.tap), opening, self._consumed)
        unopened = {self._traded_sockets.get(index, index): index for index in pending}
        opened = [
            request
            for request, other in self._unused_sockets.items()
            if other is not call and other.tap == call.tap
            if self.index.key(request).text == opening
        ]
        twins = [twin for twin in [*opened, *unopened] if self._were_accepted_alike(call, twin)]
        as_recorded = self.bindings.to_recorded(text)
        twins.sort(key=lambda twin: (not self._starts_with(twin, as_recorded), twin))
        for twin in twins:
            match = self._find(socket_scope(twin), text)
            if match is None:
                continue
            del self._unused_sockets[call.request]
            if twin in unopened:
                self._traded_sockets[unopened[twin]] = call.request
            else:
                self._move_socket(self._unused_sockets.pop(twin), call.request)
            self._move_socket(call, twin)
            return match
        return None

    def _excuse_spare_twins(self, call: ReplayedCall) -> None:
        """A twin need not open if the agent sent nothing on it, and heard nothing else there."""
        opening = self.index.key(call.request).text
        pending = self.index.requests_by_text.pending(tap_scope(call.tap), opening, self._consumed)
        for index in pending:
            twin = self._traded_sockets.get(index, index)
            was_used = any(self.index.requests(twin, socket_scope(twin)))
            if was_used or not self._were_accepted_alike(call, twin):
                continue
            heard = (entry.body for entry in self.index.rest_of_call(call.request))
            pushes = (e for e in self.index.rest_of_call(twin) if isinstance(e, Message))
            if all(push.body in heard for push in pushes):  # `in` advances, so order counts.
                self._consume(index)
                self._spare_requests.setdefault((call.tap, opening), []).append(index)

    def _were_accepted_alike(self, call: ReplayedCall, twin: int) -> bool:
        """The agent has seen its handshake, which can carry a subprotocol or a cookie."""
        own, other = self.index.handshake(call.request), self.index.handshake(twin)
        return own is not None and other is not None and own.headers == other.headers

    def _starts_with(self, socket: int, text: bytes) -> bool:
        first = next(self.index.requests(socket, socket_scope(socket)), None)
        return first is not None and self.index.key(first[0]).text == text

    def _move_socket(self, call: ReplayedCall, request: int) -> None:
        handshake = self.index.handshake(request)
        assert handshake
        call.request, call.next_entry = request, handshake.next_entry
        self._unused_sockets[request] = call

    def _consume(self, index: int) -> None:
        self._consumed[index] = True
        if index == self.first_pending:
            self.first_pending = self._find_pending(index + 1)

    def _find_pending(self, start: int) -> int | None:
        for index, _ in self.index.requests(start):
            if not self._consumed[index]:
                return index
        return None

    def _find_exact(self, scope: Scope, text: bytes) -> int | None:
        index = next(self.index.requests_by_text.pending(scope, text, self._consumed), None)
        if index is None and self.index.add_prompts(scope, text):
            return self._find_exact(scope, text)
        return index

    def _find_inexact(self, scope: Scope, text: bytes) -> int | None:
        """Find a request that differs only in volatile values, and bind those."""
        best: tuple[int, list[Change]] | None = None
        for index, _ in islice(self.pending_requests(scope), _MAX_INEXACT_CANDIDATES):
            if best and index > self._answered_at(best[0]):
                break
            changes = self.bindings.find_changes(
                self.index.key(index).text,
                text,
                self._history.has,
                partial(self._had_no_hook, index),
            )
            if changes is None:
                continue
            # Requests that were made at once can differ in nothing but which draw they have.
            if not any(change.is_stand_in for change in changes):
                best = index, changes
                break
            best = best or (index, changes)
        if best is None:
            return self._find_exact(scope, self.bindings.to_recorded(text))
        for change in best[1]:
            self.bindings.bind(change)
            if change.draws and change.is_stand_in:
                self.stand_ins.setdefault(change.draws, (best[0], change))
        return best[0]

    def _had_no_hook(self, index: int) -> bool:
        request = self.index.head(index)
        client = header_value(request.headers, "user-agent") if isinstance(request, Request) else ""
        return client.startswith(_CLIENTS_WITHOUT_HOOKS)

    def _answered_at(self, index: int) -> int:
        links = self.index.links(index)
        return links.next_entry or links.response or index

    def _find_nearest(
        self, scope: Scope, label: str, text: bytes, *, same_label_only: bool
    ) -> int | None:
        """The next pending request with this label. Of several made at once, the most alike."""
        pending = islice(self.pending_requests(scope), _MAX_NEAREST_CANDIDATES)
        candidates = [index for index, _ in pending]
        same_label = [index for index in candidates if self.index.key(index).label == label]
        if not same_label:
            return candidates[0] if candidates and not same_label_only else None
        answered_at = self._answered_at(same_label[0])
        words = set(text.split())
        return min(
            (index for index in same_label if index <= answered_at),
            key=lambda index: len(words ^ set(self.index.key(index).text.split())),
        )
