import asyncio
import gzip
import json
import socket
import struct
import subprocess
import threading
import zlib

import brotli
import pytest
import zstandard
from aiohttp import web

from tests.fixtures.services import completion

TEXT = "Ferry £23.40"
ENCODED = {
    "gzip": gzip.compress(TEXT.encode()),
    "deflate": zlib.compress(TEXT.encode()),
    "br": brotli.compress(TEXT.encode()),
    "zstd": zstandard.compress(TEXT.encode()),
}
RAW_CLIENT = """
    import socket as sockets
    def raw(request):
        host, port = API[7:].split(":")
        with sockets.create_connection((host, int(port))) as line:
            line.sendall(request.replace("HOST", API[7:]).encode())
            try:
                return b"".join(iter(lambda: line.recv(9999), b""))
            except ConnectionResetError:
                return "reset"
"""


def test_a_reply_reaches_the_agent_byte_for_byte(raw_service, agents):
    reply = (
        b"HTTP/1.1 299 Odd \xe9\r\nx-a: 1\r\nX-B: \xff\r\nx-a: 2\r\nConnection: close\r\n"
        b"Transfer-Encoding: chunked\r\n\r\n1\r\n\xc2\r\n3\r\n\xa345\r\n0\r\n\r\n"
    )
    heads = []
    url = raw_service(lambda line, head: (heads.append(head), line.sendall(reply)))
    source = (
        RAW_CLIENT
        + r"""
    print(raw("GET /a%2Fb?x=%20 HTTP/1.1\r\nhost: HOST\r\nX-Two: 1\r\nx-two: 2\r\n\r\n"))
    """
    )
    assert agents.record(url, source).stdout == agents.replay().stdout == f"{reply!r}\n"
    sent = f"GET /a%2Fb?x=%20 HTTP/1.1\r\nhost: {url[7:]}\r\nX-Two: 1\r\nx-two: 2\r\n"
    assert heads == [sent.encode()]


def test_a_chunk_goes_on_before_the_next_is_sent(service, agents):
    seen = asyncio.Event()

    @service.handles
    async def stream(request):
        if request.path == "/seen":
            seen.set()
            return web.Response()
        reply = web.StreamResponse()
        await reply.prepare(request)
        await reply.write(b"data: a\n")
        await asyncio.wait_for(seen.wait(), 20)
        await reply.write(b"data: b\n")
        return reply

    source = """
        stream = urllib.request.urlopen(API + "/stream")
        print(stream.readline(), call("/seen")[0], stream.readline())
    """
    assert agents.round_trip(service, source) == "b'data: a\\n' 200 b'data: b\\n'\n"


def test_encodings_empty_bodies_and_redirects_are_the_same_everywhere(service, agents, cli):
    @service.handles
    async def answer(request):
        name = request.path[1:]
        if name == "moved":
            raise web.HTTPFound(f"{service.url}/gzip")
        if name == "empty":
            return web.Response(status=204, headers={"Content-Encoding": "gzip"})
        return web.Response(body=ENCODED[name], headers={"Content-Encoding": name})

    source = """
        for method, name in [("HEAD", "br")] + [
            ("GET", n) for n in ("gzip", "deflate", "br", "zstd", "empty", "moved")
        ]:
            reply = urllib.request.urlopen(urllib.request.Request(f"{API}/{name}", method=method))
            print(reply.status, reply.headers["Content-Encoding"], reply.length, reply.read())
    """
    env = cli.env | {"API": service.url}
    live = subprocess.check_output(agents.script(source), env=env, cwd=cli.folder, text=True)
    assert agents.round_trip(service, source) == live
    assert [m["kind"] for m in cli.json("grep", TEXT)["matches"]].count("note") == 5
    assert cli("show", "last").stdout.count(TEXT) == 5


def test_an_event_split_anywhere_is_one_event(service, agents, cli):
    delta = json.dumps({"choices": [{"delta": {"content": "£5 😀"}}]}, ensure_ascii=False)

    @service.handles
    async def stream(request):
        reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await reply.prepare(request)
        for byte in f": hello\r\n\r\ndata: {delta}\r\n\r\ndata: [DONE]\r\n\r\n".encode():
            await reply.write(bytes([byte]))
        return reply

    agents.round_trip(service, 'print(call("/chat/completions", {"messages": [], "stream": True}))')
    events = cli.json("show", "last")["events"]
    assert [event["text"] for event in events if event["kind"] == "response"] == ["£5 😀"]


def test_odd_text_and_numbers_change_nowhere(service, agents, cli):
    @service.handles
    async def echo(request):
        if request.path == "/bytes":
            return web.Response(body=await request.read())
        return web.json_response(completion("cut \ud83d"))

    source = r"""
        print(ascii(ask("half \ud83d", seed=2**70, top_p=float("nan"))))
        print(call("/bytes", b"\xff\xfe{"))
    """
    assert "cut \\ud83d" in agents.round_trip(service, source)
    prompt, response = cli.json("show", "last")["events"][:2]
    assert (prompt["messages"][0]["text"], response["text"]) == ("half \ud83d", "cut \ud83d")
    assert prompt["settings"]["seed"] == 2**70
    assert "cut \\ud83d" in cli("show", "last").stdout
    assert "\\xff\\xfe{" in cli("show", "last", "--raw").stdout


def test_32_requests_at_once_each_get_their_own_reply(service, agents, cli):
    everyone = asyncio.Barrier(32)

    @service.handles
    async def answer(request):
        text = (await request.json())["messages"][0]["content"]
        await everyone.wait()
        await asyncio.sleep((32 - int(text)) / 1000)
        return web.json_response(completion(text))

    source = """
        from concurrent.futures import ThreadPoolExecutor
        print(*ThreadPoolExecutor(32).map(ask, map(str, range(32))))
    """
    assert agents.round_trip(service, source).split() == list(map(str, range(32)))
    events = cli.json("show", "last")["events"]
    asked = {e["step"]: e["messages"][0]["text"] for e in events if e["kind"] == "prompt"}
    assert asked == {e["step"]: e["text"] for e in events if e["kind"] == "response"}
    assert len(asked) == 32


def test_websockets_pass_whole_with_their_close_code(service, agents):
    @service.talks
    async def echo(socket, request):
        async for message in socket:
            if message.data == "bye":
                await socket.close(code=4001, message=b"so long")
            elif isinstance(message.data, str):
                await socket.send_str(request.path + message.data)
            else:
                await socket.send_bytes(message.data)

    source = r"""
        with socket("/page") as page, socket("/iframe") as frame:
            for line, message in (page, "£"), (frame, ["frag", "ments"]), (page, b"\xff\0"):
                line.send(message)
                print(repr(line.recv()))
            page.send(b"x" * 50_000_000)
            print(len(page.recv()), page.ping().wait(10))
            page.send("bye")
            try:
                page.recv()
            except Exception:
                print(page.close_code, page.close_reason)
    """
    lines = ["'/page£'", "'/iframefragments'", r"b'\xff\x00'", "50000000 True", "4001 so long"]
    assert agents.round_trip(service, source).splitlines() == lines


@pytest.mark.parametrize("sent", [b"", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"])
def test_a_reset_reaches_the_agent_as_a_reset(raw_service, agents, sent):
    def reset(line, _):
        line.sendall(sent)
        threading.Event().wait(0.1)
        line.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        socket.close(line.detach())

    source = (
        RAW_CLIENT
        + r"""
    print(raw("GET / HTTP/1.1\r\nHost: HOST\r\n\r\n"))
    """
    )
    assert agents.record(raw_service(reset), source).stdout == agents.replay().stdout == "reset\n"


def test_a_service_that_is_down_is_a_connection_error_and_is_recorded(service, agents, cli):
    service.stop()
    source = """
        try:
            ask("anyone there?")
        except OSError:
            print("down")
    """
    recorded = agents.record(service.url, source)
    assert recorded.stdout == agents.replay().stdout == "down\n"
    assert "could not be reached" in recorded.stderr
    assert cli.json("show", "last")["totals"]["errors"] == 1


def test_requests_on_one_connection_with_chunks_and_an_offer_of_http2(service, agents):
    @service.handles
    async def echo(request):
        return web.Response(body=b"<%b>" % await request.read())

    source = (
        RAW_CLIENT
        + r"""
    import re
    print(re.findall(b"<.*?>", raw(
        "POST / HTTP/1.1\r\nHost: HOST\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"
        "POST / HTTP/1.1\r\nHost: HOST\r\nConnection: upgrade, close\r\nUpgrade: h2c\r\n"
        "Content-Length: 1\r\n\r\nb"
    )))
    """
    )
    assert agents.round_trip(service, source) == "[b'<a>', b'<b>']\n"


def test_devtools_addresses_lead_to_the_tap_and_the_browsers_checks_hold(chromium, agents):
    source = """
        from websockets.sync.client import connect
        address = json.loads(call("/json/version")[1])["webSocketDebuggerUrl"]
        print(address.startswith("ws" + API[4:]), API[7:] in call("/json/list")[1])
        print(call("/json/version", Host="evil.example")[0])
        for origin in None, "http://evil.example":
            try:
                connect(address, origin=origin, proxy=None).close()
                print("connected")
            except Exception as error:
                print(error.response.status_code)
    """
    expected = "True True\n500\nconnected\n403\n"
    assert agents.record(chromium, source).stdout == agents.replay().stdout == expected
