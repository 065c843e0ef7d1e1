"""A blog whose comment form is in a closed shadow root, in an iframe from another site."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from stillframe.agent.practice.layout import fill, page, read
from stillframe.agent.practice.server import Request, Response, address, look_up, serve
from stillframe.launchers.editor_packages import editor_packages


@dataclass
class Blog:
    """What the server knows. `draft` is ProseMirror's own text, and `name` is React's state."""

    url: str = ""
    draft: str = ""
    name: str = ""
    posted: list[dict[str, str]] = field(default_factory=list)


@contextmanager
def blog() -> Iterator[Blog]:
    """Serve an article and its comment form. The first call needs npm."""
    scripts = editor_packages()
    imports = json.dumps({"imports": {name: f"/{name}.js" for name in scripts}})
    files = {f"/{name}.js": script for name, script in scripts.items()}
    files["/form.js"] = read("comments/form.js")
    files["/form"] = page("Comments", fill("comments/form.html", imports=imports))
    site = Blog()
    lock = threading.Lock()
    latest: list[float] = []

    def answer(request: Request) -> Response:
        if request.method == "GET":
            return look_up(files, request.path)
        state = json.loads(request.body)
        with lock:
            if request.path == "/comments":
                site.posted.append({"name": state["name"], "text": state["draft"]})
            # Reports can overtake each other.
            elif state["order"] > latest:
                latest[:], site.draft, site.name = state["order"], state["draft"], state["name"]
        return Response()

    with serve(answer) as port:
        article = fill("comments/article.html", form=address(port, "comments") + "form")
        files["/"] = page("Why the slow ferry is the best one", article)
        site.url = address(port, "blog")
        yield site
