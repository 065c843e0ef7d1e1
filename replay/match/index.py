"""An index of a run's traffic: which requests it has, and what the service sent for each.

It holds a few numbers for each entry, in a scratch database, so that memory stays flat. An entry
is named by its index in the run, and its body is read when it is needed. See docs/matcher.md.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal, NamedTuple, cast

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.scratch import ScratchDatabase
from stillframe._core.evidence.datamodel.capture import CAPTURE_TOPIC, NAMED_TAPS_TOPIC
from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    PIPE,
    SWITCHING_PROTOCOLS,
    Damaged,
    End,
    Entry,
    Facts,
    Headers,
    Message,
    Reply,
    Request,
    Traffic,
    header_value,
    without_headers,
)
from stillframe._core.evidence.datamodel.pieces import CutEntry, join_entry
from stillframe._core.evidence.dialects.phone_home import is_phone_home
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.draws.crossed import DRAWN_TOPIC
from stillframe._core.recorder.process.clock import CLOCK_TOPIC, RecordedClock
from stillframe._core.redact.capture.credentials import Scrubber, without_credentials
from stillframe._core.replay.match.canonical_json import PromptEncoder
from stillframe._core.replay.match.ignore import IgnoreRules
from stillframe._core.replay.match.request_key import (
    NO_ID,
    KeyRules,
    RequestKey,
    http_key,
    message_key,
    parse_response_id,
)
from stillframe._core.replay.match.verbatim import VerbatimKeys

Scope = str
"""Where a request can match: an HTTP request within its tap, and a message within its socket."""


def tap_scope(tap_name: str) -> Scope:
    return f"tap {tap_name!a}"


def socket_scope(opening_request: int) -> Scope:
    return f"socket {opening_request}"


def phone_home_key(request: Request) -> tuple[str, str, str] | None:
    """None unless the request is a library's telemetry or version check."""
    if header_value(request.headers, "upgrade") or not is_phone_home(request):
        return None
    return request.tap, request.method, request.target.partition("?")[0]


class EntryLinks(NamedTuple):
    """How an entry is related to the others of its call."""

    time: float
    next_entry: int | None
    """The service's next entry in the same call. The chain starts at the call's request."""
    response: int | None
    """For an RPC request on a socket, its response."""
    role: Literal["response", "push"] | None
    """Whether the service sent it as an RPC response, or unasked. None in an HTTP reply."""


class Handshake(NamedTuple):
    """The reply that opened a recorded socket."""

    headers: Headers
    """Without those that differ on every socket."""
    next_entry: int | None
    """The service's first entry on the socket."""


class RequestQueues:
    """The indexes of the requests that have the same scope and text, in recorded order."""

    def __init__(self) -> None:
        self._db = ScratchDatabase(
            """
            CREATE TABLE queues (
                digest BLOB, is_consumed INT, entry INT, PRIMARY KEY (digest, is_consumed, entry)
            ) WITHOUT ROWID
            """
        )

    def add(self, scope: Scope, text: bytes, index: int) -> None:
        self._db.execute("INSERT INTO queues VALUES (?, 0, ?)", _digest(scope, text), index)

    def has(self, scope: Scope, text: bytes) -> bool:
        """Whether there is any such request, consumed or not."""
        query = "SELECT 1 FROM queues WHERE digest = ? LIMIT 1"
        return bool(self._db.execute(query, _digest(scope, text)))

    def pending(self, scope: Scope, text: bytes, consumed: bytearray) -> Iterator[int]:
        """Those that are not flagged in `consumed`."""
        find = """
            SELECT entry FROM queues WHERE digest = ? AND is_consumed = 0 AND entry >= ?
            ORDER BY entry LIMIT 1
        """
        # Flagging a row here too spares the next search from stepping over it.
        flag = "UPDATE queues SET is_consumed = 1 WHERE (digest, is_consumed, entry) = (?, 0, ?)"
        digest = _digest(scope, text)
        start = 0
        while row := self._db.execute(find, digest, start):
            [index] = row
            if consumed[index]:
                self._db.execute(flag, digest, index)
            else:
                yield index
            start = index + 1


def _digest(scope: Scope, text: bytes) -> bytes:
    digest = sha256(scope.encode() + b"\n")
    digest.update(text)
    return digest.digest()[:16]


_TABLES = """
    CREATE TABLE links (
        entry INTEGER PRIMARY KEY,
        time REAL NOT NULL ON CONFLICT REPLACE DEFAULT 0, -- SQLite takes NaN for NULL.
        next_entry INT,
        response INT,
        role TEXT
    );
    CREATE TABLE requests (entry INTEGER PRIMARY KEY, scope TEXT, masked_text BLOB);
"""


class TrafficIndex:
    """Reads a run once. A message of the agent's on a socket counts as a request.

    `includes` is given each HTTP request with its index, and can leave its whole call out.
    """

    def __init__(
        self,
        run: Run,
        includes: Callable[[int, Request], bool] | None = None,
        *,
        ignore: Sequence[str] = (),
    ) -> None:
        self.run = run
        self.rules = KeyRules(IgnoreRules(ignore), _compares_headers(run), PromptEncoder())
        self.entry_count = 0
        self.request_count = 0
        self.seconds = 0.0
        self.longest_pause = 0.0
        self.requests_by_text = RequestQueues()
        """A prompt is here only after `add_prompts`."""
        self.verbatim_prompts = RequestQueues()
        self._unkeyed_prompts: defaultdict[tuple[Scope, bytes], list[int]] = defaultdict(list)
        self.clock = RecordedClock()
        self.drawn = b""
        """The body of the facts on what the agent drew: see recorder/draws/crossed.py."""
        self.phone_home_calls: dict[tuple[str, str, str], int] = {}
        """The first of each tap, method and path. They are not among the requests."""
        self.links = lru_cache(256)(self._read_links)
        self._taps = {tap.name: tap for tap in run.header.taps}
        self._db = ScratchDatabase(_TABLES)
        self._mask = _credential_mask(run)
        self._build(includes)

    def requests(self, start: int, scope: Scope | None = None) -> Iterator[tuple[int, Scope]]:
        """The index and scope of each request from `start` on, or of those in one scope."""
        query = """
            SELECT entry, scope FROM requests WHERE entry >= ? AND scope = coalesce(?, scope)
            ORDER BY entry LIMIT 1
        """
        while row := self._db.execute(query, start, scope):
            yield row
            start = row[0] + 1

    def key(self, index: int) -> RequestKey:
        """The key of the request at this index."""
        key = self._key_of(self.entry(index))
        [masked_text] = self._db.execute("SELECT masked_text FROM requests WHERE entry = ?", index)
        return key._replace(text=masked_text) if masked_text else key

    def add_prompts(self, scope: Scope, text: bytes) -> bool:
        """Key the prompts of the same method and path as a text. False if none was left to key."""
        indexes = self._unkeyed_prompts.pop((scope, text[: text.find(b"\n")]), [])
        for index in indexes:
            self._key_request(index, self.entry(index), scope)
        return bool(indexes)

    def head(self, index: int) -> Entry:
        """As `entry`, perhaps without its body."""
        entry = self.run.cut_entry(index)
        return entry.entry if isinstance(entry, CutEntry) else entry

    def entry(self, index: int) -> Traffic:
        entry = self.run.entry(index)
        if not isinstance(entry, Traffic):
            raise Damage(f"{self.run.header.label} changed while it was being replayed.")
        return entry

    def rest_of_call(self, index: int) -> Iterator[Traffic]:
        """The service's entries that follow this one in its call."""
        next_entry = self.links(index).next_entry
        while next_entry is not None:
            yield self.entry(next_entry)
            next_entry = self.links(next_entry).next_entry

    def handshake(self, index: int) -> Handshake | None:
        """How the service accepted the request at this index. None unless it opened a socket."""
        reply_index = self.links(index).next_entry
        if reply_index is None:
            return None
        reply = self.entry(reply_index)
        if not isinstance(reply, Reply) or reply.status != SWITCHING_PROTOCOLS:
            return None
        headers = without_headers(reply.headers, "date", "sec-websocket-accept")
        return Handshake(headers, self.links(reply_index).next_entry)

    def _read_links(self, index: int) -> EntryLinks:
        query = "SELECT time, next_entry, response, role FROM links WHERE entry = ?"
        return EntryLinks(*self._db.execute(query, index))

    def _key_of(self, request: Traffic) -> RequestKey:
        if isinstance(request, Request):
            return http_key(request, self._taps.get(request.tap), self.rules)
        assert isinstance(request, Message)
        return message_key(request, self.rules)

    def _build(self, includes: Callable[[int, Request], bool] | None) -> None:
        open_calls: dict[int, _IndexedCall] = {}
        previous_time = 0.0
        verbatim = VerbatimKeys(self.rules)
        for index, item in enumerate(self.run.cut_entries()):
            entry = item.entry if isinstance(item, CutEntry) else item
            self._db.execute("INSERT INTO links (entry, time) VALUES (?, ?)", index, entry.time)
            self.entry_count += 1
            self.seconds = max(self.seconds, entry.time)
            self.longest_pause = max(self.longest_pause, entry.time - previous_time)
            previous_time = entry.time
            if isinstance(entry, Damaged):
                raise self.run.damage(entry.error, "it cannot be replayed")
            if isinstance(entry, Facts):
                self._read_facts(entry)
            elif isinstance(entry, Request):
                if entry.tap != PAGES and (includes is None or includes(index, entry)):
                    open_calls[entry.call] = self._open_call(index, item, verbatim)
            elif isinstance(entry, Traffic) and entry.call in open_calls:
                self._add_to_call(index, entry, open_calls[entry.call])
                if isinstance(entry, End):
                    del open_calls[entry.call]

    def _open_call(
        self, index: int, item: Entry | CutEntry, verbatim: VerbatimKeys
    ) -> "_IndexedCall":
        request, body = item if isinstance(item, CutEntry) else (item, (b"",))
        assert isinstance(request, Request)
        scope = tap_scope(request.tap)
        key = verbatim.key(request, body, self._taps.get(request.tap))
        if phone_home := phone_home_key(request):
            self.phone_home_calls.setdefault(phone_home, index)
        elif key and self._mask(request) == request:
            self._list_request(index, scope)
            self.verbatim_prompts.add(scope, key.text, index)
            self._unkeyed_prompts[scope, key.text.partition(b"\n")[0]].append(index)
        else:
            self._add_request(index, cast("Request", join_entry(item)), scope)
        return _IndexedCall(socket_scope(index), index, is_get=request.method == "GET")

    def _read_facts(self, facts: Facts) -> None:
        try:
            if facts.topic == CLOCK_TOPIC:
                self.clock = msgspec.json.decode(facts.body, type=RecordedClock)
            elif facts.topic == DRAWN_TOPIC:
                self.drawn = facts.body
        except ValueError:
            # In a bundle these can have holes. Without them a replay only takes longer.
            logger.debug("The facts on %s cannot be read", facts.topic, exc_info=True)

    def _add_request(self, index: int, request: Traffic, scope: Scope) -> RequestKey:
        self._list_request(index, scope)
        return self._key_request(index, request, scope)

    def _list_request(self, index: int, scope: Scope) -> None:
        self.request_count += 1
        self._db.execute("INSERT INTO requests VALUES (?, ?, NULL)", index, scope)

    def _key_request(self, index: int, request: Traffic, scope: Scope) -> RequestKey:
        key = self._key_of(request)
        self.requests_by_text.add(scope, key.text, index)
        masked = self._mask(request)
        if masked != request and (text := self._key_of(masked).text) != key.text:
            self.requests_by_text.add(scope, text, index)
            self._db.execute("UPDATE requests SET masked_text = ? WHERE entry = ?", text, index)
        return key

    def _add_to_call(self, index: int, entry: Traffic, call: "_IndexedCall") -> None:
        if isinstance(entry, Message) and entry.by == "agent":
            call.expect_response(self._add_request(index, entry, call.scope), index)
            return
        if isinstance(entry, End) and entry.by == "agent":
            return
        self._db.execute("UPDATE links SET next_entry = ? WHERE entry = ?", index, call.last_entry)
        call.last_entry = index
        if isinstance(entry, Reply):
            is_stream = call.is_get and "event-stream" in header_value(
                entry.headers, "content-type"
            )
            call.can_push = entry.status == SWITCHING_PROTOCOLS or is_stream
            return
        request = call.pop_answered_request(entry) if isinstance(entry, Message) else None
        if request is not None:
            self._db.execute("UPDATE links SET response = ? WHERE entry = ?", index, request)
            self._db.execute("UPDATE links SET role = 'response' WHERE entry = ?", index)
        elif call.can_push:
            self._db.execute("UPDATE links SET role = 'push' WHERE entry = ?", index)


class _PendingRpc(NamedTuple):
    session_id: Any
    entry: int


@dataclass
class _IndexedCall:
    """A call whose end the index has not reached yet."""

    scope: Scope
    last_entry: int
    is_get: bool
    can_push: bool = False
    """Whether it is a socket or an event stream, on which the service can speak unasked."""
    pending_rpcs: dict[str, list[_PendingRpc]] = field(default_factory=dict)
    """By the repr of their id, which can be any JSON value."""

    def expect_response(self, key: RequestKey, index: int) -> None:
        if key.rpc_id is not NO_ID:
            same_id = self.pending_rpcs.setdefault(repr(key.rpc_id), [])
            same_id.append(_PendingRpc(key.session_id, index))

    def pop_answered_request(self, message: Message) -> int | None:
        """The index of the request that a service's message answers, if it answers one."""
        if not self.pending_rpcs:
            return None
        rpc_id, session_id = parse_response_id(message.body)
        same_id = self.pending_rpcs.get(repr(rpc_id))
        if not same_id:
            return None
        # An error about an unknown session names none.
        request = next((rpc for rpc in same_id if rpc.session_id == session_id), same_id[0])
        same_id.remove(request)
        if not same_id:
            del self.pending_rpcs[repr(rpc_id)]
        return request.entry


def _compares_headers(run: Run) -> bool:
    """The first release's runs replay by its rules, and an import or a bundle may lack headers."""
    if not any(facts.topic in (CAPTURE_TOPIC, NAMED_TAPS_TOPIC) for facts in run.entries_of(Facts)):
        return False
    return run.header.origin != "publish" or all(
        request.tap == PAGES or request.method == PIPE or header_value(request.headers, "host")
        for request in run.request_heads()
    )


def _credential_mask(run: Run) -> Callable[[Any], Any]:
    """A function that masks a run's requests, given in order, as the agent's will be masked.

    It changes nothing in a new recording. But the first release left credentials
    with names such as `videos_api_key` in clear, and those would never equal their masks.
    """
    if run.header.origin == "publish":
        return _mask_target  # A scrubber would take the labels of hidden values for keys.
    scrubber = Scrubber(os.environ)
    scrubber.scrub_command(run.header.command)
    return scrubber.scrub_entry


def _mask_target(request: Traffic) -> Traffic:
    if isinstance(request, Request):
        return replace(request, target=without_credentials(request.target))
    return request
