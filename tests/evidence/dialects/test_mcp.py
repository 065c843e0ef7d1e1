import json
import socket
import threading

import pytest
import uvicorn
from mcp.server.mcpserver import MCPServer

from stillframe._core.evidence.base.tool_kinds import TOPIC, ToolKinds
from stillframe._core.evidence.datamodel.entries import Facts
from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.dialects import read_events
from tests.evidence.dialects.traffic import Tape, http, sse

TREE = """### Page
- Page URL: http://shop/
- Page Title: Shop
### Snapshot
```yaml
- generic [active] [ref=e1]:
  - link "Travel \\"books\\"" [ref=e3] [cursor=pointer]:
    - /url: /travel
  - text: Password
  - textbox "Password" [ref=e7]: hunter2
  - 'button "Note: it''s new" [ref=e9]'
```"""


def request(tool, arguments, id=1):
    params = {"name": tool, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}


def reply(text, id=1, **more):
    text = text if isinstance(text, str) else json.dumps(text)
    return {
        "jsonrpc": "2.0",
        "id": id,
        "result": {"content": [{"type": "text", "text": text}]} | more,
    }


class Server(Tape):
    def __init__(self, transport):
        super().__init__()
        self.transport, self.socket = transport, self.pipe()
        self.exchange({"jsonrpc": "2.0", "id": 0, "method": "initialize"}, reply("", id=0))

    def exchange(self, asked, answer):
        log = {"jsonrpc": "2.0", "method": "notifications/message", "params": {}}
        if self.transport == "stdio":
            for by, message in [("agent", asked), ("service", log), ("service", answer)]:
                self.say(self.socket, by, message)
        else:
            stream = b"id: 0\ndata:\n\n" + sse(log, answer)
            self.entries += http("/mcp", asked, stream if self.transport == "sse" else answer)

    def use(self, tool, arguments, text="", **more):
        self.exchange(request(tool, arguments), reply(text, **more))


@pytest.fixture(params=["stdio", "json", "sse"])
def server(request):
    return Server(request.param)


def test_playwright_tools_name_the_element_of_a_ref(server):
    server.use("browser_navigate", {"url": "http://shop/"}, TREE)
    server.use("browser_type", {"ref": "e7", "element": "a box", "text": "pw", "submit": True})
    server.use("browser_fill_form", {"fields": [{"target": "e7", "type": "textbox", "value": "x"}]})
    server.use("browser_click", {"target": "e9", "doubleClick": True})
    server.use("browser_drag", {"startTarget": "e9", "endTarget": "e3"})
    server.use("browser_click", {"target": "e40"}, "await page.getByRole('tab', { name: 'Map' })")
    server.use("browser_tabs", {"action": "new"})
    assert server.effects() == [
        ("navigate", None, "http://shop/"),
        ("type", 'textbox "Password"', "pw"),
        ("press", 'textbox "Password"', "Enter"),
        ("type", 'textbox "Password"', "x"),
        ("click", 'button "Note: it\'s new"', "double"),
        ("drag", 'button "Note: it\'s new"', 'link "Travel "books""'),
        ("click", 'tab "Map"', None),
        ("open", None, None),
    ]
    _, snapshot, typed, *_ = server.events()
    assert (snapshot.url, snapshot.title, snapshot.elements[1].url) == (
        "http://shop/",
        "Shop",
        "/travel",
    )
    assert typed.element.secret


def test_a_tool_that_fails_says_why(server):
    server.use("browser_click", {"target": "e9"}, "### Error\nRef e9 not found", isError=True)
    server.exchange(request("browser_snapshot", {}), {"id": 1, "error": {"message": "No browser"}})
    assert [event.error for event in server.events()] == ["Ref e9 not found", "No browser"]


def test_e2llm_looks_and_acts(server):
    link = {"id": "a001", "tag": "a", "text": "Travel", "attributes": {"href": "/travel"}}
    field = {
        "id": "inp001",
        "tag": "input",
        "aria": {"label": "PIN"},
        "attributes": {"type": "password"},
    }
    capture = {"sessionId": "s", "metadata": {"url": "http://shop/", "title": "Shop"}}
    server.use("list_tabs", {}, {"tabs": [{"id": 1, "url": "http://other/"}]})
    server.use("sifr_capture", {"tabId": 1}, capture | {"highNodes": [link]})
    server.use("query", {"sessionId": "s"}, structuredContent={"data": [field]})
    server.use(
        "act", {"action": "paste", "target": "inp001", "value": "12"}, {"result": "mutation"}
    )
    server.use("act", {"action": "click", "target": "a001"}, {"newUrl": "http://shop/travel"})
    server.use("read_page", {}, {"content": "Price: £45.17"})
    server.use("batch_act", {"actions": [{"action": "navigate", "target": "http://shop/"}]})
    assert server.effects() == [
        ("type", 'textbox "PIN"', "12"),
        ("click", 'link "Travel"', None),
        ("navigate", None, "http://shop/"),
    ]
    assert server.events(Effect)[0].element.secret
    assert [(snapshot.how, snapshot.url) for snapshot in server.snapshots()] == [
        ("list_tabs", None),
        ("sifr_capture", "http://shop/"),
        ("query", "http://shop/"),
        ("read_page", "http://shop/travel"),
    ]
    assert server.snapshots()[-1].text == "Price: £45.17"


@pytest.fixture(params=[True, False], ids=["json", "sse"])
def local_e2llm(request):
    """The URL of a real MCP server with tools of the shape of E2LLM's."""
    tools = MCPServer("local", log_level="ERROR")

    @tools.tool()
    def sifr_capture() -> str:
        nodes = [{"id": "btn001", "tag": "button", "text": "Buy"}]
        return json.dumps({"metadata": {"url": "http://shop/"}, "highNodes": nodes})

    @tools.tool()
    def act(action: str, target: str) -> dict[str, str]:
        if target != "btn001":
            raise LookupError(target)
        return {"result": "mutation"}

    app = tools.streamable_http_app(json_response=request.param, stateless_http=True)
    http_server = uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=http_server.run, args=[[listener]])
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        http_server.should_exit = True
        thread.join()


def test_a_local_server_of_e2llms_shape_is_understood(local_e2llm):
    tape = Tape()
    tape.post(local_e2llm, {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    tape.post(local_e2llm, request("sifr_capture", {}))
    for target in ("btn001", "btn002"):
        tape.post(local_e2llm, request("act", {"action": "click", "target": target}))
    snapshot, done, failed = tape.events()
    assert (snapshot.url, str(done.element), done.error) == ("http://shop/", 'button "Buy"', None)
    assert failed.error and failed.entries == (12, 15)


def test_the_sifr_sample_gives_its_figures(samples):
    name = "sifr/product-page.sifr"
    facts = json.loads((samples / "facts.json").read_text())[name]["facts"]
    server = Server("json")
    server.use("sifr_capture", {}, (samples / name).read_text())
    server.use("act", {"action": "click", "target": "btn003"})
    (snapshot,) = server.snapshots()
    assert (snapshot.url, len(snapshot.elements)) == (facts["url"], facts["nodes_listed"])
    assert server.effects() == [("click", 'button "Add to Wishlist"', None)]


def test_another_servers_query_is_not_taken_for_e2llms(server):
    listed = {"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": "query"}]}}
    server.exchange({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, listed)
    server.use("query", {"sql": "select 1"}, "1")
    (note,) = server.events()
    assert (note.by, note.text) == ("raw", 'Tool query {"sql":"select 1"}\n1')


def test_the_user_classifies_other_tools(server):
    for tool in ("page_read", "page_tap", "weather"):
        server.use(tool, {"n": 1}, "text")
    seen, done, other = server.events(
        tools=ToolKinds(snapshots=("page_read",), effects=("page_*",))
    )
    assert (seen.kind, seen.how, seen.text) == ("snapshot", "page_read", "text")
    assert (done.kind, done.action, done.value) == ("effect", "page_tap", '{"n":1}')
    assert other.by == "raw" and "weather" in other.text


def test_the_tool_kinds_in_a_recording_apply_unless_others_are_given(server):
    server.use("page_read", {}, "text")
    server.use("page_tap", {}, "text")
    server.entries.insert(0, Facts.of(TOPIC, {"snapshots": ["page_read"], "effects": ["page_*"]}))
    assert [event.kind for event in server.events()] == ["snapshot", "effect"]
    given = ToolKinds(snapshots=("page_tap",))
    assert [event.kind for event in server.events(tools=given)] == ["note", "snapshot"]


@pytest.mark.parametrize("body", [b"", b"[]", b'{"snapshots": "*"}', b'{"effects": ["\xff"]}'])
def test_tool_kinds_that_cannot_be_read_are_left_out(server, body):
    server.use("page_read", {}, "text")
    server.entries.insert(0, Facts(topic=TOPIC, body=body))
    assert [event.kind for event in server.events()] == ["note"]


def test_a_batch_is_answered_by_id():
    asked = [request("browser_press_key", {"key": "a"}), request("browser_snapshot", {}, id=2)]
    events = read_events(http("/mcp", asked, [reply(TREE, id=2), reply("")]))
    assert [event.kind for event in events] == ["snapshot", "effect"]


def test_the_transports_housekeeping_gives_no_event():
    entries = http("/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"}, status=202)
    for method in ("GET", "DELETE"):
        entries += http("/mcp", b"", method=method, asks=(("Mcp-Session-Id", "s"),))
    assert not list(read_events(entries))


def test_a_call_that_fails_in_transport_is_still_an_effect():
    asked = request("browser_press_key", {"key": "a"})
    entries = http("/mcp", asked, "Sign in", status=401) + http(
        "/mcp", asked, "data: {", error="reset"
    )
    assert [event.error for event in read_events(entries)] == ["HTTP 401: Sign in", "reset"]


def test_a_call_that_wants_input_and_is_not_repeated_is_not_reported_as_done(server):
    asked = request("browser_press_key", {"key": "a"})
    wants = {"resultType": "input_required", "inputRequests": {"ok": {"method": "roots/list"}}}
    server.exchange(asked, {"jsonrpc": "2.0", "id": 1, "result": wants})
    server.exchange(asked, {"jsonrpc": "2.0", "id": 1, "result": wants})
    asked["params"]["inputResponses"] = {"ok": {"roots": []}}
    server.exchange(asked, reply(""))
    done, dropped = server.events()
    assert done.error is None and "not repeated" in dropped.error


def test_a_stream_is_followed_through_two_resumptions_and_only_in_its_session():
    def resume(session, last_id, body):
        asks = ("Mcp-Session-Id", session), ("Last-Event-ID", last_id)
        return http("/mcp", b"", body, method="GET", asks=asks)

    asks = (("Mcp-Session-Id", "s"),)
    cut = http("/mcp", request("browser_snapshot", {}), b"id: 1\ndata:\n\n", asks=asks)
    cut += resume("other", "1", sse(reply("Wrong"))) + resume("s", "1", b"id: 2\ndata:\n\n")
    assert [event.error for event in read_events(cut)] == ["no reply was recorded"]
    (snapshot,) = read_events(cut + resume("s", "2", sse(reply("Right"))))
    assert (snapshot.text, snapshot.error, snapshot.entries) == ("Right", None, (0, 14))


def test_a_result_keeps_its_place_though_the_resumed_stream_stays_open():
    cut = http("/mcp", request("browser_press_key", {"key": "a"}), b"id: 1\ndata:\n\n")
    asks = ("Mcp-Protocol-Version", "2025-11-25"), ("Last-Event-ID", "1")
    result = sse(reply(""))
    *resumed, end = http("/mcp", b"", result[:20], result[20:], method="GET", asks=asks, call=2)
    later = http("/mcp", request("browser_press_key", {"key": "b"}), reply(""), call=3)
    events = read_events([*cut, *resumed, *later, end])
    assert [(event.value, event.error) for event in events] == [("a", None), ("b", None)]


def test_another_servers_click_is_not_taken_for_chrome_devtools(server):
    server.use("click", {"selector": "#buy"}, "Done")
    assert [event.kind for event in server.events()] == ["note"]


def test_a_form_that_a_dialog_interrupts_has_no_effects_after_it(server):
    tree = 'uid=1_1 textbox "Say "hi" to us" required value="x"\nuid=1_2 checkbox "News"'
    server.use("take_snapshot", {}, f"## Latest page snapshot\n{tree}")
    fields = [{"uid": "1_1", "value": "hi"}, {"uid": "1_2", "value": "true"}]
    stopped = "Filling out the element with uid 1_1 opened a dialog."
    server.use("fill_form", {"elements": fields}, stopped)
    assert server.effects() == [("type", 'textbox "Say "hi" to us"', "hi")]
