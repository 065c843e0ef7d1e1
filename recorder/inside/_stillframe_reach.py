"""Reports what a Python agent connects to past the taps, through an audit hook."""

from __future__ import annotations

import os
import sys
from _weakref import ref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SOCK_STREAM = 1  # Importing `socket` for it would slow every start.


def install(session: str) -> None:
    with open(os.path.join(session, "taps")) as file:
        known = {line.split()[0] for line in file}
    host_by_port: dict[object, object] = {}
    bound_sockets: list[Any] = []

    def report(address: str) -> None:
        if address not in known and os.path.isdir(session):
            known.add(address)
            with open(os.path.join(session, "reached"), "a") as file:
                file.write(address + "\n")

    def is_own_port(port: int) -> bool:
        """Whether the agent itself listens there."""
        sockets = filter(None, (reference() for reference in bound_sockets))
        return any(socket.fileno() >= 0 and socket.getsockname()[1] == port for socket in sockets)

    def on_connect(socket: Any, address: Any) -> None:
        if not isinstance(address, tuple) or socket.type != _SOCK_STREAM or is_own_port(address[1]):
            return
        port = address[1]
        host = host_by_port.get(str(port), address[0])  # The name that was looked up, if any.
        if isinstance(host, bytes):
            host = host.decode()
        report(f"{'127.0.0.1' if host == 'localhost' else host}:{port}")

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect":
            on_connect(*arguments)
        elif event == "socket.getaddrinfo":
            host_by_port[str(arguments[1])] = arguments[0]
        elif event == "socket.bind" and hasattr(arguments[0], "__weakref__"):
            bound_sockets.append(ref(arguments[0], bound_sockets.remove))
        elif event == "subprocess.Popen" and "--remote-debugging-pipe" in str(arguments[1]):
            report("pipe")

    sys.addaudithook(audit)
