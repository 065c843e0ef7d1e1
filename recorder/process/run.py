"""Running the agent's command, and making sure that none of its processes outlives us."""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import Ending, Exit
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.alarms import Alarm, AlarmQueue, queue_signals
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.process.stdin import recorded_streams, replayed_streams

Process = subprocess.Popen[bytes]

_GRACE_SECONDS = 5.0
_PROBE = 0  # The null signal, which only checks that a process exists.

# If we are killed outright, this script's input ends early, and it cleans up in our place.
_REAPER_SCRIPT = """
read group; read rest
kill -s TERM -- "-$group"; sleep 1; kill -s KILL -- "-$group"; rm -rf "$0"
"""


def require_executable(command: Sequence[str], cwd: str | None = None) -> None:
    """Raise BadInput unless the command's program can be run."""
    if not command:
        raise BadInput("Give the agent's command after `--`, as in: -- python agent.py")
    program = command[0]
    if "/" in program:
        program = str(Path(cwd or "", program).absolute())
    if not shutil.which(program):
        problem = "is not executable" if Path(program).is_file() else "was not found"
        raise BadInput(f"The command {command[0]!r} {problem}. Check its spelling and PATH.")


def run_agent(
    command: Sequence[str],
    variables: Mapping[str, str],
    log: EntryLog,
    alarms: AlarmQueue,
    temporary_folder: Path,
    start_agent: Callable[[Sequence[str], Callable[[], Process]], Process],
    cwd: str | None = None,
    replayed: Run | None = None,
) -> Exit:
    """Run the agent until it exits, or until a signal or an alarm stops it.

    `temporary_folder` is removed if this process is killed meanwhile. The agent gets the standard
    input of the run `replayed`, or else our own. `start_agent` is the gateway's.
    """
    streams = replayed_streams(log, replayed) if replayed else recorded_streams(log)
    with queue_signals(alarms), _start_reaper(temporary_folder) as reaper, streams as tee:

        def start() -> Process:
            return subprocess.Popen(
                command,
                env=variables,
                cwd=cwd,
                stdin=tee.stdin,
                stdout=tee.stdout,
                stderr=tee.stderr,
                start_new_session=True,
            )

        try:
            agent = start_agent(command, start)
        except OSError as error:
            raise BadInput(f"Cannot start {command[0]!r}: {error.strerror}.") from None
        (temporary_folder / "pid").write_text(str(agent.pid))
        os.write(reaper, b"%d\n" % agent.pid)
        ending = _wait_for_agent(agent, alarms)
    # A shell reports death by signal N as 128 + N, where Popen has -N.
    code = agent.returncode if agent.returncode >= 0 else 128 - agent.returncode
    return Exit(ending=ending, code=code)


def _wait_for_agent(agent: Process, alarms: AlarmQueue) -> Ending:
    def report_exit() -> None:
        agent.wait()
        alarms.put(Alarm.AGENT_EXITED)

    threading.Thread(target=report_exit, daemon=True).start()
    alarm = alarms.get()
    groups = {agent.pid}
    if alarm is not Alarm.AGENT_EXITED:
        groups |= _find_descendant_groups(agent.pid)
        _signal_groups({agent.pid}, signal.SIGTERM if alarm is Alarm.ABORT else alarm)
        with suppress(Empty):  # The agent's exit, or a second signal, ends the grace period.
            alarms.get(timeout=_GRACE_SECONDS)
    _terminate_groups(groups)
    agent.wait()
    if alarm is Alarm.AGENT_EXITED:
        return "exited" if agent.returncode >= 0 else "killed"
    return "aborted" if alarm is Alarm.ABORT else "interrupted"


def _terminate_groups(groups: set[int]) -> None:
    """Send SIGTERM, and SIGKILL to the process groups that are still there a second later."""
    deadline = time.monotonic() + 1
    groups = _signal_groups(groups, signal.SIGTERM)
    while groups and time.monotonic() < deadline:
        time.sleep(0.02)
        groups = _signal_groups(groups, _PROBE)
    _signal_groups(groups, signal.SIGKILL)


def _signal_groups(groups: set[int], signal_number: int) -> set[int]:
    """Signal each process group, and return those that still exist."""
    alive = set()
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal_number)
            alive.add(group)
    return alive


def _find_descendant_groups(pid: int) -> set[int]:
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
def _start_reaper(temporary_folder: Path) -> Iterator[int]:
    """Run the reaper script, and yield the descriptor to write the agent's process group to."""
    with subprocess.Popen(
        [shutil.which("sh") or "/bin/sh", "-c", _REAPER_SCRIPT, temporary_folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as reaper:
        assert reaper.stdin
        try:
            yield reaper.stdin.fileno()
        finally:
            reaper.kill()
