"""Stands in for a program that is spoken to over pipes, and passes both sides to the session.

While recording it becomes the real program. In a replay the program is never started.
"""

import os
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn


def find_session() -> Path | None:
    # MCP clients hand their servers few variables, but PATH is always among them.
    folders = [os.environ.get("STILLFRAME_SESSION", ""), *os.get_exec_path()]
    sessions = (Path(folder) for folder in folders if Path(folder).name.startswith("stillframe-"))
    return next((folder for folder in sessions if (folder / "pipes").is_socket()), None)


def stand_in(
    tap: str, command: Sequence[str], delimiter: bytes, reads: int, writes: int
) -> NoReturn:
    """`reads` and `writes` are the descriptors on which the program reads and writes."""
    if session := find_session():
        near = socket.socket(socket.AF_UNIX)
        near.connect(str(session / "pipes"))
        program, far = socket.socketpair()
        socket.send_fds(near, [delimiter + tap.encode()], [far.fileno()])
        far.close()
        is_live = near.recv(1) == b"L"
        if not is_live or os.fork() == 0:
            program.close()
            _copy_both_ways(near, reads, writes)
        os.dup2(program.fileno(), reads)
        os.dup2(program.fileno(), writes)
        _leave(session)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    os.execvp(command[0], list(command))


def _browser_flags() -> list[str]:
    session = find_session()
    return (session / "flags").read_text().splitlines() if session else []


def _leave(session: Path) -> None:
    """What the program does on its own is behind the tap, and no part of the run."""
    os.environ.pop("STILLFRAME_SESSION", None)
    os.environ["PATH"] = os.pathsep.join(p for p in os.get_exec_path() if p != str(session))
    ours = (session / "taps").read_text().split()
    for name in "HTTPS_PROXY", "https_proxy":
        if os.environ.get(name, "").removeprefix("http://") in ours:
            del os.environ[name]


def _copy_both_ways(near: socket.socket, reads: int, writes: int) -> NoReturn:
    def inwards() -> None:
        with suppress(OSError):
            while data := os.read(reads, 1 << 16):
                near.sendall(data)
        with suppress(OSError):
            near.shutdown(socket.SHUT_WR)

    for descriptor in reads, writes:
        os.set_blocking(descriptor, True)
    threading.Thread(target=inwards, daemon=True).start()
    with suppress(OSError), open(writes, "wb") as outwards:
        while data := near.recv(1 << 16):
            outwards.write(data)
            outwards.flush()
    os._exit(0)


if __name__ == "__main__":
    stand_in("chromium", [*sys.argv[1:], *_browser_flags()], b"\0", 3, 4)
