"""The replay server: answers the taps from a recording. It adds timing and I/O to the matcher.

See docs/matcher.md.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from math import inf

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.entries import PIPE, End, Entry, Message, Request, Traffic
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.taps.wire.peer import Deliver
from stillframe._core.recorder.taps.wire.signals import Signal
from stillframe._core.replay import rewrite_reply
from stillframe._core.replay.match.index import phone_home_key, tap_scope
from stillframe._core.replay.match.matcher import DueEntry, Miss, ReplayedCall, RequestMatcher
from stillframe._core.replay.match.request_key import NO_ID, http_key, message_key

# How long an answer is held for the requests that were recorded before it. The recorded order is
# worth keeping, but an agent that asks in another order must not crawl, so each timeout halves it.
_MAX_HOLD_SECONDS = 0.5
_MIN_HOLD_SECONDS = 0.002
_QUIT_COMMANDS = ("Browser.close", "browser.close", "GET /shutdown")  # CDP, BiDi, chromedriver


class ReplayServer:
    """A backend that serves every tap. No request goes further than this.

    `scrub` masks the agent's credentials, as they were masked in the recording. `on_progress` gets
    the recorded times of the first request still to come, and of the last entry served.
    """

    def __init__(
        self,
        matcher: RequestMatcher,
        scrub: Callable[[Entry], Entry],
        on_progress: Callable[[float, float], None],
    ) -> None:
        self.matcher = matcher
        self.scrub = scrub
        self.misses: list[Miss] = []
        self.phone_home_count = 0
        """How many telemetry and version requests were answered without being compared."""
        self.failure: StillframeError | None = None
        """An error in reading the recording."""
        self.hold_seconds = _MAX_HOLD_SECONDS
        self._on_progress = on_progress
        self._open: set[ReplayUpstream] = set()
        self._with_entries_left: dict[ReplayUpstream, None] = {}  # An ordered set.
        self._taps_told_to_quit: set[str] = set()
        self._last_served_time = -inf
        self._report_progress()

    def serves(self, tap_name: str) -> bool:
        return True

    def connect(self, tap: Tap, deliver: Deliver) -> "ReplayUpstream":
        return ReplayUpstream(self, tap, deliver)

    def has_open_calls(self) -> bool:
        """Whether the agent may be waiting for something."""
        return bool(self._open)

    def is_exhausted(self, tap_name: str) -> bool:
        if any(upstream.tap.name == tap_name for upstream in self._open):
            return False
        return not any(self.matcher.pending_requests(tap_scope(tap_name)))

    def has_quit(self, tap_name: str) -> bool:
        return tap_name in self._taps_told_to_quit and self.is_exhausted(tap_name)

    def find_target(self, tap_name: str, prefix: str) -> str | None:
        for index, _ in self.matcher.pending_requests(tap_scope(tap_name)):
            request = self.matcher.index.entry(index)
            if isinstance(request, Request) and request.target.startswith(prefix):
                return request.target
        return None

    # The rest is for the upstreams.

    def note_request(self, tap_name: str, label: str) -> None:
        if label in _QUIT_COMMANDS:
            self._taps_told_to_quit.add(tap_name)

    def answer_phone_home(self, key: tuple[str, str, str], request: Request) -> Sequence[Traffic]:
        """The first recorded reply to this path, whatever was sent and however often."""
        self.phone_home_count += 1
        index = self.matcher.index
        first = index.phone_home_calls.get(key)
        recorded = [] if first is None else list(index.rest_of_call(first))
        if not recorded or not isinstance(recorded[-1], End):
            return rewrite_reply.empty_reply(request)
        return rewrite_reply.rewrite_http_reply(recorded, request, NO_ID, self.matcher.bindings)

    def serve_all_due(self) -> None:
        """A request on one connection can make entries due on any other."""
        for upstream in list(self._with_entries_left):
            upstream.serve_due()
        self._report_progress()

    def note_opened(self, upstream: "ReplayUpstream") -> None:
        self._open.add(upstream)
        self._with_entries_left[upstream] = None

    def note_exhausted(self, upstream: "ReplayUpstream") -> None:
        self._with_entries_left.pop(upstream, None)

    def note_closed(self, upstream: "ReplayUpstream") -> None:
        self.note_exhausted(upstream)
        self._open.discard(upstream)

    def note_served(self, index: int) -> None:
        self._last_served_time = max(self._last_served_time, self.matcher.index.links(index).time)

    def note_hold_timeout(self) -> None:
        self.hold_seconds = max(self.hold_seconds / 2, _MIN_HOLD_SECONDS)

    def note_failure(self, error: StillframeError) -> None:
        self.failure = error

    def _report_progress(self) -> None:
        pending = self.matcher.first_pending
        next_request_time = inf if pending is None else self.matcher.index.links(pending).time
        self._on_progress(next_request_time, self._last_served_time)


class ReplayUpstream:
    """The recording, as the upstream of one of the agent's connections."""

    def __init__(self, server: ReplayServer, tap: Tap, deliver: Deliver) -> None:
        self._server = server
        self._matcher = server.matcher
        self.tap = tap
        self._deliver = deliver
        self._call: ReplayedCall | None = None
        self._held_reply: deque[tuple[int, Traffic]] = deque()
        """What is left to send of an HTTP reply, rewritten, each entry with its recorded index."""
        self._hold_timer: asyncio.TimerHandle | None = None
        self._is_pipe = False
        self._is_paused = False

    def send(self, entries: Sequence[Traffic]) -> None:
        if isinstance(entries[0], Signal):  # Frequent pings would keep resetting the hold timers.
            return
        try:
            for entry in map(self._server.scrub, entries):
                if isinstance(entry, Request):
                    self._receive_request(entry)
                elif isinstance(entry, Message) and self._call:
                    self._receive_message(self._call, entry)
                elif isinstance(entry, End):
                    self._receive_end()
            self._server.serve_all_due()
        except StillframeError as error:
            self._server.note_failure(error)
            self._deliver([End(error=str(error))])

    def set_paused(self, paused: bool) -> None:
        self._is_paused = paused
        if not paused:
            asyncio.get_running_loop().call_soon(self._server.serve_all_due)

    def close(self) -> None:
        self._call = None
        self._held_reply.clear()
        self._server.note_closed(self)
        self._reset_hold_timer()

    def serve_due(self) -> None:
        """Send all that no longer waits for a request."""
        self._send_held_reply(before=self._matcher.first_pending)
        if self._call and not self._held_reply and not self._is_paused:
            self._send_entries(self._matcher.take_due(self._call))
        if not self._held_reply and not self._may_have_entries_left():
            self._server.note_exhausted(self)
        self._reset_hold_timer()

    def _may_have_entries_left(self) -> bool:
        call = self._call
        return call is not None and (call.next_entry is not None or self._matcher.is_unused(call))

    def _receive_request(self, request: Request) -> None:
        self._is_pipe = request.method == PIPE
        if phone_home := phone_home_key(request):
            self._deliver(self._server.answer_phone_home(phone_home, request))
            return
        key = http_key(request, self.tap, self._matcher.index.rules)
        self._server.note_request(self.tap.name, key.label)
        call = self._matcher.match_request(request.tap, key)
        if isinstance(call, Miss):
            self._server.misses.append(call)
            self._deliver([End()] if self._is_pipe else rewrite_reply.http_miss_reply())
            return
        self._call = call
        self._server.note_opened(self)
        indexes = self._matcher.take_reply(call)
        if not indexes:  # The agent gave up on this call when it was recorded.
            return
        recorded = [self._matcher.index.entry(index) for index in indexes]
        reply = rewrite_reply.rewrite_http_reply(
            recorded, request, key.rpc_id, self._matcher.bindings
        )
        if len(reply) == len(indexes):
            self._held_reply += zip(indexes, reply, strict=True)
        else:  # Its chunks were joined, so all of it is due when its end is.
            self._held_reply += ((indexes[-1], entry) for entry in reply)

    def _receive_message(self, call: ReplayedCall, message: Message) -> None:
        key = message_key(message, self._matcher.index.rules)
        self._server.note_request(self.tap.name, key.label)
        if miss := self._matcher.match_message(call, key):
            self._server.misses.append(miss)
            self._deliver([rewrite_reply.socket_miss_reply(key)])

    def _receive_end(self) -> None:
        if self._call and self._is_pipe:  # A program answers what it has read, and then ends.
            self._send_out_of_order(self._call)
            self._deliver([End()])
        self.close()

    def _send_held_reply(self, before: int | None = None) -> None:
        """Send the held entries, or those that were recorded before an index."""
        entries = []
        while self._held_reply and (before is None or self._held_reply[0][0] < before):
            index, entry = self._held_reply.popleft()
            self._server.note_served(index)
            entries.append(entry)
        if not entries:
            return
        if isinstance(entries[-1], End):
            self.close()  # First, because delivering the end can start a pipelined request.
        self._deliver(entries)

    def _send_entries(self, due: Iterable[DueEntry]) -> None:
        for index, rpc_id in due:
            self._server.note_served(index)
            entry = self._matcher.index.entry(index)
            self._deliver([rewrite_reply.rewrite_entry(entry, rpc_id, self._matcher.bindings)])
            if self._is_paused:
                return

    def _send_out_of_order(self, call: ReplayedCall) -> None:
        """Answer all that the agent has asked, without waiting for earlier requests."""
        self._send_held_reply()
        self._send_entries(self._matcher.take_owed(call))

    def _reset_hold_timer(self) -> None:
        if self._hold_timer:
            self._hold_timer.cancel()
            self._hold_timer = None
        call = self._call
        if call and (self._held_reply or (call.owed_responses and not self._is_paused)):
            self._hold_timer = asyncio.get_running_loop().call_later(
                self._server.hold_seconds, self._on_hold_timeout, call
            )

    def _on_hold_timeout(self, call: ReplayedCall) -> None:
        self._server.note_hold_timeout()
        self._send_out_of_order(call)
        self.serve_due()
