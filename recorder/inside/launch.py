"""Runs in place of a program that may be a browser, a driver or an MCP server.

The session says what to do: become the program, with a tap on its pipes or without, or in a replay
stand in for it. See docs/capture.md. recorder/capture/launches.py is the other end.

    launch.py SESSION none|pipes|mcp COMMAND...

The second argument says whether the agent has pipes to stdin and stdout, and whether an MCP library
is starting the program.
"""

import errno
import json
import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

# How long to wait for a first message. A program that gets none by then is no MCP server.
_WAIT_SECONDS = 0.05
_WAIT_SECONDS_IF_LIKELY = 10
_START_PAGES = ("about:", "chrome:", "data:", "http:", "https:")


def launch(session: Path, stdio: str, command: Sequence[str]) -> NoReturn:
    first_input = b""
    if stdio != "none":
        words = " ".join(word if word.startswith("@") else Path(word).name for word in command)
        is_likely = stdio == "mcp" or "mcp" in words or "modelcontextprotocol" in words
        if select.select([0], [], [], _WAIT_SECONDS_IF_LIKELY if is_likely else _WAIT_SECONDS)[0]:
            first_input = os.read(0, 1 << 16)
    gateway = socket.socket(socket.AF_UNIX)
    gateway.connect(str(session / "gateway"))
    line, line_end, _ = first_input.partition(b"\n")
    is_jsonrpc = bool(line_end) and line.startswith(b"{") and b'"jsonrpc"' in line
    question = {"ask": "launch", "command": command, "pid": os.getpid(), "is_jsonrpc": is_jsonrpc}
    question["owner"] = os.environ.get("STILLFRAME_PAGES_OWNER", "")
    gateway.sendall(json.dumps(question).encode() + b"\n")
    answer = json.loads(gateway.recv(1 << 16))

    if answer["action"] == "refuse":
        sys.exit(f"stillframe: {command[0]} is not in the recording, and was not started.")
    if answer["action"] == "stand in":
        _stand_in(answer, gateway, command[0])
    gateway.close()
    command = _with_flags(command, answer["flags"])
    if answer["shares_browser"]:  # See node.cjs.
        os.environ["STILLFRAME_PAGES_SESSION"] = str(session)
        os.environ["STILLFRAME_PAGES_OWNER"] = answer["tap"]
    if answer["action"] == "tap stdio":
        _exec_through_tap(session, answer["tap"], command, b"\n", (0, 1), first_input)
    if first_input:
        _put_back(first_input)
    if answer["action"] == "tap pipe":  # Chromium's DevTools pipe is on descriptors 3 and 4.
        _exec_through_tap(session, answer["tap"], command, b"\0", (3, 4))
    _exec(_leave_session(session, command) if answer["action"] == "run service" else command)


def _with_flags(command: Sequence[str], flags: Sequence[str]) -> list[str]:
    """Of two flags with one name, Chromium takes the later. Debian's wrapper moves those before
    the start page to the end, so ours go before that too.
    """
    pages = (at for at, word in enumerate(command) if word.startswith(_START_PAGES))
    at = next(pages, len(command))
    return [*command[:at], *flags, *command[at:], *(flags if at < len(command) else ())]


def exec_stdio_server(tap: str, command: Sequence[str]) -> NoReturn:
    """Become `command`, with a tap on its stdin and stdout if this process is in a session."""
    # MCP clients hand their servers few variables, but PATH is always among them.
    for folder in map(Path, [os.environ.get("STILLFRAME_SESSION", ""), *os.get_exec_path()]):
        if folder.name.startswith("stillframe-") and (folder / "pipes").is_socket():
            _exec_through_tap(folder, tap, command, b"\n", (0, 1))
    _exec(command)


def _exec(command: Sequence[str]) -> NoReturn:
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores these, and that is inherited.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], list(command))
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        os.execv("/bin/sh", ["sh", *command])  # A script with no #! line, as the C library runs it.


def _stand_in(answer: dict[str, Any], gateway: socket.socket, program: str) -> NoReturn:
    """Announce the port as the program did, and end when the gateway hangs up."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for name, text in answer["files"].items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    if answer["redirections"] or answer["is_background"]:
        # The program is a shell, and only it knows what a target such as "$LOG" stands for.
        os.set_inheritable(os.dup2(gateway.fileno(), 9), True)
        script = f'exec {answer["redirections"]}; printf %s "$1"; printf %s "$2" >&2; read _ <&9; :'
        script = f"({script}) &" if answer["is_background"] else script
        os.execvp(program, [program, "-c", script, program, answer["stdout"], answer["stderr"]])
    with suppress(OSError):
        os.write(1, answer["stdout"].encode())
        os.write(2, answer["stderr"].encode())
        gateway.recv(1)
    os._exit(0)


def _exec_through_tap(
    session: Path,
    tap: str,
    command: Sequence[str],
    delimiter: bytes,
    descriptors: tuple[int, int],
    first_input: bytes = b"",
) -> NoReturn:
    """Hand both sides of the program's input and output to the session. See taps/pipes.py."""
    agent_side = socket.socket(socket.AF_UNIX)
    agent_side.connect(str(session / "pipes"))
    program_side, tap_side = socket.socketpair()
    socket.send_fds(agent_side, [delimiter + tap.encode()], [tap_side.fileno()])
    tap_side.close()
    is_live = agent_side.recv(1) == b"L"
    # Live, a child copies the agent's pipes to the tap. In a replay this process does.
    if not is_live or os.fork() == 0:
        program_side.close()
        agent_side.sendall(first_input)
        _copy_both_ways(agent_side, *descriptors)
    for descriptor in descriptors:
        os.dup2(program_side.fileno(), descriptor)
    _exec(_leave_session(session, command))


def _leave_session(session: Path, command: Sequence[str]) -> list[str]:
    """Give a service the user's own variables and addresses: what it does is no part of the run."""
    with (session / "reports").open("ab", buffering=0) as reports:
        reports.write(json.dumps({"report": "left", "pid": os.getpid()}).encode() + b"\n")
    settings = json.loads((session / "settings").read_bytes())
    for name, (ours, users) in settings["replaced_variables"].items():
        if os.environ.get(name) == ours:
            del os.environ[name]
        if users is not None:
            os.environ.setdefault(name, users)
    folders = [folder for folder in os.get_exec_path() if folder != str(session)]
    os.environ["PATH"] = os.pathsep.join(folders)
    words = list(command)
    for tap_url, service_url in settings["service_urls"].items():
        words = [word.replace(tap_url, service_url) for word in words]
    return words


def _put_back(first_input: bytes) -> None:
    """Make stdin a pipe that gives these bytes, and then the rest of the agent's."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        if os.fork() == 0:  # A grandchild, so that the program has no child that it did not start.
            os.dup2(writer, 1)
            os.closerange(2, 256)
            with suppress(OSError), open(1, "wb") as output:
                data = first_input
                while data:
                    output.write(data)
                    output.flush()
                    data = os.read(0, 1 << 16)
        os._exit(0)
    os.waitpid(child, 0)
    os.dup2(reader, 0)
    os.close(reader)
    os.close(writer)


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
    launch(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
