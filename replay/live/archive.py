"""The page archive: what some runs' browsers loaded, and which of it answers a new request."""

from collections import ChainMap, Counter, deque
from collections.abc import Iterator, Sequence
from functools import partial
from time import monotonic, time
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.datamodel.entries import PAGES, Damaged, Request, header_value
from stillframe._core.evidence.dialects.calls import Call, OpenCalls
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.pages.capture import PAGES_TOPIC
from stillframe._core.redact.capture.credentials import without_credentials
from stillframe._core.replay.match.request_key import http_key
from stillframe._core.replay.match.values.align import find_changes
from stillframe._core.replay.match.values.shapes import ShapeGuesser, period

_NOT_MODIFIED = 304
# How much of what was served is searched, to tell a value that a page was given from its own.
_MAX_RECENT_REPLIES = 100
_MAX_REPLY_BYTES = 1 << 20


class _StoredCall(NamedTuple):
    """Where a call's entries are. Those of a page are written together."""

    run: Run
    first_entry: int
    last_entry: int

    def read(self) -> Call:
        calls = OpenCalls()
        call = calls.add(self.first_entry, self.run.entry(self.first_entry))
        assert call
        for index in range(self.first_entry + 1, self.last_entry + 1):
            calls.add(index, self.run.entry(index))
        return call


class RunPages:
    """An index of the pages that one run captured."""

    def __init__(self, run: Run) -> None:
        facts = run.facts(PAGES_TOPIC)
        self.started = run.header.started or 0.0
        self.browser_taps: set[str] = {fact["tap"] for fact in facts}
        self.initial_urls: dict[str, list[str]] = {}
        """By tap, the pages that were open when the run began."""
        self.calls_by_key: dict[bytes, list[_StoredCall]] = {}
        if not facts:
            return
        tap_by_initial_call = {fact.get("open"): fact["tap"] for fact in facts}
        for call in filter(_is_usable, _read_page_calls(run)):
            if tap := tap_by_initial_call.get(call.request.call):
                self.initial_urls.setdefault(tap, []).append(call.request.target)
            stored = _StoredCall(run, call.first_entry, call.last_entry)
            self.calls_by_key.setdefault(_page_key(call.request), []).append(stored)


class PageArchive:
    """The first run's pages come first. Another's are used only for a request that it lacks."""

    def __init__(self, runs: Sequence[RunPages], task: bytes) -> None:
        self.browser_taps = {tap for pages in runs for tap in pages.browser_taps}
        self.initial_urls = runs[0].initial_urls
        self.started = runs[0].started
        self._task = task
        self._opened_at = monotonic()
        self._calls_by_key = dict(ChainMap(*(pages.calls_by_key for pages in runs)))
        self._keys_by_path: dict[bytes, list[bytes]] = {}
        for key in dict.fromkeys(key for pages in runs for key in pages.calls_by_key):
            self._keys_by_path.setdefault(_path_of(key), []).append(key)
        self._times_served: Counter[bytes] = Counter()
        self._recent_replies: deque[bytes] = deque(maxlen=_MAX_RECENT_REPLIES)

    def is_empty(self) -> bool:
        return not self._calls_by_key

    def has(self, url: str) -> bool:
        return _page_key(Request(method="GET", target=url.partition("#")[0])) in self._calls_by_key

    def take_call(self, request: Request) -> Call | None:
        """Identical requests get their calls in recorded order, and then the last one again."""
        key = self._match_key(_page_key(request))
        if key is None:
            return None
        calls = self._calls_by_key[key]
        call = calls[min(self._times_served[key], len(calls) - 1)].read()
        self._times_served[key] += 1
        if call.reply:
            headers = repr(call.reply.headers).encode()
            self._recent_replies.append(headers + call.body[:_MAX_REPLY_BYTES])
        return call

    def _match_key(self, key: bytes) -> bytes | None:
        """The key itself, or one for the same path that differs only in volatile values."""
        if key in self._calls_by_key:
            return key
        same_path = self._keys_by_path.get(_path_of(key), ())
        for recorded in sorted(same_path, key=lambda recorded: self._times_served[recorded]):
            guesser = self._create_guesser(self._calls_by_key[recorded][0].run)
            if find_changes(recorded, key, partial(guesser.explain, was_seen=self._was_served)):
                return recorded
        return None

    def _create_guesser(self, run: Run) -> ShapeGuesser:
        """Its present covers the given run, and this replay on its pages' frozen clock."""
        run_start = run.header.started or 0.0
        run_end = run_start + (run.summary.seconds or 0)
        now = self.started + monotonic() - self._opened_at
        instants = run_start, run_end, self.started, now
        present = period(min(instants), max(instants), 0)
        return ShapeGuesser(self._task, present, lambda: [present, period(time(), time(), 0)])

    def _was_served(self, value: bytes) -> bool:
        return any(value in reply for reply in self._recent_replies)


def _read_page_calls(run: Run) -> Iterator[Call]:
    calls = OpenCalls()
    for index, entry in enumerate(run.entries()):
        if isinstance(entry, Damaged):
            label = run.header.label
            raise Damage(f"{label} cannot give its pages: {entry.error}. See `stillframe verify`.")
        call = calls.add(index, entry)
        if call and call.end and call.request.tap == PAGES:
            yield call


def _is_usable(call: Call) -> bool:
    """Whether it has a whole reply or a network error, and is not a load that was given up."""
    if call.reply:
        return not call.error and call.status != _NOT_MODIFIED
    return call.error != "Aborted"


def _page_key(request: Request) -> bytes:
    """The request's key, with its Range header on the first line."""
    # The first release stored some credentials in clear that are masked in new requests.
    request = replace(request, target=without_credentials(request.target))
    path, _, rest = http_key(request, None).text.partition(b"\n")
    return b"%b %b\n%b" % (path, header_value(request.headers, "range").encode(), rest)


def _path_of(key: bytes) -> bytes:
    return key.partition(b"\n")[0]
