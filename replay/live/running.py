"""Running the agent on a mix of live and recorded taps, into a new run."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from time import monotonic
from urllib.parse import urlsplit

import urllib3
from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import Entry, Exit, Traffic
from stillframe._core.evidence.datamodel.events import Note, to_entry
from stillframe._core.evidence.run import Header, Tap
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.recorder.hooks import Clock
from stillframe._core.recorder.pages.joining import LAUNCHED
from stillframe._core.recorder.process import run_agent
from stillframe._core.recorder.recording import Recording, Scrubber
from stillframe._core.recorder.taps import filled
from stillframe._core.replay.differences import Difference
from stillframe._core.replay.divergence import of_misses
from stillframe._core.replay.live.archive import Archive
from stillframe._core.replay.live.frozen import NO_NETWORK, Frozen
from stillframe._core.replay.live.path import Fork, RunPath
from stillframe._core.replay.live.plan import Plan
from stillframe._core.replay.live.switch import Switch
from stillframe._core.replay.player import Player
from stillframe._core.replay.preparing import environment_of, load_tape
from stillframe._core.replay.replaying import AFTER_A_MISS, STALLED

Launcher = Callable[..., AbstractContextManager[str]]
"""Starts a Chromium with the given flags, and yields its DevTools URL."""

_OFF = "Off the recording: "


class LiveReplay(Struct, frozen=True, kw_only=True):
    """What came of a live replay."""

    run: StoredRun
    """The new run. Its header names its parent, and its summary tells the outcome."""
    live: dict[str, str]
    """The host to which each live tap led."""
    frozen: bool
    """Whether it ran on frozen pages."""
    recorded_steps: int
    followed: int
    """How many of those it took too, before its first other effect."""
    fork: Fork | None
    left: str | None
    """Why it is off the recording."""
    differences: Sequence[Difference]
    """From the nearest recorded request to the one that left the recording."""
    error: str | None
    """What failed, if it was the model's server or the browser and not the agent."""
    missing: list[str]
    """What frozen pages asked for in vain, other than documents."""
    notes: list[str]


class LiveReplaying:
    def __init__(self, plan: Plan, archive: Archive | None, scrubber: Scrubber) -> None:
        self._plan, self._scrubber = plan, scrubber
        self._live = plan.models | plan.others
        self._player = Player(scrubber.entry)
        self._browsers = {*archive.taps, LAUNCHED} if archive else set()
        self._switch = Switch(plan, {*plan.others, *self._browsers}, self._player, self._see_play)
        self._clock = Clock(seed=self._switch.index.clock.seed)
        self._frozen = archive and Frozen(archive, self._clock.seed, scrubber.entry, self._leave)
        self._left: str | None = None
        self._last_traffic = monotonic()

    def run(self, store: Store, header: Header, launch: Launcher) -> LiveReplay:
        with ExitStack() as stack:
            taps = tuple(self._tap(tap, stack, launch) for tap in self._plan.run.header.taps)
            header = replace(header, taps=taps)
            recording = Recording(store, header, self._scrubber, self._switch, self._clock)
            self._session = session = stack.enter_context(recording).session
            load_tape(self._player, self._switch.index, session, header.command, header.folder)
            session.log.sinks.append(self._see_traffic)
            if self._frozen:
                session.wrappers.append(self._frozen.joining)
                session.hooks.set_browser_flags(NO_NETWORK)
            over = threading.Event()
            stack.callback(over.set)
            threading.Thread(target=self._watch, args=[over], daemon=True).start()
            command, environment = filled(header.command, session.urls), environment_of(session)
            end = run_agent(command, environment, session.log, session.folder, header.folder)
            over.set()
            recording.services = self._switch.services()
            run = recording.finish(end := self._judged(end))
        if end.ending == "interrupted":
            raise KeyboardInterrupt
        return self._result(run, end, recording.hints)

    def _tap(self, tap: Tap, stack: ExitStack, launch: Launcher) -> Tap:
        if live := self._live.get(tap.name):
            return tap if tap.proxied else replace(tap, url=live.url)
        if tap.name not in self._browsers:
            return tap
        url = stack.enter_context(launch(*NO_NETWORK))
        if urlsplit(tap.url).scheme.startswith("ws"):
            url = _socket_of(url, of_tab="/devtools/page/" in tap.url)
        return replace(tap, url=url)

    def _leave(self, why: str) -> None:
        if self._left is None:
            self._left = why
            self._session.log.add([to_entry(Note(by="stillframe", text=_OFF + why))])

    def _see_play(self) -> None:
        if misses := self._player.misses:
            self._leave(f"{misses[0].tap} has no recorded answer to {misses[0].question.label}.")
        elif step := self._plan.path.skipped(self._switch.serves, self._player.tape.has_seen):
            self._leave(f"the agent left out an effect of step {step}, and made a later one.")

    def _see_traffic(self, entries: Sequence[Entry]) -> None:
        if any(isinstance(entry, Traffic) for entry in entries):
            self._last_traffic = monotonic()

    def _watch(self, over: threading.Event) -> None:
        """An agent that is off the recording has a while to end by itself, as in any replay."""
        since_left, longest_pause = 0, self._switch.index.longest_pause
        while not over.wait(1):
            since_left += self._left is not None
            is_quiet = monotonic() - self._last_traffic > STALLED + 2 * longest_pause
            if is_stalled := is_quiet and self._player.lines and not self._switch.waiting:
                self._leave("the agent waited for something that was not recorded.")
            if is_stalled or since_left > AFTER_A_MISS:
                self._session.log.alarms.put(None)
                return

    def _judged(self, end: Exit) -> Exit:
        """Neither a broken part nor a page that is lacking is held against the model."""
        frozen, model = self._frozen, self._switch.failure
        errors: list[object] = [self._player.failure, frozen and frozen.failure]
        for name, why in frozen.joining.failures.items() if frozen else ():
            errors.append(f"The browser of {name} could not be given the pages: {why}.")
        errors.append(model and not self._left and f"The live model did not answer: {model}.")
        if end.ending == "interrupted":
            return end
        if error := next(filter(None, errors), None):
            return replace(end, ending="aborted", error=str(error))
        if self._left:
            code = None if end.ending == "aborted" else end.code
            return replace(end, ending="off the recording", code=code, error=self._left)
        return end

    def _result(self, run: StoredRun, end: Exit, notes: list[str]) -> LiveReplay:
        path, player = self._plan.path, self._player
        leaving = (e for e in run.events() if isinstance(e, Note) and e.by == "stillframe")
        left_at = next((note.step for note in leaving if note.text.startswith(_OFF)), None)
        fork = path.fork(RunPath(run.events()), left_at)
        misses = of_misses(player.tape, player.misses[:1])
        return LiveReplay(
            run=run,
            live={name: _host(each.url) for name, each in self._live.items()},
            frozen=self._frozen is not None,
            recorded_steps=path.steps,
            followed=fork.step - 1 if fork else path.steps,
            fork=fork,
            left=self._left,
            differences=misses[0].differences if misses else (),
            error=end.error if end.ending == "aborted" else None,
            missing=list(self._frozen.missing) if self._frozen else [],
            notes=notes,
        )


def _host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2] or "its program"


def _socket_of(browser: str, *, of_tab: bool) -> str:
    about = urllib3.request("GET", f"{browser}/json/{'list' if of_tab else 'version'}").json()
    if of_tab:
        tabs = (target for target in about if target["type"] == "page")
        about = next(tabs, None) or urllib3.request("PUT", f"{browser}/json/new").json()
    return str(about["webSocketDebuggerUrl"])
