"""A model that the agent starts is recorded, and no other server of its own passes unnamed."""

import socket

import pytest

SERVER = """
import http.server, json, sys, urllib.request
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def log_message(self, *_):
        pass
    def do_GET(self, body=b"{}"):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        with open("reached", "a") as file:
            file.write("x")
        for url in sys.argv[2:]:
            urllib.request.urlopen(url).read()
        self.do_GET(json.dumps({"choices": [{"message": {"content": "done"}}]}).encode())
for url in sys.argv[3:]:
    urllib.request.urlopen(url).read()
server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""
AGENT = """
import atexit, http.client, subprocess
server = subprocess.Popen([sys.executable, "server.py", *{arguments}], stdout=subprocess.PIPE)
atexit.register(server.kill)
connection = http.client.HTTPConnection("127.0.0.1", int(server.stdout.readline()))
def send(path, **body):
    connection.request("POST" if body else "GET", path, json.dumps(body) if body else None)
    print(connection.getresponse().read())
def chat(text):
    send("/v1/chat/completions", model="m", messages=[dict(role="user", content=text)])
"""


@pytest.fixture
def start(cli):
    """The start of an agent, whose server takes a port and the URLs that it calls."""
    (cli.folder / "server.py").write_text(SERVER)
    return lambda *arguments: AGENT.format(arguments=list(map(str, arguments)))


def count_posts(cli):
    return len((cli.folder / "reached").read_text())


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.mark.parametrize("is_fixed, before", [(True, ""), (False, "send('/health')")])
def test_its_own_model_is_answered_from_the_recording(
    is_fixed, before, start, capture, agents, cli
):
    source = start(find_free_port() if is_fixed else 0)
    source += f"{before}\nchat('one'); connection.close(); chat('two')"
    capture(source)
    assert "done" in cli("show", "last").stdout
    agents.replay(source.replace("'one'", "'changed'"), code=1)
    assert count_posts(cli) == 2


def test_its_own_webdriver_is_answered_from_the_recording(start, capture, cli):
    capture(start(0) + "send('/session', capabilities={}); send('/session/1/url', url='a')")
    assert count_posts(cli) == 2


def test_what_its_own_model_does_to_answer_is_no_part_of_the_run(start, service, capture):
    capture(start(0, service.url) + "chat('one')", services=[service])
    assert len(service.requests) == 1


def test_a_server_whose_own_calls_are_recorded_is_left_alone(start, service, capture, cli):
    source = start(0, service.url, service.url) + "chat('one')"
    capture(source, services=[service], is_whole=False)
    assert count_posts(cli) == 2


def test_a_site_with_a_models_path_keeps_working_and_is_named(start, capture, cli):
    port = find_free_port()
    recorded = capture(start(port) + "send('/messages', to='Bob')", is_whole=False)
    assert f"127.0.0.1:{port} is served by another of the agent's processes" in recorded.stderr
    assert count_posts(cli) == 2


def test_a_use_that_the_recording_lacks_is_named(start, capture, agents):
    capture(start(0))
    report = agents.replay(start(0) + "send('/delete', all=True)").report
    assert "neither recorded nor compared" in report["uncaptured"][0]


def test_curl_fails_while_a_server_is_not_up(capture):
    script = f"curl -s 127.0.0.1:{find_free_port()}/health || echo down"
    assert capture(["sh", "-c", script]).stdout == "down\n"


def test_multiprocessing_and_a_page_for_its_own_child_stay_silent(capture):
    source = """
        import http.server, multiprocessing.managers, subprocess, threading
        context = multiprocessing.get_context("fork")
        with multiprocessing.managers.SyncManager(("127.0.0.1", 0), ctx=context) as manager:
            print(manager.list([1]))
        server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        subprocess.run(["curl", "-so", "/dev/null", f"127.0.0.1:{server.server_port}/agent.py"])
    """
    assert capture(source).stdout == "[1]\n"
