"""Recording and replaying, of a command or of a block of code."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from stillframe._api.find import Reference
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.datamodel.events import Check, to_entry
from stillframe._core.evidence.lookup import find_run
from stillframe._core.evidence.run import Header, Run, Tap
from stillframe._core.evidence.store import Location, Store, StoredRun
from stillframe._core.recorder.inside._stillframe_clock import install
from stillframe._core.recorder.outcome import Judge
from stillframe._core.recorder.process import holding_signals, refuse_if_missing
from stillframe._core.recorder.recording import Recording
from stillframe._core.recorder.session import Session
from stillframe._core.recorder.taps import named_tap, proxied_tap, well_known_taps
from stillframe._core.redact.credentials import Scrubber
from stillframe._core.replay.differences import as_lines
from stillframe._core.replay.divergence import Divergence
from stillframe._core.replay.preparing import agent_of
from stillframe._core.replay.replaying import Replay, Replaying


class Diverged(StillframeError, AssertionError):
    """A replayed block of code did not do what was recorded."""

    exit_code = 1

    def __init__(self, divergences: Sequence[Divergence]) -> None:
        super().__init__("\n".join(describe(divergences)))
        self.divergences = divergences


@dataclass
class Block:
    """A block of code that is being recorded or replayed."""

    urls: dict[str, str]
    """Each tap's address, by name. They are in the environment too."""
    checks: list[Check] = field(default_factory=list)
    run: Run | None = None
    """The run that is replayed, or once the block has ended, the one that was recorded."""
    missed: Callable[[], Diverged | None] = lambda: None
    """What a replay will raise for the misses so far, if there were any."""

    def check(self, name: str, ok: object) -> None:
        """Add a check that is marked as a script's, and not as the agent's own word."""
        self.checks.append(Check(name=name, ok=bool(ok), by="script"))


def taps_for(taps: Mapping[str, str | None], proxy: Sequence[str] = ()) -> tuple[Tap, ...]:
    return (
        *(named_tap(name, url, os.environ) for name, url in taps.items()),
        *well_known_taps(taps, os.environ),
        *dict.fromkeys(map(proxied_tap, [proxy] if isinstance(proxy, str) else proxy)),
    )


def record_command(
    store: Store, header: Header, *, pages: bool = False, judge: Judge | None = None
) -> tuple[StoredRun, list[str]]:
    """Run the header's command through its taps. Returns the run, and hints for the user."""
    refuse_if_missing(header.command)
    recording = Recording(store, header, Scrubber(os.environ))
    with holding_signals(recording.session.alarms), recording:
        if pages:
            recording.capture_pages()
        if judge:
            recording.judge_by(judge)
        return recording.run_agent(), recording.hints


def replay_command(
    run: Run, command: Sequence[str] = (), *, strict: bool = False, real_time: bool = False
) -> Replay:
    """Run the recorded command again, or another in its place."""
    command, folder = agent_of(run, command)
    scrubber = Scrubber(os.environ)
    scrubber.command(command)  # It learns what is secret from the command, as when recording.
    with Replaying(run, scrubber, command, folder, strict=strict, real_time=real_time) as replaying:
        return replaying.run_agent()


@contextmanager
def record(
    name: str | None = None,
    *,
    taps: Mapping[str, str | None] = {},
    proxy: str | Sequence[str] = (),
    series: str | None = None,
    pages: bool = False,
    store: Location = None,
) -> Iterator[Block]:
    """Record a block of code. It must make its clients inside the block, to find the taps."""
    header = Header(name=name, series=series, taps=taps_for(taps, proxy))
    with Recording(Store(store), header, Scrubber(os.environ)) as recording:
        if pages:
            recording.capture_pages()
        session = recording.session
        block, end = Block(session.urls), Exit(code=1)
        try:
            with _inside(session, session.environment()):
                yield block
            end = Exit(code=0)
        except KeyboardInterrupt:
            end = Exit(ending="interrupted")
            raise
        except SystemExit as leaving:
            end = _exit_of(leaving)
            raise
        finally:
            session.log.add([to_entry(check) for check in block.checks])
            block.run = recording.finish(end)
            for hint in recording.hints:
                print("stillframe:", hint, file=sys.stderr)


@contextmanager
def replay(run: Reference, *, strict: bool = False, store: Location = None) -> Iterator[Block]:
    """Replay a run to a block of code. Raises Diverged, even if the block swallowed the error."""

    def missed() -> Diverged | None:
        return Diverged(misses) if (misses := replaying.misses()) else None

    def finish(end: Exit) -> None:
        if divergences := replaying.finish(end).divergences:
            raise Diverged(divergences)

    if not isinstance(run, Run):
        run = find_run(Store(store), os.fspath(run))
    with Replaying(run, Scrubber(os.environ), strict=strict) as replaying:
        try:
            with _inside(replaying.session, replaying.environment()):
                yield Block(replaying.session.urls, run=run, missed=missed)
        except Exception as error:
            if diverged := missed():
                raise diverged from error
            raise
        except SystemExit as leaving:
            finish(_exit_of(leaving))
            raise
        finish(Exit(code=0))


def _exit_of(leaving: SystemExit) -> Exit:
    code = leaving.code
    return Exit(code=int(code) if isinstance(code, int) else int(code is not None))


@contextmanager
def _inside(session: Session, environment: Mapping[str, str]) -> Iterator[None]:
    """Give this process the environment and the clock that an agent would be started with."""
    names = {name for name, _ in os.environ.items() ^ environment.items()}
    before = dict(os.environ)
    _set_variables(names, environment)
    clock = install(str(session.folder), whole_process=False)
    try:
        yield
    finally:
        clock.remove()
        _set_variables(names, before)


def _set_variables(names: set[str], values: Mapping[str, str]) -> None:
    for name in names:
        if name in values:
            os.environ[name] = values[name]
        else:
            os.environ.pop(name, None)


def describe(divergences: Sequence[Divergence]) -> Iterator[str]:
    """What follows a miss is mostly its echo, so it is left out."""
    misses = [divergence for divergence in divergences if divergence.kind == "miss"]
    for divergence in misses[:1] or divergences:
        yield divergence.message
        yield from as_lines(list(divergence.differences), ("recorded", "now"))
