"""Which of the agent's processes listens on a socket, and what /proc says of one that connects."""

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
    name: str


def find_listener(agent_pid: int, port: int) -> Listener | None:
    """None if the port is closed or an outsider's, or if the system does not tell."""
    try:
        import psutil
    except ImportError:
        logger.debug("Without psutil, a server of the agent's own is taken for an outside one")
        return None
    for pid in _list_tree(agent_pid):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            connections = process.net_connections("tcp")
            if any(c.status == psutil.CONN_LISTEN and c.laddr.port == port for c in connections):
                lineage = [pid, *(parent.pid for parent in process.parents())]
                return Listener(lineage, has_hook(process.exe()), process.name())
    return None


def find_ancestors(pid: int) -> list[int]:
    """A process's id and those of its ancestors, on any system. It needs psutil."""
    import psutil

    with suppress(psutil.Error):
        return [pid, *(parent.pid for parent in psutil.Process(pid).parents())]
    return [pid]


def may_own_unix_socket(agent_pid: int | None, session_folder: str, name: str) -> bool:
    """Whether one of the agent's processes has bound it. True if there is no way to tell."""
    try:
        import psutil
    except ImportError:
        return True

    def has_bound(pid: int) -> bool:
        with suppress(psutil.Error, OSError):
            for connection in psutil.Process(pid).net_connections("unix"):
                bound = str(connection.laddr)
                if not bound and " " in name:
                    bound = _read_bound_path(pid, connection.fd)
                if _is_same_socket(bound, name):
                    return True
        return False

    def is_own_daemon(pid: int) -> bool:
        """One that the agent started has left its tree, but still has the run's variables."""
        with suppress(psutil.Error, OSError):
            return psutil.Process(pid).environ().get("STILLFRAME_SESSION") == session_folder
        return False

    if agent_pid and any(map(has_bound, _list_tree(agent_pid))):
        return True
    return any(map(has_bound, filter(is_own_daemon, psutil.pids())))


def _list_tree(agent_pid: int) -> list[int]:
    import psutil

    # The agent leads a session, which also holds the processes whose parent has ended.
    pids = set()
    for pid in psutil.pids():
        with suppress(OSError):
            if os.getsid(pid) == agent_pid:
                pids.add(pid)
    with suppress(psutil.Error):
        pids |= {child.pid for child in psutil.Process(agent_pid).children(recursive=True)}
    return sorted(pids)


def _read_bound_path(pid: int, descriptor: int) -> str:
    """psutil leaves out a path that has a space."""
    inode = Path(f"/proc/{pid}/fd/{descriptor}").stat().st_ino
    row = re.search(rf"(?m)^(?:\S+ +){{6}}{inode} (.*)$", _read_proc("net/unix"))
    return row[1] if row else ""


def _is_same_socket(bound: str, name: str) -> bool:
    if bound.startswith("@"):
        return bound == name
    if bound.startswith("/") and not bound.startswith("/proc/"):
        return os.path.realpath(bound) == name
    return bool(bound) and Path(bound).name == Path(name).name  # Its folder is no longer known.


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
