"""The calls that a run's browser made: captured with --pages, or imported from a HAR or a WARC."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    PIPE,
    Damaged,
    Reply,
    Request,
    header_value,
)
from stillframe._core.evidence.dialects.calls import Call, OpenCalls
from stillframe._core.evidence.dialects.models.base.read import is_prompt
from stillframe._core.evidence.run import Run

_BROWSER_CONTROL = re.compile(r"/devtools/(browser|page)/|(/wd/hub)?/session/[\w-]+/url$")


def find_imported_origins(run: Run) -> dict[str, str]:
    """By tap, the origins in another tool's traffic that a browser may have loaded from.

    An agent's own calls, to its model or to its browser, would count as writes to the site.
    """
    if not (run.header.taps and run.facts("origin")):
        return {}
    tap_by_call, agents_taps = {}, set()
    for request in run.entries_of(Request):
        tap_by_call[request.call] = request.tap
        if _BROWSER_CONTROL.match(request.target) or is_prompt(request):
            agents_taps.add(request.tap)
    for reply in run.entries_of(Reply) if agents_taps else ():
        if reply.status == 200 and "html" in header_value(reply.headers, "content-type"):
            agents_taps.discard(tap_by_call.get(reply.call, ""))
    taps = (tap for tap in run.header.taps if tap.name not in agents_taps)
    return {tap.name: origin_of_url(tap.url) for tap in taps}


def as_page_request(request: Request, origins: Mapping[str, str]) -> Request:
    """An imported request as a captured one is stored, with a whole URL."""
    origin = origins.get(request.tap)
    return replace(request, tap=PAGES, target=origin + request.target) if origin else request


def read_page_calls(run: Run) -> Iterator[Call]:
    """In the order in which they ended."""
    origins = find_imported_origins(run)
    calls = OpenCalls()
    for index, entry in enumerate(run.entries()):
        if isinstance(entry, Damaged):
            raise run.damage(entry.error, "its pages cannot be read")
        call = calls.add(index, entry)
        if not call or not call.end or call.method == PIPE:
            continue
        call.request = as_page_request(call.request, origins)
        if call.request.tap == PAGES:
            require_shown(run, call.request)
            yield call


def require_shown(run: Run, page_request: Request) -> None:
    """Raise if a bundle has a label in place of the whole address of a page's request."""
    if run.header.origin == "publish" and ":" not in page_request.target:
        raise BadInput(
            f"{run.reference} hides the pages that were captured, as a bundle does by default. "
            "Its author can include them by publishing with --traffic."
        )


def is_html_page(call: Call) -> bool:
    """Whether its reply is a document that loaded well."""
    if not call.reply or call.error or call.status != 200:
        return False
    return "html" in header_value(call.reply.headers, "content-type").lower()


def origin_of_url(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}".lower()
