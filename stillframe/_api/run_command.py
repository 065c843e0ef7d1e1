"""Recording and replaying an agent's command, as `stillframe record` and `stillframe replay` do."""

import os
import secrets
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from stillframe._api.find import AnyPath, Reference, find_one
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.run import Header, Run
from stillframe._core.evidence.store import Location, Store
from stillframe._core.recorder.alarms import AlarmQueue, defer_signals
from stillframe._core.recorder.capture.plan import plan_recording
from stillframe._core.recorder.environment import AgentEnvironment
from stillframe._core.recorder.output_checks import Judge
from stillframe._core.recorder.process.run import require_executable
from stillframe._core.recorder.recording import FinishedRecording, Recording
from stillframe._core.recorder.taps.config import host_and_port, resolve_taps
from stillframe._core.redact.capture.credentials import Scrubber
from stillframe._core.replay.options import choose_options
from stillframe._core.replay.run import Replayer, ReplayResult
from stillframe._core.replay.setup import choose_command

_EXPLORE_LIMIT = 300


class RecordResult(Struct, frozen=True, kw_only=True):
    """What came of recording a command."""

    runs: list[Run]
    """One run for each repeat."""
    hints: list[str]
    """Why a run may not replay faithfully, and how to mend that."""

    @property
    def run(self) -> Run:
        """The run, or the last of several."""
        return self.runs[-1]

    @property
    def ok(self) -> bool:
        """Whether every run passed: the agent exited 0, and all its checks hold."""
        return all(run.summary.passed for run in self.runs)

    @property
    def exit_code(self) -> int:
        """The agent's last exit code that is not 0, or else 0."""
        codes = [run.summary.exit_code for run in self.runs if run.summary.exit_code]
        return codes[-1] if codes else 0


class RecordingInterrupted(KeyboardInterrupt):
    """A signal stopped the agent. Its run is stored all the same, and is the last in `result`."""

    def __init__(self, result: RecordResult) -> None:
        super().__init__()
        self.result = result


def record_command(
    command: Sequence[AnyPath],
    *,
    name: str | None = None,
    series: str | None = None,
    task: str | None = None,
    task_id: str | None = None,
    repeat: int = 1,
    taps: Mapping[str, str | None] | None = None,
    proxy: str | Sequence[str] = (),
    pass_hosts: str | Sequence[str] = (),
    pages: bool = False,
    storage: bool = False,
    stills: bool = False,
    explore: int = 0,
    explore_limit: int = _EXPLORE_LIMIT,
    checks: Mapping[str, str] | None = None,
    store: Location = None,
    on_run: Callable[[Run], None] | None = None,
    on_message: Callable[[str], None] | None = None,
) -> RecordResult:
    """Run a command, and record all its traffic. Its output goes to this process's.

    `task` is what the agent was asked to do. Without it, that is read from the first prompt.
    `taps` gives a URL for each variable, or None to use the variable's value. `checks` gives each
    check a regular expression to search the output for. `on_run` gets each run once it is stored,
    and `on_message` each hint and notice. Ctrl-C stores the run, and raises KeyboardInterrupt.
    `explore` adds to `pages` those up to so many links away, and at most `explore_limit` of them.
    """
    if explore and not pages:
        raise BadInput("--explore adds to the captured pages. Add --pages.")
    if explore_limit != _EXPLORE_LIMIT and not explore:
        raise BadInput("--explore-limit works only with --explore. Add --explore N.")
    if explore < 0 or explore_limit < 1:
        raise BadInput("Give --explore and --explore-limit a number of 1 or more.")
    if repeat < 1:
        raise BadInput(f"repeat is {repeat}. Give the number of runs to make, 1 or more.")
    header = Header(
        command=_to_words(command),
        patterns=_validate_checks(checks or {}),
        taps=resolve_taps(taps or {}, proxy, os.environ),
    )
    implicit = [tap.name for tap in header.taps if not tap.proxied and tap.name not in (taps or {})]
    if implicit and on_message:
        on_message(f"Tapping {', '.join(implicit)} from the environment.")
    if repeat > 1 and series is None:
        series = name or f"series-{secrets.token_hex(3)}"
        name = None

    store = Store(store)
    result = RecordResult(runs=[], hints=[])
    for number in range(1, repeat + 1):
        run_name = f"{name}-{number}" if name and repeat > 1 else name
        run_header = replace(header, name=run_name, series=series)
        run, hints = record_run(
            store,
            run_header,
            pass_hosts=pass_hosts,
            pages=pages,
            storage=storage,
            stills=stills,
            attempt=Attempt(task=task or None, task_id=task_id or None),
            explore=(explore, explore_limit) if explore else None,
            on_message=on_message,
        )
        result.runs.append(run)
        result.hints.extend(hint for hint in hints if hint not in result.hints)
        if on_run:
            on_run(run)
        if on_message:
            for message in (*_describe_opened(run), *hints):
                on_message(message)
        if run.summary.ending == "interrupted":
            raise RecordingInterrupted(result)
    return result


def record_run(
    store: Store,
    header: Header,
    *,
    pass_hosts: str | Sequence[str] = (),
    pages: bool = False,
    storage: bool = False,
    stills: bool = False,
    attempt: Attempt | None = None,
    judge: Judge | None = None,
    explore: tuple[int, int] | None = None,
    on_message: Callable[[str], None] | None = None,
) -> FinishedRecording:
    """Record one run of the header's command. `explore` is a depth, and a limit of pages."""
    require_executable(header.command)
    scrubber = Scrubber(os.environ)
    alarms = AlarmQueue()
    with (
        defer_signals(alarms),
        AgentEnvironment(header.taps, plan_recording(pass_hosts)) as environment,
        Recording(
            store,
            header,
            environment,
            scrubber,
            alarms,
            pages=pages,
            storage=storage,
            stills=stills,
            attempt=attempt,
            judge=judge,
        ) as recording,
    ):
        if explore:  # These are slow to import.
            from stillframe._api.page_pool import launch_chromium
            from stillframe._core.replay.routes.explore import Explorer

            tell = on_message or (lambda message: None)
            explorer = Explorer(*explore, launch_chromium, lambda: not alarms.empty(), tell)
            recording.explore_with(explorer)
        return recording.run_agent()


def replay_command(
    run: Reference,
    command: Sequence[AnyPath] | None = None,
    *,
    strict: bool = False,
    real_time: bool = False,
    any_order: bool = False,
    ignore: str | Sequence[str] = (),
    volatile: str | Sequence[str] = (),
    store: Location = None,
) -> ReplayResult:
    """Run a run's command again, or `command` in its place, with every tap answered from the run.

    A divergence is in the result, and raises nothing. For a series, call this for each of its runs.
    The options are those of `stillframe replay`, and add to those in stillframe.toml.
    """
    options = choose_options(
        strict=strict, real_time=real_time, any_order=any_order, ignore=ignore, volatile=volatile
    )
    run = find_one(run, store)
    chosen = choose_command(run, _to_words(command or ()))
    scrubber = Scrubber(os.environ)
    scrubber.scrub_command(chosen.words)  # It learns the command's secrets, as when recording.
    with Replayer(run, scrubber, chosen, options) as replayer:
        return replayer.run_agent()


def _describe_opened(run: Run) -> list[str]:
    hosts = dict.fromkeys(host_and_port(tap.url) for tap in run.automatic_taps())
    if not hosts:
        return []
    return [f"Captured the traffic to {', '.join(hosts)}. To leave a host out, add --pass HOST."]


def _to_words(command: Sequence[AnyPath]) -> tuple[str, ...]:
    if isinstance(command, str | os.PathLike):
        raise BadInput('Give the command as a list of words, as in ["python", "agent.py"].')
    return tuple(os.fspath(word) for word in command)


def _validate_checks(checks: Mapping[str, str]) -> dict[str, str]:
    for name, pattern in checks.items():
        if not name or not pattern:
            raise BadInput(f"--check {name} needs the form NAME=REGEX, as in done='^Finished'.")
    return dict(checks)
