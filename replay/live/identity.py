"""Whether a request comes from whom a recorded one did: by its credentials and its cookies.

A site may answer by a header such as Authorization, or by a choice that a cookie holds. The values
are compared by their hashes, as a password is. This is about those that only one side has.
"""

from typing import NamedTuple

from stillframe._core.evidence.datamodel.entries import Request, header_value
from stillframe._core.recorder.pages.credentials import COOKIE_PREFIX, find_header_secrets
from stillframe._core.replay.live import roles
from stillframe._core.replay.live.page_index import RecordedCall, RunPages


class OneSided(NamedTuple):
    """The names of the credentials and cookies that only one of two requests has."""

    decisive: list[str]
    """With these, the recorded reply is surely not the one that the site would give."""
    doubtful: list[str]


def list_identity(request: Request) -> set[str]:
    """The names of a recorded request's credentials and cookies, whose values are masked."""
    return _list_cookies(request) | {field.name for field in find_header_secrets(request)}


def find_one_sided(pages: RunPages, call: RecordedCall, sent: Request) -> OneSided:
    """`sent` is as the page sent it."""
    recorded = call.request
    # The first release kept neither these headers nor Accept, and an archive has all its cookies.
    if call.is_asset or pages.imported or not header_value(recorded.headers, "accept"):
        return OneSided([], [])
    had, has = list_identity(recorded), {field.name for field in find_header_secrets(sent)}
    names = (has - had) | (had - has - _list_cookies(sent))
    if names:  # A frozen browser lacks the cookies from before the run.
        names -= _list_cookies(pages.first_request_to(recorded.target)) - has
    vary = header_value(call.reply.headers, "vary").lower() if call.reply else ""
    # A script's request may overtake the cookie that another script sets.
    minds_cookies = "cookie" in vary and roles.is_navigation(sent)
    decisive = {it for it in names if (minds_cookies if _is_cookie(it) else it in had)}
    return OneSided(sorted(decisive), sorted(names - decisive))


def _is_cookie(name: str) -> bool:
    return name.startswith(COOKIE_PREFIX)


def _list_cookies(request: Request) -> set[str]:
    pairs = filter(None, header_value(request.headers, "cookie").split("; "))
    return {COOKIE_PREFIX + pair.partition("=")[0] for pair in pairs}
