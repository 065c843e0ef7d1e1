"""An index of the pages that one run captured, each with the state of the site at the time.

A state is a number: how many of the run's writes had been made.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    Chunk,
    Damaged,
    End,
    Message,
    Reply,
    Request,
    header_value,
)
from stillframe._core.evidence.dialects.calls import Call, OpenCalls
from stillframe._core.evidence.page_calls import origin_of_url, require_shown
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import StoredRun
from stillframe._core.evidence.store.field_hashes import FieldHashes
from stillframe._core.recorder.pages.capture import PAGES_TOPIC
from stillframe._core.recorder.pages.streams import STREAM_TYPE
from stillframe._core.redact.capture.credentials import without_credentials
from stillframe._core.replay.live import roles
from stillframe._core.replay.live.agent_actions import AgentActions
from stillframe._core.replay.live.imported_site import ImportedSite, lacks_reply
from stillframe._core.replay.live.roles import Role
from stillframe._core.replay.live.timers import find_timed, shape_of
from stillframe._core.replay.match.ignore import IgnoreRules
from stillframe._core.replay.match.request_key import KeyRules, http_key, message_key

_NOT_MODIFIED = 304
_ACKNOWLEDGEMENT = re.compile(rb"(?i)(?:[\s{}\[\]\":,01]|ok|success|status|true|null|result)*")
# A site hands these out anew in each session, and they say nothing of what the user did.
FORM_TOKEN = (
    r"[\w.\[\]-]*(?:[cx]srf|(?<![a-z])(?:wp)?nonce|authenticity_token|verificationtoken)[\w\]-]*"
    "|sectok|_token"
)
_FORM_TOKEN_LINE = re.compile(rf"(?im)^([?&](?:{FORM_TOKEN})=).+$".encode())


@dataclass(eq=False)
class RecordedCall:
    """A call, without the body of its reply."""

    run: Run
    request: Request
    reply: Reply | None
    key: bytes
    entries: list[int]
    time: float
    state: int = 0
    role: Role = Role.READ
    is_asset: bool = False

    def read(self) -> Call:
        calls = OpenCalls()
        added = [calls.add(index, self.run.entry(index)) for index in self.entries]
        assert added[0]
        return added[0]

    @cached_property
    def content(self) -> tuple[int | None, str, bytes]:
        """What tells this reply from another."""
        call = self.read()
        location = header_value(call.reply.headers, "location") if call.reply else call.error
        return call.status, location, sha256(call.body).digest()


class RecordedWrite(NamedTuple):
    call: RecordedCall
    key: bytes
    entry: int
    is_message: bool = False

    @property
    def label(self) -> str:
        request = self.call.request
        return f"{'a message to' if self.is_message else request.method} {request.target}"


@dataclass
class _OpenCall:
    call: Call
    entries: list[int] = field(default_factory=list)
    sent: list[tuple[int, Message]] = field(default_factory=list)


class RunPages:
    def __init__(self, run: Run, ignore: Sequence[str] = ()) -> None:
        self.ignore = IgnoreRules(ignore)
        facts = run.facts(PAGES_TOPIC)
        self.run = run
        self.actions = AgentActions(run)
        self.started = run.header.started or 0.0
        self.browser_taps: set[str] = {fact["tap"] for fact in facts if "tap" in fact}
        self.starting_taps: set[str] = {fact["tap"] for fact in facts if "starts_browser" in fact}
        """Those among them that lead to a driver or an MCP server."""
        self.initial_urls: dict[str, list[str]] = {}
        """By tap, the pages that were open when the run began."""
        self.calls_by_path: dict[bytes, dict[bytes, list[RecordedCall]]] = {}
        """By the first line of their key, and then by key."""
        self.calls: list[RecordedCall] = []
        self.writes: list[RecordedWrite] = []
        self.data_sites: set[str] = set()
        """The sites that gave a document or data. A write elsewhere cannot change a page."""
        self._timed_roles: dict[bytes, Role] = {}
        self._report_paths: set[str] = set()
        """Where analytics were sent, and got an answer that a page has no use for."""
        self._first_requests: dict[str, Request] = {}
        self.hashes = None
        if isinstance(run, StoredRun):
            self.hashes = FieldHashes(run.folder.parent.parent, run.header.id)
        site = ImportedSite(run)
        self.imported = site if site.origins else None
        if not facts and not self.imported:
            return
        messages = self._read_calls()
        self._find_writes(messages)
        tap_by_initial_call = {fact["open"]: fact["tap"] for fact in facts if "open" in fact}
        for call in self.calls:
            self._first_requests.setdefault(origin_of_url(call.request.target), call.request)
            call.state = self.state_at(call.entries[0] - 1)
            self.calls_by_path.setdefault(path_of(call.key), {}).setdefault(call.key, []).append(
                call
            )
            if tap := tap_by_initial_call.get(call.request.call):
                self.initial_urls.setdefault(tap, []).append(call.request.target)

    def state_at(self, entry: int) -> int:
        """The state just after an entry of the run."""
        return bisect_right(self.writes, entry, key=lambda write: write.entry)

    def first_request_to(self, url: str) -> Request:
        """The first of the run to the origin of a recorded address."""
        return self._first_requests[origin_of_url(url)]

    def is_analytics(self, request: Request) -> bool:
        """On the site itself `track` may be a parcel's, so there the recorded answer decides."""
        if not roles.is_analytics(request):
            return False
        is_own = roles.site_of(request.target) in self.data_sites
        is_doubtful = is_own and roles.has_everyday_name(request) and not roles.is_beacon(request)
        return not is_doubtful or request.target.partition("?")[0] in self._report_paths

    def cannot_matter(self, request: Request) -> bool:
        """Whether a page is the same without the answer to this request."""
        is_report = self.is_analytics(request) or self.role_of(request) is Role.REPORT
        return is_report or "favicon" in request.target

    def is_made_on_load(self, write: RecordedWrite) -> bool:
        """Whether a page made this write by itself, before the agent had done anything to it."""
        earlier = (it for it in reversed(self.calls) if it.entries[0] <= write.entry)
        document = next((it for it in earlier if roles.is_navigation(it.request)), None)
        if document is None or document is write.call:
            return False
        return not self.actions.has_acted_between(document.entries[0], write.entry)

    def role_of(self, request: Request, reply: Reply | None = None) -> Role:
        role = roles.request_role(request, reply)
        if role is Role.REPORT and not (roles.is_beacon(request) or self.is_analytics(request)):
            role = Role.WRITE
        is_elsewhere = self.data_sites and roles.site_of(request.target) not in self.data_sites
        if role is Role.WRITE and is_elsewhere and not roles.is_navigation(request):
            return Role.READ if request.method == "POST" else role
        if role is Role.WRITE and self._timed_roles:
            return self._timed_roles.get(shape_of(page_key(request, self.ignore)), role)
        return role

    def _read_calls(self) -> list[RecordedWrite]:
        """Fill `calls`. Returns the messages that are writes."""
        calls = OpenCalls()
        open_calls: dict[int, _OpenCall] = {}
        messages: list[RecordedWrite] = []
        for index, entry in enumerate(self.run.entries()):
            if isinstance(entry, Damaged):
                raise self.run.damage(entry.error, "its pages cannot be read")
            if self.imported and isinstance(entry, Request):
                entry = self.imported.take_request(entry)
            call = calls.add(index, entry)
            if not call or call.request.tap != PAGES:
                continue
            require_shown(self.run, call.request)
            current = open_calls.setdefault(call.first_entry, _OpenCall(call))
            current.entries.append(index)
            if isinstance(entry, Chunk):
                call.chunks.clear()  # A body is read again when it is served.
            elif isinstance(entry, Message) and entry.by == "agent":
                current.sent.append((index, entry))
            elif isinstance(entry, End):
                messages += self._add(open_calls.pop(call.first_entry))
        for current in open_calls.values():
            messages += self._add(current)
        self.calls.sort(key=lambda call: call.entries[0])
        return messages

    def _add(self, current: _OpenCall) -> list[RecordedWrite]:
        call = current.call
        request, reply = call.request, call.reply
        recorded = RecordedCall(
            self.run, request, reply, page_key(request, self.ignore), current.entries, request.time
        )
        if self.imported and lacks_reply(call):
            if roles.request_role(request) is not Role.WRITE or not reply:
                return []
        elif not _is_usable(call):
            # The site may well have carried out a write whose reply was lost.
            if roles.request_role(request) is not Role.WRITE:
                return []
        elif reply:
            recorded.is_asset = roles.is_asset(request, reply) and not self._is_new(reply)
            is_data = re.search("html|json|xml", header_value(reply.headers, "content-type"))
            if request.method == "GET" and is_data and not recorded.is_asset:
                self.data_sites.add(roles.site_of(request.target))
        self.calls.append(recorded)
        return [
            RecordedWrite(recorded, sent_key(request, message), index, is_message=True)
            for index, message in current.sent
            if roles.message_role(message.body) is Role.WRITE
        ]

    def _find_writes(self, messages: list[RecordedWrite]) -> None:
        self._report_paths = {
            call.request.target.partition("?")[0]
            for call in self.calls
            if roles.has_everyday_name(call.request) and _says_nothing(call.read())
        }
        doubtful = [
            call
            for call in self.calls
            if self.role_of(call.request) is Role.WRITE and roles.is_unnamed_post(call.request)
        ]
        timed = find_timed(
            self.actions, doubtful, lambda call: (call.key, call.entries[0], call.time)
        )
        for shape, calls in timed.items():
            is_poll = len({call.content for call in calls}) > 1
            self._timed_roles[shape] = Role.READ if is_poll else Role.UPKEEP
        for call in self.calls:
            call.role = self.role_of(call.request, call.reply)
            was_refused = call.reply and 400 <= call.reply.status < 500
            if call.role is Role.WRITE and was_refused:
                call.role = Role.READ
            elif call.role is Role.WRITE and not self._repeats_last_write(call):
                self.writes.append(RecordedWrite(call, call.key, call.entries[0]))
        self.writes = sorted([*self.writes, *messages], key=lambda write: write.entry)

    def _repeats_last_write(self, call: RecordedCall) -> bool:
        is_same = bool(self.writes) and self.writes[-1].key == call.key
        return is_same and roles.overwrites(call.request) and b"REDACTED" not in call.request.body

    def _is_new(self, reply: Reply) -> bool:
        """Whether it is a file that was changed during the run, perhaps by one of its writes."""
        modified = header_value(reply.headers, "last-modified")
        try:
            return parsedate_to_datetime(modified).timestamp() >= self.started > 0
        except ValueError:
            return False


def _says_nothing(call: Call) -> bool:
    is_pixel = call.reply and header_value(call.reply.headers, "content-type").startswith("image/")
    return bool(is_pixel or _ACKNOWLEDGEMENT.fullmatch(call.body))


def is_stream(reply: Reply | None) -> bool:
    if reply is None:
        return False
    content_type = header_value(reply.headers, "content-type").lower()
    return reply.status == 101 or bool(STREAM_TYPE.search(content_type))


def _is_usable(call: Call) -> bool:
    """Whether it has a whole reply or a network error, and is not a load that was given up."""
    if is_stream(call.reply):
        return call.last_entry - call.first_entry > 2 or call.is_socket or not call.error
    if call.reply:
        return not call.error and call.status != _NOT_MODIFIED
    return bool(call.end) and call.error != "Aborted"


def page_key(request: Request, ignore: IgnoreRules | None = None) -> bytes:
    """The request's key, with its Range header on the first line."""
    # The first release stored some credentials in clear that are masked in new requests.
    request = replace(request, target=without_credentials(request.target))
    rules = KeyRules(ignore) if ignore else KeyRules()
    path, _, rest = http_key(request, None, rules).text.partition(b"\n")
    rest = _FORM_TOKEN_LINE.sub(rb"\1REDACTED", rest)
    return b"%b %b\n%b" % (path, header_value(request.headers, "range").encode(), rest)


def sent_key(socket: Request, message: Message) -> bytes:
    """The key of a message that a page sent on a WebSocket."""
    address = socket.target.partition("?")[0].encode(errors="surrogatepass")
    return b"SEND %b\n%b" % (address, message_key(message).text)


def path_of(key: bytes) -> bytes:
    return key.partition(b"\n")[0]
