"""Other people's agent libraries, recorded with no flag and replayed with the services still up.

The model is scripted. Each agent is retested on its own answers, and replayed STILLFRAME_REPLAYS
times. conftest.py makes the manual's table from the results.
"""

import os
from itertools import groupby

import pytest

from stillframe import find, launchers
from tests.agents.catalogue import AGENTS
from tests.agents.login_site import USERNAME
from tests.agents.workspace import open_workspace
from tests.fixtures.needs import lacking
from tests.fixtures.repeating_model import retest_on_own_answers

REPLAYS = int(os.environ.get("STILLFRAME_REPLAYS", "1"))

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(300 + 60 * REPLAYS)]


@pytest.fixture(params=AGENTS, ids=lambda agent: agent.name)
def workspace(request, cli, record_property):
    record_property("agent", request.param.name)
    for hint in launchers.find_missing(
        browser=bool(request.param.browser), server=False, model=False
    ):
        lacking(hint)
    with open_workspace(request.param, cli.folder) as opened:
        cli.env |= opened.env
        record_property("versions", opened.versions())
        yield opened


def test_an_agent_is_recorded_whole_and_its_replay_reaches_nothing(workspace, cli, record_property):
    agent = workspace.agent
    recorded = cli("record", "--", *workspace.command(workspace.task))
    assert agent.prints in recorded.stdout
    # MiniWoB checks the login inside the page, and the agent has printed its reward.
    assert workspace.site.logins == (0 if agent.on_miniwob else 1)
    usage = workspace.usage()
    assert ("chromium" in usage["started"]) == bool(agent.browser)

    run = cli.json("show", "last")
    asked = sum(request.startswith("POST") for request in usage["model requests"])
    assert len(events(run, "prompt")) == len(events(run, "response")) == asked
    assert all(answer.get("text") or answer.get("tool_calls") for answer in events(run, "response"))
    if agent.browser:
        assert events(run, "snapshot")
        check_elements(agent, inputs(run))
    assert run["uncaptured"] == []

    repeated = retest_on_own_answers(find("last", store=cli.store), cli.folder / "retests")
    assert (repeated.agreed, repeated.decisions, repeated.lost) == (asked, asked, {})

    for _ in range(REPLAYS):
        replayed = cli("replay", "last")
        assert workspace.usage() == usage
        assert agent.prints in replayed.stdout
        # chrome-devtools-mcp writes to the agent's stderr, and a replay does not start it.
        assert " as recorded: " in replayed.stderr or agent.name == "pydantic-ai"

    other_task = workspace.task.replace(f"as {USERNAME}", "as grace")
    changed = cli("replay", "last", "--", *workspace.command(other_task), code=1)
    assert "left the recording" in changed.stderr
    assert workspace.usage() == usage

    record_property("steps", asked)
    record_property("named", sum(bool(effect["element"].get("name")) for effect in inputs(run)))
    record_property("effects", len(inputs(run)))
    record_property("replays", REPLAYS)


def events(run, kind):
    return [event for event in run["events"] if event["kind"] == kind]


def inputs(run):
    return [effect for effect in events(run, "effect") if effect["action"] in ("click", "type")]


def check_elements(agent, effects):
    elements = [effect.get("element") or {} for effect in effects]
    assert all(element.get("role") for element in elements), effects
    # A library may click a field, or clear it, before it types.
    names = groupby(element["name"] for element in elements if element.get("name"))
    assert tuple(name for name, _ in names) == agent.controls
    typed = [effect["element"] for effect in effects if effect["action"] == "type"]
    secrecy = groupby(bool(element.get("secret")) for element in typed)
    assert [secret for secret, _ in secrecy] == [False, True]
