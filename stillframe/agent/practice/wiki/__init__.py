"""An encyclopedia whose list page has hundreds of links, some with nearly the same name."""

from collections.abc import Iterator
from contextlib import contextmanager

from stillframe.agent.practice.server import address, look_up, serve
from stillframe.agent.practice.wiki.pages import LIST, all_pages, path


@contextmanager
def encyclopedia() -> Iterator[str]:
    """Yields the URL of the list of phones."""
    pages = all_pages()
    with serve(lambda request: look_up(pages, request.path)) as port:
        yield address(port) + path(LIST).removeprefix("/")
