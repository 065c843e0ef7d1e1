"""Which of the agent's processes listens on a port."""

import os
from contextlib import suppress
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
