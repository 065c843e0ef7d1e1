"""Which requests of a live replay the recording answers, and which go to a live model."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import (
    End,
    Reply,
    Request,
    Traffic,
    header,
    without,
)
from stillframe._core.evidence.datamodel.provenance import Service
from stillframe._core.evidence.dialects import models
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.lines import Line
from stillframe._core.recorder.live import LiveLine
from stillframe._core.recorder.provenance import Services
from stillframe._core.recorder.wire.peer import Deliver
from stillframe._core.replay.index import Index
from stillframe._core.replay.live.plan import Plan
from stillframe._core.replay.player import Player


class Switch:
    """Stands in for every tap but the `direct` ones."""

    def __init__(
        self, plan: Plan, direct: Collection[str], player: Player, played: Callable[[], None]
    ) -> None:
        """`played` is called each time that the recording has been asked something."""
        self.plan, self.player, self.played = plan, player, played
        self.waiting: set[object] = set()
        """The lines on which a live model has yet to answer."""
        self.failure = ""
        """Why the last prompt that went live got no answer."""
        self.watcher = Services()
        self._direct = direct
        early = [p for p in plan.path.prompts if p.tap in plan.models and p.step < plan.first_step]
        self.owed = Counter(prompt.tap for prompt in early)
        """By tap, how many prompts the recording has yet to answer."""
        kept, live = {prompt.entry for prompt in early}, {*direct, *plan.models}
        self.index = Index(plan.run, lambda at, request: request.tap not in live or at in kept)

    def serves(self, name: str) -> bool:
        return name not in self._direct

    def connect(self, tap: Tap, deliver: Deliver) -> Line:
        return _Forked(self, tap, deliver)

    def services(self) -> dict[str, Service]:
        urls = self.plan.models.items()
        return self.watcher.describe({name: Tap(name=name, url=live.url) for name, live in urls})


class _Forked:
    """Each call on it goes one way or the other."""

    def __init__(self, switch: Switch, tap: Tap, deliver: Deliver) -> None:
        self._switch, self._tap, self._deliver = switch, tap, deliver
        self._model = switch.plan.models.get(tap.name)
        self._recorded = switch.player.connect(tap, deliver)
        self._live: Line | None = None
        self._current: Line = self._recorded
        self._is_prompt = False

    def send(self, entries: Sequence[Traffic]) -> None:
        if self._model and isinstance(request := entries[0], Request):
            entries = [self._route(request)]
        elif isinstance(entries[-1], End):
            self._switch.waiting.discard(self)
        self._current.send(entries)
        if self._current is self._recorded:
            self._switch.played()

    def pause(self, paused: bool) -> None:
        self._current.pause(paused)

    def close(self) -> None:
        self._switch.waiting.discard(self)
        for line in filter(None, (self._recorded, self._live)):
            line.close()

    def _route(self, request: Request) -> Request:
        switch, tap, model = self._switch, self._tap, self._model
        assert model
        self._is_prompt = _is_prompt(request)
        if self._is_prompt and switch.owed[tap.name]:
            switch.owed[tap.name] -= 1
            self._current = self._recorded
            old = next(each for each in switch.plan.run.header.taps if each.name == tap.name)
            rest = request.target.removeprefix(_base(tap))
            return replace(request, target=_base(old) + rest) if rest != request.target else request
        # A proxied agent names the vendor's host, which the line then treats as a tap's address.
        address = header(request.headers, "host") if tap.proxied else tap.address
        far = Tap(name=tap.name, url=model.url, address=address)
        self._current = self._live = self._live or LiveLine(far, self._from_model)
        if self._is_prompt and model.model:
            request = _asking_for(model.model, request)
        switch.waiting.add(self)
        switch.watcher([request])
        return request

    def _from_model(self, entries: Sequence[Traffic]) -> None:
        switch = self._switch
        for entry in entries if self in switch.waiting else ():
            if isinstance(entry, Reply) and self._is_prompt:
                switch.failure = f"{entry.status} {entry.reason}" if entry.status >= 400 else ""
            elif isinstance(entry, End):
                switch.waiting.discard(self)
                switch.failure = (self._is_prompt and entry.error) or switch.failure
        self._deliver(entries)


def _base(tap: Tap) -> str:
    return urlsplit(tap.url).path.rstrip("/")


def _is_prompt(request: Request) -> bool:
    with suppress(Exception):  # As when events are read: what no dialect can read is no prompt.
        return models.asked(Call(request, 0, 0, 0)) is not None
    return False


def _asking_for(model: str, request: Request) -> Request:
    fields = jsontext.loads(decompress(request.body, request.headers))
    body = jsontext.dumps(fields | {"model": model}).encode()
    headers = without(request.headers, "content-length", "content-encoding", "transfer-encoding")
    return replace(request, body=body, headers=(*headers, ("Content-Length", str(len(body)))))
