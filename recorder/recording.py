"""A recording: a session whose entries go into the store, with provenance and telemetry."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple, Protocol, Self

from msgspec.structs import replace

from stillframe._core.evidence.base import config, tool_kinds
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.attempt import ATTEMPT_TOPIC, Attempt
from stillframe._core.evidence.datamodel.capture import (
    CAPTURE_TOPIC,
    NAMED_TAPS_TOPIC,
    Capture,
    gap_note,
)
from stillframe._core.evidence.datamodel.entries import PAGES, Entry, Exit, Facts, Request, Stated
from stillframe._core.evidence.datamodel.events import Note, to_entry
from stillframe._core.evidence.datamodel.launched import ARGUMENTS_TOPIC, DOWNLOAD_TOPIC
from stillframe._core.evidence.datamodel.provenance import Service, as_facts
from stillframe._core.evidence.run import Header, Summary, Tap
from stillframe._core.evidence.step_index.briefs import read_and_cache
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.evidence.store.field_hashes import FieldHashes
from stillframe._core.recorder import device, provenance
from stillframe._core.recorder.alarms import AlarmQueue
from stillframe._core.recorder.downloads import DownloadKeeper
from stillframe._core.recorder.draws.crossed import DRAWN_TOPIC, DrawFinder
from stillframe._core.recorder.environment import AgentEnvironment
from stillframe._core.recorder.gateway import CaptureReport
from stillframe._core.recorder.hints import HintCollector
from stillframe._core.recorder.log import EntryLog, EntrySink, Stopwatch
from stillframe._core.recorder.output_checks import Judge, OutputChecks
from stillframe._core.recorder.pages.credentials import find_secret_fields, mask_page_request
from stillframe._core.recorder.pages.inspection.inspector import PageInspector
from stillframe._core.recorder.process.clock import CLOCK_TOPIC, RecordedClock
from stillframe._core.recorder.process.run import Process, run_agent
from stillframe._core.recorder.session import Session
from stillframe._core.recorder.taps.config import expand_tap_names
from stillframe._core.recorder.taps.upstream import Middleware, ReplayBackend

_TELEMETRY_INTERVAL_SECONDS = 30


class CredentialFilter(Protocol):
    """Takes credentials out of what is about to be stored."""

    def scrub_entry(self, entry: Entry) -> Entry: ...

    def scrub_header(self, header: Header) -> Header: ...


class PageExplorer(Protocol):
    async def observe_paused(self, browser: Any, paused: dict[str, Any]) -> None: ...

    def observe_entries(self, entries: Sequence[Entry]) -> None: ...

    def explore(self, log: EntryLog) -> None: ...


class FinishedRecording(NamedTuple):
    run: StoredRun
    hints: list[str]
    """Why the run may not replay faithfully, and how to mend that."""


class Recording:
    """The run begins when this is made. It is aborted on exit, unless `finish` was called.

    `pages` also captures what Chromium loads, `storage` what it had stored before, and `stills` a
    screenshot at each prompt. A live replay gives a `backend` for the taps that are not live, and
    its own `clock`, `middleware` and `sinks`.
    """

    def __init__(
        self,
        store: Store,
        header: Header,
        environment: AgentEnvironment,
        scrubber: CredentialFilter,
        alarms: AlarmQueue,
        *,
        pages: bool = False,
        storage: bool = False,
        stills: bool = False,
        attempt: Attempt | None = None,
        judge: Judge | None = None,
        backend: ReplayBackend | None = None,
        clock: RecordedClock | None = None,
        middleware: Middleware | None = None,
        sinks: Sequence[EntrySink] = (),
    ) -> None:
        self._store = store
        self._command = header.command
        self._environment = environment
        self._scrubber = scrubber
        self._alarms = alarms
        self._backend = backend
        self._checks = OutputChecks(header.patterns, judge)
        self._hints = HintCollector()
        self._downloads = DownloadKeeper(lambda data: scrubber.scrub_entry(Stated(body=data)).body)
        self._services = provenance.ServiceObserver()
        self._provenance = provenance.collect_provenance(header.command)
        self._stopwatch = Stopwatch()
        sinks = [self._write, self._checks.observe, self._services, self._hints.observe, *sinks]
        self.log = EntryLog(sinks, self._stopwatch, alarms)

        if storage and not pages:
            raise BadInput("--storage works only with --pages. Add --pages.")
        self._explorer: PageExplorer | None = None
        self._capture = None
        clock = clock or RecordedClock.for_new_run()
        started = self._stopwatch.wall_start
        folder = self._folder = header.folder or str(Path.cwd())
        header = replace(header, taps=environment.taps, started=started, folder=folder)
        environment.hooks.write_clock(clock, self._stopwatch)
        with ExitStack() as stack:
            self._draw_finder = DrawFinder(environment.hooks.draws)
            stack.callback(self._draw_finder.stop)
            self._writer = stack.enter_context(store.begin(scrubber.scrub_header(header)))
            self._field_hashes = FieldHashes(store.path, self._writer.header.id)
            self.log.add(
                [as_facts(self._provenance), Facts.of(CLOCK_TOPIC, clock), *_tool_kind_facts()]
            )
            if attempt and attempt != Attempt():
                self.log.add([Facts.of(ATTEMPT_TOPIC, attempt)])
            self._log_capture(Capture(passed=environment.plan.passed))
            if not environment.plan.captures_all:
                self.log.add([Facts.of(NAMED_TAPS_TOPIC, {})])
            if pages:
                from stillframe._core.recorder.pages.capture import PageCapture  # Slow to import.

                self._capture = PageCapture(self.log, self._field_hashes, keeps_storage=storage)
                middleware = self._capture.attacher.connect
            environment.has_pages = middleware is not None
            self._inspector = PageInspector(self.log, backend, middleware, stills=stills)
            self._session = stack.enter_context(
                Session(environment, self.log, backend, self._inspector.connect)
            )
            self._telemetry = _TelemetrySampler(self.log, self._stopwatch)
            stack.callback(self._telemetry.stop)
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._cleanup.__exit__(error_type, error, traceback)

    def explore_with(self, explorer: PageExplorer) -> None:
        """Show it the captured pages, and let it add more once the agent has ended."""
        assert self._capture
        self._explorer = explorer
        self._capture.on_paused = explorer.observe_paused
        self.log.add_sink(explorer.observe_entries)

    def run_agent(self) -> FinishedRecording:
        """Run the header's command, and finish with its exit code."""
        environment = self._environment
        command = expand_tap_names(self._command, environment.urls)
        try:
            end = run_agent(
                command,
                environment.variables(),
                self.log,
                self._alarms,
                environment.folder,
                self.start_agent,
            )
        except BadInput:  # It never started, so there is no run, and the name stays free.
            self._store.remove(self.finish(Exit(ending="aborted")).run)
            raise
        return self.finish(end)

    def start_agent(self, command: Sequence[str], start: Callable[[], Process]) -> Process:
        return self._session.gateway.start_agent(command, start)

    def refusals(self) -> list[str]:
        """In a live replay, what the agent was not allowed to do."""
        return self._session.gateway.refusals()

    def finish(
        self,
        end: Exit,
        services: Mapping[str, Service] = {},
        review: Callable[[Exit, Summary], Exit] | None = None,
    ) -> FinishedRecording:
        """Close the run. `services` describes those that were reached through the backend.

        `review` may give another ending, once all the checks have been made.
        """
        end = replace(end, time=self._stopwatch.elapsed())
        self._session.close_taps()
        if self._capture:
            self._capture.close()
        self._telemetry.stop()
        hints = []
        if end.ending != "aborted":
            report = self._session.gateway.report(self._command)
            report.gaps.extend([*self._hints.gaps, *self._downloads.gaps])
            hints = list(self._collect_hints())
            self._log_closing_entries(services, report, hints)
            hints += report.gaps
            if self._explorer and end.ending != "interrupted":
                self._explorer.explore(self.log)
            if review:
                end = review(end, self._writer.summarise(end))
        if self.log.failure:
            self._writer.finish(replace(end, ending="aborted", error=str(self.log.failure)))
            raise self.log.failure
        run = self._writer.finish(end, read=read_and_cache)
        if end.ending not in ("aborted", "interrupted"):
            self._store.pack_if_due()
        return FinishedRecording(run, hints)

    def _write(self, entries: Sequence[Entry]) -> None:
        scrubbed = [self._scrubber.scrub_entry(self._hash_secrets(entry)) for entry in entries]
        self._writer.append(*scrubbed)
        self._draw_finder.observe(scrubbed)
        for entry in entries:
            if download := self._downloads.observe(entry):
                self._writer.append(Facts.of(DOWNLOAD_TOPIC, download, entry.time))

    def _hash_secrets(self, entry: Entry) -> Entry:
        """Mask the secret fields of a page's request, and keep their hashes for a live replay."""
        if not isinstance(entry, Request) or entry.tap != PAGES:
            return entry
        if fields := find_secret_fields(entry):
            self._field_hashes.add(entry.call, [field.text for field in fields])
        return mask_page_request(entry)

    def _collect_hints(self) -> Iterator[str]:
        environment = self._environment
        yield from self._hints.hints(environment.taps, captures_all=environment.plan.captures_all)
        if self._capture:
            yield from self._capture.hints()
        yield from self._inspector.hints()
        yield from self._downloads.hints()

    def _log_capture(self, capture: Capture) -> None:
        if self._environment.plan.captures_all:
            self.log.add([Facts.of(CAPTURE_TOPIC, capture)])

    def _log_closing_entries(
        self, services: Mapping[str, Service], report: CaptureReport, hints: list[str]
    ) -> None:
        self._log_capture(report.capture)
        hooks = self._environment.hooks
        if services := {**self._services.describe(self._live_taps(report.taps)), **services}:
            self.log.add([as_facts(replace(self._provenance, services=services))])
        launched = self._session.gateway.describe_services(self._folder)
        if launched.services:
            self.log.add([Facts.of(ARGUMENTS_TOPIC, launched)])
        clock = hooks.read_clock()
        if clock.marks or clock.timers:
            self.log.add([Facts.of(CLOCK_TOPIC, clock)])
        if drawn := self._draw_finder.finish():
            self.log.add([Facts.of(DRAWN_TOPIC, drawn)])
        notes = [Note(by="stillframe", text=hint) for hint in hints]
        notes += map(gap_note, report.gaps)
        self.log.add([*map(to_entry, self._checks.results()), *map(to_entry, notes)])

    def _live_taps(self, automatic_taps: Sequence[Tap]) -> dict[str, Tap]:
        backend = self._backend
        taps = [*self._environment.taps, *automatic_taps]
        return {tap.name: tap for tap in taps if not (backend and backend.serves(tap.name))}


def _tool_kind_facts() -> list[Facts]:
    """The configured tool kinds, kept with the run so that it reads the same in any folder."""
    try:
        kinds = config.tool_kinds()
    except BadInput:
        # A mistake in the config file must not cost a run. The commands that read runs report it.
        logger.debug("The tool kinds are not recorded", exc_info=True)
        return []
    if kinds == tool_kinds.NO_TOOLS:
        return []
    return [Facts.of(tool_kinds.TOPIC, kinds._asdict())]


class _TelemetrySampler:
    """Logs the battery and temperature at once, at intervals, and when it is stopped."""

    def __init__(self, log: EntryLog, stopwatch: Stopwatch) -> None:
        self._log = log
        self._stopwatch = stopwatch
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _run(self) -> None:
        self._sample()
        while not self._stopped.wait(_TELEMETRY_INTERVAL_SECONDS):
            self._sample()
        self._sample()

    def _sample(self) -> None:
        telemetry = replace(device.read_telemetry(), time=self._stopwatch.elapsed())
        self._log.add([as_facts(telemetry)])
