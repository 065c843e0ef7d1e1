"""The ways in which an agent comes to a named tap."""

import sys

import pytest

SERVER = """
import json, os, sys
open("started", "a").write("x")
for line in sys.stdin:
    asked = json.loads(line)
    print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": os.getpid()}), flush=True)
"""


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
