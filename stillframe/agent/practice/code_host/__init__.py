"""A code-hosting site, with an API that gives the same counts as its pages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from stillframe.agent.practice.layout import fill, link, page
from stillframe.agent.practice.server import Request, Response, address, as_json, look_up, serve


class _Repository(NamedTuple):
    name: str
    about: str
    language: str
    stars: int
    forks: int
    watchers: int


_ALL = (
    _Repository("ferry-times", "Timetables for island ferries.", "Python", 12408, 1763, 214),
    _Repository("ferry-times-ui", "A departure board.", "TypeScript", 3152, 409, 58),
    _Repository("tide-clock", "Predicts high and low water.", "Rust", 8731, 642, 97),
    _Repository("knot-index", "Knots, searchable by purpose.", "Go", 957, 83, 21),
    _Repository("gull-counter", "Counts seabirds in photographs.", "Python", 21596, 3087, 402),
    _Repository("buoy-logger", "Firmware for weather buoys.", "C", 1874, 296, 66),
    _Repository("chart-tiles", "Serves sea charts as map tiles.", "Go", 15230, 2119, 318),
    _Repository("foghorn", "Alerts that are hard to ignore.", "Rust", 34867, 4501, 590),
    _Repository("net-mender", "Repairs broken CSV files.", "Python", 6045, 1028, 73),
    _Repository("lighthouse-log", "A diary for the terminal.", "C", 482, 37, 12),
    _Repository("mooring-planner", "Fits boats to berths.", "Kotlin", 2719, 351, 44),
    _Repository("salt-theme", "A pale colour scheme.", "CSS", 10093, 1240, 129),
)
REPOSITORIES = tuple(repository.name for repository in _ALL)


def _page(title: str, content: str) -> str:
    header = '<header class="masthead"><a class="brand" href="/">Slipway</a></header>'
    return page(f"{title} · Slipway", f"{header}<main>{content}</main>", "code_host/forge.css")


def _pages() -> dict[str, str]:
    rows = "".join(
        f'<li class="repo-row">{link(f"/repos/{r.name}", r.name)}<p>{r.about}</p></li>'
        for r in _ALL
    )
    pages = {"/": _page("Repositories", f'<h1>Repositories</h1><ul class="repo-list">{rows}</ul>')}
    for repository in _ALL:
        home = f"/repos/{repository.name}"
        fields = repository._asdict()
        counts = {kind: f"{fields[kind]:,}" for kind in ("stars", "forks", "watchers")}
        pages[home] = _page(repository.name, fill("code_host/repository.html", **fields | counts))
        for kind, count in counts.items():
            content = f"<h1>{kind.title()}</h1><p>{link(home, repository.name)} has {count}.</p>"
            pages[f"{home}/{kind}"] = _page(kind.title(), content)
    return pages


@contextmanager
def forge() -> Iterator[str]:
    """Yields the URL of the list of repositories. `/api/repos/NAME` gives one as JSON."""
    pages = _pages()
    api = {f"/api/repos/{repository.name}": repository._asdict() for repository in _ALL}

    def answer(request: Request) -> Response:
        return as_json(api[request.path]) if request.path in api else look_up(pages, request.path)

    with serve(answer) as port:
        yield address(port)
