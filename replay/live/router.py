"""Routing each request of a live replay either to the recording or to a live model."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from urllib.parse import urlsplit

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import (
    End,
    Reply,
    Request,
    Traffic,
    header_value,
    without_headers,
)
from stillframe._core.evidence.datamodel.provenance import Service
from stillframe._core.evidence.dialects.models.base import read
from stillframe._core.evidence.dialects.models.base.dialect import fill_model
from stillframe._core.evidence.dialects.models.base.registry import model_dialects
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.provenance import ServiceObserver
from stillframe._core.recorder.taps.upstream import LiveUpstream, Upstream
from stillframe._core.recorder.taps.wire.peer import Deliver
from stillframe._core.replay.live.path import EventPosition
from stillframe._core.replay.live.plan import LivePlan, LiveService
from stillframe._core.replay.match.index import TrafficIndex
from stillframe._core.replay.server import ReplayServer


def index_replayed_calls(
    plan: LivePlan, direct_taps: Collection[str], ignore: Sequence[str]
) -> TrafficIndex:
    """An index of only those calls that the recording is to answer."""
    live_taps = {*direct_taps, *plan.models}
    prompts = {prompt.entry for prompt in _replayed_prompts(plan)}
    return TrafficIndex(
        plan.run,
        lambda index, request: request.tap not in live_taps or index in prompts,
        ignore=ignore,
    )


def _replayed_prompts(plan: LivePlan) -> list[EventPosition]:
    """The prompts to live models that come before the step at which those go live."""
    prompts = (prompt for prompt in plan.path.prompts if prompt.tap in plan.models)
    return [prompt for prompt in prompts if prompt.step < plan.first_step]


class LiveRouter:
    """A backend for every tap but `direct_taps`, which the session connects live by itself.

    `on_replayed` is called each time that the agent has sent something to the recording.
    """

    def __init__(
        self,
        plan: LivePlan,
        direct_taps: Collection[str],
        server: ReplayServer,
        on_replayed: Callable[[], None],
    ) -> None:
        self.plan = plan
        self.server = server
        self.on_replayed = on_replayed
        self.awaiting_model: set[Upstream] = set()
        """The connections on which a live model has yet to answer."""
        self.model_error = ""
        """Why the last prompt that went live got no answer."""
        self._direct_taps = direct_taps
        self._prompts_left = Counter(prompt.tap for prompt in _replayed_prompts(plan))
        self._services = ServiceObserver()

    async def run(self) -> None:
        await self.server.run()

    def serves(self, tap_name: str) -> bool:
        return tap_name not in self._direct_taps

    def connect(self, tap: Tap, deliver: Deliver) -> Upstream:
        return _RoutedUpstream(self, tap, deliver)

    def is_exhausted(self, tap_name: str) -> bool:
        return tap_name not in self.plan.models and self.server.is_exhausted(tap_name)

    def has_quit(self, tap_name: str) -> bool:
        return self.server.has_quit(tap_name)

    def find_target(self, tap_name: str, prefix: str) -> str | None:
        return self.server.find_target(tap_name, prefix)

    def describe_models(self) -> dict[str, Service]:
        """The provenance of the live models that were asked, by tap."""
        taps = {name: Tap(name=name, url=model.url) for name, model in self.plan.models.items()}
        return self._services.describe(taps)

    # The rest is for the upstreams.

    def take_recorded_prompt(self, tap_name: str) -> bool:
        """Whether the recording is to answer this tap's next prompt. If so, that one is counted."""
        if not self._prompts_left[tap_name]:
            return False
        self._prompts_left[tap_name] -= 1
        return True

    def note_live_request(self, upstream: Upstream, request: Request) -> None:
        self.awaiting_model.add(upstream)
        self._services([request])

    def note_model_answer(self, entry: Traffic) -> None:
        """Keep `model_error` up to date, given an entry of a live model's answer to a prompt."""
        if isinstance(entry, Reply):
            self.model_error = f"{entry.status} {entry.reason}" if entry.status >= 400 else ""
        elif isinstance(entry, End) and entry.error:
            self.model_error = entry.error


class _RoutedUpstream:
    """One connection of the agent's. Each call on it goes to the recording or to the model."""

    def __init__(self, router: LiveRouter, tap: Tap, deliver: Deliver) -> None:
        self._router = router
        self._tap = tap
        self._deliver = deliver
        self._model = router.plan.models.get(tap.name)
        self._recorded = router.server.connect(tap, deliver)
        self._live: Upstream | None = None
        self._current: Upstream = self._recorded
        self._call_is_prompt = False

    def send(self, entries: Sequence[Traffic]) -> None:
        first = entries[0]
        if self._model and isinstance(first, Request):
            entries = [self._route(first, self._model)]
        elif isinstance(entries[-1], End):
            self._router.awaiting_model.discard(self)
        self._current.send(entries)
        if self._current is self._recorded:
            self._router.on_replayed()

    def set_paused(self, paused: bool) -> None:
        self._current.set_paused(paused)

    def close(self) -> None:
        self._router.awaiting_model.discard(self)
        self._recorded.close()
        if self._live:
            self._live.close()

    def _route(self, request: Request, model: LiveService) -> Request:
        """Choose the upstream for a call, and return the request as that one needs it."""
        tap = self._tap
        self._call_is_prompt = read.is_prompt(request)
        if self._call_is_prompt and self._router.take_recorded_prompt(tap.name):
            self._current = self._recorded
            return self._with_recorded_path(request)
        if self._live is None:
            # A proxied agent names the vendor's host, which is then rewritten as a tap's would be.
            address = header_value(request.headers, "host") if tap.proxied else tap.address
            live_tap = Tap(name=tap.name, url=model.url, address=address)
            self._live = LiveUpstream(live_tap, self._receive_from_model)
        self._current = self._live
        if self._call_is_prompt and model.model:
            request = _with_model_name(request, model.model)
        self._router.note_live_request(self, request)
        return request

    def _with_recorded_path(self, request: Request) -> Request:
        """The agent was given the live URL, whose path may not be the recorded one."""
        recorded_taps = self._router.plan.run.taps()
        recorded_tap = next(tap for tap in recorded_taps if tap.name == self._tap.name)
        rest = request.target.removeprefix(_base_path(self._tap))
        if rest == request.target:
            return request
        return replace(request, target=_base_path(recorded_tap) + rest)

    def _receive_from_model(self, entries: Sequence[Traffic]) -> None:
        router = self._router
        if self in router.awaiting_model:
            for entry in entries:
                if self._call_is_prompt:
                    router.note_model_answer(entry)
                if isinstance(entry, End):
                    router.awaiting_model.discard(self)
        self._deliver(entries)


def _base_path(tap: Tap) -> str:
    return urlsplit(tap.url).path.rstrip("/")


def _with_model_name(request: Request, model: str) -> Request:
    path, mark, query = request.target.partition("?")
    for route, match in model_dialects(plugins=True).match(path):
        if match.model:
            return replace(
                request, target=match.base + fill_model(route.ending, model) + mark + query
            )
    fields = jsontext.loads(decompress(request.body, request.headers))
    body = jsontext.dumps(fields | {"model": model}).encode()
    headers = without_headers(
        request.headers, "content-length", "content-encoding", "transfer-encoding"
    )
    return replace(request, body=body, headers=(*headers, ("Content-Length", str(len(body)))))
