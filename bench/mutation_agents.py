"""The agents of the mutation study: those of tests/agents, with a few lines added.

As written there, they send no date, id, query or header of their own, and never look at a page
just after acting on it. Those are what replay finds hardest, so the study adds them.
"""

import re

from tests.agents.catalogue import AGENTS
from tests.agents.workspace import SCRIPTS

NAMES = (
    "ollama",
    "puppeteer",
    "playwright-node",
    "google-genai",
    "playwright-python",
    "stagehand",
    "smolagents",
    "coordinates",
)
STUDIED = {agent.name: agent for name in NAMES for agent in AGENTS if agent.name == name}

# The site answers these requests with 404, which the agent ignores. Each is received all the same.
_PYTHON_START = """
import datetime, http.client, uuid

def tell_site(method, target):
    site = http.client.HTTPConnection("http://127.0.0.1:8000".removeprefix("http://"))
    site.request(method, target, headers={"Accept-Language": "en-GB", "X-Shop": "north"})
    site.getresponse().read()

ORDER = "0b9f6c1e-52aa-4d0e-9c57-3e1f7a2b8d40"
TODAY = datetime.date.today().strftime("%Y-%m-%d")
TASK = f"{sys.argv[1]} Today is {TODAY}. The order is {ORDER}. This is run {uuid.uuid4()}."
tell_site("GET", f"/orders?id={ORDER}&page=1")
tell_site("POST", f"/orders/{ORDER}/open?on={TODAY}")
"""
_NODE_START = """
async function tellSite(method, target) {
  const headers = { "Accept-Language": "en-GB", "X-Shop": "north" };
  await (await fetch("http://127.0.0.1:8000" + target, { method, headers })).text();
}

const ORDER = "0b9f6c1e-52aa-4d0e-9c57-3e1f7a2b8d40";
const TODAY = new Date().toLocaleDateString("en-CA");
const TASK = `${process.argv[2]} Today is ${TODAY}. The order is ${ORDER}. This is run ${crypto.randomUUID()}.`;
await tellSite("GET", `/orders?id=${ORDER}&page=1`);
await tellSite("POST", `/orders/${ORDER}/open?on=${TODAY}`);
"""  # noqa: E501
_SHARED_LINES = {*_PYTHON_START.splitlines(), *_NODE_START.splitlines()}
# After each of these statements the agent also reads the page's title.
_FOLLOWED_BY_A_LOOK = re.compile(
    r"^( *)((?:await )?)(?:element\.fill|page\.goto|page\.keyboard\.type|page\.wait_for_load_state"
    r"|page\.waitForLoadState|Promise\.all)\(.*?(;?)$",
    re.MULTILINE,
)


def read_source(agent):
    source = (SCRIPTS / agent.script).read_text()
    source = re.sub(r"sys\.argv\[1\]|process\.argv\[2\]", "TASK", source)
    source = _FOLLOWED_BY_A_LOOK.sub(r"\g<0>\n\1\2page.title()\3", source)
    *_, last_import = re.finditer(r"^(?:import|from) .*\n", source, re.MULTILINE)
    start = _NODE_START if agent.runtime == "node" else _PYTHON_START
    return source[: last_import.end()] + start + source[last_import.end() :]


def is_shared(line):
    """Whether the study puts this line at the start of every agent of its language."""
    return line in _SHARED_LINES
