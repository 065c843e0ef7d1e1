"""Running a replay: a session in which every tap answers from a recording, and its result."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from time import localtime
from typing import Self

from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.capture import is_gap
from stillframe._core.evidence.datamodel.entries import Entry, Exit, Output, Stated
from stillframe._core.evidence.datamodel.events import Check, Note, from_entry
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.alarms import AlarmQueue
from stillframe._core.recorder.capture.plan import plan_replay
from stillframe._core.recorder.environment import AgentEnvironment
from stillframe._core.recorder.log import EntryLog, Stopwatch
from stillframe._core.recorder.output_checks import OutputChecks
from stillframe._core.recorder.process.run import run_agent
from stillframe._core.recorder.recording import CredentialFilter
from stillframe._core.recorder.session import Session
from stillframe._core.recorder.taps.config import expand_tap_names
from stillframe._core.replay.differences import Difference
from stillframe._core.replay.divergence import (
    Divergence,
    compare_exit_code,
    explain_misses,
    explain_refusal,
    explain_swap,
    explain_unasked,
)
from stillframe._core.replay.folders import find_code_elsewhere
from stillframe._core.replay.match.index import TrafficIndex
from stillframe._core.replay.match.masked import MaskedValues
from stillframe._core.replay.match.sources import read_crossed
from stillframe._core.replay.match.volatile import Binding
from stillframe._core.replay.options import ReplayOptions
from stillframe._core.replay.result.arguments import compare_arguments
from stillframe._core.replay.result.checks import compare_checks
from stillframe._core.replay.result.noise import NoiseFilter, Period
from stillframe._core.replay.result.output import OutputComparison, PrintedOutput, compare_output
from stillframe._core.replay.result.spelling import Speller
from stillframe._core.replay.setup import ReplayedCommand, create_server, replay_variables
from stillframe._core.replay.stand_ins import judge_stand_ins
from stillframe._core.replay.watchdog import Watchdog


class ReplayResult(Struct, frozen=True, kw_only=True):
    """What came of a replay."""

    run: str
    """The run that was replayed, as it is named on the command line."""
    ok: bool
    """Whether the agent made the recorded requests, and had the recorded outcome."""
    as_recorded: bool
    """Whether it is `ok` with the same output, and nothing guessed, unchecked or uncaptured."""
    exit_code: int | None
    """The agent's exit code."""
    requests: int
    """How many requests the recording has."""
    seconds: float
    divergences: list[Divergence]
    bindings: list[Binding]
    notes: list[str]
    uncaptured: list[str]
    """What was neither recorded nor refused, then or now. Unless it is empty, `ok` is partial."""
    guessed: list[str]
    """Each difference that was let through by its look, because no hook saw where it came from."""
    unchecked: list[str]
    """What was recorded, and was not compared or could not be checked again."""
    output_difference: Difference | None
    """The first line that was printed otherwise. Under `strict` it is a divergence too."""
    ran_from: list[str]
    """Where the agent's own code ran from, if that is not the source in the current folder."""

    @property
    def divergence(self) -> Divergence | None:
        """The first divergence, of which the others are mostly consequences. None if `ok`."""
        return self.divergences[0] if self.divergences else None


class Replayer:
    """Serves a run's taps until it exits. Call `run_agent`, or run your own code and `finish`."""

    def __init__(
        self,
        run: Run,
        scrubber: CredentialFilter,
        command: ReplayedCommand,
        options: ReplayOptions,
    ) -> None:
        if not command.words and run.automatic_taps():
            raise BadInput(
                f"{run.reference} has connections that only a command's replay can answer. Use "
                "replay_command, or record the block itself."
            )
        self._run = run
        self._command = command
        self._options = options
        self._scrubber = scrubber
        self._printed = PrintedOutput()
        self._index = TrafficIndex(run, ignore=options.ignore)
        self._masked = MaskedValues(scrubber, command.words, self._index.rules.ignore)
        self._output_checks = OutputChecks(run.header.patterns)
        self._agent_checks: list[Check] = []
        self._alarms = AlarmQueue()
        with ExitStack() as stack:
            stack.callback(self._printed.close)
            self.environment = stack.enter_context(
                AgentEnvironment(run.header.taps, plan_replay(run) if command.words else None)
            )
            server = create_server(self._index, self.environment, command, self._masked, options)
            self._server = server
            self._watchdog = Watchdog(
                self._alarms,
                self._index.longest_pause,
                server.last_progress,
                has_diverged=lambda: bool(server.misses or self._session.gateway.refusals()),
                is_waiting=server.has_open_calls,
            )
            self._stopwatch = Stopwatch()
            self._write_clock()
            sinks = [self._output_checks.observe, self._collect_checks, self._watchdog.observe]
            sinks.append(self._printed.observe)
            self.environment.hooks.ask_for_code_locations()
            self._log = EntryLog(sinks, self._stopwatch, self._alarms)
            self._session = stack.enter_context(Session(self.environment, self._log, server))
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def run_agent(self) -> ReplayResult:
        environment = self.environment
        with self._watchdog.running():
            end = run_agent(
                expand_tap_names(self._command.words, environment.urls),
                replay_variables(environment),
                self._log,
                self._alarms,
                environment.folder,
                self._session.gateway.start_agent,
                self._command.cwd,
                self._run,
            )
        if end.ending == "interrupted":
            raise KeyboardInterrupt
        return self.finish(end)

    def explain_misses(self) -> list[Divergence]:
        """The divergences for the requests that were not in the recording, so far."""
        return explain_misses(self._server.matcher, self._server.misses)

    def finish(self, end: Exit, script_checks: Sequence[Check] = ()) -> ReplayResult:
        """Close the taps, and compare what the agent did with the recording."""
        seconds = self._stopwatch.elapsed()
        self._session.close_taps()
        if failure := self._server.failure or self._log.failure:
            raise failure
        report = self._session.gateway.report(self._command.words)
        launched = self._session.gateway.describe_services(self._command.cwd or str(Path.cwd()))
        bindings = self._server.matcher.bindings
        arguments = compare_arguments(self._run, launched, self._scrubber, bindings)
        wrong_draws, guessed_draws = self._judge_stand_ins()
        divergences = [
            *wrong_draws,
            *map(explain_refusal, report.refusals),
            *arguments.divergences,
            *self.explain_misses(),
            *explain_swap(self._server.matcher, self._server.sequence.find_swap()),
            *explain_unasked(self._server.matcher),
        ]
        speller = self._create_speller()
        output = self._compare_output(speller, seconds)
        unchecked = [*self._masked.describe(), *arguments.unchecked, *output.unchecked]
        guessed = [*bindings.describe_guesses(), *guessed_draws, *output.guessed]
        if end.ending == "aborted":
            stuck = Divergence(kind="outcome", message="The agent was stuck, and was stopped.")
            divergences.append(stuck)
        else:
            checks = [*self._agent_checks, *script_checks, *self._output_checks.results()]
            changed, lost = compare_checks(self._run, checks, speller)
            divergences += [*compare_exit_code(self._run, end.code), *changed]
            unchecked += lost
        if output.difference and self._options.strict:
            message = "The output differs from the recorded one."
            divergences.append(
                Divergence(kind="outcome", message=message, differences=[output.difference])
            )
        uncaptured = list(dict.fromkeys([*self._recorded_gaps(), *report.gaps]))
        imported = self.environment.hooks.read_code_locations()
        return ReplayResult(
            run=self._run.reference,
            ok=not divergences,
            as_recorded=not any([divergences, output.difference, guessed, unchecked, uncaptured]),
            exit_code=end.code,
            requests=self._index.request_count,
            seconds=seconds,
            divergences=divergences,
            bindings=list(self._server.matcher.bindings),
            notes=self._collect_notes(has_diverged=bool(divergences)),
            uncaptured=uncaptured,
            guessed=guessed,
            unchecked=unchecked,
            output_difference=output.difference,
            ran_from=find_code_elsewhere(self._command.words, self._command.cwd, imported),
        )

    def _judge_stand_ins(self) -> tuple[list[Divergence], list[str]]:
        # An agent that was cut short has drawn less, so its counts say nothing.
        was_cut_short = self._server.misses or self._server.matcher.first_pending is not None
        if self._options.any_order or was_cut_short:
            return [], []
        return judge_stand_ins(self._server.matcher, self.environment.hooks.draws)

    def _create_speller(self) -> Speller:
        header = self._run.header
        taps = zip(header.taps, self.environment.taps, strict=False)
        recorded = {new.address: old.address for old, new in taps if old.address}
        if header.folder:
            recorded[self._command.cwd or str(Path.cwd())] = header.folder
        bindings = self._server.matcher.bindings
        recorded |= {bound.now: bound.recorded for bound in bindings}
        return Speller(recorded, self._scrubber, bindings.is_current_draw)

    def _compare_output(self, speller: Speller, seconds: float) -> OutputComparison:
        run = self._run
        has_output = any(run.entries_of(Output))
        if not self._is_whole():
            reason = "The output was not compared, since the recording is not whole."
            return OutputComparison(unchecked=[reason])
        if not self._command.words:
            reason = "The recorded output was not compared, since a block's is not captured."
            return OutputComparison(unchecked=[reason] if has_output else [])
        if not has_output and (not run.header.command or run.header.origin == "import"):
            reason = "The output was not compared, since the run was made without capturing any."
            return OutputComparison(unchecked=[] if self._printed.is_empty() else [reason])
        now = self._stopwatch.wall_start
        then = run.header.started or now
        # A replayed clock starts at the recorded time, and jumps over the waits that it skips.
        periods = Period(then, then + self._index.seconds + seconds), Period(now, now + seconds)
        offsets = [self._index.clock.utc_offset, localtime().tm_gmtoff]
        has_same_clock = not self._options.real_time and read_crossed(self._index) is not None
        noise = NoiseFilter(periods, offsets, has_same_clock=has_same_clock)
        return compare_output(run, self._printed, noise, speller, self._options)

    def _is_whole(self) -> bool:
        summary = self._run.summary
        exited_off_recording = (
            summary.ending == "off the recording" and summary.exit_code is not None
        )
        return summary.ending == "exited" or exited_off_recording

    def _write_clock(self) -> None:
        hooks, clock, stopwatch = self.environment.hooks, self._index.clock, self._stopwatch
        if self._options.real_time:
            hooks.write_clock(clock.without_marks(), stopwatch)
        else:
            hooks.write_clock(clock, stopwatch, self._run.header.started or stopwatch.wall_start)

    def _collect_checks(self, entries: Sequence[Entry]) -> None:
        events = (from_entry(entry) for entry in entries if isinstance(entry, Stated))
        self._agent_checks += (event for event in events if isinstance(event, Check))

    def _recorded_gaps(self) -> Iterator[str]:
        """A bundle's summary does not list them, so they are read from the notes."""
        for entry in self._run.entries_of(Stated):
            with suppress(ValueError):
                event = from_entry(entry)
                if isinstance(event, Note) and is_gap(event):
                    yield event.text

    def _collect_notes(self, *, has_diverged: bool) -> list[str]:
        notes = [*self._index.rules.ignore.describe(), *self._server.downloads.notes]
        if self._server.phone_home_count:
            requests = count(self._server.phone_home_count, "request")
            notes.append(f"Not compared, as telemetry or version checks: {requests}.")
        if has_diverged:
            notes += self._server.matcher.explain(self._server.misses)
        if not self._is_whole():
            ending = self._run.summary.ending
            notes.append(f"The recording is not whole ({ending}), so it may end early.")
        return list(dict.fromkeys(notes))
