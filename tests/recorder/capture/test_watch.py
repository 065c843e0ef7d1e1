"""On Linux the session sees each TCP connection, also of a program that no hook reaches."""

import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

from stillframe._core.recorder.capture import seccomp
from stillframe._core.recorder.capture.programs import needs_privileges
from tests.fixtures.needs import lacking

NO_WATCH = {"STILLFRAME_SECCOMP": "off"}
# The C library's connect, as a compiled extension calls it.
EXTENSION = """
import ctypes, socket, struct
def connect(port):
    address = struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", port, 127, 0, 0, 1)
    with socket.socket() as sock:
        return ctypes.CDLL(None).connect(sock.fileno(), address, len(address))
"""
NO_NEW_PRIVS = ["grep", "NoNewPrivs", "/proc/self/status"]

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root's recordings are watched")


@cache
def can_watch():
    with ThreadPoolExecutor(1) as thread:
        listener = thread.submit(seccomp.install_filter, may_drop_privileges=True).result()
    return listener is not None and os.close(listener) is None


@pytest.fixture(autouse=True)
def _needs_seccomp():
    if not can_watch():
        pytest.skip("this system has no seccomp user notification")


@pytest.fixture
def site():
    """A port that listens. `was_reached` says whether it has been connected to since last asked."""

    class Site(socket.socket):
        def was_reached(self):
            try:
                self.accept()[0].close()
            except BlockingIOError:
                return False
            return True

    with Site() as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        listener.setblocking(False)
        listener.port = listener.getsockname()[1]
        yield listener


@pytest.fixture
def as_user(cli):
    """Root becomes a user who can read and write its files, and has no other privilege."""
    if os.geteuid() == 0:
        setpriv = shutil.which("setpriv") or lacking("setpriv is not installed")
        files = "+dac_override,+dac_read_search"
        user = "--reuid=65534", "--regid=65534", "--clear-groups", "--securebits=+no_setuid_fixup"
        cli.command = setpriv, *user, f"--inh-caps={files}", f"--ambient-caps={files}", *cli.command


def unhooked(port):
    code = f"import socket; print(socket.socket().connect_ex(('127.0.0.1', {port})))"
    return [sys.executable, "-I", "-c", code]


@as_root
def test_a_compiled_extensions_connection_marks_the_run_and_is_refused(site, agents, cli):
    recorded = cli("record", "--", *agents.script(f"{EXTENSION}print(connect({site.port}))"))
    assert (recorded.stdout, site.was_reached()) == ("0\n", True)
    [gap] = cli.json("show", "last")["uncaptured"]
    assert f"connected to 127.0.0.1:{site.port}" in gap
    replayed = cli("replay", "last", code=1)
    assert (replayed.stdout, site.was_reached()) == ("-1\n", False)
    assert f"connected to 127.0.0.1:{site.port} from python" in replayed.stderr


def test_a_users_replay_is_closed_to_a_program_with_no_hook(as_user, site, cli):
    assert "not captured whole" in cli("record", "--", *unhooked(site.port)).stderr
    assert site.was_reached()
    assert "with no hook or proxy" in cli("replay", "last", code=1).stderr
    assert not site.was_reached()


def test_a_passed_host_stays_live_for_it(site, capture):
    done = capture(unhooked(site.port), "--pass", f"localhost:{site.port}", is_whole=False)
    assert (done.stdout, site.was_reached(), site.was_reached()) == ("0\n", True, True)


@as_root
def test_a_script_that_replaces_pythonpath_is_whole_if_its_client_takes_the_proxy(
    service, agents, capture
):
    agents.script(f"API = {service.url!r}; print(ask('hi'))")
    command = ["sh", "-c", f"PYTHONPATH=src {sys.executable} agent.py"]
    assert capture(command, services=[service]).stdout == "answer 1\n"


@as_root
def test_its_own_server_a_closed_port_and_other_sockets_are_no_gaps(capture):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        code = f"""if True:
            import socket
            server = socket.create_server(("127.0.0.1", 0))
            socket.create_connection(server.getsockname())
            socket.socket(type=socket.SOCK_DGRAM).connect({closed.getsockname()})
            print(socket.socket(socket.AF_UNIX).connect_ex("none"))
            print(socket.socket().connect_ex({closed.getsockname()}))
        """
        assert capture([sys.executable, "-I", "-c", code]).stdout == "2\n111\n"


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_process_that_outlives_the_session_can_still_connect(is_killed, site, cli):
    os.mkfifo(cli.folder / "go")
    code = f"""if True:
        import os, socket, sys
        if os.path.exists("replaying"):
            daemon = "open('go').read(); socket.create_connection({site.getsockname()})"
            __import__("subprocess").Popen(
                [sys.executable, "-I", "-c", "import socket;" + daemon], start_new_session=True
            )
            if {is_killed}:
                os.kill(os.getppid(), 9)
    """
    cli("record", "--", sys.executable, "-c", code)
    (cli.folder / "replaying").touch()
    cli("replay", "last", code=-9 if is_killed else 0)
    (cli.folder / "go").write_text("")
    site.settimeout(60)
    assert site.was_reached()


def test_a_user_keeps_setuid_programs_wherever_they_may_be_needed(as_user, cli):
    if subprocess.check_output(NO_NEW_PRIVS).split()[1] == b"1":
        pytest.skip("setuid programs gain nothing here in any case")
    assert cli("record", "--", *NO_NEW_PRIVS).stdout.split()[1] == "0"
    assert cli("replay", "last").stdout.split()[1] == "1"
    assert cli("replay", "last", env=NO_WATCH).stdout.split()[1] == "0"
    shutil.copy(shutil.which("true"), cli.folder / "privileged")
    (cli.folder / "privileged").chmod(0o4755)
    cli("record", "--", "sh", "-c", f"./privileged; {' '.join(NO_NEW_PRIVS)}")
    assert cli("replay", "last").stdout.split()[1] == "0"


def test_a_setuid_program_is_found_in_a_script_and_not_in_an_argument(tmp_path):
    program, script = tmp_path / "privileged", tmp_path / "run"
    shutil.copy(shutil.which("true"), program)
    program.chmod(0o4755)
    script.write_text(f"#!/bin/sh\ncd /; A=b timeout 5 {program} x\n")
    script.chmod(0o755)
    assert needs_privileges([str(script)])
    assert not needs_privileges(["sh", "-c", f"ls {program}"])
