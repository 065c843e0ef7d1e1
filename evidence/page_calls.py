"""The calls that a run's browser made: captured with --pages, or imported from a HAR or a WARC."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.datamodel.entries import PAGES, PIPE, Damaged, header_value
from stillframe._core.evidence.dialects.calls import Call, OpenCalls
from stillframe._core.evidence.run import Run


def is_imported_site(run: Run) -> bool:
    """Whether it is another tool's traffic, all of which may be a browser's."""
    return bool(run.header.taps and run.facts("origin"))


def read_page_calls(run: Run) -> Iterator[Call]:
    """Each in the order in which it ended, with a whole URL as its request's target."""
    origins = {}
    if is_imported_site(run):
        origins = {tap.name: origin_of_url(tap.url) for tap in run.header.taps}
    calls = OpenCalls()
    for index, entry in enumerate(run.entries()):
        if isinstance(entry, Damaged):
            label = run.header.label
            raise Damage(f"{label} cannot give its pages: {entry.error}. See `stillframe verify`.")
        call = calls.add(index, entry)
        if not call or not call.end or call.method == PIPE:
            continue
        if origin := origins.get(call.request.tap):
            call.request = replace(call.request, tap=PAGES, target=origin + call.request.target)
        if call.request.tap == PAGES:
            yield call


def is_html_page(call: Call) -> bool:
    """Whether its reply is a document that loaded well."""
    if not call.reply or call.error or call.status != 200:
        return False
    return "html" in header_value(call.reply.headers, "content-type").lower()


def origin_of_url(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}".lower()
