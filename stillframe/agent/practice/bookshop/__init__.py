"""A bookshop, marked up like any templated shop."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from stillframe.agent.practice.bookshop.pages import PAGES, search
from stillframe.agent.practice.server import Request, Response, address, look_up, serve


@contextmanager
def practice_site(pages: Mapping[str, str] = PAGES) -> Iterator[str]:
    """Serve the bookshop, or other HTML by path. Yields the URL of the home page."""

    def answer(request: Request) -> Response:
        if pages is PAGES and request.path == "/search":
            return Response(search(request.query.get("q", "")))
        return look_up(pages, request.path)

    with serve(answer) as port:
        yield address(port)
