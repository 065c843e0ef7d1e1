"""A daemon behind a Unix socket marks a run, and a replay does not reach it."""

import os
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from tests.recorder.capture.test_watch import NO_WATCH, can_watch

CONNECT = "import socket; print(socket.socket(socket.AF_UNIX).connect_ex({path!r}))"
UVLOOP = """
import asyncio, uvloop
async def main():
    await asyncio.open_unix_connection({path!r})
    print(0)
uvloop.run(main())
"""
NODE = "require('net').connect({path!r}, function () {{ console.log(0); this.destroy() }})"
NODE_HTTP = """require('http').get({{socketPath: {path!r}}}).on('socket', (socket) =>
    socket.on('connect', () => {{ console.log(0); process.exit() }}))"""


class Daemon(socket.socket):
    def __init__(self, path):
        super().__init__(socket.AF_UNIX)
        self.path = str(path)
        self.bind(self.path)
        self.listen()
        self.setblocking(False)

    def count_new_connections(self):
        try:
            self.accept()[0].close()
        except BlockingIOError:
            return 0
        return 1 + self.count_new_connections()


@pytest.fixture
def folder():
    """pytest's own are too deep for a socket's path."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name).resolve()


@pytest.fixture
def daemon(folder):
    with Daemon(folder / "daemon") as listener:
        yield listener


@pytest.mark.parametrize("client", ["python", "uvloop", "node", "node http", "no hook"])
def test_an_outside_daemon_marks_the_run_and_is_refused(client, daemon, node, cli):
    if client == "no hook" and not can_watch():
        pytest.skip("this system has no seccomp user notification")
    *program, code = {
        "python": [sys.executable, "-c", CONNECT],
        "uvloop": [sys.executable, "-c", UVLOOP],
        "node": [node, "-e", NODE],
        "node http": [node, "-e", NODE_HTTP],
        "no hook": [sys.executable, "-I", "-c", CONNECT],
    }[client]
    env = {"STILLFRAME_SECCOMP": "on"} if client == "no hook" else NO_WATCH
    recorded = cli("record", "--", *program, code.format(path=daemon.path), env=env)
    assert recorded.stdout == "0\n" and daemon.count_new_connections() == 1
    assert "not captured whole" in recorded.stderr and f"--pass {daemon.path}" in recorded.stderr
    replayed = cli("replay", "last", env=env, code=1)
    assert f"connected to the Unix socket {daemon.path}" in replayed.stderr
    assert daemon.count_new_connections() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has abstract sockets")
def test_an_abstract_socket_that_the_recording_lacks_is_refused(folder, capture, agents):
    capture("pass")
    with Daemon(f"\0{folder}") as daemon:
        agents.replay(CONNECT.format(path=daemon.path), code=1)
        assert daemon.count_new_connections() == 0


def test_a_passed_folders_socket_stays_live(daemon, folder, capture):
    capture(CONNECT.format(path=daemon.path), "--pass", str(folder), is_whole=False)
    assert daemon.count_new_connections() == 2


def test_a_daemon_that_was_down_is_down_again(folder, capture, cli):
    recorded = capture(CONNECT.format(path=str(folder / "daemon")))
    with Daemon(folder / "daemon") as daemon:
        assert cli("replay", "last").stdout == recorded.stdout != "0\n"
        assert daemon.count_new_connections() == 0


def test_the_systems_sockets_stay_silent(daemon, folder, capture):
    with Daemon(folder / "S.gpg-agent") as gpg:
        source = "\n".join(CONNECT.format(path=each.path) for each in (daemon, gpg))
        assert capture(source, env={"SSH_AUTH_SOCK": daemon.path}).stdout == "0\n0\n"


def test_the_agents_own_sockets_stay_silent(folder, capture):
    detached = """if True:
        import os, socket
        server = socket.socket(socket.AF_UNIX)
        server.bind("detached")
        server.listen()
        server.settimeout(60)
        if os.fork() == 0:
            os.setsid()
            server.accept()
            os.unlink("detached")
    """
    source = f"""
        import multiprocessing, socket, subprocess
        with multiprocessing.get_context("fork").Manager() as manager:
            print(manager.list([1]))
        os.chdir({os.fspath(folder)!r})
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(os.path.abspath("with space"))
            server.listen()
            {CONNECT.format(path="with space")}
            os.unlink("with space")
        subprocess.run([sys.executable, "-c", {detached!r}])
        {CONNECT.format(path="detached")}
    """
    assert capture(source).stdout == "[1]\n0\n0\n"
