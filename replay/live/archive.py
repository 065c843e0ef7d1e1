"""The pages of some runs, and which of them a browser's request means."""

from collections import ChainMap, Counter, deque
from collections.abc import Iterator, Sequence
from time import monotonic
from typing import NamedTuple

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.datamodel.entries import PAGES, Damaged, Request, header
from stillframe._core.evidence.dialects.calls import Call, OpenCalls
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.pages.capture import TOPIC
from stillframe._core.replay import questions
from stillframe._core.replay.moments import Period
from stillframe._core.replay.volatile import Bindings

_NOT_MODIFIED = 304
_RECENT_TEXTS, _LONGEST_TEXT = 100, 1 << 20


class _Place(NamedTuple):
    run: Run
    first: int
    last: int

    def read(self) -> Call:
        calls = OpenCalls()  # A page's entries are written together.
        found = [calls.add(i, self.run.entry(i)) for i in range(self.first, self.last + 1)]
        assert found[0]
        return found[0]


class Pages:
    """Where the pages of one run are, by the text of their request."""

    def __init__(self, run: Run) -> None:
        facts = run.facts(TOPIC)
        self.started = run.header.started or 0.0
        self.taps: set[str] = {fact["tap"] for fact in facts}
        """Those that led to a browser."""
        self.open_before: dict[str, list[str]] = {}
        """By tap, the pages that the run found open."""
        self.places: dict[bytes, list[_Place]] = {}
        were_open = {fact.get("open"): fact["tap"] for fact in facts}
        for call in filter(_is_usable, _page_calls(run) if facts else ()):
            if tap := were_open.get(call.request.call):
                self.open_before.setdefault(tap, []).append(call.request.target)
            place = _Place(run, call.first, call.last)
            self.places.setdefault(_text(call.request), []).append(place)


class Archive:
    """The first run's pages come first. Another's are used only for a request that it lacks."""

    def __init__(self, pool: Sequence[Pages], task: bytes) -> None:
        self.taps = {tap for pages in pool for tap in pages.taps}
        self.open_before, self.started = dict(pool[0].open_before), pool[0].started
        self._task, self._began = task, monotonic()
        self._places = dict(ChainMap(*(pages.places for pages in pool)))
        self._by_path: dict[bytes, list[bytes]] = {}
        for text in dict.fromkeys(text for pages in pool for text in pages.places):
            self._by_path.setdefault(_path(text), []).append(text)
        self._asked: Counter[bytes] = Counter()
        self._served: deque[bytes] = deque(maxlen=_RECENT_TEXTS)

    def __len__(self) -> int:
        return len(self._places)

    def has(self, url: str) -> bool:
        return _text(Request(method="GET", target=url.partition("#")[0])) in self._places

    def find(self, request: Request) -> Call | None:
        """Identical requests get their answers in recorded order, and then the last one again."""
        text = _text(request)
        if not (known := text if text in self._places else next(self._twins(text), None)):
            return None
        places = self._places[known]
        call = places[min(self._asked[known], len(places) - 1)].read()
        self._asked[known] += 1
        if call.reply:
            self._served.append(repr(call.reply.headers).encode() + call.body[:_LONGEST_TEXT])
        return call

    def _twins(self, text: bytes) -> Iterator[bytes]:
        """Requests for the same path that differ only in values which the page invented."""
        for known in sorted(self._by_path.get(_path(text), ()), key=self._asked.__getitem__):
            run = self._places[known][0].run
            then, now = run.header.started or 0.0, self.started + monotonic() - self._began
            moments = then, then + (run.summary.seconds or 0), self.started, now
            period = Period(min(moments), max(moments), 0)
            bindings = Bindings(period, self._task, {}, strict=False)
            if bindings.shape(known) == bindings.shape(text) and bindings.bind(
                known, text, lambda value: any(value in served for served in self._served)
            ):
                yield known


def _page_calls(run: Run) -> Iterator[Call]:
    calls = OpenCalls()
    for index, entry in enumerate(run.entries()):
        if isinstance(entry, Damaged):
            label = run.header.label
            raise Damage(f"{label} cannot give its pages: {entry.error}. See `stillframe verify`.")
        if (call := calls.add(index, entry)) and call.end and call.request.tap == PAGES:
            yield call


def _is_usable(call: Call) -> bool:
    """A whole reply, or a failure of the network's. Not a load that the browser gave up."""
    if call.reply:
        return not call.broken and call.status != _NOT_MODIFIED
    return call.broken != "Aborted"


def _text(request: Request) -> bytes:
    path, _, rest = questions.of_request(request, None).text.partition(b"\n")
    return b"%b %b\n%b" % (path, header(request.headers, "range").encode(), rest)


def _path(text: bytes) -> bytes:
    return text.partition(b"\n")[0]
