"""The real MCP servers for browsers, and the real Python SDK as their client."""

import json
import os
import re
import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.streamable_http import EventMessage, EventStore
from mcp.types import InputRequiredResult

from stillframe._core.evidence.datamodel.events import Effect, Note
from stillframe._core.evidence.store import Store
from stillframe.launchers.process import run_server
from stillframe.launchers.requirements import CHROMIUM
from tests.evidence.dialects.pages import QUIET_CHROMIUM, served
from tests.evidence.dialects.traffic import Tape

NO_TELEMETRY = {
    "CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS": "1",
    "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1",
}
CLIENT = """
import asyncio
from mcp import Client

async def main():
    async with Client(API, mode={mode!r}) as client:
        await client.list_tools()
        for tool, arguments in {calls!r}:
            print((await client.call_tool(tool, arguments)).content)

asyncio.run(main())
"""


class StdioClient(Tape):
    def __init__(self, server):
        super().__init__()
        self._server = server
        self._pipe = self.pipe()
        self._tree = ""

    def ask(self, method, params):
        request = {"jsonrpc": "2.0", "id": len(self.entries), "method": method, "params": params}
        self.say(self._pipe, "agent", request)
        print(json.dumps(request), file=self._server.stdin, flush=True)
        for line in self._server.stdout:
            self.say(self._pipe, "service", line)
            if "method" not in (message := json.loads(line)):
                return message["result"]
        raise AssertionError("the server has exited")

    def use(self, tool, **arguments):
        result = self.ask("tools/call", {"name": tool, "arguments": {"pageId": 1} | arguments})
        if "uid=" in (text := result["content"][0]["text"]):
            self._tree = text

    def uid(self, element):
        return re.search(rf"uid=(\S+) {element}", self._tree)[1]


@pytest.fixture
def devtools(node_modules, tmp_path):
    command = [
        *("node", node_modules / ".bin/chrome-devtools-mcp", "--headless", "--isolated"),
        *("--no-usage-statistics", "--no-performance-crux", "--executablePath", CHROMIUM.find()),
        *(f"--chromeArg={flag}" for flag in QUIET_CHROMIUM),
    ]
    env = os.environ | NO_TELEMETRY | {"HOME": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=env, encoding="utf-8", **pipes) as server:
        client = StdioClient(server)
        info = {"name": "test", "version": "1"}
        client.ask(
            "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info}
        )
        yield client


def test_chrome_devtools_mcp_gives_snapshots_and_effects_named_by_uid(devtools):
    with served() as site:
        devtools.use("navigate_page", url=site)
        devtools.use("take_snapshot")
        values = {'textbox "Email': "ann", 'textbox "Password': "tangerine", "combobox": "Large"}
        fields = [{"uid": devtools.uid(name), "value": value} for name, value in values.items()]
        devtools.use("fill_form", elements=fields)
        devtools.use("click", uid=devtools.uid('textbox "Email'))
        devtools.use("type_text", text="e", submitKey="Enter")
        devtools.use("click", uid="9_9")
        devtools.use("take_screenshot")
        devtools.use("click", uid=devtools.uid("link"), includeSnapshot=True)
        devtools.use("evaluate_script", function="() => document.body.innerText")
        devtools.use("navigate_page", type="forward")
    assert devtools.effects() == [
        ("navigate", None, site),
        ("type", 'textbox "Email"', "ann"),
        ("type", 'textbox "Password"', "tangerine"),
        ("select", 'combobox "Size"', "Large"),
        ("click", 'textbox "Email"', None),
        ("type", 'textbox "Email"', "e"),
        ("press", 'textbox "Email"', "Enter"),
        ("click", "9_9", None),
        ("click", 'link "Travel books"', None),
        ("navigate", None, "forward"),
    ]
    effects = devtools.events(Effect)
    assert [effect.value for effect in effects if effect.error] == [None, "forward"]
    assert effects[2].element.secret and not effects[1].element.secret
    shop, screenshot, travel, script = devtools.snapshots()
    assert (shop.url, shop.title, shop.elements[1].url) == (site, "Shop", site + "travel")
    assert screenshot.image.url.startswith("data:image/png;base64,")
    assert (travel.url, travel.title) == (site + "travel", "Travel")
    assert "£45.17" in script.text
    assert not devtools.events(Note)


def record_client(agents, url, calls, mode="auto"):
    agents.record(url, CLIENT.format(calls=calls, mode=mode))
    return Store(agents.cli.store).find("last")[0]


def test_playwright_mcp_reads_with_no_note_from_the_handshake(agents, node_modules, tmp_path):
    config = tmp_path / "playwright.json"
    launch = {"executablePath": CHROMIUM.find(), "args": QUIET_CHROMIUM, "chromiumSandbox": False}
    config.write_text(json.dumps({"browser": {"browserName": "chromium", "launchOptions": launch}}))
    command = ["node", str(node_modules / "@playwright/mcp/cli.js"), "--config", str(config)]
    command += ["--headless", "--isolated", "--host", "127.0.0.1", "--port", "0"]
    with served() as site, run_server(command, r"Listening on (http://\S+)\s") as url:
        calls = [
            ("browser_navigate", {"url": site}),
            ("browser_resize", {"width": 600, "height": 400}),
            ("browser_snapshot", {}),
            ("browser_click", {"target": "e3"}),
            ("browser_take_screenshot", {}),
        ]
        events = list(record_client(agents, f"{url}/mcp", calls).events())
    assert [event.kind for event in events] == ["effect", "snapshot", "effect", "snapshot"]
    _, snapshot, click, screenshot = events
    assert (snapshot.url, snapshot.title) == (site, "Shop")
    assert (str(click.element), click.error) == ('link "Travel books"', None)
    assert screenshot.image


class MemoryEventStore(EventStore):
    def __init__(self):
        self._events = []

    async def store_event(self, stream_id, message):
        self._events.append((stream_id, message))
        return str(len(self._events))

    async def replay_events_after(self, last_event_id, send_callback):
        resumed, _ = self._events[int(last_event_id) - 1]
        for number, (stream, message) in enumerate(self._events, 1):
            if number > int(last_event_id) and stream == resumed and message:
                await send_callback(EventMessage(message, str(number)))
        return resumed


@contextmanager
def serving(tools, **options):
    app = tools.streamable_http_app(**options)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join()


def test_a_call_that_is_repeated_with_input_is_one_effect(agents):
    tools = MCPServer("local", log_level="ERROR")

    @tools.tool()
    def browser_navigate(url: str, context: Context) -> str | InputRequiredResult:
        if not context.request_state:
            return InputRequiredResult(request_state="asked")
        return "```yaml\n- link [ref=e1]\n```"

    with serving(tools) as url:
        run = record_client(agents, url, [("browser_navigate", {"url": "http://shop/"})])
    effect, snapshot = run.events()
    assert (effect.action, effect.error, snapshot.elements[0].id) == ("navigate", None, "e1")
    first, last = map(run.entry, effect.entries)
    assert first.call != last.call


def test_a_result_on_a_resumed_stream_is_found(agents):
    tools = MCPServer("local", log_level="ERROR")

    @tools.tool()
    async def browser_snapshot(context: Context) -> str:
        await context.close_sse_stream()
        return "At last"

    with serving(tools, event_store=MemoryEventStore(), retry_interval=10) as url:
        run = record_client(agents, url, [("browser_snapshot", {})], mode="legacy")
    (snapshot,) = run.events()
    assert (snapshot.text, snapshot.error) == ("At last", None)
    first, last = map(run.entry, snapshot.entries)
    assert first.call != last.call
