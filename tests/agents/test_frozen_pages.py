"""Other people's agents on frozen pages, whoever starts the browser. The model is scripted."""

import pytest

from stillframe import launchers
from tests.agents.catalogue import AGENTS
from tests.agents.workspace import open_workspace
from tests.fixtures.needs import lacking

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(400)]

# The two ways to a browser that no other test freezes. The others are a long study.
IN_CI = ("smolagents", "pydantic-ai")


@pytest.mark.parametrize(
    "agent",
    [
        pytest.param(agent, id=agent.name, marks=() if agent.name in IN_CI else pytest.mark.slow)
        for agent in AGENTS
        if agent.browser and not agent.on_miniwob
    ],
)
def test_an_agent_logs_in_on_frozen_pages_and_the_site_hears_nothing(agent, cli):
    for hint in launchers.find_missing(browser=True, server=False, model=False):
        lacking(hint)
    with open_workspace(agent, cli.folder) as workspace:
        cli.env |= workspace.env
        cli("record", "--name", "login", "--pages", "--", *workspace.command(workspace.task))
        connections = workspace.site.connections
        started = workspace.usage()["started"].count("chromium")
        model = workspace.model.url
        done = cli("replay", "login", "--live", f"{model.removeprefix('http://')}={model}")
        assert agent.prints in done.stdout and "The pages were frozen" in done.stderr
        assert workspace.usage()["started"].count("chromium") == 2 * started
        assert agent.prints in cli("replay", "login").stdout
        assert workspace.site.connections == connections
