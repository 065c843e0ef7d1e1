"""Runs one agent of the mutation study: live with no stillframe, recorded, and replayed."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from bench.measuring import STILLFRAME
from tests.agents.workspace import open_workspace

_TIMEOUT_SECONDS = 120
_LIVE_TIMEOUT_SECONDS = 60
# Where it is noon now, so that the date in a prompt does not change between two live runs.
_NOON_ZONE = f"Etc/GMT{time.gmtime().tm_hour - 12:+}"

# What differs between two live runs of one agent. Of a picture, the start with its size is kept.
_UNSTABLE = re.compile(
    r"127\.0\.0\.1:\d+|(?<=[rR]un )[\da-f-]{36}|(?<=base64,[\w+/]{32})[\w+/=]+"
    r'|\[\d+-\d+\]|"backendNodeId\W+\d+|"loaderId\W+\w+|Content-Length\W+\d+'
)


class Ended(NamedTuple):
    code: int | None
    """None if it had to be stopped."""
    stdout: str
    stderr: str


class Behaviour(NamedTuple):
    code: int | None
    stdout: str
    received: str
    """Every request that reached the site and the model, with its headers and body."""


def run_live(agent, source):
    with _new_folder() as folder, open_workspace(agent, folder) as workspace:
        workspace.site.handle_error = workspace.model.handle_error = lambda *_: None
        (folder / workspace.script).write_text(workspace.fill_in(source))
        command = workspace.command(workspace.task)
        ended = _run(command, folder, workspace.env | {"TZ": _NOON_ZONE}, _LIVE_TIMEOUT_SECONDS)
        received = "\n".join(
            f"{line} {sorted(headers)} {body.decode(errors='replace')}"
            for line, headers, body in (*workspace.site.received, *workspace.model.received)
        )
    return Behaviour(ended.code, ended.stdout, _UNSTABLE.sub("…", received))


@contextmanager
def open_recording(agent, source):
    """Records the agent. Its site and model stay up, to show whether a replay reaches them."""
    with _new_folder() as folder, open_workspace(agent, folder) as workspace:
        (folder / workspace.script).write_text(workspace.fill_in(source))
        recording = Recording(workspace)
        command = [*STILLFRAME, "record", "--", *workspace.command(workspace.task)]
        ended = _run(command, folder, recording.env | {"TZ": "UTC"})
        if ended.code != 0 or agent.prints not in ended.stdout:
            raise SystemExit(f"{agent.name} could not be recorded:\n{ended.stderr}")
        usage = workspace.usage()
        yield recording
        if workspace.usage() != usage:
            raise SystemExit(f"A replay of {agent.name} reached a service, or started a browser.")


class Recording:
    def __init__(self, workspace):
        self._workspace = workspace
        self.env = workspace.env | {"STILLFRAME_STORE": str(workspace.folder / ".store")}

    def replay(self, source, prefix=(), env=None):
        """Replays the stored command in a new copy of the project, which has this source.

        Gives the run's fields of --json, or only `error`.
        """
        workspace = self._workspace
        with _new_folder() as folder:
            ignore = shutil.ignore_patterns(".store", "config")
            shutil.copytree(workspace.folder, folder, True, ignore, dirs_exist_ok=True)
            (folder / workspace.script).write_text(workspace.fill_in(source))
            command = [*prefix, *STILLFRAME, "replay", "last", "--json"]
            ended = _run(command, folder, self.env | (env or {}))
        with suppress(ValueError, LookupError):
            [result] = json.loads(ended.stderr.splitlines()[-1])["runs"]
            if ended.code == (0 if result["ok"] else 1):
                return result
        return {"error": f"replay ended with {ended.code}: {ended.stderr[-500:]}"}


@contextmanager
def _new_folder():
    with tempfile.TemporaryDirectory(prefix="study-", ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


def _run(command, folder, env, timeout=_TIMEOUT_SECONDS):
    # The output goes to files, since a browser that a mutant leaves behind would hold a pipe open.
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        code = None
        with suppress(subprocess.TimeoutExpired):
            code = process.wait(timeout)
        # Libraries close their browsers on SIGINT, which are in process groups of their own.
        for number in signal.SIGINT, signal.SIGKILL:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(5)
        stdout.seek(0)
        stderr.seek(0)
        return Ended(code, stdout.read(), stderr.read())
