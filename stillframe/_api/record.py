"""Recording and replaying a block of code, in this process."""

import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from stillframe._api.find import Reference
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.datamodel.events import Check, to_entry
from stillframe._core.evidence.lookup import find_run
from stillframe._core.evidence.run import Header, Run
from stillframe._core.evidence.store import Location, Store
from stillframe._core.recorder.alarms import AlarmQueue
from stillframe._core.recorder.environment import AgentEnvironment
from stillframe._core.recorder.inside._stillframe_clock import install as install_clock
from stillframe._core.recorder.inside._stillframe_imports import patch_imported
from stillframe._core.recorder.inside._stillframe_marks import install as install_marks
from stillframe._core.recorder.inside._stillframe_random import install as install_random
from stillframe._core.recorder.inside._stillframe_timers import install as install_timers
from stillframe._core.recorder.recording import Recording
from stillframe._core.recorder.taps.config import resolve_taps
from stillframe._core.redact.capture.credentials import Scrubber
from stillframe._core.replay.divergence import Divergence, format_divergences
from stillframe._core.replay.options import choose_options
from stillframe._core.replay.run import Replayer, ReplayResult
from stillframe._core.replay.setup import ReplayedCommand, replay_variables


class Diverged(StillframeError, AssertionError):
    """A replayed block of code did not do what was recorded."""

    exit_code = 1

    def __init__(self, divergences: Sequence[Divergence]) -> None:
        super().__init__("\n".join(format_divergences(divergences)))
        self.divergences = divergences


@dataclass
class Block:
    """A block of code that is being recorded or replayed."""

    urls: dict[str, str]
    """Each tap's address, by name. They are in the environment too."""
    checks: list[Check] = field(default_factory=list)
    run: Run | None = None
    """The run that is replayed, or once the block has ended, the one that was recorded."""
    result: ReplayResult | None = None
    """Once a replayed block has ended: what came of it, with what was guessed or not checked."""
    _replayer: Replayer | None = field(default=None, repr=False)

    def check(self, name: str, ok: object) -> None:
        """Add a check that is marked as a script's, and not as the agent's own word."""
        self.checks.append(Check(name=name, ok=bool(ok), by="script"))

    def error_for_misses(self) -> Diverged | None:
        """In a replay, the error for the requests so far that were not recorded, if any."""
        misses = self._replayer.explain_misses() if self._replayer else []
        return Diverged(misses) if misses else None


@contextmanager
def record(
    name: str | None = None,
    *,
    taps: Mapping[str, str | None] = {},
    proxy: str | Sequence[str] = (),
    series: str | None = None,
    task: str | None = None,
    task_id: str | None = None,
    pages: bool = False,
    storage: bool = False,
    stills: bool = False,
    store: Location = None,
) -> Iterator[Block]:
    """Record a block of code. It must make its clients inside the block, to find the taps."""
    header = Header(name=name, series=series, taps=resolve_taps(taps, proxy, os.environ))
    scrubber = Scrubber(os.environ)
    with (
        AgentEnvironment(header.taps) as environment,
        Recording(
            Store(store),
            header,
            environment,
            scrubber,
            AlarmQueue(),
            pages=pages,
            storage=storage,
            stills=stills,
            attempt=Attempt(task=task or None, task_id=task_id or None),
        ) as recording,
    ):
        block = Block(dict(environment.urls))
        end = Exit(code=1)
        try:
            with _patch_process(environment.folder, environment.variables()):
                yield block
            end = Exit(code=0)
        except KeyboardInterrupt:
            end = Exit(ending="interrupted")
            raise
        except SystemExit as system_exit:
            end = _to_exit(system_exit)
            raise
        finally:
            recording.log.add([to_entry(check) for check in block.checks])
            block.run, hints = recording.finish(end)
            for hint in hints:
                print("stillframe:", hint, file=sys.stderr)


@contextmanager
def replay(
    run: Reference,
    *,
    strict: bool = False,
    real_time: bool = False,
    any_order: bool = False,
    ignore: str | Sequence[str] = (),
    volatile: str | Sequence[str] = (),
    store: Location = None,
) -> Iterator[Block]:
    """Replay a run to a block of code. Raises Diverged, even if the block swallowed the error.

    The options are those of `stillframe replay`, and add to those in stillframe.toml.
    """
    if not isinstance(run, Run):
        run = find_run(Store(store), os.fspath(run))
    options = choose_options(
        strict=strict, real_time=real_time, any_order=any_order, ignore=ignore, volatile=volatile
    )
    with Replayer(run, Scrubber(os.environ), ReplayedCommand(), options) as replayer:
        environment = replayer.environment
        block = Block(dict(environment.urls), run=run, _replayer=replayer)
        try:
            with _patch_process(environment.folder, replay_variables(environment)):
                yield block
        except Exception as error:
            if diverged := block.error_for_misses():  # The miss is the likely cause.
                raise diverged from error
            raise
        except SystemExit as system_exit:
            _finish_or_raise(replayer, block, _to_exit(system_exit))
            raise
        _finish_or_raise(replayer, block, Exit(code=0))


def _finish_or_raise(replayer: Replayer, block: Block, end: Exit) -> None:
    block.result = result = replayer.finish(end, block.checks)
    if result.divergences:
        raise Diverged(result.divergences)
    # It is no warning, since that would fail a program that turns warnings into errors.
    for reservation in list_reservations(result):
        print("stillframe:", reservation, file=sys.stderr)


def list_reservations(result: ReplayResult) -> list[str]:
    """Why a block's replay that passed is not plainly as recorded."""
    return [
        *(f"Guessed: {text}" for text in result.guessed),
        *(f"Not checked: {text}" for text in (*result.unchecked, *result.uncaptured)),
    ]


def _to_exit(system_exit: SystemExit) -> Exit:
    """The exit code that Python would end with."""
    code = system_exit.code
    if isinstance(code, int):
        return Exit(code=int(code))  # It can be a bool.
    return Exit(code=0 if code is None else 1)


@contextmanager
def _patch_process(session_folder: Path, variables: Mapping[str, str]) -> Iterator[None]:
    """Give this process an agent's variables, clock and random seed, and restore them after."""
    changed = {name for name, _ in os.environ.items() ^ variables.items()}
    previous = dict(os.environ)
    _set_variables(changed, variables)
    time.tzset()
    marks = install_marks(str(session_folder), patch_imported)
    install_clock(marks, patch_imported)
    install_timers(marks, patch_imported)
    randomness = install_random(marks, patch_imported)
    marks.patch_imported_names()
    try:
        yield
    finally:
        randomness.restore()
        marks.close()
        _set_variables(changed, previous)
        time.tzset()


def _set_variables(names: set[str], values: Mapping[str, str]) -> None:
    """Set each named variable, or unset it if `values` lacks it."""
    for name in names:
        if name in values:
            os.environ[name] = values[name]
        else:
            os.environ.pop(name, None)
