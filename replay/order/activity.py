"""Whether the agent has done all that it can do by itself, as Linux's /proc tells."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import clock_gettime, thread_time
from typing import NamedTuple

_CPU_NOISE_SECONDS = 0.0001
_PROCESS_CPU_CLOCK = 2


class Activity(NamedTuple):
    is_idle: bool
    """Every thread was asleep, and none ran while we looked."""
    cpu_seconds: float


class AgentActivity:
    """`read_agent_pid` gives None for a block of code, whose process is our own."""

    def __init__(self, read_agent_pid: Callable[[], int | None]) -> None:
        self._read_agent_pid = read_agent_pid
        self._is_visible = Path("/proc/self/task").is_dir()
        self._agent_pid: int | None = None
        self._is_agents: dict[int, bool] = {}

    def sample(self) -> Activity | None:
        """None where the system does not tell."""
        if not self._is_visible:
            return None
        pids = self._list_processes()
        before = _read_cpu_seconds(pids)
        if any(map(_has_running_thread, pids)):
            return Activity(False, before)
        after = _read_cpu_seconds(pids)
        return Activity(abs(after - before) < _CPU_NOISE_SECONDS, after)

    def _list_processes(self) -> list[int]:
        if self._agent_pid is None and (pid := self._read_agent_pid()):
            self._agent_pid = pid
            self._is_agents = {}
        root = self._agent_pid or os.getpid()
        known = self._is_agents
        pids = {int(name) for name in os.listdir("/proc") if name.isdigit()}  # noqa: PTH208
        self._is_agents = {pid: is_agents for pid, is_agents in known.items() if pid in pids}

        def is_agents(pid: int) -> bool:
            if pid not in self._is_agents:
                # The agent leads a session, which also holds the processes whose parent has ended.
                _, parent, _, session = _read_stat(f"/proc/{pid}/stat")
                is_own = root in (pid, int(session))
                self._is_agents[pid] = is_own or (int(parent) > 1 and is_agents(int(parent)))
            return self._is_agents[pid]

        return [pid for pid in pids if is_agents(pid)]


def _read_stat(path: str) -> list[bytes]:
    """The state, parent, group and session. One that has just ended is taken for a zombie."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            if fields := os.read(descriptor, 256).rpartition(b")")[2].split()[:4]:
                return fields
        finally:
            os.close(descriptor)
    return [b"Z", b"0", b"0", b"0"]


def _has_running_thread(pid: int) -> bool:
    try:
        threads = set(os.listdir(f"/proc/{pid}/task"))  # noqa: PTH208
    except OSError:
        return False
    threads.discard(str(threading.get_native_id()))
    return any(_read_stat(f"/proc/{pid}/task/{thread}/stat")[0] in b"RD" for thread in threads)


def _read_cpu_seconds(pids: list[int]) -> float:
    seconds = 0.0
    for pid in pids:
        with suppress(OSError):
            seconds += clock_gettime(~pid << 3 | _PROCESS_CPU_CLOCK)  # As clock_getcpuclockid(3).
    return seconds - thread_time() if os.getpid() in pids else seconds
