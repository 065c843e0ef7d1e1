"""Notes what a Python agent reaches that no tap sees."""

from __future__ import annotations

import os
import sys
from _weakref import ref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STREAM = 1


def install(session: str) -> None:
    with open(os.path.join(session, "taps")) as file:
        known = {line.split()[0] for line in file}
    hosts: dict[object, object] = {}
    bound: list[Any] = []

    def note(what: str) -> None:
        if what not in known and os.path.isdir(session):
            known.add(what)
            with open(os.path.join(session, "reached"), "a") as file:
                file.write(what + "\n")

    def is_own(port: int) -> bool:
        sockets = (reference() for reference in bound)
        return any(s and s.fileno() >= 0 and s.getsockname()[1] == port for s in sockets)

    def connects(socket: Any, address: Any) -> None:
        if isinstance(address, tuple) and socket.type == _STREAM and not is_own(address[1]):
            host = hosts.get(str(address[1]), address[0])
            host = host.decode() if isinstance(host, bytes) else host
            note(f"{'127.0.0.1' if host == 'localhost' else host}:{address[1]}")

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect":
            connects(*arguments)
        elif event == "socket.getaddrinfo":
            hosts[str(arguments[1])] = arguments[0]
        elif event == "socket.bind" and hasattr(arguments[0], "__weakref__"):
            bound.append(ref(arguments[0], bound.remove))
        elif event == "subprocess.Popen" and "--remote-debugging-pipe" in str(arguments[1]):
            note("pipe")

    sys.addaudithook(audit)
