"""Running the agent: its streams stay its own, and nothing of it outlives us."""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import Ending, Exit
from stillframe._core.recorder.log import Log
from stillframe._core.recorder.streams import Streams

_GRACE = 5.0
_EXITED = 0

# If we are killed outright, its input ends early, and it ends the agent in our place.
_GUARDIAN = """
read group; read rest
kill -s TERM -- "-$group"; sleep 1; kill -s KILL -- "-$group"; rm -rf "$0"
"""


def refuse_if_missing(command: Sequence[str], folder: str | None = None) -> None:
    if not command:
        raise BadInput("Give the agent's command after `--`, as in: -- python agent.py")
    program = str(Path(folder or "", command[0]).absolute()) if "/" in command[0] else command[0]
    if not shutil.which(program):
        problem = "is not executable" if Path(program).is_file() else "was not found"
        raise BadInput(f"The command {command[0]!r} {problem}. Check its spelling and PATH.")


def run_agent(
    command: Sequence[str],
    environment: Mapping[str, str],
    log: Log,
    scratch: Path,
    folder: str | None = None,
) -> Exit:
    """Wait for the agent, or stop it on a signal or an alarm. `scratch` goes if we are killed."""
    with _signals_to(log.alarms), _guardian(scratch) as guardian, Streams(log) as streams:
        try:
            agent = subprocess.Popen(
                command,
                env=environment,
                cwd=folder,
                stdout=streams.stdout,
                stderr=streams.stderr,
                start_new_session=True,
            )
        except OSError as error:
            raise BadInput(f"Cannot start {command[0]!r}: {error.strerror}.") from None
        os.write(guardian, b"%d\n" % agent.pid)
        ending = _wait(agent, log)
    code = agent.returncode if agent.returncode >= 0 else 128 - agent.returncode
    return Exit(ending=ending, code=code)


def _wait(agent: subprocess.Popen[bytes], log: Log) -> Ending:
    def tell_of_exit() -> None:
        agent.wait()
        log.alarms.put(_EXITED)

    threading.Thread(target=tell_of_exit, daemon=True).start()
    groups, alarm = {agent.pid}, log.alarms.get()
    if alarm != _EXITED:
        groups |= _groups_below(agent.pid)
        _signal({agent.pid}, alarm or signal.SIGTERM)
        with suppress(Empty):
            log.alarms.get(timeout=_GRACE)
    _end(groups, agent)
    if alarm == _EXITED:
        return "exited" if agent.returncode >= 0 else "killed"
    return "interrupted" if alarm else "aborted"


def _end(groups: set[int], agent: subprocess.Popen[bytes]) -> None:
    """End what the agent left running."""
    deadline = time.monotonic() + 1
    groups = _signal(groups, signal.SIGTERM)
    while groups and time.monotonic() < deadline:
        time.sleep(0.02)
        groups = _signal(groups, 0)
    _signal(groups, signal.SIGKILL)
    agent.wait()


def _signal(groups: set[int], number: int) -> set[int]:
    """Returns the groups that still exist."""
    reached = set()
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
            reached.add(group)
    return reached


def _groups_below(pid: int) -> set[int]:
    """The process groups of all descendants. Browsers are often started in one of their own."""
    try:
        table = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="])
    except (OSError, subprocess.CalledProcessError):
        return set()
    rows = [tuple(map(int, line.split())) for line in table.splitlines()]
    family = {pid}
    while children := {child for child, parent, _ in rows if parent in family} - family:
        family |= children
    return {group for member, _, group in rows if member in family}


@contextmanager
def holding_signals(alarms: SimpleQueue[int | None]) -> Iterator[None]:
    """A signal before the agent starts is kept for it. One after its end waits for the block's."""
    with _signals_to(alarms):
        yield
    while not alarms.empty():
        if number := alarms.get():
            signal.raise_signal(number)


@contextmanager
def _signals_to(alarms: SimpleQueue[int | None]) -> Iterator[None]:
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM] if in_main_thread else []
    if in_main_thread and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As by nohup.
        numbers.append(signal.SIGHUP)
    before = [signal.signal(number, lambda n, _: alarms.put(n)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


@contextmanager
def _guardian(scratch: Path) -> Iterator[int]:
    with subprocess.Popen(
        [shutil.which("sh") or "/bin/sh", "-c", _GUARDIAN, scratch],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as guardian:
        assert guardian.stdin
        try:
            yield guardian.stdin.fileno()
        finally:
            guardian.kill()
