"""What real clients and servers do beyond a plain request and its reply."""

import asyncio
import gzip
import json
import ssl
import sys
from socket import create_server

import pytest
import trustme
from aiohttp import WSMsgType, web

from stillframe._core.evidence.datamodel.entries import Chunk, End, Reply, Request
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.taps import rewrite
from stillframe._core.recorder.taps.cookies import CookieScopes
from stillframe._core.recorder.taps.wire.http import STREAMED_UPLOAD, AgentHttp, ServiceHttp
from stillframe._core.recorder.taps.wire.peer import Peer
from stillframe._core.recorder.taps.wire.signals import UploadPiece
from tests.fixtures.services import Service

RAW_CLIENT = """
    import socket as sockets
    def raw(request, half_close=False):
        host, port = API[7:].split(":")
        with sockets.create_connection((host, int(port))) as line:
            line.sendall(request.replace("HOST", API[7:]).encode())
            if half_close:
                line.shutdown(sockets.SHUT_WR)
            return b"".join(iter(lambda: line.recv(9999), b""))
"""


def test_pings_cross_in_both_directions_and_are_no_requests(service, agents):
    @service.handles
    async def accept(request):
        socket = web.WebSocketResponse(autoping=False, protocols=["chat.v2"])
        await socket.prepare(request)
        async for message in socket:
            if message.type is WSMsgType.PING:
                await socket.pong(message.data)
                await socket.ping(b"you sent " + message.data)
        return socket

    source = """
        import asyncio, aiohttp
        async def main():
            async with aiohttp.ClientSession() as session:
                options = {"autoping": False, "protocols": ["chat.v1", "chat.v2"]}
                async with session.ws_connect(API, **options) as socket:
                    await socket.ping(b"hi")
                    print(socket.protocol, (await socket.receive()).type.name)
                    if os.environ.get("LIVE"):
                        print((await socket.receive()).data.decode())
        asyncio.run(main())
    """
    recorded = agents.record(service.url, source, env={"LIVE": "1"})
    assert recorded.stdout == "chat.v2 PONG\nyou sent hi\n"
    replayed = agents.replay()
    assert (replayed.stdout, replayed.report["requests"]) == ("chat.v2 PONG\n", 1)


def test_trailers_and_early_hints_pass_and_replay(raw_service, agents, cli):
    reply = (
        b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
        b"2\r\nhi\r\n0\r\nGrpc-Status: 0\r\nX-Token: opensesame\r\n\r\n"
    )

    source = (
        RAW_CLIENT
        + r"""
    print(raw("GET / HTTP/1.1\r\nHost: HOST\r\n\r\n"))
    """
    )
    assert (
        agents.record(raw_service(lambda line, _: line.sendall(reply)), source).stdout
        == f"{reply!r}\n"
    )
    assert agents.replay().stdout == f"{reply!r}\n".replace("opensesame", "REDACTED")
    cli("publish", "last", "--out", "out")
    assert "hi" in cli("replay", "out", "--", sys.executable, "agent.py").stdout


def test_a_requests_trailers_reach_the_service_as_trailers():
    data = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nX-Sum: 7\r\n\r\n"
    agent, service = AgentHttp(), ServiceHttp()
    agent.receive(data)
    service.send(*agent.entries)
    assert b"".join(service.output) == data


def test_http_1_0_odd_methods_and_utf_8_pass(raw_service, agents):
    heads = []

    def respond(line, head):
        heads.append(head.decode())
        if head.startswith(b"GET"):
            line.sendall(
                b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"
            )
        else:
            line.sendall(b"HTTP/1.0 200 OK\r\n\r\nb")

    source = (
        RAW_CLIENT
        + r"""
    print(raw("GET / HTTP/1.0\r\n\r\n"))
    print(raw("brew-TEA /café HTTP/1.1\r\nHost: HOST\r\nX-Name: Zoë\r\n\r\n"))
    """
    )
    url = raw_service(respond)
    expected = "b'HTTP/1.1 200 OK\\r\\n\\r\\na'\nb'HTTP/1.1 200 OK\\r\\n\\r\\nb'\n"
    assert agents.record(url, source).stdout == agents.replay().stdout == expected
    assert heads == [
        f"GET / HTTP/1.1\r\nHost: {url[7:]}\r\n",
        f"brew-TEA /café HTTP/1.1\r\nHost: {url[7:]}\r\nX-Name: Zoë\r\n",
    ]


def test_requests_can_be_cut_at_any_byte():
    data = b"BREW /a HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi\r\nGET /\xc3\xa9 HTTP/1.0\r\n\r\n"
    codec = AgentHttp()
    for byte in data:
        codec.receive(bytes([byte]))
    found = [(request.method, request.target, request.body) for request in codec.entries]
    assert found == [("BREW", "/a", b"hi"), ("GET", "/\xc3\xa9", b"")]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows that the agent still reads")
def test_an_agent_that_half_closes_gets_its_reply_and_one_that_closes_gives_up(
    service, agents, cli
):
    @service.handles
    async def slowly(request):
        await asyncio.sleep(0.2 if request.path == "/" else 100)
        return web.Response(text="late")

    source = (
        RAW_CLIENT
        + r"""
    try:
        urllib.request.urlopen(API + "/never", timeout=0.1)
    except OSError:
        print(raw("GET / HTTP/1.1\r\nHost: HOST\r\n\r\n", half_close=True)[-4:])
    """
    )
    assert agents.round_trip(service, source) == "b'late'\n"
    entries = cli.json("show", "last", "--raw")["entries"]
    assert [entry["by"] for entry in entries if entry["type"] == "end"] == ["agent", "service"]


def test_an_upgrade_to_another_protocol_is_recorded_and_one_may_be_declined(raw_service, agents):
    switching = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n"

    def respond(line, head):
        if head.startswith(b"GET /no"):
            line.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nno")
            line.recv(999)
            line.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nnext")
        else:
            line.sendall(switching + b"> ")
            line.sendall(b"".join(iter(lambda: line.recv(99), b"")).upper())

    source = (
        RAW_CLIENT
        + r"""
    offer = " HTTP/1.1\r\nHost: HOST\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n"
    print(raw("GET /no" + offer + "GET / HTTP/1.0\r\n\r\n")[-4:])
    with sockets.create_connection(("127.0.0.1", int(API.rpartition(":")[2]))) as line:
        line.sendall(("GET /attach" + offer).replace("HOST", API[7:]).encode())
        first = line.recv(999)
        line.sendall(b"ls")
        line.shutdown(sockets.SHUT_WR)
        print((first + b"".join(iter(lambda: line.recv(999), b"")))[-4:])
    """
    )
    recorded = agents.record(raw_service(respond), source)
    assert recorded.stdout == agents.replay().stdout == "b'next'\nb'> LS'\n"


def test_a_connect_tunnel_passes_unrecorded_and_the_run_says_so(raw_service, agents):
    def respond(line, _):
        line.sendall(b"HTTP/1.1 200 OK\r\n\r\n> ")
        line.sendall(line.recv(9).upper())

    source = (
        RAW_CLIENT
        + r"""
    print(raw("CONNECT shop.test:443 HTTP/1.1\r\nHost: HOST\r\n\r\nabc")[-5:])
    """
    )
    done = agents.record(raw_service(respond), source)
    assert done.stdout == "b'> ABC'\n"
    assert "without recording it: The tunnel to shop.test:443" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="others discard unread data on a reset")
def test_a_refusal_is_read_even_if_writing_the_upload_fails_first():
    async def upload(listener):
        entries, lost = [], asyncio.Event()
        peer = Peer(ServiceHttp(), entries.extend, on_lost=lost.set)
        await asyncio.get_running_loop().create_connection(lambda: peer, *listener.getsockname())
        headers = ("Content-Length", "99"), STREAMED_UPLOAD
        peer.send([Request(method="PUT", target="/", headers=headers)])
        with listener.accept()[0] as service:
            service.sendall(b"HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
        for _ in range(3):
            peer.send([UploadPiece(body=b"x")])
        await lost.wait()
        return entries

    with create_server(("127.0.0.1", 0)) as listener:
        reply, *rest = asyncio.run(upload(listener))
    assert (reply.status, rest) == (413, [Chunk(body=b"no"), End()])


@pytest.mark.parametrize("path", ["up", "down"])
def test_a_body_past_the_limit_passes_and_its_replay_diverges(service, agents, path):
    @service.handles
    async def measure(request):
        size = len(await request.read())
        return web.Response(text=str(size) if size else "y" * 9_000_000)

    source = f"""
        text = call("/", bytes(9_000_000) if "{path}" == "up" else None)[1]
        print(text if "{path}" == "up" else len(text), call("/", b"x")[1])
    """
    done = agents.record(service.url, source, "--max-body", 1)
    assert done.stdout == "9000000 1\n"
    assert "without recording it" in done.stderr
    assert "over the limit of 1 MB. Raise it with --max-body" in done.stderr
    agents.replay(None, "--max-body", 1, code=1)


def test_a_secure_cookie_comes_back_over_the_tap(agents, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    service = Service(context)

    @service.handles
    async def login(request):
        reply = web.Response(text=" ".join(sorted(request.cookies)))
        reply.set_cookie("a", "1", secure=True, domain="localhost")
        reply.set_cookie("__Host-b", "2", secure=True)
        return reply

    source = "import requests; s = requests.Session(); s.get(API); print(s.get(API).text)"
    env = {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}
    try:
        done = agents.record(f"https://localhost:{service.port}", source, env=env)
    finally:
        service.stop()
    assert done.stdout == "__Host-b a\n"


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://api.shop.test", "own=1; wide=2; other=3"),
        ("https://www.shop.test", "wide=2; other=3"),
        ("http://api.shop.test", "other=3"),
        ("https://model.test", "other=3"),
    ],
)
def test_a_secure_cookie_does_not_go_to_another_taps_service(url, sent):
    cookies = ("Set-Cookie", "own=1; Secure"), ("Set-Cookie", "wide=2; secure; Domain=.shop.test")
    scopes = CookieScopes()
    scopes.adapt_reply(
        Reply(status=200, headers=cookies), Tap(name="A", url="https://api.shop.test")
    )
    request = Request(method="GET", target="/", headers=(("Cookie", "own=1; wide=2; other=3"),))
    assert scopes.filter_request(request, Tap(name="B", url=url)).headers == (("Cookie", sent),)


@pytest.mark.parametrize(
    ("socket", "given"),
    [
        ("ws://127.0.0.1:9515/session/1", "ws://127.0.0.1:7000/session/1"),
        ("ws://localhost:9515/session/1", "ws://127.0.0.1:7000/session/1"),
        ("ws://0.0.0.0:9515", "ws://127.0.0.1:7000"),
        ("ws://127.0.0.1:9222/session/1", None),
        ("wss://browsers.test:9515/session/1", None),
    ],
)
@pytest.mark.parametrize("key", ["webSocketUrl", "webSocketDebuggerUrl"])
def test_only_the_services_own_sockets_are_pointed_at_its_tap(key, socket, given):
    tap = Tap(name="DRIVER", url="http://127.0.0.1:9515", address="127.0.0.1:7000")
    reply = Reply(status=200, headers=(("Content-Encoding", "gzip"),))
    entries = [reply, Chunk(body=gzip.compress(json.dumps({key: socket}).encode())), End()]
    assert rewrite.may_name_sockets(Request(method="POST", target="/session"), reply, tap)
    rewritten = rewrite.point_websockets_at_tap(entries, tap)
    if given:
        assert json.loads(rewritten[1].body) == {key: given}
        assert dict(rewritten[0].headers) == {"Content-Length": str(len(rewritten[1].body))}
    else:
        assert rewritten == entries
