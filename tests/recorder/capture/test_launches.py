"""Browsers and MCP servers that the agent starts are recorded, and a replay starts none."""

import sys

import pytest

from stillframe.launchers.requirements import CHROMIUM
from tests.fixtures.needs import lacking

SERVER = """
import json, os, sys, urllib.request
open("started", "a").write("x")
for line in sys.stdin:
    result = urllib.request.urlopen(sys.argv[1]).status
    reply = {"jsonrpc": "2.0", "id": json.loads(line)["id"], "result": result}
    print(json.dumps(reply), flush=True)
"""
CLIENTS = {
    "python": """
import subprocess
server = subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
print(server.communicate('{"jsonrpc": "2.0", "id": 1, "method": "ping"}\\n')[0])""",
    "node": """
const [program, ...args] = COMMAND, server = require("child_process").spawn(program, args);
server.stdout.pipe(process.stdout);
server.stdin.end('{"jsonrpc": "2.0", "id": 1, "method": "ping"}\\n');""",
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_stdio_server_is_known_by_its_first_message(client, service, node, capture, cli):
    (cli.folder / "server.py").write_text(SERVER)
    source = CLIENTS[client].replace("COMMAND", repr([sys.executable, "server.py", service.url]))
    done = capture(source if client == "python" else [node, "-e", source], services=[service])
    assert '"result": 200' in done.stdout
    assert (cli.folder / "started").read_text() == "x"
    entries = cli.json("show", "last", "--raw")["entries"]
    assert [entry["tap"] for entry in entries if entry["type"] == "request"] == ["server.py"]


def test_other_programs_on_pipes_work_as_without_us(capture):
    source = """
        import subprocess
        data = bytes(range(256)) * 4000
        print(subprocess.run(["cat"], input=data, capture_output=True).stdout == data)
        late = subprocess.Popen("cat; exit 3", shell=True, stdin=-1, stdout=-1)
        time.sleep(0.3)
        print(late.args, late.communicate(b"late")[0], late.returncode)
        try:
            subprocess.Popen(["no-such-program"], stdin=-1, stdout=-1)
        except FileNotFoundError:
            print("not found")
    """
    assert capture(source).stdout == "True\ncat; exit 3 b'late' 3\nnot found\n"


BROWSER = """
import socket as sockets, subprocess, tempfile
with sockets.socket() as free:
    free.bind(("127.0.0.1", 0))
    port = free.getsockname()[1] if sys.argv[1] == "given" else 0
profile = tempfile.mkdtemp()
browser = subprocess.Popen(
    ["./browser", "--headless", "--no-sandbox", "--disable-background-networking",
     f"--user-data-dir={profile}", f"--remote-debugging-port={port}"], stderr=subprocess.PIPE)
while not port:
    line = browser.stderr.readline().decode()
    if "DevTools listening" in line:
        port = int(line.split(":")[2].split("/")[0])
while sockets.socket().connect_ex(("127.0.0.1", port)):
    time.sleep(0.1)
API = f"http://localhost:{port}"
from websockets.sync.client import connect
with connect(json.loads(call("/json/version")[1])["webSocketDebuggerUrl"]) as devtools:
    for number, method in enumerate(["Browser.getVersion", "Browser.close"]):
        devtools.send(json.dumps({"id": number, "method": method}))
        print(json.loads(devtools.recv())["result"].get("product"))
browser.wait()
"""


@pytest.mark.e2e
@pytest.mark.parametrize("port", ["given", "picked"])
def test_a_browser_on_a_port_need_not_be_installed_for_a_replay(port, agents, cli):
    (cli.folder / "browser").symlink_to(CHROMIUM.find() or lacking("Chromium is not installed"))
    recorded = cli("record", "--", *agents.script(BROWSER), port)
    assert "Chrome/" in recorded.stdout
    (cli.folder / "browser").unlink()
    replayed = cli("replay", "last")
    assert (replayed.stdout, "as recorded" in replayed.stderr) == (recorded.stdout, True)


def test_a_browser_that_was_not_recorded_is_not_started(capture, agents, cli):
    browser = cli.folder / "browser"
    browser.write_text("#!/bin/sh\ntouch started\n")
    browser.chmod(0o755)
    capture("pass")
    changed = "import subprocess; subprocess.run(['./browser', '--remote-debugging-port=0'])"
    assert "started browser" in agents.replay(changed, code=1).report["divergences"][0]["message"]
    assert not (cli.folder / "started").exists()


@pytest.fixture
def browser(cli):
    """A program that announces a port as Chromium does, and ends."""
    path = cli.folder / "browser"
    path.write_text("#!/bin/sh\necho DevTools listening on >&2\n")
    path.chmod(0o755)


@pytest.mark.parametrize("ending", ["", "&"])
def test_a_stand_in_obeys_the_shells_redirections(ending, browser, capture):
    source = f"""
        import pathlib, subprocess
        log = pathlib.Path("the log")
        log.write_text("")
        line = './browser --remote-debugging-port=0 "http://a.test/?a&b" >"the log" 2>&1 {ending}'
        shell = subprocess.Popen(line, shell=True, stderr=subprocess.PIPE)
        print(shell.stderr.read())
        while "DevTools listening" not in log.read_text():
            pass
        shell.wait() if line.endswith("&") else shell.kill()
    """
    assert capture(source).stdout == "b''\n"
