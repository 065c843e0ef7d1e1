"""A code-hosting site, with an API that gives the same counts as its pages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from stillframe.experiments.sites.server import (
    SiteRequest,
    SiteResponse,
    file_response,
    home_url,
    json_response,
    serve,
)
from stillframe.experiments.sites.templates import render, render_link, render_page


class _Repository(NamedTuple):
    name: str
    about: str
    language: str
    stars: int
    forks: int
    watchers: int

    @property
    def path(self) -> str:
        return f"/repos/{self.name}"


_REPOSITORIES = (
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
REPOSITORY_NAMES = tuple(repository.name for repository in _REPOSITORIES)


def _render_site_page(title: str, content: str) -> str:
    header = '<header class="masthead"><a class="brand" href="/">Slipway</a></header>'
    return render_page(
        f"{title} · Slipway", f"{header}<main>{content}</main>", "code_host/forge.css"
    )


def _render_index() -> str:
    rows = "".join(
        f'<li class="repo-row">{render_link(repository.path, repository.name)}'
        f"<p>{repository.about}</p></li>"
        for repository in _REPOSITORIES
    )
    content = f'<h1>Repositories</h1><ul class="repo-list">{rows}</ul>'
    return _render_site_page("Repositories", content)


def _render_repository(repository: _Repository) -> dict[str, str]:
    """A repository's home page, and a page for each of its counts, by path."""
    fields = repository._asdict()
    counts = {kind: f"{fields[kind]:,}" for kind in ("stars", "forks", "watchers")}
    home = render("code_host/repository.html", **(fields | counts))
    pages = {repository.path: _render_site_page(repository.name, home)}
    home_link = render_link(repository.path, repository.name)
    for kind, count in counts.items():
        content = f"<h1>{kind.title()}</h1><p>{home_link} has {count}.</p>"
        pages[f"{repository.path}/{kind}"] = _render_site_page(kind.title(), content)
    return pages


@contextmanager
def serve_code_host() -> Iterator[str]:
    """Yields the URL of the list of repositories. `/api/repos/NAME` gives one as JSON."""
    pages = {"/": _render_index()}
    for repository in _REPOSITORIES:
        pages |= _render_repository(repository)
    api = {f"/api{repository.path}": repository._asdict() for repository in _REPOSITORIES}

    def respond(request: SiteRequest) -> SiteResponse:
        if request.path in api:
            return json_response(api[request.path])
        return file_response(pages, request.path)

    with serve(respond) as port:
        yield home_url(port)
