"""Whether a page's request is a recorded one: by its key, its secret fields, and `Vary`."""

import dataclasses
import re
from collections import deque
from collections.abc import Iterator, Sequence
from time import monotonic, time
from typing import NamedTuple
from urllib.parse import unquote_plus

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import (
    Chunk,
    Request,
    header_value,
    without_headers,
)
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.recorder.pages.credentials import (
    SecretField,
    find_header_secrets,
    varied_headers,
)
from stillframe._core.replay.live import roles
from stillframe._core.replay.live.identity import list_identity
from stillframe._core.replay.live.page_index import FORM_TOKEN, RecordedCall, RunPages
from stillframe._core.replay.match.values.align import Change, Mismatch, find_changes
from stillframe._core.replay.match.values.shapes import PATTERN_BY_KIND, ShapeGuesser, period

# How much of what was served is searched, to tell a value that a page was given from its own.
_MAX_RECENT_REPLIES = 100
_MAX_REPLY_BYTES = 1 << 20
_MIN_HASH_LENGTH = 32
_FORM_TOKEN = re.compile(FORM_TOKEN, re.IGNORECASE)
# 20260304120035123, as TiddlyWiki writes a time, or the same in seconds, as MediaWiki does.
_COMPACT_TIME = re.compile(rb"(?<![\w.])(20\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d{3})?(?!\w)")
_TYPED_SECRET = re.compile(r"(?i)pass|pwd|otp")
_ID = re.compile(f"{PATTERN_BY_KIND['uuid']}|{PATTERN_BY_KIND['id']}".encode())


class PageRequest(NamedTuple):
    request: Request
    """As it would be stored, with its secrets masked."""
    key: bytes
    secrets: list[SecretField]
    sent: Request
    """As the page sent it."""

    @property
    def label(self) -> str:
        return f"{self.request.method} {self.request.target}"


class PageMatcher:
    """`started` is where the pages' frozen clock begins. `task` is what the agent was given."""

    def __init__(self, task: bytes, started: float) -> None:
        self._task = task
        self._started = started
        self._opened_at = monotonic()
        self._new_ids: dict[bytes, bytes] = {}
        self._recent_replies: deque[bytes] = deque(maxlen=_MAX_RECENT_REPLIES)

    def note_served(self, call: Call) -> None:
        if call.reply:
            self.note_received(repr(call.reply.headers).encode() + call.body[:_MAX_REPLY_BYTES])

    def note_received(self, data: bytes) -> None:
        self._recent_replies.append(data)

    def is_same_key(self, pages: RunPages, recorded: bytes, now: bytes) -> bool:
        """Whether two keys differ at most in values that the page invented."""
        return recorded == now or self._find_changes(pages, recorded, now) is not None

    def bind_ids(self, pages: RunPages, recorded: bytes, now: bytes) -> None:
        """Given two keys that are the same, note which ids the page has invented anew."""
        for change in self._find_changes(pages, recorded, now) or ():
            if change.kind in ("uuid", "id"):
                self._new_ids[change.recorded] = change.now

    def with_new_ids(self, recorded: bytes) -> bytes:
        """The length stays, so that a binary message stays whole."""
        if not self._new_ids:
            return recorded
        return _ID.sub(lambda found: self._new_ids.get(found[0], found[0]), recorded)

    def call_with_new_ids(self, call: Call) -> Call:
        if not self._new_ids or not call.reply:
            return call
        headers = tuple(
            (name, self.with_new_ids(value.encode(errors="replace")).decode())
            for name, value in without_headers(call.reply.headers, "content-encoding")
        )
        reply = replace(call.reply, headers=headers, body=b"")
        body = Chunk(body=self.with_new_ids(call.body))
        return dataclasses.replace(call, reply=reply, chunks=[body])

    def has_guessed_ids(self, pages: RunPages, recorded: bytes, now: bytes) -> bool:
        """Given two keys that are the same, whether that rests on an id or a fraction's shape."""
        changes = self._find_changes(pages, recorded, now) or ()
        return any(it.kind in ("uuid", "id") or it.now.startswith(b"=") for it in changes)

    def _find_changes(self, pages: RunPages, recorded: bytes, now: bytes) -> list[Change] | None:
        guesser = self._create_guesser(pages)

        def explain(mismatch: Mismatch, earlier: Sequence[Change]) -> Iterator[Change]:
            changes = guesser.explain(mismatch, earlier, self._was_served)
            # A cache-buster is found with its name.
            return (
                it for it in changes if not pages.actions.has_typed(it.recorded.split(b"=")[-1])
            )

        return find_changes(_spell_times(self.with_new_ids(recorded)), _spell_times(now), explain)

    def compare_secrets(
        self, pages: RunPages, call: RecordedCall, asked: PageRequest
    ) -> dict[str, bool | None]:
        """By name, whether each secret field has its recorded value. None if that is not known."""
        results: dict[str, bool | None] = {}
        if call.is_asset or not asked.secrets:
            return results
        # A header or a cookie that only one side has is for `identity` to judge.
        one_sided = {it.name for it in find_header_secrets(asked.sent)} - list_identity(
            call.request
        )
        for secret in asked.secrets:
            if secret.name not in one_sided and not was_handed_out(secret):
                hashes = pages.imported or pages.hashes
                same = hashes.has_value(call.request.call, secret.text) if hashes else None
                if same is None and "pass" in secret.name.lower():
                    same = _is_typed_password(secret, pages.actions.passwords)
                if results.get(secret.name) is not False:
                    results[secret.name] = same
        return results

    def _create_guesser(self, pages: RunPages) -> ShapeGuesser:
        """Its present covers the given run, and this replay on its pages' frozen clock."""
        run_end = pages.started + (pages.run.summary.seconds or 0)
        now = self._started + monotonic() - self._opened_at
        instants = pages.started, run_end, self._started, now
        present = period(min(instants), max(instants), 0)
        return ShapeGuesser(self._task, present, lambda: [present, period(time(), time(), 0)])

    def _was_served(self, value: bytes) -> bool:
        digits = re.sub(rb"[-T:.]", b"", value)
        forms = {value, digits} if _COMPACT_TIME.fullmatch(digits) else {value}
        return any(form in reply for form in forms for reply in self._recent_replies)


def _spell_times(key: bytes) -> bytes:
    """The key with each time that is only digits in ISO 8601, in which it is known for a time."""

    def spell(time: re.Match[bytes]) -> bytes:
        return b"%b-%b-%bT%b:%b:%b" % time.groups()[:6] + (b"." + time[7] if time[7] else b"")

    return _COMPACT_TIME.sub(spell, key)


def _is_typed_password(secret: SecretField, passwords: set[str]) -> bool | None:
    """With no hashes, the run's effects can still tell. But a page may hash what was typed."""
    text = secret.value.decode(errors="replace")
    if passwords & {text, unquote_plus(text), jsontext.try_loads(f'"{text}"')}:
        return True
    return False if passwords and len(text) < _MIN_HASH_LENGTH else None


def was_handed_out(secret: SecretField) -> bool:
    """Whether it is a form's token, or a token that the page was given in its masked form."""
    if _TYPED_SECRET.search(secret.name):
        return False
    return bool(_FORM_TOKEN.fullmatch(secret.name)) or b"REDACTED" in secret.value


def choose_variants(calls: list[RecordedCall], request: Request) -> list[RecordedCall]:
    """Those whose `Vary` allows this request. Many sites leave it out, so like goes with like."""
    allowed = [call for call in calls if _vary_allows(call, request)]
    is_navigation = roles.is_navigation(request)
    return [call for call in allowed if _was_navigation(call) == is_navigation] or allowed


def _vary_allows(call: RecordedCall, request: Request) -> bool:
    names = varied_headers(call.reply.headers) if call.reply else []
    if not header_value(call.request.headers, "accept"):  # The first release kept no such header.
        return "accept" not in names or _was_navigation(call) or not roles.is_navigation(request)
    return all(_varied_value(call.request, name) == _varied_value(request, name) for name in names)


def _varied_value(request: Request, name: str) -> str:
    value = header_value(request.headers, name)
    if name != "accept":
        return value
    # The rest of the list changes with the browser's version, as does the first kind of image.
    return "image" if value.startswith("image/") else value.partition(",")[0]


def _was_navigation(call: RecordedCall) -> bool:
    if header_value(call.request.headers, "accept") or not call.reply:
        return roles.is_navigation(call.request)
    return "json" not in header_value(call.reply.headers, "content-type")


def find_ids(text: bytes) -> set[bytes]:
    return set(_ID.findall(text))
