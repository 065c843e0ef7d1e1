"""A replay: a session in which every tap answers from a recording."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from time import monotonic
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import Entry, Exit, Stated
from stillframe._core.evidence.datamodel.events import Check, from_entry
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.hints import untapped
from stillframe._core.recorder.outcome import OutputChecks
from stillframe._core.recorder.process import run_agent
from stillframe._core.recorder.recording import Scrubber
from stillframe._core.recorder.session import Session
from stillframe._core.recorder.taps import filled
from stillframe._core.replay import divergence
from stillframe._core.replay.divergence import Divergence
from stillframe._core.replay.index import Index
from stillframe._core.replay.player import Player
from stillframe._core.replay.preparing import environment_of, load_tape
from stillframe._core.replay.volatile import Binding

# Seconds. An agent that has left the recording, or waits on it for good, is stopped after these.
AFTER_A_MISS, STALLED = 10, 15


class Replay(Struct, frozen=True, kw_only=True):
    """What came of a replay."""

    run: str
    ok: bool
    """Whether the agent did just what was recorded."""
    exit_code: int | None
    requests: int
    seconds: float
    divergences: list[Divergence]
    bindings: list[Binding]
    notes: list[str]


class Replaying:
    def __init__(
        self,
        run: Run,
        scrubber: Scrubber,
        command: Sequence[str] = (),
        folder: str | None = None,
        *,
        strict: bool = False,
        real_time: bool = False,
    ) -> None:
        self._run, self._command, self._folder = run, command, folder
        self._strict, self._real_time = strict, real_time
        self._index = Index(run)
        self._player = Player(scrubber.entry)
        self._output = OutputChecks(run.header.patterns)
        self._checks: list[Check] = []
        self._over = threading.Event()
        self.session = Session(run.header.taps, self._player)

    def __enter__(self) -> Self:
        header, clock = self._run.header, self._index.clock
        with ExitStack() as stack:
            session = stack.enter_context(self.session)
            log, hooks = session.log, session.hooks
            started = header.started or log.started
            load_tape(
                self._player, self._index, session, self._command, self._folder, strict=self._strict
            )
            log.sinks += self._output, self._see_checks
            if self._real_time:
                hooks.set_clock("record", replace(clock, marks={}), log.started, log.origin)
            else:
                hooks.set_clock("strict" if self._strict else "replay", clock, started, log.origin)
            stack.callback(self._over.set)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def environment(self) -> dict[str, str]:
        return environment_of(self.session)

    def run_agent(self) -> Replay:
        session = self.session
        threading.Thread(target=self._watch, daemon=True).start()
        command = filled(self._command, session.urls)
        end = run_agent(command, self.environment(), session.log, session.folder, self._folder)
        if end.ending == "interrupted":
            raise KeyboardInterrupt
        return self.finish(end)

    def misses(self) -> list[Divergence]:
        return divergence.of_misses(self._player.tape, self._player.misses)

    def finish(self, end: Exit) -> Replay:
        session, player, summary = self.session, self._player, self._run.summary
        seconds = session.log.now()
        session.hang_up()
        if player.failure:
            raise player.failure
        found = [*self.misses(), *divergence.of_unasked(player.tape)]
        notes = [untapped(address) for address in session.hooks.reached()]
        notes += [f"{host} is not in the recording, and was refused." for host in session.tunnelled]
        if end.ending == "aborted":
            found.append(
                Divergence(kind="outcome", message="The agent was stuck, and was stopped.")
            )
        else:
            checks = [*self._checks, *self._output.results()]
            found += divergence.of_outcome(self._run, end.code, checks)
        notes += player.tape.notes(player.misses) if found else ()
        is_off = summary.ending == "off the recording" and summary.exit_code is not None
        if summary.ending != "exited" and not is_off:
            notes.append(f"The recording is not whole ({summary.ending}), so it may end early.")
        return Replay(
            run=self._run.reference,
            ok=not found,
            exit_code=end.code,
            requests=self._index.request_count,
            seconds=seconds,
            divergences=found,
            bindings=list(player.tape.bindings.made),
            notes=list(dict.fromkeys(notes)),
        )

    def _see_checks(self, entries: Sequence[Entry]) -> None:
        events = (from_entry(entry) for entry in entries if isinstance(entry, Stated))
        self._checks += (event for event in events if isinstance(event, Check))

    def _watch(self) -> None:
        player, since_miss = self._player, 0
        while not self._over.wait(1):
            since_miss += bool(player.misses)
            is_stalled = monotonic() - player.last_traffic > STALLED + 2 * self._index.longest_pause
            if since_miss > AFTER_A_MISS or (is_stalled and player.lines):
                self.session.log.alarms.put(None)
                return
