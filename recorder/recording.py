"""A recording: a session whose entries go into the store, with provenance and telemetry."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol, Self

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import Entry, Exit, Facts
from stillframe._core.evidence.datamodel.events import Note, to_entry
from stillframe._core.evidence.datamodel.provenance import Service, as_facts
from stillframe._core.evidence.run import Header, Tap
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.recorder import device, provenance
from stillframe._core.recorder.hints import Hints
from stillframe._core.recorder.hooks import Clock
from stillframe._core.recorder.lines import StandIn
from stillframe._core.recorder.outcome import Judge, OutputChecks
from stillframe._core.recorder.process import run_agent
from stillframe._core.recorder.session import Session
from stillframe._core.recorder.taps import filled

_TELEMETRY_EVERY = 30


class Scrubber(Protocol):
    """Takes credentials out of what is about to be stored."""

    def entry(self, entry: Entry) -> Entry: ...

    def header(self, header: Header) -> Header: ...


class Recording:
    """The run begins on entering. It is aborted on leaving, unless `finish` was called."""

    def __init__(
        self,
        store: Store,
        header: Header,
        scrubber: Scrubber,
        stand_in: StandIn | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.session = Session(header.taps, stand_in)
        self.hints: list[str] = []
        self.advisers: list[Callable[[], Iterable[str]]] = []
        """Asked at the end for more hints."""
        self.services: dict[str, Service] = {}
        """What the caller knows of the services behind a stand-in."""
        self._store, self._header, self._scrubber = store, header, scrubber
        self._stand_in = stand_in
        self._clock = clock or Clock()
        self._checks = OutputChecks(header.patterns)
        self._services, self._hints = provenance.Services(), Hints()
        self._over = threading.Event()

    def __enter__(self) -> Self:
        self._provenance = provenance.describe(self._header.command)
        with ExitStack() as stack:
            session = stack.enter_context(self.session)
            log = session.log
            taps, folder = tuple(session.taps), self._header.folder or str(Path.cwd())
            header = replace(self._header, taps=taps, started=log.started, folder=folder)
            self._writer = stack.enter_context(self._store.begin(self._scrubber.header(header)))
            stack.callback(session.hang_up)
            log.sinks += self._keep, self._checks, self._services, self._hints
            log.add([as_facts(self._provenance), Facts.of("clock", self._clock)])
            session.hooks.set_clock("record", self._clock, log.started, log.origin)
            self._sampler = threading.Thread(target=self._sample, daemon=True)
            self._sampler.start()
            stack.callback(self._stop_sampling)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.__exit__(*error)  # type: ignore[arg-type]

    def capture_pages(self) -> None:
        """Also keep what Chromium loads from now on."""
        from stillframe._core.recorder.pages.capture import Capture

        capture = Capture(self.session.log)
        self.session.wrappers.append(capture.joining)
        self.advisers.append(capture.hints)

    def judge_by(self, judge: Judge) -> None:
        self._checks.judge = judge

    def run_agent(self, folder: str | None = None) -> StoredRun:
        """Run the header's command, and finish with its exit code."""
        session = self.session
        command = filled(self._header.command, session.urls)
        try:
            end = run_agent(command, session.environment(), session.log, session.folder, folder)
        except BadInput:  # It never started, so there is no run, and the name stays free.
            self._store.remove(self.finish(Exit(ending="aborted")))
            raise
        return self.finish(end)

    def finish(self, end: Exit) -> StoredRun:
        session, log = self.session, self.session.log
        end = replace(end, time=log.now())
        session.hang_up()
        self._stop_sampling()
        if end.ending != "aborted":
            self._add_last_entries()
        if log.failure:
            self._writer.finish(replace(end, ending="aborted", error=str(log.failure)))
            raise log.failure
        return self._writer.finish(end)

    def _add_last_entries(self) -> None:
        session, log = self.session, self.session.log
        self.hints = list(
            self._hints.all(session.taps, session.hooks.reached() + session.tunnelled)
        )
        self.hints += (hint for adviser in self.advisers for hint in adviser())
        if services := self._services.describe(self._live_taps()) | self.services:
            log.add([as_facts(replace(self._provenance, services=services))])
        if (clock := session.hooks.clock()).marks:
            log.add([Facts.of("clock", clock)])
        if drawn := session.hooks.drawn():
            log.add([Facts.of("drawn", drawn)])
        notes = [Note(by="stillframe", text=hint) for hint in self.hints]
        log.add([*map(to_entry, self._checks.results()), *map(to_entry, notes)])

    def _live_taps(self) -> dict[str, Tap]:
        stand_in = self._stand_in
        return {t.name: t for t in self.session.taps if not (stand_in and stand_in.serves(t.name))}

    def _keep(self, entries: Sequence[Entry]) -> None:
        self._writer.append(*map(self._scrubber.entry, entries))

    def _sample(self) -> None:
        log, is_over = self.session.log, False
        while True:
            log.add([as_facts(replace(device.telemetry(), time=log.now()))])
            if is_over:
                return
            is_over = self._over.wait(_TELEMETRY_EVERY)

    def _stop_sampling(self) -> None:
        self._over.set()
        self._sampler.join()
