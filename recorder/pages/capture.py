"""Logging all that the browser loads, as calls of the tap PAGES.

The browser itself pauses each reply for us, whichever tab, frame or worker asked. So there is no
target to attach to in time, and the agent's own sessions see nothing of it.
"""

import re
from base64 import b64decode
from collections.abc import Iterator
from functools import partial

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    Chunk,
    End,
    Facts,
    Headers,
    Reply,
    Request,
    Traffic,
    header_value,
    without_headers,
)
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.pages.attach import BrowserAttacher
from stillframe._core.recorder.pages.credentials import mask_json_reply
from stillframe._core.recorder.pages.devtools import (
    DevToolsClient,
    DevToolsError,
    Json,
    to_page_request,
)

PAGES_TOPIC = "pages"
"""Facts of this topic name a browser's `tap`, or the call of a page that it had `open` before."""

# The browser gives us a body only when it is whole, which these may never be.
_STREAMING_TYPE = re.compile(
    r"event-stream|ndjson|jsonl|stream\+json|x-mixed-replace|grpc|^(audio|video)/"
)
_BODILESS_STATUSES = {204, 205, 304}
_SPECULATION_RULES = re.compile(rb"speculationrules", re.IGNORECASE)
_ADVICE = (
    "--pages needs Chromium over DevTools: start it with --remote-debugging-port=9222 and add "
    "--tap CDP_URL=http://127.0.0.1:9222, or let Playwright launch it. Firefox, and a browser "
    "behind an MCP server, cannot be captured."
)


class PageCapture:
    """Captures the traffic of each browser that `attacher` attaches to."""

    def __init__(self, log: EntryLog) -> None:
        self.attacher = BrowserAttacher(self._set_up)
        self._log = log
        self._saw_document = False
        self._skipped_urls: list[str] = []
        self._tap_by_open_url: dict[str, str] = {}
        """The pages that were already open when we attached."""

    def hints(self) -> Iterator[str]:
        attacher = self.attacher
        for name, reason in attacher.failures.items():
            yield f"The pages of {name} were not captured: {reason.rstrip('.')}. {_ADVICE}"
        if not attacher.attached_taps and not attacher.failures:
            yield f"No pages were captured, as no DevTools traffic crossed a tap. {_ADVICE}"
        elif attacher.attached_taps and not self._saw_document:
            yield (
                "No pages were captured, as the browser loaded none over HTTP during the run. "
                "Let the agent navigate to its first page, and not start on one that is open."
            )
        if self._skipped_urls:
            bodies = count(len(self._skipped_urls), "body", "bodies")
            yield (
                f"The pages lack {bodies} (a stream, media, or over --max-body), "
                f"the first from {self._skipped_urls[0]}."
            )

    async def _set_up(self, tap: Tap, browser: DevToolsClient) -> None:
        prefetches = _PrefetchCapture(browser, self._log)
        browser.on("Fetch.requestPaused", partial(self._on_request_paused, browser, prefetches))
        pattern = {"urlPattern": "http*", "requestStage": "Response"}
        await browser.call("Fetch.enable", patterns=[pattern])
        for target in (await browser.call("Target.getTargets"))["targetInfos"]:
            if target["type"] == "page":
                self._tap_by_open_url[target["url"].partition("#")[0]] = tap.name
        self._log.add([Facts.of(PAGES_TOPIC, {"tap": tap.name})])

    async def _on_request_paused(
        self, browser: DevToolsClient, prefetches: "_PrefetchCapture", paused: Json
    ) -> None:
        try:
            request = to_page_request(paused)
            first, *rest = await self._read_reply(browser, paused)
            call = self._log.new_call_number()
            self._log.add([request, first, *rest], call=call)
            if isinstance(first, Reply):
                prefetches.start_if_needed(first, rest[0].body)
            if paused["resourceType"] == "Document":
                self._saw_document = True
                # Only now is it known to be part of the run, and not just some tab of the user's.
                if tap := self._tap_by_open_url.pop(request.target, None):
                    self._log.add([Facts.of(PAGES_TOPIC, {"tap": tap, "open": call})])
        finally:
            browser.call("Fetch.continueRequest", requestId=paused["requestId"])

    async def _read_reply(self, browser: DevToolsClient, paused: Json) -> list[Traffic]:
        """The entries that follow the request of a paused call."""
        if reason := paused.get("responseErrorReason"):
            return [End(error=reason)]
        fields = paused.get("responseHeaders", ())
        headers: Headers = tuple((field["name"], field["value"]) for field in fields)
        reply = Reply(
            status=paused["responseStatusCode"],
            reason=paused.get("responseStatusText", ""),
            headers=_without_encoding(headers),
        )
        is_redirect = 300 <= reply.status < 400 and header_value(headers, "location")
        if is_redirect or reply.status in _BODILESS_STATUSES:
            return [reply, End()]

        content_type = header_value(headers, "content-type").lower()
        length = header_value(headers, "content-length")
        is_too_large = length.isdecimal() and int(length) > BODY.value
        if not is_too_large and not _STREAMING_TYPE.search(content_type):
            try:
                result = await browser.call("Fetch.getResponseBody", requestId=paused["requestId"])
            except DevToolsError as error:
                return [reply, End(error=str(error))]
            body = _decode_body(result)
            if len(body) <= BODY.value:
                if "json" in content_type:
                    body = mask_json_reply(body)
                return [reply, Chunk(body=body), End()]
        # The query and the user info may hold credentials, and this URL goes into a hint.
        self._skipped_urls.append(paused["request"]["url"].partition("?")[0].rpartition("@")[2])
        return [reply, End(error="its body was not captured")]


class _PrefetchCapture:
    """Captures documents that speculation rules loaded ahead of time, which Fetch never pauses.

    Each is read from its tab once it is shown. Tabs are left alone until a page has such rules.
    """

    def __init__(self, browser: DevToolsClient, log: EntryLog) -> None:
        self._browser = browser
        self._log = log
        self._is_started = False
        self._responses: dict[str, Json] = {}
        """Those whose body is still loading, by request id."""
        browser.on("Target.attachedToTarget", self._on_attached)
        browser.on("Network.responseReceived", self._on_response)
        browser.on("Network.loadingFinished", self._on_loading_finished)

    def start_if_needed(self, reply: Reply, body: bytes) -> None:
        if self._is_started:
            return
        if header_value(reply.headers, "speculation-rules") or _SPECULATION_RULES.search(body):
            self._is_started = True
            self._browser.call(
                "Target.setAutoAttach",
                autoAttach=True,
                waitForDebuggerOnStart=False,
                flatten=True,
                filter=[{"type": "page"}],
            )

    async def _on_attached(self, event: Json) -> None:
        self._browser.call("Network.enable", event["sessionId"])
        # A prerendered page would load in no tab at all.
        self._browser.call("Page.setPrerenderingAllowed", event["sessionId"], isAllowed=False)

    async def _on_response(self, event: Json) -> None:
        if event["type"] == "Document" and event["response"].get("fromPrefetchCache"):
            self._responses[event["requestId"]] = event["response"]

    async def _on_loading_finished(self, event: Json) -> None:
        response = self._responses.pop(event["requestId"], None)
        if not response:
            return
        result = await self._browser.call(
            "Network.getResponseBody", event["session"], requestId=event["requestId"]
        )
        # DevTools joins the values of a repeated header with newlines.
        fields = response["headers"].items()
        headers = tuple((name, value) for name, values in fields for value in values.split("\n"))
        headers = _without_encoding(headers)
        if not result["base64Encoded"]:  # The tab has decoded it, from whatever charset.
            content_type = f"{response['mimeType']}; charset=utf-8"
            headers = (*without_headers(headers, "content-type"), ("Content-Type", content_type))
        request = Request(tap=PAGES, method="GET", target=response["url"].partition("#")[0])
        reply = Reply(status=response["status"], headers=headers)
        entries: list[Traffic] = [request, reply, Chunk(body=_decode_body(result)), End()]
        self._log.add(entries, call=self._log.new_call_number())


def _decode_body(result: Json) -> bytes:
    """The bytes in the result of a getResponseBody command."""
    text: str = result["body"]
    return b64decode(text) if result["base64Encoded"] else text.encode(errors="replace")


def _without_encoding(headers: Headers) -> Headers:
    """A reply's headers, for its body as the browser hands it over: decoded and whole."""
    return without_headers(headers, "content-encoding", "content-length", "transfer-encoding")
