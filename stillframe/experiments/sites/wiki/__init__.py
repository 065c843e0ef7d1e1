"""An encyclopedia whose list page has hundreds of links, some with nearly the same name."""

from collections.abc import Iterator
from contextlib import contextmanager

from stillframe.experiments.sites.server import file_response, home_url, serve
from stillframe.experiments.sites.wiki.pages import LIST_TITLE, path_for, render_all_pages


@contextmanager
def serve_wiki() -> Iterator[str]:
    """Yields the URL of the list of phones."""
    pages = render_all_pages()
    with serve(lambda request: file_response(pages, request.path)) as port:
        yield home_url(port) + path_for(LIST_TITLE).removeprefix("/")
