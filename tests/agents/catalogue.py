"""The agents in scripts/, and what a recording of each must show."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.agents import plans
from tests.agents.login_site import GREETING

LOGIN_CONTROLS = ("Username", "Password", "Log in")


@dataclass(frozen=True)
class Agent:
    name: str
    script: str
    runtime: str
    """Its folder in .tools."""
    packages: tuple[str, ...]
    """Those whose versions the manual gives. The name of a Node package starts with `npm:`."""
    plan: Callable
    browser: str | None = None
    """How it starts its browser, in the manual's words."""
    controls: tuple[str, ...] = LOGIN_CONTROLS
    """The names of the elements that it types into and clicks, in order."""
    prints: str = GREETING
    on_miniwob: bool = False


AGENTS = [
    Agent(
        "browser-use",
        "browser_use_agent.py",
        "browser-use",
        ("browser-use",),
        plans.browser_use,
        "on a port that it picks",
    ),
    Agent(
        "playwright-python",
        "playwright_agent.py",
        "libraries",
        ("playwright",),
        plans.roles_and_names,
        "on a pipe, from its Node driver",
    ),
    Agent(
        "playwright-node",
        "playwright_agent.mjs",
        "node",
        ("npm:playwright",),
        plans.roles_and_names,
        "on a pipe",
    ),
    Agent(
        "puppeteer",
        "puppeteer_agent.mjs",
        "node",
        ("npm:puppeteer",),
        plans.roles_and_names,
        "on a port that the browser picks",
    ),
    Agent(
        "stagehand",
        "stagehand_agent.mjs",
        "node",
        ("npm:@browserbasehq/stagehand",),
        plans.stagehand,
        "on a port that it picks",
    ),
    Agent(
        "smolagents",
        "smolagents_agent.py",
        "libraries",
        ("smolagents", "helium", "selenium"),
        plans.helium,
        "through chromedriver",
    ),
    Agent(
        "browsergym",
        "browsergym_agent.py",
        "browsergym",
        ("browsergym-miniwob",),
        plans.miniwob,
        "two, on pipes",
        controls=("username", "password", "Login"),  # Its fields have no label, only an id.
        prints="Reward: 1.0",
        on_miniwob=True,
    ),
    Agent(
        "openai-agents",
        "openai_agents_agent.py",
        "libraries",
        ("openai-agents", "npm:@playwright/mcp"),
        plans.playwright_mcp,
        "in an MCP server on stdio",
    ),
    Agent(
        "pydantic-ai",
        "pydantic_ai_agent.py",
        "libraries",
        ("pydantic-ai-slim", "npm:chrome-devtools-mcp"),
        plans.chrome_devtools_mcp,
        "in an MCP server on stdio",
    ),
    Agent("ollama", "ollama_agent.py", "libraries", ("ollama",), plans.one_tool),
    Agent("google-genai", "google_genai_agent.py", "libraries", ("google-genai",), plans.one_tool),
    Agent("litellm", "litellm_agent.py", "libraries", ("litellm",), plans.one_tool),
    Agent(
        "coordinates",
        "coordinates_agent.py",
        "libraries",
        ("playwright",),
        plans.coordinates,
        "on a pipe, from its Node driver",
    ),
]
