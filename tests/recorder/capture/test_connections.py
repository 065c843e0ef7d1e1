"""With no flag, each connection goes through a tap, and a replay reaches nothing."""

import gzip
import shutil
import socket
import socketserver
import sys
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from aiohttp import web

import stillframe
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.dialects.phone_home import is_phone_home
from stillframe._core.recorder.taps.outbound import find_proxy
from stillframe.launchers.requirements import CHROMIUM
from tests.agents.login_site import LoginSite
from tests.fixtures.needs import lacking
from tests.fixtures.services import Service

NO_WATCH = {"STILLFRAME_SECCOMP": "off"}
ASYNC = """
import asyncio, aiohttp, uvloop
async def main():
    async with aiohttp.ClientSession() as session, session.get(API) as reply:
        print(await reply.text())
"""
CLIENTS = {
    "urllib": "print(ask('hi'))",
    "asyncio": ASYNC + "asyncio.run(main())",
    "uvloop": ASYNC + "uvloop.run(main())",
    "child with no variables": """
import subprocess
code = f"import urllib.request; print(urllib.request.urlopen({API!r}).read())"
subprocess.run([sys.executable, "-c", code], env={}, check=True)""",
}


@pytest.fixture
def tcp_server():
    """Starts a server that calls `serve(connection)`. It counts its `connections`."""
    servers = []

    def start(serve):
        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                self.server.connections += 1
                with suppress(OSError):
                    serve(self.request)

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        server.connections, server.port, server.daemon_threads = 0, server.server_address[1], True
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(params=["http", "https"])
def any_service(request, service, secure):
    service.env = {}
    return service if request.param == "http" else secure


@pytest.mark.parametrize("client", CLIENTS)
def test_a_hard_coded_address_is_recorded(client, any_service, capture):
    source = f"API = {any_service.url!r}\n{CLIENTS[client]}"
    done = capture(source, services=[any_service], env=any_service.env)
    assert "answer 1" in done.stdout
    assert f":{any_service.port}. To leave a host out, add --pass HOST" in done.stderr


@pytest.mark.parametrize("program", ["node", "curl"])
def test_node_and_curl_are_recorded(program, any_service, capture):
    path = shutil.which(program) or lacking(f"{program} is not installed")
    code = f"fetch('{any_service.url}').then(r => r.text()).then(console.log)"
    command = [path, "-e", code] if program == "node" else [path, "-sS", any_service.url]
    assert "answer 1" in capture(command, services=[any_service], env=any_service.env).stdout


def test_a_websocket_and_a_prompt_are_read_as_with_a_named_tap(service, capture, cli):
    @service.talks
    async def echo(socket, _):
        async for message in socket:
            await socket.send_str(message.data.upper())

    model = Service()
    source = f"""
        API = {service.url!r}
        with socket() as connection:
            connection.send("hello")
            API = {model.url!r}
            print(ask(connection.recv()))
    """
    try:
        assert capture(source, services=[service, model]).stdout == "answer 1\n"
    finally:
        model.stop()
    run = cli.json("show", "last")
    assert (run["totals"]["responses"], run["uncaptured"]) == (1, [])
    assert [tap["url"] for tap in run["taps"]] == [service.url, model.url]


@pytest.mark.parametrize(
    "context", ["ssl.create_default_context(cafile='ca.pem')", "ssl._create_unverified_context()"]
)
def test_a_service_is_checked_as_the_agent_would_check_it(context, secure, capture):
    source = f"import ssl; print(urllib.request.urlopen({secure.url!r}, context={context}).status)"
    assert capture(source, services=[secure]).stdout == "200\n"


def test_a_bad_certificate_is_one_to_the_agent_too(secure, capture):
    source = f"""
        import ssl
        try:
            urllib.request.urlopen({secure.url!r}, b"key")
        except urllib.error.URLError as error:
            print(type(error.reason).__name__)
    """
    assert capture(source).stdout == "SSLCertVerificationError\n"
    assert not secure.requests


def test_a_new_connection_is_refused_and_is_a_divergence(service, tcp_server, capture, agents):
    other = tcp_server(lambda connection: None)
    source = f"API = {service.url!r}; print(ask('hi'))"
    capture(source)
    swallowing = f"import socket; socket.socket().connect_ex(('127.0.0.1', {other.port}))\n"
    report = agents.replay(swallowing + source, code=1).report
    assert f"connected to 127.0.0.1:{other.port}" in report["divergences"][0]["message"]
    assert other.connections == 0


def test_a_service_that_was_down_is_refused_again_though_it_is_up_now(capture, cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = closed.getsockname()
        done = capture(f"import socket; print(socket.socket().connect_ex({address}) != 0)")
        closed.listen()
        assert cli("replay", "last").stdout == done.stdout == "True\n"


@pytest.mark.parametrize("greets", [True, False])
def test_traffic_that_is_not_http_works_and_marks_the_run(greets, tcp_server, agents, cli, capture):
    def serve(connection):
        connection.sendall(b"220 ready\r\n" if greets else b"")
        connection.sendall(connection.makefile("rb").read().upper())

    server = tcp_server(serve)
    source = f"""
        import socket
        connection = socket.create_connection(("localhost", {server.port}))
        if {greets}:
            connection.recv(100)
        connection.sendall(b"PING me")
        connection.shutdown(socket.SHUT_WR)
        print(connection.recv(100))
    """
    recorded = cli("record", "--", *agents.script(source))
    assert recorded.stdout == "b'PING ME'\n"
    assert f"--pass 127.0.0.1:{server.port}" in recorded.stderr
    for shown in cli("ls"), cli("show", "last"):
        assert "not captured whole" in shown.stdout
    agents.replay(code=1)
    assert server.connections == 1

    capture(source, "--pass", f"localhost:{server.port}", is_whole=False)
    assert server.connections == 3


OWN_SERVERS = {
    "thread": """
        import http.server, threading
        server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        port = server.server_port""",
    "child": """
        import socket, subprocess
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        subprocess.Popen([sys.executable, "-m", "http.server", "-b", "127.0.0.1", str(port)],
                         stdout=subprocess.DEVNULL)
        while socket.socket().connect_ex(("127.0.0.1", port)):
            time.sleep(0.05)""",
}


@pytest.mark.parametrize("kind", OWN_SERVERS)
def test_a_server_of_the_agents_own_is_part_of_the_agent(kind, capture, cli):
    source = OWN_SERVERS[kind]
    source += "\n        API = f'http://127.0.0.1:{port}'; print(call('/agent.py')[0])"
    recorded = capture(source, is_whole=kind == "thread")
    assert recorded.stdout == "200\n"
    assert ("neither recorded nor compared" in recorded.stderr) == (kind == "child")
    assert cli.json("show", "last")["taps"] == []


def join(client, port, first_data=b""):
    """A proxy's work: copy both ways between a client and a local port."""

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)

    with socket.create_connection(("127.0.0.1", port)) as upstream:
        upstream.sendall(first_data)
        threading.Thread(target=copy, args=[upstream, client], daemon=True).start()
        copy(client, upstream)


@pytest.mark.parametrize("variable", ["{}_PROXY", "ALL_PROXY"])
def test_the_users_proxy_is_obeyed_on_the_way_out(variable, any_service, tcp_server, capture):
    heads = []

    def forward(client):
        heads.append(head := client.recv(1 << 16))
        if is_tunnel := head.startswith(b"CONNECT"):
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        join(client, any_service.port, b"" if is_tunnel else head)

    scheme = urlsplit(any_service.url).scheme
    proxy = tcp_server(forward)
    env = any_service.env | {
        variable.format(scheme.upper()): f"http://me:pw@127.0.0.1:{proxy.port}"
    }
    source = f"API = '{scheme}://model.test'; print(ask('hi'))"
    assert capture(source, services=[any_service], env=env).stdout == "answer 1\n"
    assert b"model.test" in heads[0].partition(b"\r\n")[0] and b"bWU6cHc=" in heads[0]
    assert proxy.connections == 1


@pytest.mark.parametrize(
    "kind, scheme", [("socks5h", "https"), ("socks", "http"), ("socks4a", "https")]
)
def test_a_socks_proxy_is_obeyed_and_looks_up_the_name(
    kind, scheme, service, secure, tcp_server, capture
):
    target, said = secure if scheme == "https" else service, []
    # RFC 1928 and 1929: the method, the login, and the connection.
    replies = [b"\5\2", b"\1\0", b"\5\0\0\1" + bytes(6)]

    def forward(client):
        for reply in [b"\0\x5a" + bytes(6)] if kind == "socks4a" else replies:
            said.append(client.recv(1 << 10))
            client.sendall(reply)
        join(client, target.port)

    proxy = tcp_server(forward)
    env = secure.env | {"all_proxy": f"{kind}://me:pw@127.0.0.1:{proxy.port}/"}
    source = f"API = '{scheme}://model.test'; print(ask('hi'))"
    assert capture(source, services=[target], env=env).stdout == "answer 1\n"
    assert b"model.test" in said[-1] and (kind == "socks4a" or said[1] == b"\1\2me\2pw")
    assert proxy.connections == 1


@pytest.mark.parametrize("kind", ["http", "socks5"])
def test_the_users_proxy_never_gets_a_taps_traffic(kind, service, tcp_server, capture):
    proxy = tcp_server(lambda connection: None)
    env = dict.fromkeys(("http_proxy", "ALL_PROXY"), f"{kind}://127.0.0.1:{proxy.port}")
    source = f"print(ask('hi'), flush=True); os.system(f'curl -s {{API}} {service.url}')"
    done = capture(source, "--tap", f"API={service.url}", services=[service], env=env)
    assert (done.stdout.count("answer"), proxy.connections) == (3, 0)


@pytest.mark.parametrize(
    "no_proxy, host, is_direct",
    [
        ("*", "model.test", True),
        ("a.test, .corp.test", "model.corp.test", True),
        ("a.test, 10.0.0.0/8", "10.1.2.3", True),
        ("a.test, 10.0.0.0/8", "11.1.2.3", False),
        ("fd00::/8", "fd00::1", True),
        ("model.test:8080", "model.test", False),
    ],
)
def test_no_proxy_takes_domains_ports_and_networks(no_proxy, host, is_direct, monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert find_proxy(host, 443, is_tls=True) == (None if is_direct else "http://proxy.test:3128")


@pytest.mark.e2e
def test_a_browser_that_is_no_service_loads_its_page_and_marks_the_run(tcp_server, agents, cli):
    chromium = CHROMIUM.find() or lacking("Chromium is not installed")

    def forward(client):  # The user's proxy, which keeps Chromium's own requests on this machine.
        if client.recv(1 << 16).startswith(b"CONNECT shop.test:80 "):
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            join(client, urlsplit(site.url).port)

    source = f"""
        import subprocess, tempfile
        command = [{str(chromium)!r}, "--headless", "--no-sandbox", "--dump-dom",
                   "--user-data-dir=" + tempfile.mkdtemp(dir="."), "http://shop.test/"]
        print("Password" in subprocess.run(command, capture_output=True, text=True).stdout)
    """
    env = {"all_proxy": f"http://127.0.0.1:{tcp_server(forward).port}"}
    with LoginSite() as site:
        recorded = cli("record", "--", *agents.script(source), env=env)
        assert recorded.stdout == "True\n"
        assert "what it loads is not recorded" in recorded.stderr
        replayed = cli("replay", "last", env=env)
        assert (replayed.stdout, "only what was captured" in replayed.stderr) == ("False\n", True)


def test_our_proxy_wants_the_runs_password(service, capture):
    source = f"""
        import socket, subprocess
        proxy = subprocess.check_output("echo $http_proxy", shell=True, text=True)
        with socket.create_connection(("127.0.0.1", int(proxy.rpartition(":")[2]))) as outsider:
            outsider.sendall(b"GET {service.url}/ HTTP/1.1\\r\\n\\r\\n")
            print(outsider.recv(12))
    """
    assert capture(source).stdout == "b'HTTP/1.1 407'\n"
    assert not service.requests


def field(number, data):
    return bytes([number << 3 | 2, len(data)]) + data


RESOURCE = field(1, field(1, b"service.name") + field(2, field(1, b"agent")))
SPANS = field(1, field(1, RESOURCE) + field(2, field(2, field(5, b"step"))))
PROTOBUF = "Content-Type", "application/x-protobuf"


@pytest.mark.parametrize(
    "target, headers, body, is_telemetry",
    [
        ("/ingest", [PROTOBUF], SPANS, True),
        ("/ingest", [PROTOBUF, ("Content-Encoding", "gzip")], gzip.compress(SPANS), True),
        ("/ingest", [], b' {"resourceLogs": [{}]}', True),
        ("/ingest", [PROTOBUF, ("User-Agent", "OTel-OTLP-Exporter-Python/1.30")], b"hidden", True),
        ("/otel/v1/traces", [PROTOBUF], b"hidden", True),
        ("/ingest", [PROTOBUF], field(1, b"service.name"), False),
        ("/v1/logs", [], b'{"delete": "A"}', False),
        ("/v1/chat", [], b'{"prompt": {"resourceSpans": []}}', False),
    ],
    ids=lambda value: "body" if isinstance(value, bytes) else None,
)
def test_otlp_is_known_by_what_it_holds(target, headers, body, is_telemetry):
    request = Request(tap="a.test", method="POST", target=target, headers=tuple(headers), body=body)
    assert is_phone_home(request) == is_telemetry


def test_telemetry_neither_fails_a_replay_nor_is_sent(service, capture, agents):
    @service.handles
    async def accept(_):
        return web.json_response({})

    body = """b'{"resourceSpans": [%d]}' % os.getpid()"""
    source = f"API = {service.url!r}\nfor _ in range(TIMES): print(call('/ingest', {body}))"
    capture(source.replace("TIMES", "2"), services=[service])
    for times in 0, 3:
        agents.replay(source.replace("TIMES", str(times)))
    assert len(service.requests) == 2


def test_a_collector_that_was_not_recorded_takes_telemetry_and_nothing_else(
    service, capture, agents
):
    capture("pass")
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": service.url}
    source = f"""API = {service.url!r}; call('/v1/logs', b'{{"resourceLogs": []}}')"""
    agents.replay(source, env=env)
    agents.replay(source.replace("resourceLogs", "delete"), env=env, code=1)
    assert not service.requests


@pytest.mark.parametrize("is_collector_first", [False, True])
def test_telemetry_by_grpc_is_no_gap_and_is_not_sent_in_a_replay(
    is_collector_first, tcp_server, capture
):
    def serve(connection):
        connection.sendall(b"\0\0\0\4\0\0\0\0\0" if is_collector_first else b"")
        connection.recv(100)

    collector = tcp_server(serve)
    source = f"""
        import socket
        connection = socket.create_connection(("localhost", {collector.port}))
        if {is_collector_first} and not os.path.exists("recorded"):
            open("recorded", "w").write(str(connection.recv(100)))
        connection.sendall(b"PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n")
        connection.recv(100)
    """
    capture(source, env={"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"localhost:{collector.port}"})
    assert collector.connections == 1


def test_with_no_watch_a_program_with_no_hook_is_named(capture):
    command = ["sh", "-c", f"echo 'a b' | cat; {sys.executable} -I -c pass"]
    assert "-I, which no hook reaches" in capture(command, env=NO_WATCH, is_whole=False).stderr


def test_a_bad_host_to_pass_is_refused(cli):
    assert "is no host" in cli("record", "--pass", "a b", "--", "true", code=2).stderr


def test_a_bundle_replays_closed_and_a_live_model_can_take_a_hosts_place(service, capture, cli):
    capture(f"API = {service.url!r}; print(ask('hi', model='m'))", "--name", "run")
    cli("publish", "run", "--out", "bundle")
    replayed = cli("replay", "bundle", "--", sys.executable, "agent.py")
    assert (replayed.stdout, len(service.requests)) == ("answer 1\n", 1)
    assert cli("replay", "run", "--live", f"127.0.0.1:{service.port}").stdout == "answer 2\n"
    with (
        pytest.raises(stillframe.StillframeError, match="replay_command"),
        stillframe.replay("run", store=cli.store),
    ):
        pass


def test_a_lower_case_method_and_a_spawned_worker_under_another_pythonpath(service, capture):
    source = f"""
        import http.client, multiprocessing
        def work():
            connection = http.client.HTTPConnection("127.0.0.1", {service.port})
            connection.request("get", "/")
            print(connection.getresponse().status > 0)
        if __name__ == "__main__":
            os.environ["PYTHONPATH"] = "."
            worker = multiprocessing.get_context("spawn").Process(target=work)
            worker.start()
            worker.join()
    """
    done = capture(source)
    assert (done.stdout, "Captured the traffic to" in done.stderr) == ("True\n", True)


def test_an_applications_own_logs_are_not_taken_for_telemetry(service, capture, agents):
    source = f"API = {service.url!r}; call('/v1/logs', b'delete A')"
    capture(source, services=[service])
    agents.replay(source.replace("delete A", "delete B"), code=1)


def test_with_no_watch_curl_with_proxy_variables_of_its_own_marks_the_run(service, capture):
    source = f"""
        import subprocess
        subprocess.run(["curl", "-so", "/dev/null", {service.url!r}], env=dict(https_proxy=""))
    """
    assert "started curl" in capture(source, env=NO_WATCH, is_whole=False).stderr
