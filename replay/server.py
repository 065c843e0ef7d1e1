"""The replay server: answers the taps from a recording. It joins the matcher to the scheduler.

See docs/matcher.md.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from math import inf

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.entries import (
    PIPE,
    End,
    Entry,
    Message,
    Request,
    Traffic,
    header_value,
)
from stillframe._core.evidence.datamodel.pieces import Cutter
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.process.hooks import AgentHooks
from stillframe._core.recorder.taps.wire.peer import Deliver
from stillframe._core.recorder.taps.wire.signals import Signal
from stillframe._core.replay import rewrite_reply
from stillframe._core.replay.downloads import DownloadRestorer
from stillframe._core.replay.match.index import Scope, phone_home_key, tap_scope
from stillframe._core.replay.match.matcher import Miss, ReplayedCall, RequestMatcher
from stillframe._core.replay.match.mirrored import find_mirrored
from stillframe._core.replay.match.request_key import RequestKey, http_key, message_key
from stillframe._core.replay.match.rpc_ids import RpcIds, is_jsonrpc_call
from stillframe._core.replay.match.verbatim import VerbatimKeys
from stillframe._core.replay.options import ReplayOptions
from stillframe._core.replay.order.scheduler import Scheduler
from stillframe._core.replay.order.sequence import HeldAnswer, SequenceCheck
from stillframe._core.replay.rewrite_reply import Rewrites

_QUIT_COMMANDS = ("Browser.close", "browser.close", "GET /shutdown")  # CDP, BiDi, chromedriver


class ReplayServer:
    """A backend that serves every tap. No request goes further than this.

    `scrub` masks the agent's credentials, as they were masked in the recording.
    """

    def __init__(
        self,
        matcher: RequestMatcher,
        scrub: Callable[[Entry], Entry],
        hooks: AgentHooks,
        options: ReplayOptions,
    ) -> None:
        self.matcher = matcher
        self.scrub = scrub
        self.misses: list[Miss] = []
        self.phone_home_count = 0
        """How many telemetry and version requests were answered without being compared."""
        self.failure: StillframeError | None = None
        """An error in reading the recording."""
        self.sequence = SequenceCheck(matcher, any_order=options.any_order)
        self.scheduler = Scheduler(matcher, self.sequence, hooks, real_time=options.real_time)
        self.downloads = DownloadRestorer(matcher.index.run, matcher.bindings)
        self.is_matching = False
        self.http_rpc_ids: defaultdict[tuple[str, str | None], RpcIds] = defaultdict(RpcIds)
        """By tap and MCP session."""
        self.cutter = Cutter()
        self.verbatim_keys = VerbatimKeys(matcher.index.rules)
        self._open: set[ReplayUpstream] = set()
        self._taps_told_to_quit: set[str] = set()

    async def run(self) -> None:
        await self.scheduler.run()

    def last_progress(self) -> float:
        """When the replay last moved on, by the monotonic clock. Our own work counts as moving."""
        return inf if self.is_matching else self.scheduler.last_progress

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
            request = self.matcher.index.head(index)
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
        return rewrite_reply.rewrite_http_reply(recorded, request, Rewrites(self.matcher.bindings))

    def note_opened(self, upstream: "ReplayUpstream") -> None:
        self._open.add(upstream)
        self.scheduler.connections[upstream] = None

    def note_closed(self, upstream: "ReplayUpstream") -> None:
        self.scheduler.connections.pop(upstream, None)
        self._open.discard(upstream)

    def note_failure(self, error: StillframeError) -> None:
        self.failure = error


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
        self._has_begun_reply = False
        self._rpc_ids = RpcIds()
        self._previous_match = 0
        self._is_pipe = False
        self._is_paused = False
        self._deltas: deque[bytes] = deque()
        """The rewritten bodies of the socket's next messages, while those are a model's deltas."""

    def send(self, entries: Sequence[Traffic]) -> None:
        if isinstance(entries[0], Signal):  # A ping is no progress.
            return
        self._server.is_matching = True
        try:
            for entry in map(self._server.scrub, entries):
                if isinstance(entry, Request):
                    self._receive_request(entry)
                elif isinstance(entry, Message) and self._call:
                    self._receive_message(self._call, entry)
                elif isinstance(entry, End):
                    self._receive_end()
        except StillframeError as error:
            self._fail(error)
        finally:
            self._server.is_matching = False
        self._server.scheduler.advance()

    def set_paused(self, paused: bool) -> None:
        self._is_paused = paused
        if not paused:
            asyncio.get_running_loop().call_soon(self._server.scheduler.advance)

    def close(self) -> None:
        if self._call and self._held_reply and not self._has_begun_reply:  # It gave up waiting.
            self._server.sequence.note_went_on(self._call.last_match)
        self._call = None
        self._held_reply.clear()
        self._server.note_closed(self)

    # These are for the scheduler.

    def next_due(self) -> int | None:
        if self._held_reply:
            index, _ = self._held_reply[0]
            return index if self._matcher.is_due(index) else None
        return self._matcher.next_due(self._call) if self._call and not self._is_paused else None

    def is_in_reply(self) -> bool:
        return self._has_begun_reply and bool(self._held_reply)

    def send_due(self, until: float) -> None:
        if self._held_reply:
            self._send_reply(until)
        elif self._call and self._call.next_entry is not None:
            self._send_entry(self._call, self._call.next_entry)

    def next_held(self) -> HeldAnswer | None:
        call = self._call
        if call and self._held_reply:
            return HeldAnswer(self._held_reply[0][0], call.last_match)
        if call and call.owed_responses and not self._is_paused:
            index = min(call.owed_responses)
            return HeldAnswer(index, call.owed_responses[index].request)
        return None

    def send_held(self) -> None:
        if self._held_reply:
            self._send_reply()
        elif self._call:
            self._send_entry(self._call, min(self._call.owed_responses))

    def awaited(self) -> Iterator[HeldAnswer]:
        call = self._call
        if call and self._held_reply:
            yield HeldAnswer(self._held_reply[-1][0], call.last_match)
        elif call and call.owed_responses:
            yield from (HeldAnswer(at, owed.request) for at, owed in call.owed_responses.items())
        elif call and call.next_entry is not None:  # It may be an answer in an unknown protocol.
            yield HeldAnswer(call.next_entry, self._previous_match)

    def _receive_request(self, request: Request) -> None:
        self._is_pipe = request.method == PIPE
        if phone_home := phone_home_key(request):
            self._deliver(self._server.answer_phone_home(phone_home, request))
            return
        key, call = self._match_verbatim(request) or self._match_by_key(request)
        if isinstance(call, Miss):
            self._note_miss(call)
            self._deliver([End()] if self._is_pipe else rewrite_reply.http_miss_reply())
            return
        self._call = call
        self._has_begun_reply = False
        self._server.note_opened(self)
        self._note_match(call.last_match, key)
        indexes = self._matcher.take_reply(call)
        if not indexes:  # The agent gave up on this call when it was recorded.
            return
        recorded = [self._matcher.index.entry(index) for index in indexes]
        mirrored = find_mirrored(self._matcher.index, call.request, request, recorded)
        for each in mirrored:
            if each.is_distinct:
                self._matcher.bindings.list_mirrored_id(each.recorded, each.now)
        rewrites = Rewrites(self._matcher.bindings, key.rpc_id, self._rpc_ids, mirrored)
        reply = rewrite_reply.rewrite_http_reply(recorded, request, rewrites)
        if len(reply) == len(indexes):
            self._held_reply += zip(indexes, reply, strict=True)
        else:  # Its chunks were joined, so all of it is due when its end is.
            self._held_reply += ((indexes[-1], entry) for entry in reply)

    def _match_verbatim(self, request: Request) -> tuple[RequestKey, ReplayedCall] | None:
        server = self._server
        body = server.cutter.cut(request.body)
        key = server.verbatim_keys.key(replace(request, body=b""), body, self.tap)
        if not key or not (call := self._matcher.match_verbatim(request.tap, key)):
            return None
        self._rpc_ids = server.http_rpc_ids[request.tap, key.session_id]
        return key, call

    def _match_by_key(self, request: Request) -> tuple[RequestKey, ReplayedCall | Miss]:
        key = http_key(request, self.tap, self._matcher.index.rules)
        self._server.note_request(self.tap.name, key.label)
        is_socket = self._is_pipe or header_value(request.headers, "upgrade")
        session = request.tap, key.session_id
        self._rpc_ids = RpcIds() if is_socket else self._server.http_rpc_ids[session]
        return key, self._matcher.match_request(request.tap, self._rpc_ids.to_recorded(key))

    def _receive_message(self, call: ReplayedCall, message: Message) -> None:
        self._server.downloads.observe(message)
        key = message_key(message, self._matcher.index.rules)
        self._server.note_request(self.tap.name, key.label)
        if (answer := self._matcher.find_extra_answer(call, key)) is not None:
            rewrites = Rewrites(self._matcher.bindings, key.rpc_id)
            self._deliver(
                [rewrite_reply.rewrite_entry(self._matcher.index.entry(answer), rewrites)]
            )
            self._server.scheduler.note_request(self, None)
        elif miss := self._matcher.match_message(call, self._rpc_ids.to_recorded(key)):
            self._note_miss(miss)
            self._deliver([rewrite_reply.socket_miss_reply(key)])
        else:
            self._note_match(call.last_match, key, call.scope)

    def _receive_end(self) -> None:
        if self._call and self._is_pipe:  # A program answers what it has read, and then ends.
            while self.next_held():
                self.send_held()
            self._deliver([End()])
        self.close()

    def _note_match(self, index: int, key: RequestKey, socket: Scope | None = None) -> None:
        if is_jsonrpc_call(key):
            self._rpc_ids.note_match(self._matcher.index.key(index), key)
        self._server.sequence.note_request(index, socket)
        self._server.scheduler.note_request(self, index)
        self._previous_match = index

    def _note_miss(self, miss: Miss) -> None:
        self._server.misses.append(miss)
        self._server.scheduler.note_request(self, None)

    def _send_reply(self, until: float = inf) -> None:
        """Send the reply's next entry, and those after it that were recorded before a time."""
        entries = [self._held_reply.popleft()[1]]
        while self._held_reply and self._matcher.index.links(self._held_reply[0][0]).time < until:
            entries.append(self._held_reply.popleft()[1])
        self._has_begun_reply = True
        if isinstance(entries[-1], End):
            self.close()  # First, because delivering the end can start a pipelined request.
        self._deliver(entries)

    def _send_entry(self, call: ReplayedCall, index: int) -> None:
        rpc_id = self._matcher.take(call, index).rpc_id
        try:
            entry = self._read_entry(index)
            self._server.downloads.observe(entry)
        except StillframeError as error:
            self._fail(error)
            return
        rewrites = Rewrites(self._matcher.bindings, rpc_id, self._rpc_ids)
        self._deliver([rewrite_reply.rewrite_entry(entry, rewrites)])

    def _read_entry(self, index: int) -> Traffic:
        entry = self._matcher.index.entry(index)
        if not rewrite_reply.is_delta(entry):
            return entry
        if not self._deltas:
            rest = self._matcher.index.rest_of_call(index)
            self._deltas += rewrite_reply.rewrite_deltas(
                chain([entry], rest), self._matcher.bindings
            )
        return replace(entry, body=self._deltas.popleft())

    def _fail(self, error: StillframeError) -> None:
        self._server.note_failure(error)
        self._deliver([End(error=str(error))])
