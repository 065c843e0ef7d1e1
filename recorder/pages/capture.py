"""Keeping all that the browser loads, as calls of the tap PAGES.

The browser itself pauses each reply for us, whichever tab, frame or worker asked. So there is no
target to attach to in time, and the agent's own sessions see nothing of it.
"""

import re
from collections.abc import Iterator
from functools import partial

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.entries import (
    Chunk,
    End,
    Facts,
    Headers,
    Reply,
    Traffic,
    header,
)
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.log import Log
from stillframe._core.recorder.pages.credentials import masked_reply
from stillframe._core.recorder.pages.devtools import (
    DevTools,
    Json,
    Refused,
    body_of,
    page_request,
    plain,
)
from stillframe._core.recorder.pages.joining import Joining
from stillframe._core.recorder.pages.prefetched import Prefetched

TOPIC = "pages"
"""Facts of this topic name a browser's `tap`, or the call of a page that it had `open` before."""

# A body is handed on only when it is whole, which these may never be.
_ENDLESS = re.compile(
    r"event-stream|ndjson|jsonl|stream\+json|x-mixed-replace|grpc|^(audio|video)/"
)
_NO_BODY = {204, 205, 304}
_FIX = (
    "--pages needs Chromium over DevTools: start it with --remote-debugging-port=9222 and add "
    "--tap CDP_URL=http://127.0.0.1:9222, or let Playwright launch it. Firefox, and a browser "
    "behind an MCP server, cannot be captured."
)


class Capture:
    def __init__(self, log: Log) -> None:
        self.joining = Joining(self._visit)
        self._log = log
        self._documents = 0
        self._left_out: list[str] = []
        self._open_before: dict[str, str] = {}

    def hints(self) -> Iterator[str]:
        for name, reason in self.joining.failures.items():
            yield f"The pages of {name} were not captured: {reason.rstrip('.')}. {_FIX}"
        if not self.joining.joined and not self.joining.failures:
            yield f"No pages were captured, as no DevTools traffic crossed a tap. {_FIX}"
        elif self.joining.joined and not self._documents:
            yield (
                "No pages were captured, as the browser loaded none over HTTP during the run. "
                "Let the agent navigate to its first page, and not start on one that is open."
            )
        if self._left_out:
            yield (
                f"The pages lack {count(len(self._left_out), 'body', 'bodies')} (a stream, media, "
                f"or over --max-body), the first from {self._left_out[0]}."
            )

    async def _visit(self, tap: Tap, browser: DevTools) -> None:
        ahead = Prefetched(browser, self._keep)
        browser.handlers["Fetch.requestPaused"] = partial(self._paused, browser, ahead)
        pattern = {"urlPattern": "http*", "requestStage": "Response"}
        await browser.call("Fetch.enable", patterns=[pattern])
        for target in (await browser.call("Target.getTargets"))["targetInfos"]:
            if target["type"] == "page":
                self._open_before[target["url"].partition("#")[0]] = tap.name
        self._log.add([Facts.of(TOPIC, {"tap": tap.name})])

    def _keep(self, entries: list[Traffic]) -> int:
        self._log.add(entries, call=(call := next(self._log.calls)))
        return call

    async def _paused(self, browser: DevTools, ahead: Prefetched, paused: Json) -> None:
        try:
            request = page_request(paused)
            first, *rest = await self._answer(browser, paused)
            call = self._keep([request, first, *rest])
            if isinstance(first, Reply):
                ahead.see(first, rest[0].body)
            if paused["resourceType"] == "Document":
                self._documents += 1
                # Only now is it known to be part of the run, and not just some tab of the user's.
                if tap := self._open_before.pop(request.target, None):
                    self._log.add([Facts.of(TOPIC, {"tap": tap, "open": call})])
        finally:
            browser.call("Fetch.continueRequest", requestId=paused["requestId"])

    async def _answer(self, browser: DevTools, paused: Json) -> list[Traffic]:
        if reason := paused.get("responseErrorReason"):
            return [End(error=reason)]
        headers: Headers = tuple((h["name"], h["value"]) for h in paused.get("responseHeaders", ()))
        reply = Reply(
            status=paused["responseStatusCode"],
            reason=paused.get("responseStatusText", ""),
            headers=plain(headers),
        )
        if reply.status in _NO_BODY or (reply.status // 100 == 3 and header(headers, "location")):
            return [reply, End()]
        kind, size = header(headers, "content-type").lower(), header(headers, "content-length")
        if not _ENDLESS.search(kind) and not (size.isdecimal() and int(size) > BODY.value):
            try:
                got = await browser.call("Fetch.getResponseBody", requestId=paused["requestId"])
            except Refused as error:
                return [reply, End(error=str(error))]
            body = body_of(got)
            if len(body) <= BODY.value:
                return [reply, Chunk(body=masked_reply(body) if "json" in kind else body), End()]
        self._left_out.append(paused["request"]["url"].partition("?")[0].rpartition("@")[2])
        return [reply, End(error="its body was not captured")]
