"""Documents that speculation rules loaded ahead of time, which the browser pauses for nobody."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    Chunk,
    End,
    Reply,
    Request,
    Traffic,
    header,
    without,
)
from stillframe._core.recorder.pages.devtools import DevTools, Json, body_of, plain

_RULES = re.compile(rb"speculationrules", re.IGNORECASE)


class Prefetched:
    """Takes each from its tab once it is shown. Tabs are left alone until a page has such rules."""

    def __init__(self, browser: DevTools, keep: Callable[[list[Traffic]], object]) -> None:
        self._browser, self._keep = browser, keep
        self._is_watching = False
        self._loading: dict[str, Json] = {}
        browser.handlers |= {
            "Target.attachedToTarget": self._attached,
            "Network.responseReceived": self._began,
            "Network.loadingFinished": self._finished,
        }

    def see(self, reply: Reply, body: bytes) -> None:
        if self._is_watching:
            return
        if header(reply.headers, "speculation-rules") or _RULES.search(body):
            self._is_watching = True
            self._browser.call(
                "Target.setAutoAttach",
                autoAttach=True,
                waitForDebuggerOnStart=False,
                flatten=True,
                filter=[{"type": "page"}],
            )

    async def _attached(self, attached: Json) -> None:
        self._browser.call("Network.enable", attached["sessionId"])
        # A page that is rendered ahead would load in no tab at all.
        self._browser.call("Page.setPrerenderingAllowed", attached["sessionId"], isAllowed=False)

    async def _began(self, event: Json) -> None:
        if event["type"] == "Document" and event["response"].get("fromPrefetchCache"):
            self._loading[event["requestId"]] = event["response"]

    async def _finished(self, event: Json) -> None:
        if not (response := self._loading.pop(event["requestId"], None)):
            return
        got = await self._browser.call(
            "Network.getResponseBody", event["session"], requestId=event["requestId"]
        )
        lines = [(k, v) for k, text in response["headers"].items() for v in text.split("\n")]
        reply = Reply(status=response["status"], headers=plain(tuple(lines)))
        if not got["base64Encoded"]:  # The tab has decoded it, from whatever charset.
            kind = "Content-Type", f"{response['mimeType']}; charset=utf-8"
            reply = replace(reply, headers=(*without(reply.headers, "content-type"), kind))
        request = Request(tap=PAGES, method="GET", target=response["url"].partition("#")[0])
        self._keep([request, reply, Chunk(body=body_of(got)), End()])
