"""Runs in place of a program that talks over pipes, and hands both sides to the session.

While recording it then becomes the real program. In a replay the program is never started.
recorder/taps/pipes.py is the other end.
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


def _find_session() -> Path | None:
    # MCP clients hand their servers few variables, but PATH is always among them.
    folders = [os.environ.get("STILLFRAME_SESSION", ""), *os.get_exec_path()]
    sessions = (Path(folder) for folder in folders if Path(folder).name.startswith("stillframe-"))
    return next((folder for folder in sessions if (folder / "pipes").is_socket()), None)


def exec_through_tap(
    tap: str, command: Sequence[str], delimiter: bytes, input_fd: int, output_fd: int
) -> NoReturn:
    """Become `command`, which reads `input_fd` and writes `output_fd`, tapped if in a session."""
    if session := _find_session():
        agent_side = socket.socket(socket.AF_UNIX)
        agent_side.connect(str(session / "pipes"))
        program_side, tap_side = socket.socketpair()
        socket.send_fds(agent_side, [delimiter + tap.encode()], [tap_side.fileno()])
        tap_side.close()
        is_live = agent_side.recv(1) == b"L"
        # Live, a child copies the agent's pipes to the tap. In a replay this process does.
        if not is_live or os.fork() == 0:
            program_side.close()
            _copy_both_ways(agent_side, input_fd, output_fd)
        os.dup2(program_side.fileno(), input_fd)
        os.dup2(program_side.fileno(), output_fd)
        _leave_session(session)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    os.execvp(command[0], list(command))


def _browser_flags() -> list[str]:
    session = _find_session()
    return (session / "flags").read_text().splitlines() if session else []


def _leave_session(session: Path) -> None:
    """Remove our hooks: what the program does on its own is no part of the run."""
    os.environ.pop("STILLFRAME_SESSION", None)
    folders = [folder for folder in os.get_exec_path() if folder != str(session)]
    os.environ["PATH"] = os.pathsep.join(folders)
    own_addresses = (session / "taps").read_text().split()
    for name in "HTTPS_PROXY", "https_proxy":
        if os.environ.get(name, "").removeprefix("http://") in own_addresses:
            del os.environ[name]


def _copy_both_ways(agent_side: socket.socket, input_fd: int, output_fd: int) -> NoReturn:
    def copy_input() -> None:
        with suppress(OSError):
            while data := os.read(input_fd, 1 << 16):
                agent_side.sendall(data)
        with suppress(OSError):
            agent_side.shutdown(socket.SHUT_WR)

    for descriptor in input_fd, output_fd:
        os.set_blocking(descriptor, True)
    threading.Thread(target=copy_input, daemon=True).start()
    with suppress(OSError), open(output_fd, "wb") as output:
        while data := agent_side.recv(1 << 16):
            output.write(data)
            output.flush()
    os._exit(0)


if __name__ == "__main__":
    # node.cjs starts this in place of Chromium, whose DevTools pipe is on descriptors 3 and 4.
    exec_through_tap("chromium", [*sys.argv[1:], *_browser_flags()], b"\0", 3, 4)
