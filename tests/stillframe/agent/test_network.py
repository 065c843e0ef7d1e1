"""The agent's HTTP client, against servers on loopback."""

import base64
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from stillframe.agent.errors import AgentError
from stillframe.agent.network import PathNotFound, fetch_json


@pytest.fixture
def server(monkeypatch):
    """Gives its `responses` in turn, and then `{}`. It also serves as a proxy."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.requests.append((self.path, dict(self.headers)))
            status, body = server.responses.pop(0) if server.responses else (200, b"{}")
            self.send_response(status)
            self.send_header("Location", "/moved")
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    for name in ("http_proxy", "HTTP_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        server.requests, server.responses = [], []
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def fetch(url, timeout=30, **options):
    return fetch_json(url, "/path", option="--model", timeout=timeout, **options)


def test_a_post_has_the_headers_that_the_first_release_sent(server):
    fetch(server.url, body={"a": 1}, headers={"X-Api-Key": "key"})
    [(_, headers)] = server.requests
    assert headers == {
        "Accept-Encoding": "identity",
        "Connection": "close",
        "Content-Length": "8",
        "Content-Type": "application/json",
        "Host": server.host,
        "User-Agent": "stillframe-agent",
        "X-Api-Key": "key",
    }


def test_a_get_follows_a_redirect_and_a_key_does_not(server):
    server.responses = [(302, b""), (200, b"[1]"), (307, b"")]
    assert fetch(server.url) == [1]
    with pytest.raises(AgentError, match="answered 307"):
        fetch(server.url, body={}, headers={"X-Api-Key": "key"})
    assert [path for path, _ in server.requests] == ["/path", "/moved", "/path"]


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_a_proxy_is_used_with_its_login_but_not_for_loopback(server, monkeypatch, scheme):
    monkeypatch.setenv("http_proxy", f"{scheme}ada:p%40ss@{server.host}")
    fetch("http://model.localhost")
    fetch(server.url)
    (proxied_path, headers), (direct_path, _) = server.requests
    assert (proxied_path, direct_path) == ("http://model.localhost/path", "/path")
    assert headers["proxy-authorization"] == f"Basic {base64.b64encode(b'ada:p@ss').decode()}"


def test_a_malformed_proxy_is_reported_without_its_password(server, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://ada:hunter2@127.0.0.1:port")
    with pytest.raises(AgentError, match="not a valid URL") as raised:
        fetch("http://model.localhost")
    assert "hunter2" not in str(raised.value)


def test_a_bad_response_is_explained(server):
    server.responses = [(404, b"No such\nmodel"), (200, b"<html>")]
    with pytest.raises(PathNotFound, match="answered 404: No such model"):
        fetch(server.url)
    with pytest.raises(AgentError, match="did not answer in JSON"):
        fetch(server.url)


@pytest.mark.parametrize("body", [None, {}])
def test_a_network_error_gives_its_cause_and_no_address(body):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(AgentError, match=r"did not answer: Connection refused\. Check"):
            fetch(url, body=body)
        silent.listen()
        with pytest.raises(AgentError, match=r"did not answer: timed out\. Check"):
            fetch(url, body=body, timeout=0.1)
