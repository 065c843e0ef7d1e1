"""The HTTP server that every practice site runs on. It listens on loopback only."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import parse_qsl

from stillframe.experiments.sites.templates import render_page

_CONTENT_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class SiteRequest(NamedTuple):
    method: str
    host: str
    port: int
    path: str
    query: dict[str, str]
    body: str


class SiteResponse(NamedTuple):
    """A body that is an iterator is streamed."""

    body: str | Iterator[str] = ""
    content_type: str = "text/html"
    status: int = 200
    location: str = ""


Site = Callable[[SiteRequest], SiteResponse]
_SiteT = TypeVar("_SiteT", bound=Site)

NOT_FOUND = SiteResponse(
    render_page("Not found", "<main><h1>Not found</h1><p>There is no such page.</p></main>"),
    status=404,
)


def json_response(value: object) -> SiteResponse:
    return SiteResponse(json.dumps(value), "application/json")


def file_response(files: Mapping[str, str], path: str) -> SiteResponse:
    """The file at this path. It is HTML unless its suffix says otherwise."""
    if path not in files:
        return NOT_FOUND
    return SiteResponse(files[path], _CONTENT_TYPES.get(PurePosixPath(path).suffix, "text/html"))


def home_url(port: int, name: str = "") -> str:
    """A home page's URL. Browsers take each NAME.localhost for a different site on loopback."""
    return f"http://{name}.localhost:{port}/" if name else f"http://127.0.0.1:{port}/"


@contextmanager
def serve(site: Site) -> Iterator[int]:
    """Answer requests with `site`. Yields the port."""
    with _start_server(lambda port: site) as server:
        yield server.server_port


@contextmanager
def build_and_serve(build_site: Callable[[int], _SiteT]) -> Iterator[_SiteT]:
    """Serve a site that must know its own port. Yields what `build_site(port)` returned."""
    with _start_server(build_site) as server:
        yield server.site


class _SiteServer(ThreadingHTTPServer, Generic[_SiteT]):
    # Several tabs connect at once, and a connection that finds the queue full waits a second.
    request_queue_size = 128

    def __init__(self, build_site: Callable[[int], _SiteT]) -> None:
        super().__init__(("127.0.0.1", 0), _SiteHandler)
        self.site = build_site(self.server_port)


@contextmanager
def _start_server(build_site: Callable[[int], _SiteT]) -> Iterator[_SiteServer[_SiteT]]:
    with _SiteServer(build_site) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _SiteHandler(BaseHTTPRequestHandler):
    server: _SiteServer[Site]
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # A browser drops its requests when it leaves a page.
            super().handle()

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        host = self.headers.get("Host", "").partition(":")[0]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        port = self.server.server_port
        request = SiteRequest(self.command, host, port, path, dict(parse_qsl(query)), body)
        self._send(self.server.site(request))

    do_POST = do_GET

    def _send(self, response: SiteResponse) -> None:
        self.send_response(response.status)
        self.send_header("Content-Type", f"{response.content_type}; charset=utf-8")
        if response.location:
            self.send_header("Location", response.location)
        if isinstance(response.body, str):
            self.send_header("Content-Length", str(len(response.body.encode())))
        self.end_headers()
        chunks = [response.body] if isinstance(response.body, str) else response.body
        for chunk in chunks:
            self.wfile.write(chunk.encode())

    def log_message(self, *_: object, **__: object) -> None:
        pass
