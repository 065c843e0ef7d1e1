"""A bookshop, marked up like any templated shop."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from stillframe.experiments.sites.bookshop.pages import PAGES, render_search
from stillframe.experiments.sites.server import (
    SiteRequest,
    SiteResponse,
    file_response,
    home_url,
    serve,
)


@contextmanager
def serve_bookshop(pages: Mapping[str, str] = PAGES) -> Iterator[str]:
    """Serve the bookshop, or other HTML by path. Yields the URL of the home page."""

    def respond(request: SiteRequest) -> SiteResponse:
        if pages is PAGES and request.path == "/search":
            return SiteResponse(render_search(request.query.get("q", "")))
        return file_response(pages, request.path)

    with serve(respond) as port:
        yield home_url(port)
