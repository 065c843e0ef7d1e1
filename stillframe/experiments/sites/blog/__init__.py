"""A blog whose comment form is in a closed shadow root, in an iframe from another site."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from stillframe.experiments.sites.server import (
    SiteRequest,
    SiteResponse,
    build_and_serve,
    file_response,
    home_url,
)
from stillframe.experiments.sites.templates import read_asset, render, render_page
from stillframe.launchers import load_editor_packages


class BlogSite:
    """The form reports its state: `draft` is ProseMirror's own text, and `name` is React's."""

    def __init__(self, port: int, scripts: Mapping[str, str]) -> None:
        self.url = home_url(port, "blog")
        self.draft = ""
        self.name = ""
        self.posted: list[dict[str, str]] = []
        self._latest_order: list[float] = []
        self._lock = threading.Lock()
        article = render("blog/article.html", form=home_url(port, "comments") + "form")
        import_map = json.dumps({"imports": {name: f"/{name}.js" for name in scripts}})
        self._files = {
            "/": render_page("Why the slow ferry is the best one", article),
            "/form": render_page("Comments", render("blog/form.html", imports=import_map)),
            "/form.js": read_asset("blog/form.js"),
            **{f"/{name}.js": script for name, script in scripts.items()},
        }

    def __call__(self, request: SiteRequest) -> SiteResponse:
        if request.method == "GET":
            return file_response(self._files, request.path)
        state = json.loads(request.body)
        with self._lock:
            if request.path == "/comments":
                self.posted.append({"name": state["name"], "text": state["draft"]})
            elif state["order"] > self._latest_order:  # Reports can overtake each other.
                self._latest_order = state["order"]
                self.draft = state["draft"]
                self.name = state["name"]
        return SiteResponse()


@contextmanager
def serve_blog() -> Iterator[BlogSite]:
    """Serve an article and its comment form. The first call needs npm."""
    scripts = load_editor_packages()
    with build_and_serve(lambda port: BlogSite(port, scripts)) as site:
        yield site
