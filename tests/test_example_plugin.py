"""examples/plugin, installed beside the wheel. Its agent talks to scripted services."""

import json
import shutil

import pytest
from aiohttp import web

from tests.fixtures.installed import install
from tests.fixtures.needs import ROOT

OFF = {"STILLFRAME_PLUGINS": "off"}
AGENT = """
API = os.environ["KIOSK_URL"] + "/kiosk"
call("/open", {"url": "http://shop.example/staff"})
call("/page")
for task in "Sign in as EMP-204817", "Go on":
    API = os.environ["CO_API_URL"]
    call("/v2/chat", {"model": "command", "messages": [{"role": "user", "content": task}]})
API = os.environ["KIOSK_URL"] + "/kiosk"
call("/enter", {"field": "f1", "text": "tangerine"})
"""


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("plugin") / "venv", wheel, ROOT / "examples/plugin")


@pytest.fixture
def cli(cli, programs):
    cli.command = [programs / "stillframe"]
    return cli


@pytest.fixture
def recorded(cli, agents, service):
    @service.handles
    async def answer(request):
        if request.path == "/v2/chat":
            message = {"content": [{"type": "text", "text": "Type it"}]}
            return web.json_response({"message": message, "finish_reason": "COMPLETE"})
        return web.json_response({"fields": [{"id": "f1", "label": "PIN", "masked": True}]})

    env = {"KIOSK_URL": service.url, "CO_API_URL": service.url}
    cli("record", "--name", "run", "--", *agents.script(AGENT), env=env)


def kinds(cli, run):
    return [event["kind"] for event in cli.json("show", run)["events"]]


def test_its_dialects_tap_read_and_retest_a_run(cli, recorded, service):
    assert kinds(cli, "run") == ["effect", "snapshot", *["prompt", "response"] * 2, "effect"]
    cli("replay", "run")
    model = "--model", f"{service.url}#command", "--dialect", "cohere"
    assert cli.json("retest", "run", *model)["models"][0]["errors"] == 0
    assert service.requests[-1].path == "/v2/chat"
    cli.env |= OFF
    assert set(kinds(cli, "run")) == {"note"}


def test_its_check_is_part_of_an_audit(cli, recorded):
    findings = cli.json("audit", "run", code=1)["findings"]
    assert "The agent opened http://shop.example/staff without TLS." in [
        finding["message"] for finding in findings if finding["about"] == "https"
    ]


def test_its_importer_reads_a_log(cli):
    episode = {"acme_log": 1, "task": "Look", "solved": True, "turns": [{"reply": "OK"}]}
    (cli.folder / "acme.jsonl").write_text(json.dumps(episode))
    assert [run["passed"] for run in cli.json("import", "acme.jsonl")["runs"]] == [True]
    assert kinds(cli, "last") == ["prompt", "response", "check"]


def test_it_hides_more_but_changes_neither_what_is_sealed_nor_what_verifies(cli, recorded):
    def publish(folder, env=None):
        cli("publish", "run", "--out", folder, "--html", env=env)
        paths = (cli.folder / folder).rglob("*.jsonl")
        return "".join(path.read_text("utf-8") for path in paths)

    root = cli.json("seal", "run")["root"]
    hidden, shown = publish("with"), publish("without", OFF)
    for secret in "EMP-204817", "tangerine":
        assert secret in shown and secret not in hidden
    assert set(kinds(cli, "with")) == {"note"}  # It was sealed with the plug-in installed.
    for target in "with", "without", "run":
        verdicts = [cli("verify", target, "--expect", root, env=env).stdout for env in (None, OFF)]
        assert verdicts[0] == verdicts[1]

    shutil.copytree(cli.folder / "with", cli.folder / "edited")
    events = cli.folder / "edited/runs/1/events.jsonl"
    events.write_text(events.read_text("utf-8").replace("Type it", "Done it"), "utf-8")
    cli("verify", "edited", code=1)


def test_steps_that_only_a_plugin_numbers_cannot_be_sliced(cli, recorded):
    refused = cli("publish", "run", "--steps", "1", "--out", "bundle", code=2)
    assert "STILLFRAME_PLUGINS=off" in refused.stderr
    assert not (cli.folder / "bundle").exists()
