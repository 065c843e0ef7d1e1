"""A hook's line to its session. recorder/capture/messages.py lists what is said on it."""

from __future__ import annotations

import errno
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class SessionClient:
    """It imports and reads nothing until it is used, since every Python process makes one."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._settings: dict[str, Any] | None = None

    @property
    def settings(self) -> dict[str, Any]:
        """Empty if this process has outlived the session."""
        if self._settings is None:
            import json

            try:
                with open(os.path.join(self.folder, "settings"), "rb") as file:
                    self._settings = json.load(file)
            except OSError:
                self._settings = {}
        return self._settings

    def report(self, **fields: Any) -> None:
        """Tell the session something that needs no answer."""
        import json

        try:
            with open(os.path.join(self.folder, "reports"), "ab", buffering=0) as file:
                file.write(json.dumps(fields).encode() + b"\n")
        except OSError:  # The session is over.
            pass

    def ask(self, timeout: float | None = None, **fields: Any) -> dict[str, Any]:
        """Ask the gateway. The answer is empty if the session is over."""
        import _socket
        import json

        line = _socket.socket(_socket.AF_UNIX)
        try:
            line.settimeout(None)
            self.connect(_socket.socket.connect, line, os.path.join(self.folder, "gateway"))
            line.sendall(json.dumps(fields).encode() + b"\n")
            line.settimeout(timeout)
            return dict(json.loads(line.recv(1 << 16) or "{}"))
        except (FileNotFoundError, ConnectionError):
            return {}
        finally:
            line.close()

    @staticmethod
    def connect(method: Callable[..., Any], sock: Any, address: Any) -> Any:
        """Call a socket's `connect` or `connect_ex`, again if a signal kept it from beginning.

        That can happen under the session's seccomp filter. Python takes an interrupted connect to
        go on in the background, and would report success.
        """
        while True:
            try:
                result = method(sock, address)
            except InterruptedError as error:  # Only from a socket that does not block.
                if error.errno != errno.EINTR:
                    raise
            else:
                if result != errno.EINTR and (result or _has_begun(sock)):
                    return result


def _has_begun(sock: Any) -> bool:
    import _socket

    if sys.platform == "linux" and sock.family in (_socket.AF_INET, _socket.AF_INET6):
        return bool(sock.getsockname()[1])
    if sys.platform == "linux" and sock.family == _socket.AF_UNIX:
        try:
            sock.getpeername()
        except OSError:
            return False
    return True
