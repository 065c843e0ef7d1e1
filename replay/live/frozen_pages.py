"""Frozen pages: a real Chromium whose every request is answered from a page archive."""

from base64 import b64encode
from functools import partial
from urllib.parse import urlsplit

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.pages.attach import BrowserAttacher
from stillframe._core.recorder.pages.devtools import DevToolsClient, Json, to_page_request
from stillframe._core.recorder.pages.targets import Context, PageTargets, ScriptPart
from stillframe._core.replay.live import stream_bridge
from stillframe._core.replay.live.archive import Miss, PageArchive
from stillframe._core.replay.live.browser_state import BrowserState
from stillframe._core.replay.live.fill import PageFiller
from stillframe._core.replay.live.page_index import is_stream
from stillframe._core.replay.live.reply_headers import adapt_headers

# We answer requests above the network stack, and these leave that stack nowhere to go. The first
# covers numeric addresses too. WebRTC's UDP is the one thing that does not pass the resolver.
NO_NETWORK_FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_WAIT_FOR_LOAD = (
    "document.readyState == 'complete' || new Promise(go => addEventListener('load', go))"
)


class FrozenPages:
    """Serves the archive to each browser that `attacher` attaches to."""

    def __init__(self, archive: PageArchive, seed: int) -> None:
        self.attacher = BrowserAttacher(self._set_up, NO_NETWORK_FLAGS)
        self.failure: StillframeError | None = None
        self.filler: PageFiller | None = None
        self._archive = archive
        pages = archive.own.pages
        secret = pages.hashes.read_key() if pages.hashes else b""
        self._state = BrowserState(pages.run, secret or str(seed).encode())
        self._streams = stream_bridge.StreamBridge(archive)
        self._urls_to_reopen = dict(archive.initial_urls)
        self._tab_ids: set[str] = set()
        self._loaded_frame_ids: set[str] = set()
        self._top_level_hosts: set[str] = set()

    async def _set_up(self, tap: Tap, browser: DevToolsClient) -> None:
        browser.on("Fetch.requestPaused", partial(self._on_request_paused, browser))
        targets = PageTargets(browser, self._script, partial(self._prepare_target, browser))
        on_report = partial(self._on_report, targets)
        targets.report_handlers |= {"visit": on_report, "storage": on_report}
        self._streams.listen(targets)
        self._state.restore_cookies(browser)
        browser.on("Target.targetCrashed", self._on_crash)
        await browser.call("Fetch.enable", patterns=[{"urlPattern": "http*"}])
        await browser.call("Target.setDiscoverTargets", discover=True)
        await targets.start()
        if urls := self._urls_to_reopen.pop(tap.name, None):
            await _open_tabs(browser, urls)

    def _script(self) -> list[ScriptPart]:
        return [*self._state.script(), stream_bridge.SCRIPT]

    def _prepare_target(self, browser: DevToolsClient, session: str, target: Json) -> None:
        if target["type"] == "page":
            self._tab_ids.add(target["targetId"])
        self._state.prepare_target(browser, session, target)

    def _on_report(self, targets: PageTargets, _: Context, report: Json) -> None:
        if self._state.take_report(report):
            targets.renew_script()

    async def _on_crash(self, event: Json) -> None:
        if event["targetId"] in self._tab_ids:
            self.failure = StillframeError("A tab crashed on the frozen pages. Try again.")

    async def _on_request_paused(self, browser: DevToolsClient, paused: Json) -> None:
        request = to_page_request(paused)
        respond = partial(browser.call, requestId=paused["requestId"])
        try:
            call = await self._answer(request)
            if isinstance(call, Miss) and self.filler:
                call = await self.filler.answer(request, call)
        except StillframeError as error:
            self.failure = error
            await respond("Fetch.failRequest", errorReason="Failed")
            return
        host = urlsplit(request.target).netloc

        if isinstance(call, Miss):
            is_page = self._is_agent_navigation(paused, host)
            self._archive.note_miss(call, is_page=is_page, kind=paused["resourceType"])
            await respond("Fetch.failRequest", errorReason="BlockedByClient")
        elif not call.reply:
            await respond("Fetch.failRequest", errorReason=call.error)
        else:
            if paused["resourceType"] == "Document" and call.body:
                self._loaded_frame_ids.add(paused["frameId"])
                if paused["frameId"] in self._tab_ids:
                    self._top_level_hosts.add(host)
            adapted = adapt_headers(call.reply.headers, self._archive.started)
            headers = [{"name": name, "value": value} for name, value in adapted]
            await respond(
                "Fetch.fulfillRequest",
                responseCode=call.reply.status,
                responsePhrase=call.reply.reason or "-",  # An unknown code needs one.
                responseHeaders=headers,
                body=b64encode(call.body).decode(),
            )

    async def _answer(self, request: Request) -> Call | Miss:
        asked = await self._archive.wait_for_turn(request)
        found = self._archive.take_recorded(asked)
        if isinstance(found, Miss) or not is_stream(found[1].reply):
            return self._archive.read_found(asked, found)
        self._archive.matcher.bind_ids(found[0].pages, found[1].key, asked.key)
        return self._streams.begin_reply(*found)

    def _is_agent_navigation(self, paused: Json, host: str) -> bool:
        """Whether it is a document, other than a prefetch or the first in a third party's frame."""
        is_prefetch = "sec-purpose" in map(str.lower, paused["request"]["headers"])
        frame = paused["frameId"]
        is_own = (
            frame in self._tab_ids
            or frame in self._loaded_frame_ids
            or host in self._top_level_hosts
        )
        return paused["resourceType"] == "Document" and is_own and not is_prefetch


async def _open_tabs(browser: DevToolsClient, urls: list[str]) -> None:
    """Load pages in the blank tab that the browser began with, and in further ones."""
    targets = (await browser.call("Target.getTargets"))["targetInfos"]
    blank_tabs = [target for target in targets if target["type"] == "page"]
    for url in urls:
        if blank_tabs:
            tab = blank_tabs.pop()
        else:
            tab = await browser.call("Target.createTarget", url="about:blank")
        attached = await browser.call(
            "Target.attachToTarget", targetId=tab["targetId"], flatten=True
        )
        session = attached["sessionId"]
        await browser.call("Page.navigate", session, url=url)
        await browser.call(
            "Runtime.evaluate", session, expression=_WAIT_FOR_LOAD, awaitPromise=True
        )
