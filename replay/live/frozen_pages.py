"""Frozen pages: a real Chromium whose every request is answered from a page archive."""

from base64 import b64encode
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.pages.attach import BrowserAttacher
from stillframe._core.recorder.pages.devtools import DevToolsClient, Json, to_page_request
from stillframe._core.replay.live.archive import Miss, PageArchive

# We answer requests above the network stack, and these leave that stack nowhere to go. The first
# covers numeric addresses too. WebRTC's UDP is the one thing that does not pass the resolver.
NO_NETWORK_FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_AUTO_ATTACH = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
_DETERMINISTIC_SCRIPT = Path(__file__).with_name("deterministic.js")
_WAIT_FOR_LOAD = (
    "document.readyState == 'complete' || new Promise(go => addEventListener('load', go))"
)


class FrozenPages:
    """Serves the archive to each browser that `attacher` attaches to."""

    def __init__(self, archive: PageArchive, seed: int) -> None:
        self.attacher = BrowserAttacher(self._set_up)
        self.failure: StillframeError | None = None
        self._archive = archive
        start_ms = int(archive.started * 1000)
        self._script = f"(\n{_DETERMINISTIC_SCRIPT.read_text()})({start_ms}, {seed})"
        self._urls_to_reopen = dict(archive.initial_urls)
        self._tab_ids: set[str] = set()
        self._loaded_frame_ids: set[str] = set()
        self._top_level_hosts: set[str] = set()

    async def _set_up(self, tap: Tap, browser: DevToolsClient) -> None:
        browser.on("Fetch.requestPaused", partial(self._on_request_paused, browser))
        browser.on("Target.attachedToTarget", partial(self._on_attached, browser))
        browser.on("Target.targetCrashed", self._on_crash)
        await browser.call("Fetch.enable", patterns=[{"urlPattern": "http*"}])
        await browser.call("Target.setDiscoverTargets", discover=True)
        await browser.call("Target.setAutoAttach", **_AUTO_ATTACH)
        if urls := self._urls_to_reopen.pop(tap.name, None):
            await _open_tabs(browser, urls)

    async def _on_attached(self, browser: DevToolsClient, event: Json) -> None:
        """Inject the script. A new target answers no command before the last of these."""
        target = event["targetInfo"]
        session = event["sessionId"]
        if target["type"] == "page":
            self._tab_ids.add(target["targetId"])
        if target["type"] in ("page", "iframe"):
            browser.call("Page.enable", session)
            script = {"source": self._script, "runImmediately": True}
            browser.call("Page.addScriptToEvaluateOnNewDocument", session, **script)
        elif target["type"].endswith("worker"):
            browser.call("Runtime.evaluate", session, expression=self._script)
        browser.call("Target.setAutoAttach", session, **_AUTO_ATTACH)
        browser.call("Runtime.runIfWaitingForDebugger", session)

    async def _on_crash(self, event: Json) -> None:
        if event["targetId"] in self._tab_ids:
            self.failure = StillframeError("A tab crashed on the frozen pages. Try again.")

    async def _on_request_paused(self, browser: DevToolsClient, paused: Json) -> None:
        request = to_page_request(paused)
        respond = partial(browser.call, requestId=paused["requestId"])
        try:
            call = await self._archive.answer(request)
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
            headers = [{"name": name, "value": value} for name, value in call.reply.headers]
            await respond(
                "Fetch.fulfillRequest",
                responseCode=call.reply.status,
                responsePhrase=call.reply.reason or "-",  # An unknown code needs one.
                responseHeaders=headers,
                body=b64encode(call.body).decode(),
            )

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
