import gzip
import socket
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stillframe._api.publish import verify
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.transfer import download

CONTENT = gzip.compress(b"one\n")
SUMS = f"{sha256(CONTENT).hexdigest()}  log.gz\n".encode()


class Handler(BaseHTTPRequestHandler):
    """The first part of the path says how to answer. It also answers as a proxy."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        how, _, name = self.path.partition("?")[0].rpartition("/")
        how = how.rpartition("/")[2]
        if how.startswith("hops") and how != "hops0":
            self.answer(302, Location=f"../hops{int(how[4:]) - 1}/{name}")
        elif how == "file":
            self.answer(302, Location="file:///nowhere")
        elif how.isdecimal():
            self.answer(int(how))
        elif how == "short":
            self.answer(200, SUMS, length=len(SUMS) + 1)
        elif name == "SHA256SUMS":
            self.answer(200, SUMS)
        elif name == "log.gz":
            self.answer(200, CONTENT, **{"Content-Encoding": "gzip"})
        else:
            self.answer(403)

    def answer(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": length or len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    for name in "http_proxy", "HTTP_PROXY", "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_url(server):
    """An address of our own at which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{closed.getsockname()[1]}"


@pytest.mark.parametrize("path", ["plain", "hops10"])
def test_files_arrive_as_served_through_up_to_ten_redirects(server, path):
    assert verify(f"{server.url}/{path}").files == {"ok": ["log.gz"]}


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("500", "HTTP Error 500: Internal Server Error"),
        ("403", "HTTP Error 403: Forbidden"),
        ("short", "the reply was cut short"),
        ("hops11", "HTTP Error 302: .* infinite loop.*"),
        ("file", "HTTP Error 302: Found - Redirection to url 'file:///nowhere' is not allowed"),
    ],
)
def test_a_failure_is_named_without_the_query(server, path, cause):
    message = rf"(?s)^Cannot fetch {server.url}/{path}/SHA256SUMS: {cause}\. Check the URL\.$"
    with pytest.raises(BadInput, match=message):
        verify(f"{server.url}/{path}?token=secret")


def test_a_refused_connection_is_named(closed_url):
    with pytest.raises(BadInput, match=r"SHA256SUMS: <urlopen error .* Connection refused>"):
        verify(f"{closed_url}/out")


def test_a_user_name_is_refused_and_not_sent(server):
    with pytest.raises(BadInput, match="a user name in a URL is not supported"):
        verify(server.url.replace("//", "//me:secret@") + "/plain")
    assert not server.requests


def test_the_proxy_of_the_environment_is_used(server, closed_url, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    assert verify(f"{closed_url}/plain").ok
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(BadInput, match="refused"):
        verify(f"{closed_url}/plain")


def test_a_proxy_may_have_a_password_and_no_scheme(server, closed_url, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.replace("http://", "me:p%40ss@"))
    assert verify(f"{closed_url}/plain").ok
    sent = {headers["Proxy-Authorization"] for _, headers in server.requests}
    assert sent == {"Basic bWU6cEBzcw=="}


def test_a_download_over_the_limit_is_refused(server, monkeypatch):
    monkeypatch.setattr(download, "ARCHIVE", download.ARCHIVE._replace(default=len(SUMS), scale=1))
    with pytest.raises(BadInput, match="--max-unpacked"):
        verify(f"{server.url}/plain")
