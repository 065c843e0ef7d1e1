"""Runs a server program in a temporary folder, and removes both afterwards."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stillframe.agent.errors import AgentError

_START_TIMEOUT = 300
_STOP_TIMEOUT = 5
# Kills the server's process group and removes its folder, once its own input ends. That input is a
# pipe from this process, so it cleans up even after SIGTERM or kill -9.
_CLEANUP_SCRIPT = 'read -r _; kill -s KILL -- "-$1"; sleep 1; rm -rf "$2"'


@contextmanager
def run_server(
    command: list[str], address_pattern: str, name: str = "", **default_env: str
) -> Iterator[str]:
    """Start a program, and yield the address that `address_pattern` captures from its output.

    The program's working, temporary and settings folders are all one new folder. `default_env` has
    variables that apply unless the user has set them. Errors call it `name`, or else by its file.
    """
    with tempfile.TemporaryDirectory(prefix="stillframe-", ignore_cleanup_errors=True) as folder:
        log = Path(folder, "log")
        with log.open("wb") as output:
            server = subprocess.Popen(
                command,
                cwd=folder,
                env=default_env | os.environ | {"TMPDIR": folder, "XDG_CONFIG_HOME": folder},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        with _stop_on_exit(server, folder):
            yield _wait_for_address(server, name or Path(command[0]).name, log, address_pattern)


def _wait_for_address(
    server: subprocess.Popen[bytes], name: str, log: Path, address_pattern: str
) -> str:
    deadline = time.monotonic() + _START_TIMEOUT
    while True:
        code = server.poll()
        output = log.read_text(encoding="utf-8", errors="replace")
        if code is None and (match := re.search(address_pattern, output)):
            return match[1]
        if code is not None or time.monotonic() > deadline:
            raise AgentError(_describe_failure(name, code, output))
        time.sleep(0.02)


def _describe_failure(name: str, exit_code: int | None, output: str) -> str:
    if exit_code is None:
        message = f"{name} was not ready in {_START_TIMEOUT} s."
    else:
        message = f"{name} exited with {exit_code}."
    if last_lines := output.splitlines()[-8:]:
        message += " Its last lines:" + "".join(f"\n  {line}" for line in last_lines)
    return message


@contextmanager
def _stop_on_exit(server: subprocess.Popen[bytes], folder: str) -> Iterator[None]:
    cleaner = None
    try:
        cleaner = subprocess.Popen(
            ["sh", "-c", _CLEANUP_SCRIPT, "sh", str(server.pid), folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        yield
    finally:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(_STOP_TIMEOUT)
        # The group holds the program's own children. macOS refuses a group of zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        if cleaner:
            cleaner.kill()
            cleaner.communicate()
