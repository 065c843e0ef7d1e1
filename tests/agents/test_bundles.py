"""The default bundle of each agent replays, with the agent's own password and with its label."""

import pytest

from stillframe import launchers
from tests.agents.catalogue import AGENTS
from tests.agents.login_site import PASSWORD
from tests.agents.workspace import open_workspace
from tests.fixtures.bundles import all_text
from tests.fixtures.needs import lacking

IN_CI = "puppeteer"  # It types key by key, and is the quickest of those that do.

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(400)]


@pytest.mark.parametrize(
    "agent",
    [
        pytest.param(agent, id=agent.name, marks=[] if agent.name == IN_CI else pytest.mark.slow)
        for agent in AGENTS
    ],
)
def test_a_default_bundle_replays(agent, cli):
    for hint in launchers.find_missing(browser=bool(agent.browser), server=False, model=False):
        lacking(hint)
    with open_workspace(agent, cli.folder) as workspace:
        cli.env |= workspace.env
        cli("record", "--", *workspace.command(workspace.task))
        usage = workspace.usage()
        cli("publish", "last", "--out", "public")
        assert PASSWORD not in all_text(cli.folder / "public")

        for task in workspace.task, workspace.task.replace(PASSWORD, "PASSWORD1"):
            assert agent.prints in cli("replay", "public", "--", *workspace.command(task)).stdout
        assert workspace.usage() == usage
