"""The ways in which an agent comes to a tap, and what is said when it does not."""

import shutil
import ssl
import sys

import pytest
import trustme

from tests.fixtures.needs import lacking
from tests.fixtures.services import Service

SERVER = """
import json, os, sys
open("started", "a").write("x")
for line in sys.stdin:
    asked = json.loads(line)
    print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": os.getpid()}), flush=True)
"""


@pytest.fixture
def node():
    return shutil.which("node") or lacking("Node is not installed. On Debian: apt install nodejs")


@pytest.fixture
def secure(tmp_path):
    """An HTTPS service, and the environment in which its certificate is trusted."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost", "127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    service = Service(context)
    service.env = {"SSL_CERT_FILE": str(tmp_path / "ca.pem"), "NO_PROXY": "localhost"}
    yield service
    service.stop()


def test_an_address_comes_in_a_variable_or_an_argument_with_its_path(service, agents, cli):
    command = agents.script("API = sys.argv[1][6:]; print(API == os.environ['M'], ask('hi'))")
    done = cli("record", "--tap", "M", "--", *command, "--url={M}", env={"M": f"{service.url}/v1"})
    assert done.stdout == agents.replay().stdout == "True answer 1\n"
    assert service.requests[0].path == "/v1/chat/completions"


@pytest.mark.parametrize(("name", "start"), [("MLX_URL", 0), ("OLLAMA_HOST", len("http://"))])
def test_a_well_known_variable_is_tapped_unasked(service, agents, cli, name, start):
    command = agents.script(f"API = os.environ['{name}']; print(ask('hi'))")
    done = cli("record", "--", *command, env={name: service.url[start:]})
    assert f"Tapping {name}" in done.stderr
    assert cli.json("show", "last")["totals"]["responses"] == 1


@pytest.mark.parametrize("host", ["localhost", "localhost:{}"])
def test_a_hard_coded_https_address_goes_through_the_proxy(secure, agents, cli, host):
    command = agents.script(f"API = 'https://localhost:{secure.port}'; print(ask('hi'))")
    done = cli("record", "--proxy", host.format(secure.port), "--", *command, env=secure.env)
    secure.stop()
    assert done.stdout == agents.replay().stdout == "answer 1\n"
    assert "no tap saw" not in done.stderr


def test_node_goes_through_the_proxy_too(secure, cli, node):
    code = f"fetch('https://localhost:{secure.port}/').then(r => r.text()).then(console.log)"
    done = cli("record", "--proxy", "localhost", "--", node, "-e", code, env=secure.env)
    secure.stop()
    assert "answer 1" in done.stdout
    assert cli("replay", "last").stdout == done.stdout


def test_the_proxy_still_checks_the_services_certificate(secure, agents, cli):
    command = agents.script(f"API = 'https://localhost:{secure.port}'; print(ask('hi'))")
    done = cli("record", "--proxy", "localhost", "--", *command, code=1)
    assert "CERTIFICATE_VERIFY_FAILED" in done.stderr
    assert not secure.requests


def test_another_host_is_not_opened_and_is_never_reached_in_a_replay(secure, agents, cli):
    command = agents.script(f"API = 'https://127.0.0.1:{secure.port}'; print(ask('private'))")
    done = cli("record", "--proxy", "localhost", "--", *command, env=secure.env)
    assert done.stdout == "answer 1\n"
    assert f"--proxy 127.0.0.1:{secure.port}" in done.stderr
    assert cli.json("show", "last")["totals"]["responses"] == 0
    agents.replay(code=1, env=secure.env)
    assert len(secure.requests) == 1


def test_a_service_that_no_tap_saw_is_named_with_the_fix(service, agents, cli, node):
    python = agents.script(f"API = '{service.url}'; ask('hi')")
    for command in python, [node, "-e", f"fetch('{service.url}')"]:
        said = cli("record", "--", *command).stderr
        assert f"--tap NAME={service.url}" in said
        assert "Nothing crossed a tap" in said


def test_a_browser_on_a_pipe_that_no_tap_saw_is_named(agents, cli):
    command = agents.script(
        "import subprocess; subprocess.run(['true', '--remote-debugging-pipe'])"
    )
    assert "--remote-debugging-port" in cli("record", "--", *command).stderr


def test_a_stdio_server_is_recorded_and_then_never_started(agents, cli):
    (cli.folder / "server.py").write_text(SERVER)
    wrapped = [sys.executable, "-m", "stillframe", "mcp", "--", sys.executable, "server.py"]
    source = f"""
        import subprocess
        asked = "".join(
            json.dumps({{"jsonrpc": "2.0", "id": ID, "method": m}}) + "\\n" for m in "ab"
        )
        path = {{"PATH": os.environ["PATH"]}}
        print(subprocess.check_output({wrapped}, input=asked, text=True, env=path), end="")
    """
    recorded = cli("record", "--", *agents.script(source.replace("ID", "1"))).stdout
    replayed = agents.replay(source.replace("ID", "2")).stdout
    assert recorded.count('"id": 1') == 2
    assert replayed == recorded.replace(" ", "").replace('"id":1', '"id":2')
    assert (cli.folder / "started").read_text() == "x"


def test_outside_a_run_the_wrapper_is_just_the_server(cli):
    assert cli("mcp", "--", "cat", input="hello\n").stdout == "hello\n"
    assert "Cannot start" in cli("mcp", "--", "no-such-server", code=2).stderr
