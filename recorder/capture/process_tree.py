"""Which of the agent's processes listens on a port, and what /proc says of one that connects."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stillframe._core.evidence.base.log import logger
from stillframe._core.recorder.capture.programs import has_hook


class Listener(NamedTuple):
    lineage: list[int]
    """Its process id, and those of its ancestors."""
    has_hook: bool


def find_listener(agent_pid: int, port: int) -> Listener | None:
    """None if the port is closed or an outsider's, or if the system does not tell."""
    try:
        import psutil
    except ImportError:
        logger.debug("Without psutil, a server of the agent's own is taken for an outside one")
        return None
    # The agent leads a session, which also holds the processes whose parent has ended.
    pids = set()
    for pid in psutil.pids():
        with suppress(OSError):
            if os.getsid(pid) == agent_pid:
                pids.add(pid)
    with suppress(psutil.Error):
        pids |= {child.pid for child in psutil.Process(agent_pid).children(recursive=True)}
    for pid in sorted(pids):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            connections = process.net_connections("tcp")
            if any(c.status == psutil.CONN_LISTEN and c.laddr.port == port for c in connections):
                lineage = [pid, *(parent.pid for parent in process.parents())]
                return Listener(lineage, has_hook(process.exe()))
    return None


def is_port_open(port: int) -> bool:
    """Whether any process of this machine listens on a TCP port."""
    listening = re.compile(rf"(?m)^ *\d+: \w+:{port:04X} \S+ 0A ")
    return any(listening.search(_read_proc(f"net/{table}")) for table in ("tcp", "tcp6"))


def read_lineage(thread: int) -> list[int]:
    """The id of a thread's process, and those of its ancestors. Empty if it has ended."""
    lineage = []
    while ids := re.search(r"(?ms)^Tgid:\s(\d+).*^PPid:\s(\d+)", _read_proc(f"{thread}/status")):
        lineage.append(int(ids[1]))
        thread = int(ids[2])
    return lineage


def read_name(thread: int) -> str:
    """The name of a thread's program."""
    names = (_read_proc(f"{pid}/comm").strip() for pid in read_lineage(thread))
    return next(names, "") or "A program"


def has_own_network(thread: int) -> bool:
    """Whether it is in another network namespace, whose loopback is not ours."""
    with suppress(OSError):
        return not Path(f"/proc/{thread}/ns/net").samefile("/proc/self/ns/net")
    return False


def _read_proc(name: str) -> str:
    with suppress(OSError):
        return Path("/proc", name).read_text(errors="replace")
    return ""
