"""Capturing replies that never cross the network, so that the browser does not pause them for us.

They come from the memory cache, from a service worker that was there before the run, or from a
speculation rule's prefetch. Each is read from its tab once it has loaded.
"""

from base64 import b64decode
from collections.abc import Callable

from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    Headers,
    Reply,
    Request,
    without_headers,
)
from stillframe._core.recorder.pages.devtools import DevToolsClient, Json

_OK = 200


class CachedReplies:
    """It is given the Network events of all sessions. `keep` logs a call."""

    def __init__(self, keep: Callable[[Request, Reply, bytes], None]) -> None:
        self.captured_urls: set[str] = set()
        """Those that need no reading."""
        self._keep = keep
        self._responses: dict[str, Json | None] = {}
        """By id, the GET requests that are still loading."""

    async def observe(self, browser: DevToolsClient, method: str, event: Json) -> None:
        request_id = event["requestId"]
        if method == "requestWillBeSent" and event["request"]["method"] == "GET":
            self._responses[request_id] = None
        elif method == "responseReceived" and request_id in self._responses:
            # The tab has a prefetch's body only once it shows the page.
            self._responses[request_id] = None if event["type"] == "Prefetch" else event["response"]
        elif method in ("loadingFinished", "loadingFailed"):
            response = self._responses.pop(request_id, None)
            if method == "loadingFinished" and response and response["status"] == _OK:
                await self._read(browser, event, response)

    async def _read(self, browser: DevToolsClient, event: Json, response: Json) -> None:
        url = response["url"].partition("#")[0]
        if url in self.captured_urls or not url.startswith("http"):
            return
        result = await browser.call(
            "Network.getResponseBody", event["session"], requestId=event["requestId"]
        )
        self.captured_urls.add(url)
        # DevTools joins the values of a repeated header with newlines.
        fields = response["headers"].items()
        headers = tuple((name, value) for name, values in fields for value in values.split("\n"))
        headers = without_encoding(headers)
        if not result["base64Encoded"]:  # The tab has decoded it, from whatever charset.
            content_type = f"{response['mimeType']}; charset=utf-8"
            headers = (*without_headers(headers, "content-type"), ("Content-Type", content_type))
        request = Request(tap=PAGES, method="GET", target=url)
        self._keep(request, Reply(status=_OK, headers=headers), decode_body(result))


def decode_body(result: Json) -> bytes:
    """The bytes in the result of a getResponseBody command."""
    text: str = result["body"]
    return b64decode(text) if result["base64Encoded"] else text.encode(errors="replace")


def without_encoding(headers: Headers) -> Headers:
    """A reply's headers, for its body as the browser hands it over: decoded and whole."""
    return without_headers(headers, "content-encoding", "content-length", "transfer-encoding")
