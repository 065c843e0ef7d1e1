"""Decides on the agent's connections to Unix sockets. None is tapped, so an outsider's is a gap."""

import asyncio
import errno
import os
import re
import socket
from collections.abc import Callable
from pathlib import Path

from stillframe._core.recorder.capture.plan import CapturePlan
from stillframe._core.recorder.capture.process_tree import may_own_unix_socket
from stillframe._core.recorder.capture.routes import Unreachable

# The C library and the desktop's libraries use these by themselves.
_SYSTEM_SOCKET = re.compile(
    r"""^(/private)?(/var)?/run/(\.?nscd|nslcd|systemd/|dbus/|udev/|avahi-daemon/|cups/|pcscd/|pulse/
        |samba/|winbindd/|uuidd/|nvidia-|WSL/|mDNSResponder|syslog|\.heim_org)
    |^/run/user/\d+/(bus|systemd/|at-spi|pulse/|pipewire-|wayland-|gnupg/|keyring/|gcr/|gvfsd/
        |p11-kit/|speech-dispatcher/|openssh_agent|ssh-agent)
    |^/var/(lib/(sss|samba)|db/nscd)/|^/dev/(log$|socket/)|^/mnt/wslg/
    |/\.(X11|ICE)-unix/|/dbus-[^/]+$|/com\.apple\.launchd\.|/ssh-[^/]+/agent\.\d+$
    |/S\.(gpg-agent|dirmngr|keyboxd|scdaemon)[^/]*$|/fsmonitor--daemon\.ipc$
    |/\.?git[-/]credential[^/]*/socket$|/vscode-git-[^/]+$|/nvidia-mps/|^@(cuda-|nvidia)""",
    re.VERBOSE,
)
_SYSTEM_VARIABLES = (
    "DBUS_SESSION_BUS_ADDRESS",
    "DBUS_SYSTEM_BUS_ADDRESS",
    "PULSE_SERVER",
    "SSH_AUTH_SOCK",
    "WAYLAND_DISPLAY",
)


class UnixSockets:
    """A socket is named by its real path, or by @NAME if it is abstract."""

    def __init__(
        self, plan: CapturePlan, session_folder: Path, agent_pid: Callable[[], int | None]
    ) -> None:
        self.unreachable: dict[str, str] = {}
        self.passed: dict[str, None] = {}  # This and the next two are ordered sets.
        self.unrecorded: dict[str, None] = {}
        self.refused: dict[str, None] = {}
        self._plan = plan
        self._session_folder = session_folder
        self._agent_pid = agent_pid
        self._own: set[tuple[str, int]] = set()
        """Each with the time at which its file was made, since another may take its place."""

    def is_ours(self, path: str) -> bool:
        return path.startswith(f"{self._session_folder}/")

    async def check(self, path: str) -> None:
        """Return if the agent may connect. Raises Unreachable."""
        name = path if path.startswith("@") else os.path.realpath(path)
        if not self._plan.captures_all or _is_systems(path) or _is_systems(name):
            return
        if self._plan.is_socket_passed(name):
            self.passed[name] = None
            return
        recorded = self._plan.recorded
        error = _probe(name)
        if not error and await self._is_own(name):
            self.unreachable.pop(name, None)
            return
        error = error or _probe(name)  # One of the agent's own may have closed meanwhile.
        if not recorded:
            if error:
                self.unreachable[name] = error
            else:
                self.unrecorded[name] = None
        elif name in recorded.unreachable and name not in recorded.unrecorded:
            raise Unreachable(error or recorded.unreachable[name])
        elif name in recorded.unrecorded or not error:
            self.refused[name] = None
            raise Unreachable

    async def _is_own(self, name: str) -> bool:
        key = name, _read_change_time(name)
        if key not in self._own and await asyncio.to_thread(
            may_own_unix_socket, self._agent_pid(), str(self._session_folder), name
        ):
            self._own.add(key)
        return key in self._own


def _is_systems(name: str) -> bool:
    values = ",".join(os.environ.get(variable, "") for variable in _SYSTEM_VARIABLES)
    named = re.split("[,;:=]", values)
    return bool(_SYSTEM_SOCKET.search(name)) or name.removeprefix("@") in filter(None, named)


def _probe(name: str) -> str | None:
    """The error that connecting would give, or None. The listener notices nothing."""
    if name.startswith("@"):
        try:
            table = os.fsdecode(Path("/proc/net/unix").read_bytes())
        except OSError:
            return None
        return None if f" {name}\n" in table else "ECONNREFUSED"
    # A socket of the wrong type is turned away by the kernel, and only if the path is bound.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        try:
            code = probe.connect_ex(name)
        except OSError:  # The agent gave a shorter path than the real one, which is too long.
            return None if Path(name).is_socket() else "ENOENT"
    return None if code in (0, errno.EPROTOTYPE) else errno.errorcode[code]


def _read_change_time(name: str) -> int:
    try:
        return Path(name).stat().st_ctime_ns
    except (OSError, ValueError):
        return 0
