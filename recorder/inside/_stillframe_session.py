"""A hook's line to its session. recorder/capture/messages.py lists what is said on it."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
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
            line.connect(os.path.join(self.folder, "gateway"))
            line.sendall(json.dumps(fields).encode() + b"\n")
            line.settimeout(timeout)
            return dict(json.loads(line.recv(1 << 16) or "{}"))
        except (FileNotFoundError, ConnectionError):
            return {}
        finally:
            line.close()
