"""Logging all that the browser loads, as calls of the tap PAGES.

The browser itself pauses each reply for us, whichever tab, frame or worker asked. What that does
not show comes from our session in each of those: cookies, streams and replies from a cache.
"""

import re
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from msgspec.structs import replace

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.entries import (
    Chunk,
    End,
    Facts,
    Headers,
    Reply,
    Request,
    Traffic,
    header_value,
)
from stillframe._core.evidence.run import Tap
from stillframe._core.evidence.store.field_hashes import FieldHashes
from stillframe._core.recorder.capture.launches import find_browser_owner
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.pages.attach import BrowserAttacher
from stillframe._core.recorder.pages.cached import CachedReplies, decode_body, without_encoding
from stillframe._core.recorder.pages.chance import VISIT_TOPIC, chance_script, parse_visit
from stillframe._core.recorder.pages.cookies import CookieCapture
from stillframe._core.recorder.pages.credentials import find_reply_tokens, mask_reply_body
from stillframe._core.recorder.pages.devtools import (
    DevToolsClient,
    DevToolsError,
    Json,
    to_page_request,
)
from stillframe._core.recorder.pages.storage import StorageCapture, storage_script
from stillframe._core.recorder.pages.streams import (
    NETWORK_EVENTS,
    NOT_CAPTURED,
    STREAM_TYPE,
    StreamCapture,
)
from stillframe._core.recorder.pages.targets import Context, PageTargets, ScriptPart

PAGES_TOPIC = "pages"
"""Facts of this topic name a browser's `tap`, or the call of a page that it had `open` before.

A tap that `starts_browser` leads to a driver or an MCP server, which frozen pages need too.
"""

# The browser gives us a body only when it is whole, which one of these with no length may never be.
_ENDLESS_TYPE = re.compile(r"x-mixed-replace|grpc|^(audio|video)/")
_MEDIA_TYPE = re.compile(r"^(audio|video)/")
# The page waits until we have all of a body.
_MAX_MEDIA_BYTES = 16 << 20
_BODILESS_STATUSES = {204, 205, 304}
_ADVICE = (
    "--pages needs a Chromium on this machine that the agent starts or reaches through DevTools or "
    "chromedriver, or that an MCP server in Node starts over a pipe. If it is already running, add "
    "--tap CDP_URL=http://127.0.0.1:9222. Firefox cannot be captured."
)


class PageCapture:
    """Captures the traffic of each browser that `attacher` attaches to. Call `close` at the end.

    The pages' random numbers follow from the key of `hashes`. `keeps_storage` also captures the
    cookies and local storage from before the run.
    """

    def __init__(self, log: EntryLog, hashes: FieldHashes, *, keeps_storage: bool = False) -> None:
        self.attacher = BrowserAttacher(self._set_up)
        self.on_paused: Callable[[DevToolsClient, Json], Awaitable[None]] | None = None
        """Sees each paused reply, with the cookies of its request."""
        self._log = log
        self._cookies = CookieCapture()
        self._streams = StreamCapture(log, hashes, self._cookies.mask)
        self._cached = CachedReplies(self._log_cached)
        self._storage = StorageCapture(log, self._cookies) if keeps_storage else None
        self._script: list[ScriptPart] = [chance_script(hashes.ensure_key())]
        if keeps_storage:
            self._script.append(storage_script())
        self._saw_document = False
        self._skipped_urls: list[str] = []
        self._tap_by_open_url: dict[str, str] = {}
        """The pages that were already open when we attached."""

    def close(self) -> None:
        """End the sockets and streams that are still open."""
        self._streams.end_session()

    def hints(self) -> Iterator[str]:
        attacher = self.attacher
        for name, reason in attacher.failures.items():
            yield f"The pages of {name} were not captured: {reason.rstrip('.')}. {_ADVICE}"
        if not attacher.attached_taps and not attacher.failures:
            yield f"No pages were captured, as no DevTools traffic was recorded. {_ADVICE}"
        elif attacher.attached_taps and not self._saw_document:
            yield (
                "No pages were captured, as the browser loaded none over HTTP during the run. "
                "Let the agent navigate to its first page, and not start on one that is open."
            )
        if self._skipped_urls:
            bodies = count(len(self._skipped_urls), "body", "bodies")
            yield (
                f"The pages lack {bodies} (live or long media, or over --max-body), "
                f"the first from {self._skipped_urls[0]}."
            )

    async def _set_up(self, tap: Tap, browser: DevToolsClient) -> None:
        targets = PageTargets(browser, lambda: self._script, partial(_watch_network, browser))
        targets.report_handlers["visit"] = self._on_visit
        targets.on_context_gone = self._on_context_gone
        if self._storage:
            targets.report_handlers["storage"] = self._storage.on_report
            await self._storage.read_cookies(browser)
        for method in NETWORK_EVENTS:
            browser.on(f"Network.{method}", partial(self._on_network_event, browser, method))
        browser.on("Network.responseReceivedExtraInfo", self._cookies.observe)
        browser.on("Fetch.requestPaused", partial(self._on_request_paused, browser, targets))
        pattern = {"urlPattern": "http*", "requestStage": "Response"}
        await browser.call("Fetch.enable", patterns=[pattern])
        await targets.start()
        for target in (await browser.call("Target.getTargets"))["targetInfos"]:
            if target["type"] == "page":
                self._tap_by_open_url[target["url"].partition("#")[0]] = tap.name
        facts: list[Json] = [{"tap": tap.name}]
        if owner := find_browser_owner(tap.name):
            facts.append({"tap": owner, "starts_browser": True})
        elif tap.name in self.attacher.driver_taps:
            facts[0]["starts_browser"] = True
        self._log.add([Facts.of(PAGES_TOPIC, fact) for fact in facts])

    def _on_visit(self, _: Context, report: Json) -> None:
        if visit := parse_visit(report):
            self._log.add([Facts.of(VISIT_TOPIC, visit)])

    def _on_context_gone(self, session: str, context: int | None) -> None:
        if context is None:
            self._streams.end_session(session)

    async def _on_network_event(self, browser: DevToolsClient, method: str, event: Json) -> None:
        self._streams.observe(method, event)
        await self._cached.observe(browser, method, event)

    async def _on_request_paused(
        self, browser: DevToolsClient, targets: PageTargets, paused: Json
    ) -> None:
        try:
            if self.on_paused:
                await self.on_paused(browser, paused)
            request = to_page_request(paused)
            if self._storage:
                self._storage.note_request(request.target)
            session = None
            if reason := paused.get("responseErrorReason"):
                entries: list[Traffic] = [End(error=reason)]
            else:
                cookies = await self._cookies.take_headers(browser, paused)
                reply = _to_reply(paused, cookies)
                if _is_stream(paused, reply):
                    session = await self._streams.ask_for_body(
                        browser, targets.sessions, paused["networkId"]
                    )
                entries = [reply] if session else await self._read_body(browser, paused, reply)
                if request.method == "GET" and reply.status not in _BODILESS_STATUSES:
                    self._cached.captured_urls.add(request.target)
            call = self._log_call(request, entries)
            if session:
                self._streams.follow(paused["networkId"], session, call)
            if paused["resourceType"] == "Document":
                self._saw_document = True
                # Only now is it known to be part of the run, and not just some tab of the user's.
                if tap := self._tap_by_open_url.pop(request.target, None):
                    self._log.add([Facts.of(PAGES_TOPIC, {"tap": tap, "open": call})])
        finally:
            browser.call("Fetch.continueRequest", requestId=paused["requestId"])

    async def _read_body(
        self, browser: DevToolsClient, paused: Json, reply: Reply
    ) -> list[Traffic]:
        """The entries that follow the request of a paused call."""
        is_redirect = 300 <= reply.status < 400 and header_value(reply.headers, "location")
        if is_redirect or reply.status in _BODILESS_STATUSES:
            return [reply, End()]
        if _can_wait_for_body(paused):
            try:
                result = await browser.call("Fetch.getResponseBody", requestId=paused["requestId"])
            except DevToolsError as error:
                return [reply, End(error=str(error))]
            body = decode_body(result)
            if len(body) <= BODY.value:
                return self._whole_reply(reply, body)
        # The query and the user info may hold credentials, and this URL goes into a hint.
        self._skipped_urls.append(paused["request"]["url"].partition("?")[0].rpartition("@")[2])
        return [reply, End(error=NOT_CAPTURED)]

    def _log_cached(self, request: Request, reply: Reply, body: bytes) -> None:
        if len(body) <= BODY.value:
            self._saw_document |= "html" in header_value(reply.headers, "content-type")
            self._log_call(request, self._whole_reply(reply, body))

    def _whole_reply(self, reply: Reply, body: bytes) -> list[Traffic]:
        masked = mask_reply_body(reply, body)
        for token in find_reply_tokens(body) if masked != body else ():
            self._cookies.learn_token(token.decode())
        return [reply, Chunk(body=masked), End()]

    def _log_call(self, request: Request, entries: list[Traffic]) -> int:
        call = self._log.new_call_number()
        self._log.add([self._cookies.mask_entry(it) for it in (request, *entries)], call=call)
        return call


def _watch_network(browser: DevToolsClient, session: str, target: Json) -> None:
    browser.call("Network.enable", session, maxPostDataSize=1)
    if target["type"] == "page":  # A prerendered page would load in no tab at all.
        browser.call("Page.setPrerenderingAllowed", session, isAllowed=False)


def _headers_of(paused: Json) -> Headers:
    return tuple((field["name"], field["value"]) for field in paused.get("responseHeaders", ()))


def _to_reply(paused: Json, cookies: Headers) -> Reply:
    reply = Reply(
        status=paused["responseStatusCode"],
        reason=paused.get("responseStatusText", ""),
        headers=without_encoding(_headers_of(paused)),
    )
    if header_value(reply.headers, "set-cookie"):
        return reply
    return replace(reply, headers=(*reply.headers, *cookies))


def _is_stream(paused: Json, reply: Reply) -> bool:
    """Whether a script is reading it as it comes."""
    is_script = "networkId" in paused and paused["resourceType"] != "Document"
    content_type = header_value(reply.headers, "content-type").lower()
    is_open_ended = reply.status == 200 and not header_value(_headers_of(paused), "content-length")
    return is_script and is_open_ended and bool(STREAM_TYPE.search(content_type))


def _can_wait_for_body(paused: Json) -> bool:
    headers = _headers_of(paused)
    content_type = header_value(headers, "content-type").lower()
    length = header_value(headers, "content-length")
    if not length.isdecimal():
        return not (STREAM_TYPE.search(content_type) or _ENDLESS_TYPE.search(content_type))
    is_long_media = _MEDIA_TYPE.search(content_type) and int(length) > _MAX_MEDIA_BYTES
    return int(length) <= BODY.value and not is_long_media
