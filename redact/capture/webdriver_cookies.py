"""Masks the cookies in classic WebDriver's requests and replies, which are HTTP bodies."""

import re

from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.redact.capture.known_values import MASK

_COOKIE_PATH = re.compile(r"/session/[^/]+/cookie(/[^/]+)?/?$")
_CDP_PATH = re.compile(r"/session/[^/]+/\w+/cdp/execute$")
_CDP_COOKIE_COMMAND = re.compile(rb'"cmd": ?"\w+\.\w+Cookies?"')
# The string may be cut off, even within an escape, by the end of a chunk.
_VALUE = re.compile(rb'("value"\s*:\s*")((?:[^"\\]|\\.?)*)')


def carries_cookies(request: Request) -> bool:
    """Whether a request sets cookies or asks for them."""
    if is_cdp_command(request):
        return bool(_CDP_COOKIE_COMMAND.search(request.body))
    return bool(_COOKIE_PATH.search(request.target))


def is_cdp_command(request: Request) -> bool:
    """Whether it is a DevTools command, which Chromium's drivers pass on."""
    return bool(_CDP_PATH.search(request.target))


def mask_cookie_values(body: bytes) -> bytes:
    """Mask a body, or the start of one. Its length stays, which keeps Content-Length true."""

    def mask(match: re.Match[bytes]) -> bytes:
        length = len(match[2])
        return match[1] + MASK.encode().ljust(length, b"_")[:length]

    return _VALUE.sub(mask, body)
