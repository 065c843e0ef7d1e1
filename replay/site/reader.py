"""The only way in which stillframe itself asks a live site for anything: one GET at a time."""

import threading
from collections.abc import Mapping
from time import monotonic, sleep
from urllib.parse import urlsplit
from urllib.robotparser import RobotFileParser

import urllib3
from msgspec.structs import replace

from stillframe._core.evidence.base import http
from stillframe._core.evidence.base.hosts import is_loopback
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    Chunk,
    End,
    Reply,
    Request,
    Traffic,
    without_headers,
)
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.page_calls import origin_of_url
from stillframe._core.recorder.pages.credentials import keep_headers, mask_reply_body

_SECONDS_BETWEEN_PAGES = 1.0
_SECONDS_BETWEEN_LOCAL_PAGES = 0.1
_TIMEOUT_SECONDS = 15
_MAX_BODY_BYTES = 16 << 20
_ROBOT_NAME = "stillframe"
_USER_AGENT = f"Mozilla/5.0 (compatible; {_ROBOT_NAME})"
_ENDLESS_TYPES = ("text/event-stream", "multipart/x-mixed-replace", "audio/", "video/")
# A reply must be whole, and a framework must not take the GET for another method.
_UNSENT_HEADERS = ("accept-encoding", "content-", "host", "if-", "x-http-method", "x-method")


class NotFetched(Exception):
    """The message says why, and completes a sentence."""


class SiteIsBusy(NotFetched):
    """The site has asked for no more requests."""


class SiteReader:
    """It follows no redirect, so that each hop is the caller's to judge."""

    def __init__(self) -> None:
        self.bytes_read = 0
        self._lock = threading.Lock()
        self._last_page_at: dict[str, float] = {}
        self._robots: dict[str, RobotFileParser] = {}
        self._busy_origins: set[str] = set()

    def get(self, url: str, headers: Mapping[str, str], *, is_page: bool = True) -> Call:
        """Between two pages of a site it waits. Raises NotFetched."""
        origin = origin_of_url(url)
        with self._lock:
            if origin in self._busy_origins:
                raise SiteIsBusy("the site has asked for no more requests")
            if is_page:
                sleep(max(self._last_page_at.get(origin, 0) + self._pause(origin) - monotonic(), 0))
            try:
                call = self._request(url, headers)
            except (urllib3.exceptions.HTTPError, OSError, ValueError):
                logger.debug("%s did not answer", origin, exc_info=True)
                raise NotFetched("the site did not answer") from None
            finally:
                if is_page:
                    self._last_page_at[origin] = monotonic()
            if call.status in (429, 503):
                self._busy_origins.add(origin)
                raise SiteIsBusy(f"the site answered {call.status}")
            return call

    def allows_robots(self, url: str) -> bool:
        """What the site's robots.txt says. From now on its Crawl-delay is obeyed too."""
        origin = origin_of_url(url)
        if origin not in self._robots:
            call = self.get(f"{origin}/robots.txt", {}, is_page=False)
            text = call.body.decode("utf-8-sig", "replace") if call.status == 200 else ""
            self._robots[origin] = RobotFileParser()
            self._robots[origin].parse(text.splitlines())
        return self._robots[origin].can_fetch(_ROBOT_NAME, url)

    def _pause(self, origin: str) -> float:
        is_local = is_loopback(urlsplit(origin).hostname or "")
        robots = self._robots.get(origin)
        asked = min(float((robots and robots.crawl_delay(_ROBOT_NAME)) or 0), 60)
        return max(_SECONDS_BETWEEN_LOCAL_PAGES if is_local else _SECONDS_BETWEEN_PAGES, asked)

    def _request(self, url: str, headers: Mapping[str, str]) -> Call:
        sent = {
            k.lower(): v for k, v in headers.items() if not k.lower().startswith(_UNSENT_HEADERS)
        }
        client = http.client(url, use_proxy=not is_loopback(urlsplit(url).hostname or ""))
        response = client.request(
            "GET",
            url,
            headers={"user-agent": _USER_AGENT} | sent | {"accept-encoding": "gzip"},
            redirect=False,
            preload_content=False,
            timeout=_TIMEOUT_SECONDS,
        )
        try:
            body = self._read_body(response)
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()
        kept = without_headers(
            tuple(response.headers.items()),
            *("content-encoding", "content-length", "transfer-encoding", "connection"),
        )
        reply = Reply(status=response.status, reason=response.reason or "", headers=kept)
        request = Request(tap=PAGES, method="GET", target=url, headers=tuple(sent.items()))
        return Call(request, 0, 0, 0.0, reply, [Chunk(body=body)], End())

    def _read_body(self, response: urllib3.BaseHTTPResponse) -> bytes:
        kind = response.headers.get("Content-Type", "").lower()
        if kind.startswith(_ENDLESS_TYPES):
            raise NotFetched(f"it is a stream of {one_line(kind, 40)}")
        deadline = monotonic() + 2 * _TIMEOUT_SECONDS
        body = bytearray()
        while piece := response.read1(1 << 16, decode_content=True):
            body += piece
            self.bytes_read += len(piece)
            if len(body) > min(_MAX_BODY_BYTES, BODY.value) or monotonic() > deadline:
                raise NotFetched("it is too large, or never ends")
        return bytes(body)


def to_entries(request: Request, call: Call) -> list[Traffic]:
    """A fetched reply to a page's request, as captured pages are logged."""
    assert call.reply
    sent = dict(request.headers) | dict(call.request.headers)  # With the cookies that we added.
    headers = keep_headers(tuple(sent.items()), call.reply.headers)
    body = mask_reply_body(call.reply, call.body)
    return [replace(request, headers=headers), call.reply, Chunk(body=body), End()]
