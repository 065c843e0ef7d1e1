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

_START_SECONDS = 300
_STOP_SECONDS = 5
# Its input ends when this process does, so it tidies up even after SIGTERM or kill -9.
_WATCHDOG = 'read -r _; kill -s KILL -- "-$1"; sleep 1; rm -rf "$2"'


@contextmanager
def serving(
    command: list[str], announcement: str, name: str = "", **defaults: str
) -> Iterator[str]:
    """Yield the address that the pattern `announcement` captures from the program's output.

    The program's working, temporary and settings folders are all one new folder. `defaults` are
    variables for it, unless the user has set them. Errors call it `name`, or else by its file.
    """
    with tempfile.TemporaryDirectory(prefix="stillframe-", ignore_cleanup_errors=True) as folder:
        log = Path(folder, "log")
        with log.open("wb") as output:
            server = subprocess.Popen(
                command,
                cwd=folder,
                env=defaults | os.environ | {"TMPDIR": folder, "XDG_CONFIG_HOME": folder},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        with _stopping(server, folder):
            yield _address(server, name or Path(command[0]).name, log, announcement)


def _address(server: subprocess.Popen[bytes], name: str, log: Path, announcement: str) -> str:
    deadline = time.monotonic() + _START_SECONDS
    while True:
        code = server.poll()
        output = log.read_text(encoding="utf-8", errors="replace")
        if code is None and (found := re.search(announcement, output)):
            return found[1]
        if code is not None or time.monotonic() > deadline:
            how = f"was not ready in {_START_SECONDS} s" if code is None else f"exited with {code}"
            last = "".join(f"\n  {line}" for line in output.splitlines()[-8:])
            raise AgentError(f"{name} {how}." + (last and f" Its last lines:{last}"))
        time.sleep(0.02)


@contextmanager
def _stopping(server: subprocess.Popen[bytes], folder: str) -> Iterator[None]:
    watchdog = None
    try:
        watchdog = subprocess.Popen(
            ["sh", "-c", _WATCHDOG, "sh", str(server.pid), folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        yield
    finally:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(_STOP_SECONDS)
        # The group holds the program's own children. macOS refuses a group of zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        if watchdog:
            watchdog.kill()
            watchdog.communicate()
