"""Ids that are the client's to choose, and that come back: in headers, and in MCP."""

import sys

import pytest
from aiohttp import web

from tests.evidence.dialects.test_mcp_servers import serving

CHECKS_ITS_ID = """
    import requests
    sent = os.environ["ID"]
    reply = requests.get(API, headers={NAME: sent})
    assert reply.headers[NAME] == sent
    assert reply.text == "17 rows" + (f" for {sent}" if len(sent) > 2 else "")
    print(reply.text)
"""


@pytest.mark.parametrize(
    ("name", "recorded", "now", "flags"),
    [
        ("X-Request-Id", "5f3a9c21d07e", "b81e44c6a290-longer", ["--strict"]),
        ("X-Request-Id", "17", "18", []),
        ("X-Call", "5f3a9c21d07e", "b81e44c6a290", ["--ignore", "x-call"]),
    ],
)
def test_an_id_that_the_service_mirrors_comes_back(service, agents, name, recorded, now, flags):
    @service.handles
    async def mirror(request):
        sent = request.headers[name]
        text = "17 rows" + (f" for {sent}" if len(sent) > 2 else "")
        return web.Response(text=text, headers={name: sent})

    agents.record(service.url, CHECKS_ITS_ID.replace("NAME", repr(name)), env={"ID": recorded})
    assert agents.replay(None, *flags, env={"ID": now}).report["as_recorded"]


SERVER = """
import asyncio
from mcp.server.mcpserver import Context, MCPServer

tools = MCPServer("local", log_level="ERROR")

@tools.tool()
async def work(name: str, context: Context) -> str:
    await context.report_progress(1, 2, f"half of {name}")
    await asyncio.sleep(60 if name.startswith("slow") else 0.1)
    return f"did {name}"

if __name__ == "__main__":
    tools.run()
"""
CLIENT = """
import asyncio
from mcp import Client, StdioServerParameters

async def main():
    async with Client(SERVER, mode="legacy") as client:
        await client.list_tools()
        heard = {name: asyncio.Queue() for name in NAMES}

        async def work(name):
            async def on_progress(done, total, message):
                heard[name].put_nowait(message)
            result = await client.call_tool("work", {"name": name}, progress_callback=on_progress)
            return result.content[0].text

        calls = {name: asyncio.create_task(work(name)) for name in NAMES}
        for name in sorted(NAMES):
            print(name, "heard", await asyncio.wait_for(heard[name].get(), 20))
        print(await calls["a"], await calls["b"])
        for name in CANCEL:
            calls[name].cancel()
            await asyncio.wait([calls[name]])
        await client.list_tools()

asyncio.run(main())
"""
NAMES = ["a", "b", "slow"]


def client(server, names):
    return (
        CLIENT.replace("SERVER", server).replace("NAMES", repr(names)).replace("CANCEL", "['slow']")
    )


def check_calls_in_another_order(agents, server, *flags):
    command = agents.script(client(server, NAMES))
    printed = agents.cli("record", *flags, "--", *command).stdout
    assert "a heard half of a\n" in printed
    assert agents.replay(client(server, NAMES[::-1])).stdout == printed


def test_mcp_calls_on_stdio_may_come_in_another_order(agents, cli):
    (cli.folder / "server.py").write_text(SERVER)
    server = f"StdioServerParameters(command={sys.executable!r}, args=['server.py'])"
    check_calls_in_another_order(agents, server)


def test_mcp_calls_over_http_may_come_in_another_order(agents):
    module = {"__name__": "server"}
    exec(SERVER, module)
    with serving(module["tools"]) as url:
        check_calls_in_another_order(agents, "API", "--tap", f"API={url}")


def test_a_response_on_another_stream_gets_the_new_id_and_a_wrong_cancellation_is_caught(
    service, agents
):
    @service.handles
    async def answer(request):
        if request.method == "POST":
            return web.Response(status=202)
        events = (
            f'data: {{"jsonrpc":"2.0","id":{n},"result":"{it}"}}\n\n' for n, it in enumerate("ab")
        )
        return web.Response(text="".join(events), content_type="text/event-stream")

    source = """
        for number, name in NUMBERS:
            call("/messages", {"jsonrpc": "2.0", "id": number, "method": name})
        cancel = {"method": "notifications/cancelled", "params": {"requestId": 1}}
        call("/messages", {"jsonrpc": "2.0"} | cancel)
        print(call("/sse")[1])
    """
    agents.record(service.url, source.replace("NUMBERS", "(0, 'a'), (1, 'b')"))
    renumbered = source.replace("NUMBERS", "(1, 'a'), (0, 'b')")
    done = agents.replay(renumbered.replace('"requestId": 1', '"requestId": 0'))
    assert '"id":1,"result":"a"' in done.stdout
    assert "params.requestId" in agents.replay(renumbered, code=1).stderr
