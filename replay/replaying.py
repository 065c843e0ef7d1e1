"""A replay: a session in which every tap answers from a recording."""

import os
import shlex
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from time import monotonic
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from evidence.entries import Entry, Exit, Stated
from evidence.errors import BadInput
from evidence.events import Check, from_entry
from evidence.run import Run
from recorder.hints import untapped
from recorder.outcome import OutputChecks
from recorder.process import refuse_if_missing, run_agent
from recorder.provenance import script_files
from recorder.recording import Scrubber
from recorder.session import Session
from recorder.taps import WELL_KNOWN, filled
from replay import divergence
from replay.divergence import Divergence
from replay.index import Index
from replay.moments import Period
from replay.player import Player
from replay.tape import Tape
from replay.volatile import Binding, Bindings

# Seconds. An agent that has left the recording, or waits on it for good, is stopped after these.
AFTER_A_MISS, STALLED = 10, 15
MADE_HERE = ("record", "live")
"""The origins of runs whose command was run on this machine."""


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


def agent_of(run: Run, given: Sequence[str]) -> tuple[Sequence[str], str | None]:
    """The command to run, and the folder to run it in if not this one."""
    header, folder = run.header, None
    if not given and (header.origin not in MADE_HERE or not header.command):
        stored = f"\nIts stored command is: {shlex.join(header.command)}" if header.command else ""
        raise BadInput(
            f"{run.reference} has no command that was recorded here, and no other is run unasked. "
            f"Give it yourself: stillframe replay RUN -- COMMAND{stored}"
        )
    if not given and header.folder and Path(header.folder).is_dir():
        here, there = (set(script_files(header.command, f)) for f in (None, header.folder))
        folder = None if here and here >= there else header.folder
    refuse_if_missing(given or header.command, folder)
    return given or header.command, folder


def _tape_for(run: Run) -> type[Tape]:
    if run.header.origin != "publish":
        return Tape
    from replay.labels import LabelledTape  # Only a bundle pays for this import.

    return LabelledTape


def task_of(run: Run, command: Sequence[str], folder: str | None) -> bytes:
    """All that the agent is given: its command, the files that names, and its environment."""
    words = [*run.header.command, *command, *os.environ.values()]
    parts = [word.encode(errors="surrogatepass") for word in words]
    for name in script_files(command, folder):
        with suppress(OSError):
            parts.append(Path(folder or "", name).read_bytes())
    return b"\0".join(parts)


def load_tape(
    player: Player,
    index: Index,
    session: Session,
    command: Sequence[str],
    folder: str | None,
    *,
    strict: bool = False,
) -> None:
    """Make a player ready to answer the agent of a session that has begun."""

    def drawn() -> list[tuple[bytes, bytes]]:
        now = session.hooks.drawn() if index.drawn else {}
        recorded = index.drawn.items()
        return [(old.encode(), now[key].encode()) for key, old in recorded if key in now]

    run = index.run
    started = run.header.started or session.log.started
    bindings = Bindings(
        Period(started, started + index.seconds, index.clock.utc_offset),
        task_of(run, command, folder),
        {new.address: old.address for old, new in zip(run.header.taps, session.taps, strict=False)},
        strict=strict,
    )
    bindings.drawn = drawn
    player.tape = _tape_for(run)(index, bindings)
    player.on_progress = session.hooks.tell_progress
    player.advance()


def environment_of(session: Session) -> dict[str, str]:
    names = " ".join(tap.name.upper() for tap in session.taps)
    # A vendor's client will not start without a key.
    keys = {f"{name}_API_KEY": "REDACTED" for name in ("OPENAI", "ANTHROPIC") if name in names}
    # An address that is set now, and was not tapped then, would lead to a live service.
    given = session.environment().items()
    return keys | {k: v for k, v in given if k not in WELL_KNOWN or k in session.urls}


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
