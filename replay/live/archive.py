"""The page archive: the one place that answers a frozen page, and knows what it could not answer.

A site is the list of writes made so far. A reply is served only in the state in which it was
recorded, and a write only moves the site to a state that was recorded.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.entries import Entry, Request
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.recorder.pages.credentials import find_secret_fields, mask_page_request
from stillframe._core.replay.live import roles
from stillframe._core.replay.live.gaps import Gaps, describe_other_values, has_unseen_file
from stillframe._core.replay.live.identity import find_one_sided
from stillframe._core.replay.live.page_index import (
    RecordedCall,
    RecordedWrite,
    RunPages,
    page_key,
    path_of,
)
from stillframe._core.replay.live.page_match import (
    PageMatcher,
    PageRequest,
    choose_variants,
)
from stillframe._core.replay.live.roles import Role
from stillframe._core.replay.live.site_state import Track, lay_tracks, origin_of, replaces

__all__ = ["Miss", "PageArchive", "RunPages"]

# A page's scripts send requests side by side, which may come in another order than they did.
_RACE_SECONDS = 1.0
_MAX_WAIT_SECONDS = 3.0
_IDLE_KINDS = "Prefetch", "Manifest", "CSPViolationReport"


class Miss(NamedTuple):
    """A request that the archive cannot answer in the current state."""

    request: Request
    reason: str
    """A whole sentence."""
    is_write: bool = False
    can_fill: bool = False
    """Whether the live site can answer: it is a GET, and the state is as the recording left it."""


class PageArchive:
    """The first run's pages come first. Another's are used only for a request that it lacks.

    Requests are given as the page sent them. `scrub` masks them as they were when recorded.
    """

    def __init__(
        self,
        runs: Sequence[RunPages],
        task: bytes,
        scrub: Callable[[Entry], Entry] = lambda entry: entry,
    ) -> None:
        self.browser_taps = {tap for pages in runs for tap in pages.browser_taps}
        self.starting_taps = {tap for pages in runs for tap in pages.starting_taps}
        self.tracks = lay_tracks(runs)
        self.own = origin_of(self.tracks[0])
        """The run that is being replayed."""
        self.initial_urls = self.own.pages.initial_urls
        self.started = self.own.pages.started
        self.ignore = self.own.pages.ignore
        self.gaps = Gaps()
        self.matcher = PageMatcher(task, self.started)
        self.on_write: list[Callable[[], None]] = []
        """Each is called when the state has changed."""
        self._scrub = scrub
        self._times_served: Counter[RecordedCall] = Counter()
        self._added: dict[bytes, list[Call]] = {}
        self._progress = asyncio.Event()

    def is_empty(self) -> bool:
        return not any(track.pages.calls for track in self.tracks)

    def has(self, url: str) -> bool:
        """Whether a page was recorded, in whichever state."""
        key = self._key_of(Request(method="GET", target=url.partition("#")[0]))
        return any(key in track.pages.calls_by_path.get(path_of(key), ()) for track in self.tracks)

    async def answer(self, request: Request) -> Call | Miss:
        """As `take_call`, but a script's request first waits for those that it has overtaken."""
        await self.wait_for_turn(request)
        return self.take_call(request)

    def take_call(self, request: Request) -> Call | Miss:
        """The reply in the current state, which a write changes. Give a Miss to `note_miss`."""
        asked = self.prepare(request)
        return self.read_found(asked, self.take_recorded(asked))

    def read_found(
        self, asked: PageRequest, found: tuple[Track, RecordedCall] | Miss
    ) -> Call | Miss:
        """The whole call for what `take_recorded` gave."""
        if isinstance(found, Miss):
            added = self._added.get(asked.key)
            return added[-1] if added and found.can_fill else found
        track, recorded = found
        if recorded.role is Role.WRITE:
            self.matcher.bind_ids(track.pages, recorded.key, asked.key)
        call = recorded.read()
        if not recorded.is_asset:  # A page looks for the ids that it gave to what it has made.
            call = self.matcher.call_with_new_ids(call)
        self.matcher.note_served(call)
        return call

    def note_miss(self, miss: Miss, *, is_page: bool = False, kind: str = "") -> None:
        """Record that a request went unanswered. `kind` is DevTools' type of resource.

        `is_page` says that it is a document which the agent went to.
        """
        request = miss.request
        if miss.is_write and not is_page and roles.overwrites(request):
            self.gaps.unsettled[self._key_of(request)] = miss.reason
        elif is_page or miss.is_write:
            self.gaps.leave(miss.reason)
            return
        is_idle = kind in _IDLE_KINDS or self.own.pages.cannot_matter(request)
        self.gaps.lack(f"{request.method} {request.target}", None if is_idle else miss.reason)

    def add(self, call: Call) -> None:
        """Add a reply from the live site, for a Miss that `can_fill`."""
        self._added.setdefault(self.prepare(call.request).key, []).append(call)
        self.matcher.note_served(call)

    def move_to(self, entry: int) -> None:
        """Put the site in the state that it had just before an entry of the replayed run."""
        for track in self.tracks:
            track.made = 0 if track.follows else None
        self.own.made = self.own.pages.state_at(entry - 1)
        self._times_served.clear()
        self.gaps.unsettled.clear()

    def unmade_writes(self) -> list[str]:
        """The recorded writes that the replay did not get to, if it made no others."""
        return [write.label for write in self.own.upcoming()]

    # The rest is also for streams.

    def prepare(self, request: Request) -> PageRequest:
        masked = self._scrub(mask_page_request(request))
        assert isinstance(masked, Request)
        secrets = [
            secret
            for secret in find_secret_fields(request)
            if not secret.is_in_url or f"{secret.name}=REDACTED" in masked.target
        ]
        return PageRequest(masked, self._key_of(masked), secrets, request)

    async def wait_for_turn(self, request: Request) -> PageRequest:
        asked = self.prepare(request)
        if not roles.is_navigation(request):
            await self.wait_until(lambda: not self._is_early(asked), _MAX_WAIT_SECONDS)
            await self.wait_until(lambda: not self._has_overtaken_reads(asked), _RACE_SECONDS)
        return asked

    def take_recorded(self, asked: PageRequest) -> tuple[Track, RecordedCall] | Miss:
        """Identical requests get their calls in recorded order, and then the last one again."""
        found = self.make_write(asked) or self._find_read(asked)
        if not found:
            return self._explain_miss(asked)
        track, call = found
        self._times_served[call] += 1
        self._note_unchecked(track, call, asked)
        self._announce_progress()
        return found

    def make_write(self, asked: PageRequest) -> tuple[Track, RecordedCall] | None:
        """If it is the next write of some runs, move on in those, and leave the others."""
        matches = {
            track: self._find_write(track, track.next_writes(), asked) for track in self.tracks
        }
        made = [(track, write) for track, write in matches.items() if write]
        if not made:
            return None
        for track, write in matches.items():
            if write:
                track.made = track.pages.state_at(write.entry)
            elif not track.follows:
                track.made = None
        for key in [key for key in self.gaps.unsettled if replaces(asked.request, asked.key, key)]:
            del self.gaps.unsettled[key]
        self._added.clear()
        self._announce_progress()
        for callback in list(self.on_write):
            callback()
        return made[0][0], made[0][1].call

    def is_later_write(self, asked: PageRequest) -> bool:
        """Whether it is a recorded write, but not yet the next."""
        if any(self._find_write(track, track.next_writes(), asked) for track in self.tracks):
            return False
        return any(self._find_write(track, track.upcoming(), asked) for track in self.tracks)

    async def wait_until(self, is_ready: Callable[[], bool], seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not is_ready():
                    await self._progress.wait()

    def _key_of(self, request: Request) -> bytes:
        return page_key(request, self.ignore)

    def _announce_progress(self) -> None:
        self._progress.set()
        self._progress = asyncio.Event()

    def _find_write(
        self, track: Track, writes: Sequence[RecordedWrite], asked: PageRequest
    ) -> RecordedWrite | None:
        for write in writes:
            if (
                path_of(write.key) == path_of(asked.key)
                and self.matcher.is_same_key(track.pages, write.key, asked.key)
                and (write.is_message or not self._other_secrets(track, write.call, asked))
            ):
                return write
        return None

    def _find_read(self, asked: PageRequest) -> tuple[Track, RecordedCall] | None:
        for track, recorded in self._recorded_as(asked):
            calls = [call for call in recorded if call.role is Role.READ]
            if self.gaps.unsettled:
                calls = [call for call in calls if call.is_asset]
            if any(call.is_asset for call in calls):  # The browser may have given up on it once.
                calls = [call for call in calls if call.reply]
            calls = (track.current(calls) or self._find_overtaken(track, calls)) if calls else []
            calls = calls or [it for it in recorded if it.role in (Role.UPKEEP, Role.REPORT)]
            calls = calls or self._repeated_write(track, recorded)
            if calls:
                return track, next((it for it in calls if not self._times_served[it]), calls[-1])
        if self.own.pages.role_of(asked.request) is Role.UPKEEP:
            for track in self.tracks:
                for calls in track.pages.calls_by_path.get(path_of(asked.key), {}).values():
                    if calls[-1].role is Role.UPKEEP:
                        return track, calls[-1]
        return None

    def _find_overtaken(self, track: Track, calls: list[RecordedCall]) -> list[RecordedCall]:
        """A read that comes late, after writes that a loading page has made by itself."""
        pages, state = track.pages, track.state or 0
        return [
            call
            for call in calls
            if call.state < state
            and not (self._times_served[call] or roles.is_navigation(call.request))
            and all(map(pages.is_made_on_load, pages.writes[call.state : state]))
            and not pages.actions.has_acted_between(call.entries[0], pages.writes[state - 1].entry)
        ]

    def _repeated_write(self, track: Track, calls: list[RecordedCall]) -> list[RecordedCall]:
        """The last write changes nothing if it is made again and overwrites itself."""
        last = track.pages.writes[track.made - 1] if track.made else None
        is_repeat = last and last.call in calls and roles.overwrites(last.call.request)
        return [last.call] if last and is_repeat and not self.gaps.unsettled else []

    def _recorded_as(self, asked: PageRequest) -> Iterator[tuple[Track, list[RecordedCall]]]:
        """The calls that are this request, in any state. Exact ones come first."""
        same_path = [
            (track, calls)
            for track in self.tracks
            for calls in track.pages.calls_by_path.get(path_of(asked.key), {}).values()
        ]
        same_path.sort(
            key=lambda it: 0 if it[1][0].key == asked.key else 1 + self._times_served[it[1][-1]]
        )
        for track, calls in same_path:
            if self.matcher.is_same_key(track.pages, calls[0].key, asked.key):
                same = self._from_same_user(track, calls, asked)
                if variants := choose_variants(same, asked.request):
                    yield track, variants

    def _from_same_user(
        self, track: Track, calls: list[RecordedCall], asked: PageRequest
    ) -> list[RecordedCall]:
        """Those with the same secrets. One that lacks some will do only if no other had them."""
        same = [call for call in calls if not self._other_secrets(track, call, asked)]
        exact = [it for it in same if not find_one_sided(track.pages, it, asked.sent).doubtful]
        return exact or (same if len(same) == len(calls) else [])

    def _other_secrets(self, track: Track, call: RecordedCall, asked: PageRequest) -> list[str]:
        results = self.matcher.compare_secrets(track.pages, call, asked)
        names = [name for name, is_same in results.items() if is_same is False]
        return names + find_one_sided(track.pages, call, asked.sent).decisive

    def _is_early(self, asked: PageRequest) -> bool:
        """Whether it has no answer now, and would have one after more of the recorded writes."""
        if self.is_later_write(asked):
            return True
        if self._find_read(asked):
            return False
        return any(
            call.role is Role.READ and track.made is not None and call.state > track.made
            for track, calls in self._recorded_as(asked)
            for call in calls
        )

    def _has_overtaken_reads(self, asked: PageRequest) -> bool:
        """Whether it is the next write, and reads that came just before it are still to come."""
        track = self.own
        write = self._find_write(track, track.next_writes(), asked)
        return write is not None and any(
            call.state == track.made
            and call.role is Role.READ
            and write.call.time - call.time < _RACE_SECONDS
            and not (call.is_asset or self._times_served[call] or roles.is_navigation(call.request))
            for call in track.pages.calls
        )

    def _note_unchecked(self, track: Track, call: RecordedCall, asked: PageRequest) -> None:
        address = f"{asked.request.method} {asked.request.target.partition('?')[0]}"
        for name, is_same in self.matcher.compare_secrets(track.pages, call, asked).items():
            if is_same is None:
                self.gaps.doubt(
                    f"whether {name!r} in {address} had the recorded value. Only the store that "
                    "recorded the run can tell, and only if this release or a later one did."
                )
        for name in find_one_sided(track.pages, call, asked.sent).doubtful:
            self.gaps.doubt(f"whether the {name} changes a reply. Only one of the runs sent it.")
        if call.role is Role.WRITE and self.matcher.has_guessed_ids(
            track.pages, call.key, asked.key
        ):
            self.gaps.doubt(f"an id or a fraction in {address}, which the page seems to invent.")
        if has_unseen_file(asked.key):
            self.gaps.doubt(f"what the file that {address} uploaded holds.")
        if track.is_offset and not call.is_asset:
            self.gaps.doubt(
                f"whether the site was reset between this run and {track.pages.run.header.label}, "
                "whose pages were used."
            )

    def _explain_miss(self, asked: PageRequest) -> Miss:
        request, label = asked.request, one_line(asked.label, 200)
        recorded = [(track, call) for track, calls in self._recorded_as(asked) for call in calls]
        is_write = self.own.pages.role_of(request) is Role.WRITE
        if is_write or any(call.role is Role.WRITE for _, call in recorded):
            return Miss(request, self._explain_write(asked, bool(recorded)), is_write=True)
        can_fill = request.method == "GET" and self.own.is_at_end and not self.gaps.unsettled
        for track in () if recorded else self.tracks:
            for call in track.pages.calls_by_path.get(path_of(asked.key), {}).get(asked.key, ()):
                if names := self._other_secrets(track, call, asked):
                    reason = f"{label} was recorded with other values: {', '.join(names)}."
                    return Miss(request, reason, can_fill=can_fill)
        if not recorded:
            return Miss(request, f"{asked.label} was never recorded.", can_fill=can_fill)
        track, call = recorded[0]
        if track.made is not None and call.state > track.made:
            when = (
                f"after {track.pages.writes[track.made].label}, a write that this run has not made"
            )
        elif track.state is not None and call.state < track.state:
            when = (
                f"before {track.pages.writes[call.state].label}, a write that may have changed it"
            )
        else:
            when = "on a site with other writes than this run has made"
        return Miss(request, f"{label} was recorded only {when}.", can_fill=can_fill)

    def _explain_write(self, asked: PageRequest, was_recorded: bool) -> str:
        label = one_line(asked.label, 200)
        made = self.own.pages.writes[: self.own.made or 0]
        if was_recorded and self._find_write(self.own, made, asked):
            return f"{label} was sent again, and the recording has no second one at this point."
        if was_recorded:
            return f"{label} was recorded, but not after the writes that this run has made."
        for track in self.tracks:
            for write in track.next_writes():
                if path_of(write.key) == path_of(asked.key):
                    secrets = self._other_secrets(track, write.call, asked)
                    fields = describe_other_values(write.key, asked.key, secrets)
                    return f"{label} was recorded with other values: {fields}."
        return f"{label} was never recorded, and may change the site."
