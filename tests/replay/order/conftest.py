import asyncio
import shutil
from textwrap import dedent

import pytest
from aiohttp import web

from tests.fixtures.services import completion

NODE_PRELUDE = """
const ask = async (content, signal) => {
  const body = JSON.stringify({ messages: [{ role: "user", content }] });
  const url = process.env.API + "/chat/completions";
  const reply = await fetch(url, { method: "POST", body, signal });
  return (await reply.json()).choices[0].message.content;
};
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
"""


@pytest.fixture
def model(service):
    """Echoes the prompt. One that begins with "take SECONDS" is answered after that long."""

    @service.handles
    async def answer(request):
        said = (await request.json())["messages"][0]["content"] if request.can_read_body else ""
        if said.startswith("take "):
            await asyncio.sleep(float(said.split()[1]))
        return web.json_response(completion(said))

    return service


@pytest.fixture
def node_agents(agents):
    """As `agents`, for scripts in JavaScript."""
    if not shutil.which("node"):
        pytest.skip("Node is not installed")

    def script(code):
        (agents.cli.folder / "agent.mjs").write_text(NODE_PRELUDE + dedent(code))
        return ["node", "agent.mjs"]

    agents.script = script
    return agents
