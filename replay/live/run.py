"""Running a live replay: the agent on a mix of live and recorded taps, stored as a new run."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.analysis.attempts import stated_attempt
from stillframe._core.evidence.analysis.comparable import comparable_events
from stillframe._core.evidence.base import http
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.datamodel.events import Note, to_entry
from stillframe._core.evidence.run import Header, Summary, Tap
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.recorder.alarms import AlarmQueue
from stillframe._core.recorder.capture.launches import LAUNCHED_BROWSER_TAP, find_browser_owner
from stillframe._core.recorder.capture.plan import plan_replay
from stillframe._core.recorder.environment import AgentEnvironment
from stillframe._core.recorder.process.run import run_agent
from stillframe._core.recorder.recording import CredentialFilter, Recording
from stillframe._core.recorder.taps.config import expand_tap_names, host_and_port
from stillframe._core.replay.differences import Difference
from stillframe._core.replay.divergence import explain_misses, format_nonce_flags
from stillframe._core.replay.folders import find_code_elsewhere
from stillframe._core.replay.live.archive import PageArchive
from stillframe._core.replay.live.fill import PageFiller
from stillframe._core.replay.live.frozen_pages import NO_NETWORK_FLAGS, FrozenPages
from stillframe._core.replay.live.gaps import Gaps
from stillframe._core.replay.live.path import Fork, RunPath
from stillframe._core.replay.live.plan import LivePlan
from stillframe._core.replay.live.router import LiveRouter, index_replayed_calls
from stillframe._core.replay.match.index import TrafficIndex
from stillframe._core.replay.options import ReplayOptions
from stillframe._core.replay.result.checks import describe_lost_checks
from stillframe._core.replay.setup import (
    TRUSTED_ORIGINS,
    ReplayedCommand,
    create_server,
    replay_variables,
)
from stillframe._core.replay.watchdog import Watchdog

ChromiumLauncher = Callable[..., AbstractContextManager[str]]
"""Starts a Chromium with the given flags, and yields its DevTools URL."""

_OFF_RECORDING_PREFIX = "Off the recording: "
_UNCHECKED_PREFIX = "Not checked: "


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
    """How many of the recorded steps it took too, before its first other effect."""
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
    unchecked: list[str]
    """What is no part of the verdict: lost checks of the parent, and values not compared."""
    ran_from: list[str]
    """Where the agent's own code ran from, if that is not the source in the current folder."""
    unmade_writes: Sequence[str] = ()
    """On frozen pages, the writes of the recording that this run did not get to."""
    filled: Sequence[str] = ()
    """The requests that were answered from the live site, with `fill`."""


def run_live_replay(
    plan: LivePlan,
    archive: PageArchive | None,
    store: Store,
    header: Header,
    scrubber: CredentialFilter,
    launch_chromium: ChromiumLauncher,
    options: ReplayOptions,
    fill_sites: Collection[str] = (),
) -> LiveReplay:
    """Run the command of the new run's `header`. With an archive, it runs on frozen pages.

    Of the options, only `ignore` and `volatile` apply. Missing pages come from `fill_sites`.
    """
    options = ReplayOptions(any_order=True, ignore=options.ignore, volatile=options.volatile)
    frozen_taps = {*archive.browser_taps, LAUNCHED_BROWSER_TAP} if archive else set()
    direct_taps = {*plan.tools, *frozen_taps}
    if archive:
        # A driver runs as it did, and starts the frozen browser. But an address that somebody
        # else wrote is never used unasked.
        named = () if plan.run.header.origin in TRUSTED_ORIGINS else plan.run.header.taps
        frozen_taps -= archive.starting_taps - {tap.name for tap in named}
    index = index_replayed_calls(plan, direct_taps, options.ignore)
    live_services = plan.models | plan.tools
    with ExitStack() as stack:
        taps = []
        for tap in plan.run.header.taps:
            url = tap.url
            if tap.name in live_services:
                url = tap.url if tap.proxied else live_services[tap.name].url
            elif tap.name in frozen_taps:
                url = _url_like(tap, stack.enter_context(launch_chromium(*NO_NETWORK_FLAGS)))
            taps.append(replace(tap, url=url))
        capture = plan_replay(plan.run)
        launched = capture.recorded.launches if capture.recorded else ()
        redirects = {
            name: stack.enter_context(launch_chromium(*NO_NETWORK_FLAGS))
            for name in frozen_taps & {tap.name for tap in capture.recorded_taps}
            if name not in launched
        }
        environment = stack.enter_context(
            AgentEnvironment(
                taps, replace(capture, redirects=redirects), NO_NETWORK_FLAGS if archive else ()
            )
        )
        replayer = _LiveReplayer(
            plan, archive, index, direct_taps, environment, store, header, scrubber, options
        )
        end, run, hints = replayer.record(fill_sites)
    if end.ending == "interrupted":
        raise KeyboardInterrupt
    return replayer.to_result(end, run, hints)


class _LiveReplayer:
    """A recording whose backend is a router. The new run begins when this is made."""

    def __init__(
        self,
        plan: LivePlan,
        archive: PageArchive | None,
        index: TrafficIndex,
        direct_taps: set[str],
        environment: AgentEnvironment,
        store: Store,
        header: Header,
        scrubber: CredentialFilter,
        options: ReplayOptions,
    ) -> None:
        self._plan = plan
        self._environment = environment
        self._command = ReplayedCommand(header.command, header.folder)
        self._off_recording_reason: str | None = None
        self._ran_from: list[str] = []
        self._archive = archive
        self._unchecked: list[str] = []
        environment.hooks.ask_for_code_locations()
        self._alarms = AlarmQueue()
        self._server = create_server(index, environment, self._command, scrubber, options)
        self._router = LiveRouter(plan, direct_taps, self._server, self._check_still_on_recording)
        self._watchdog = Watchdog(
            self._alarms,
            index.longest_pause,
            self._server.last_progress,
            has_diverged=lambda: bool(self._off_recording_reason or self._recording.refusals()),
            is_waiting=lambda: self._server.has_open_calls() and not self._router.awaiting_model,
            on_stall=lambda: self._go_off("the agent waited for something that was not recorded."),
        )
        self._pages = None
        if archive:
            archive.gaps.on_leave = self._go_off
            self._pages = FrozenPages(archive, index.clock.seed)
        stated = stated_attempt(plan.run)
        self._recording = Recording(
            store,
            header,
            environment,
            scrubber,
            self._alarms,
            attempt=Attempt(task_id=stated.task_id, task=stated.task),
            backend=self._router,
            clock=index.clock.without_marks(),
            middleware=self._pages.attacher.connect if self._pages else None,
            sinks=[self._watchdog.observe],
        )

    def record(self, fill_sites: Collection[str]) -> tuple[Exit, StoredRun, list[str]]:
        """Run the agent and close the run. Returns how it ended, the run, and its hints."""
        environment = self._environment
        if self._pages and self._archive and fill_sites:
            self._pages.filler = PageFiller(self._archive, fill_sites, self._recording.log)
        with self._recording:
            with self._watchdog.running():
                end = run_agent(
                    expand_tap_names(self._command.words, environment.urls),
                    replay_variables(environment),
                    self._recording.log,
                    self._alarms,
                    environment.folder,
                    self._recording.start_agent,
                    self._command.cwd,
                    self._plan.run,
                )
            imported = environment.hooks.read_code_locations()
            self._ran_from = find_code_elsewhere(self._command.words, self._command.cwd, imported)
            for refusal in self._recording.refusals():
                self._go_off(f"the agent {refusal}, which the recording cannot answer for.")
            services = self._router.describe_models()
            end = self._revise_ending(end)
            run, hints = self._recording.finish(end, services, self._review)
        return end, run, hints

    def to_result(self, end: Exit, run: StoredRun, hints: list[str]) -> LiveReplay:
        path = RunPath(comparable_events(self._plan.run, run))
        new_path = RunPath(comparable_events(run, self._plan.run))
        fork = path.find_fork(new_path, _find_off_recording_step(run))
        misses = explain_misses(self._server.matcher, self._server.misses[:1])
        ignore = self._server.matcher.index.rules.ignore
        if self._archive:
            ignore.add_met(self._archive.ignore)
        services = (self._plan.models | self._plan.tools).items()
        return LiveReplay(
            run=run,
            live={name: host_and_port(live.url) or "its program" for name, live in services},
            frozen=self._pages is not None,
            recorded_steps=path.step_count,
            followed=fork.step - 1 if fork else path.step_count,
            fork=fork,
            left=self._off_recording_reason,
            differences=misses[0].differences if misses else (),
            error=end.error if end.ending == "aborted" else None,
            missing=list(self._archive.gaps.missing) if self._archive else [],
            notes=[*hints, *ignore.describe(), *format_nonce_flags(misses)],
            unchecked=self._unchecked,
            ran_from=self._ran_from,
            filled=self._pages.filler.filled if self._pages and self._pages.filler else [],
            unmade_writes=self._archive.unmade_writes() if self._archive else [],
        )

    def _review(self, end: Exit, summary: Summary) -> Exit:
        """Note in the run what was not checked, and hold no gap in the pages against the model."""
        made = {(check.by, check.name) for check in summary.checks}
        lost = [it for it in self._plan.run.summary.checks if (it.by, it.name) not in made]
        gaps = self._archive.gaps if self._archive else Gaps()
        if self._archive and self._pages:
            attached = self._pages.attacher.attached_taps
            frozen = {find_browser_owner(name) or name for name in attached}
            for name in sorted(self._archive.starting_taps - frozen):
                gaps.doubt(f"whether {name} used a live browser. It started no frozen one.")
        self._unchecked = [*describe_lost_checks(lost), *gaps.unchecked]
        for text in self._unchecked:
            self._recording.log.add(
                [to_entry(Note(by="stillframe", text=_UNCHECKED_PREFIX + text))]
            )
        reason = gaps.off_recording_reason(has_passed=bool(summary.passed))
        if reason and end.ending in ("exited", "killed"):
            self._go_off(reason)
            return replace(end, ending="off the recording", error=reason)
        return end

    def _go_off(self, reason: str) -> None:
        """Note that the agent is off the recording. Only the first reason is kept."""
        if self._off_recording_reason is None:
            self._off_recording_reason = reason
            note = Note(by="stillframe", text=_OFF_RECORDING_PREFIX + reason)
            self._recording.log.add([to_entry(note)])

    def _check_still_on_recording(self) -> None:
        if self._server.misses:
            miss = self._server.misses[0]
            self._go_off(f"{miss.tap} has no recorded answer to {miss.key.label}.")
            return
        was_requested = self._server.matcher.is_consumed
        if step := self._plan.path.find_skipped_step(self._router.serves, was_requested):
            self._go_off(f"the agent left out an effect of step {step}, and made a later one.")

    def _revise_ending(self, end: Exit) -> Exit:
        """Neither a failed service nor a page that is lacking is held against the model."""
        if end.ending == "interrupted":
            return end
        if error := next(self._find_failures(), None):
            return replace(end, ending="aborted", error=error)
        if reason := self._off_recording_reason:
            code = None if end.ending == "aborted" else end.code
            return replace(end, ending="off the recording", code=code, error=reason)
        return end

    def _find_failures(self) -> Iterator[str]:
        """What went wrong that is not the agent's doing."""
        if self._server.failure:
            yield str(self._server.failure)
        if self._pages:
            if self._pages.failure:
                yield str(self._pages.failure)
            for name, reason in self._pages.attacher.failures.items():
                yield f"The browser of {name} could not be given the pages: {reason}."
        if self._router.model_error and not self._off_recording_reason:
            yield f"The live model did not answer: {self._router.model_error}."


def _find_off_recording_step(run: StoredRun) -> int | None:
    notes = (event for event in run.events() if isinstance(event, Note))
    for note in notes:
        if note.by == "stillframe" and note.text.startswith(_OFF_RECORDING_PREFIX):
            return note.step
    return None


def _url_like(tap: Tap, browser_url: str) -> str:
    """A new browser's URL of the kind that the tap had: HTTP, its WebSocket, or that of a tab."""

    def request(method: str, path: str) -> Any:
        client = http.client(browser_url, use_proxy=False)
        return client.request(method, browser_url + path, timeout=3, retries=3).json()

    if not urlsplit(tap.url).scheme.startswith("ws"):
        return browser_url
    if "/devtools/page/" in tap.url:
        tabs = [target for target in request("GET", "/json/list") if target["type"] == "page"]
        target = tabs[0] if tabs else request("PUT", "/json/new")
    else:
        target = request("GET", "/json/version")
    return str(target["webSocketDebuggerUrl"])
