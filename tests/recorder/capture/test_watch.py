"""On Linux the session sees each TCP connection, also of a program that no hook reaches."""

import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

from stillframe._core.recorder.capture import privileges, seccomp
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
GET = "urllib.request.urlopen('http://127.0.0.1:{port}', timeout=60).read()"
UNHOOKED_CLIENTS = {
    "curl": "curl -sS --noproxy '*' http://localhost:{port}",
    "bash": r"exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'GET / HTTP/1.0\r\n\r\n' >&3; cat <&3",
    "python -I": 'env -i {python} -I -c "import urllib.request; print(' + GET + ')"',
}
REMOTE_SITE = """
import select, socket, subprocess, sys
subprocess.run("ip link set lo up && ip address add 192.0.2.1 dev lo", shell=True, check=True)
with socket.create_server(("192.0.2.1", 80)) as site:
    code = subprocess.call(sys.argv[1:])
    if select.select([site], [], [], 0)[0]:
        print("reached")
sys.exit(code)
"""
NO_NEW_PRIVS = ["grep", "NoNewPrivs", "/proc/self/status"]


@cache
def can_watch():
    with ThreadPoolExecutor(1) as thread:
        thread.submit(seccomp.drop_privileges)
        listener = thread.submit(seccomp.install_filter).result()
    return listener is not None and os.close(listener) is None


@pytest.fixture(autouse=True)
def _needs_seccomp():
    if not can_watch():
        pytest.skip("this system has no seccomp user notification")
    if os.geteuid() and privileges.may_browser_need_them():
        pytest.skip("a user's recordings are not watched on this system")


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
    if privileges.may_browser_need_them():
        pytest.skip("a user's recordings are not watched on this system")
    if os.geteuid() == 0:
        setpriv = shutil.which("setpriv") or lacking("setpriv is not installed")
        files = "+dac_override,+dac_read_search"
        user = "--reuid=65534", "--regid=65534", "--clear-groups", "--securebits=+no_setuid_fixup"
        cli.command = setpriv, *user, f"--inh-caps={files}", f"--ambient-caps={files}", *cli.command


@pytest.fixture
def setuid_program(cli):
    if subprocess.check_output(NO_NEW_PRIVS).split()[1] == b"1":
        pytest.skip("setuid programs gain nothing here in any case")
    shutil.copy(shutil.which("true"), cli.folder / "privileged")
    (cli.folder / "privileged").chmod(0o4755)


def unhooked(port):
    code = f"import socket; print(socket.socket().connect_ex(('127.0.0.1', {port})))"
    return [sys.executable, "-I", "-c", code]


@pytest.mark.parametrize("client", UNHOOKED_CLIENTS)
def test_a_local_service_is_recorded_with_no_hook_and_no_root(client, as_user, service, capture):
    script = UNHOOKED_CLIENTS[client].format(python=sys.executable, port=service.port)
    assert "answer 1" in capture(["bash", "-c", script], services=[service]).stdout


def test_a_compiled_extensions_new_connection_is_refused(as_user, site, capture, agents):
    capture(EXTENSION)
    replayed = agents.replay(f"{EXTENSION}print(connect({site.port}))", code=1)
    assert f"connected to 127.0.0.1:{site.port}" in replayed.report["divergences"][0]["message"]
    assert not site.was_reached()


def test_its_tls_is_left_unopened_and_is_refused_in_a_replay(secure, cli):
    curl = "curl", "-sS", "--noproxy", "*", "--cacert", secure.env["SSL_CERT_FILE"], secure.url
    recorded = cli("record", "--", *curl)
    assert "answer 1" in recorded.stdout and "not captured whole" in recorded.stderr
    cli("replay", "last", code=1)
    assert len(secure.requests) == 1


def test_a_remote_address_marks_the_run_and_is_refused(cli):
    """The other host is an address of a network namespace that has only this test in it."""
    isolated = "unshare", "--user", "--map-root-user", "--net"
    if not shutil.which("ip") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("it takes `ip` and user namespaces")
    (cli.folder / "serve.py").write_text(REMOTE_SITE)
    cli.command = *isolated, sys.executable, "serve.py", *cli.command
    recorded = cli("record", "--", "bash", "-c", ": </dev/tcp/192.0.2.1/80")
    assert "bash connected to 192.0.2.1:80" in recorded.stderr
    assert (recorded.stdout, "not captured whole" in recorded.stderr) == ("reached\n", True)
    replayed = cli("replay", "last", code=1)
    assert (replayed.stdout, "connected to 192.0.2.1:80 from bash" in replayed.stderr) == ("", True)


def test_a_browser_that_is_no_service_marks_the_run_and_is_refused(site, cli):
    shutil.copy(shutil.which("bash"), cli.folder / "chromium")
    recorded = cli("record", "--", "./chromium", "-c", f": </dev/tcp/127.0.0.1/{site.port}")
    assert ("not captured whole" in recorded.stderr, site.was_reached()) == (True, True)
    assert "with no hook or proxy" in cli("replay", "last", code=1).stderr
    assert not site.was_reached()


def test_a_program_that_hands_its_work_to_a_daemon_marks_the_run(capture, cli):
    shutil.copy(shutil.which("true"), cli.folder / "docker")
    assert "started docker" in capture(["./docker", "run"], is_whole=False).stderr


def test_signals_break_no_connection_of_a_python_agent(cli, agents):
    source = """
        import signal, socket
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
        server = socket.create_server(("127.0.0.1", 0))
        for timeout in [None, 60, 0] * 100:
            with socket.socket() as client:
                client.settimeout(timeout)
                client.connect_ex(server.getsockname())
                assert client.getsockname()[1]
                server.accept()[0].close()
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    cli("record", "--", *agents.script(source))


def test_a_recording_can_be_made_inside_another(service, cli, agents):
    agent = agents.script(f"API = {service.url!r}; print(ask('hi'))")
    inner = *cli.command, "record", "--name", "inner", "--", *agent
    assert cli("record", "--", *inner).stdout == "answer 1\n"
    assert cli("record", "--", *cli.command, "replay", "inner").stdout == "answer 1\n"
    assert len(service.requests) == 1


def test_a_passed_host_stays_live_for_it(site, capture):
    done = capture(unhooked(site.port), "--pass", f"localhost:{site.port}", is_whole=False)
    assert (done.stdout, site.was_reached(), site.was_reached()) == ("0\n", True, True)


def test_a_script_that_replaces_pythonpath_is_whole_if_its_client_takes_the_proxy(
    service, agents, capture
):
    agents.script(f"API = {service.url!r}; print(ask('hi'))")
    command = ["sh", "-c", f"PYTHONPATH=src {sys.executable} agent.py"]
    assert capture(command, services=[service]).stdout == "answer 1\n"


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


def test_a_user_keeps_privileges_where_a_setuid_program_is_named(
    as_user, setuid_program, cli, agents
):
    def has_lost_privileges(*arguments, env=None):
        return cli(*arguments, env=env).stdout.split()[1] == "1"

    assert has_lost_privileges("record", "--", *NO_NEW_PRIVS)
    assert not has_lost_privileges("record", "--", *NO_NEW_PRIVS, env=NO_WATCH)
    agent = agents.script(f"os.system('./privileged; {' '.join(NO_NEW_PRIVS)}')")
    assert has_lost_privileges("record", "--", *agent, env={"STILLFRAME_SECCOMP": "on"})
    assert not has_lost_privileges("record", "--", *agent)
    assert not has_lost_privileges("replay", "last")


def test_a_setuid_program_that_was_not_foreseen_is_explained(as_user, setuid_program, cli, agents):
    recorded = cli("record", "--", *agents.script("os.system(os.path.join('.', 'privileged'))"))
    assert "privileged could not gain privileges" in recorded.stderr


def test_a_setuid_program_is_found_in_a_script_and_not_in_an_argument(tmp_path):
    program, script = tmp_path / "privileged", tmp_path / "run"
    shutil.copy(shutil.which("true"), program)
    program.chmod(0o4755)
    script.write_text(f"#!/bin/sh\ncd /; A=b timeout 5 {program} x\n")
    script.chmod(0o755)
    assert privileges.find_privileged([[str(script)]]) == ["privileged"]
    assert not privileges.find_privileged([["sh", "-c", f"ls {program}"]])
