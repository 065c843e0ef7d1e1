"""The server that every practice site runs on. It listens on loopback only."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import parse_qsl

from stillframe.agent.practice.layout import page

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_NOT_FOUND = page("Not found", "<main><h1>Not found</h1><p>There is no such page.</p></main>")


class Request(NamedTuple):
    method: str
    host: str
    port: int
    path: str
    query: dict[str, str]
    body: str


class Response(NamedTuple):
    """A body that is an iterator is sent piece by piece."""

    body: str | Iterator[str] = ""
    content_type: str = "text/html"
    status: int = 200
    location: str = ""


Site = Callable[[Request], Response]
NOT_FOUND = Response(_NOT_FOUND, status=404)


def as_json(value: object) -> Response:
    return Response(json.dumps(value), "application/json")


def look_up(files: Mapping[str, str], path: str) -> Response:
    """The file at this path. It is HTML unless its name says otherwise."""
    if path not in files:
        return NOT_FOUND
    return Response(files[path], _TYPES.get(PurePosixPath(path).suffix, "text/html"))


def address(port: int, name: str = "") -> str:
    """A home page's URL. Browsers take each NAME.localhost for a different site on loopback."""
    return f"http://{name}.localhost:{port}/" if name else f"http://127.0.0.1:{port}/"


class _Server(ThreadingHTTPServer):
    # Several tabs connect at once, and a connection that finds the queue full waits a second.
    request_queue_size = 128
    site: Site


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        host = self.headers.get("Host", "").partition(":")[0]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        port = self.server.server_port
        request = Request(self.command, host, port, path, dict(parse_qsl(query)), body)
        self._send(self.server.site(request))

    do_POST = do_GET

    def _send(self, response: Response) -> None:
        self.send_response(response.status)
        self.send_header("Content-Type", f"{response.content_type}; charset=utf-8")
        if response.location:
            self.send_header("Location", response.location)
        if isinstance(response.body, str):
            self.send_header("Content-Length", str(len(response.body.encode())))
        self.end_headers()
        for piece in [response.body] if isinstance(response.body, str) else response.body:
            self.wfile.write(piece.encode())

    def log_message(self, *_: object, **__: object) -> None:
        pass


@contextmanager
def serve(site: Site) -> Iterator[int]:
    """Answer requests with `site`. Yields the port."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.site = site
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
