"""A tab that stillframe itself drives, in a Chromium that it has started."""

import asyncio
from contextlib import suppress
from time import monotonic
from typing import Any, Self

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.pages.attach import BrowserAttacher
from stillframe._core.recorder.pages.devtools import DevToolsClient, DevToolsError, Json

_LOAD_SECONDS = 60
_SETTLE_SECONDS = 5
_EVALUATE_SECONDS = 20


async def attach_own_browser(attacher: BrowserAttacher, url: str) -> None:
    await attacher.attach(Tap(name="own browser", url=url))
    for reason in attacher.failures.values():
        raise StillframeError(f"Chromium started, but cannot be driven: {reason}. Try again.")


class OwnTab:
    """It has its own connection, so that its handlers of events replace nobody's."""

    browser: DevToolsClient
    id: str

    def __init__(self) -> None:
        self._attacher = BrowserAttacher(self._set_up)
        self._session = ""
        self._is_loading = False
        self._loader_ids: set[str] = set()
        self._open_requests: set[str] = set()
        self._last_activity = 0.0

    @classmethod
    async def open(cls, browser_url: str) -> Self:
        tab = cls()
        await attach_own_browser(tab._attacher, browser_url)
        return tab

    def call(self, method: str, **params: Any) -> asyncio.Future[Json]:
        return self.browser.call(method, self._session, **params)

    async def load(self, url: str, quiet_seconds: float) -> str | None:
        """Go to a page, and wait until it has asked for nothing for a while. Returns any error."""
        self._open_requests.clear()
        try:
            async with asyncio.timeout(_LOAD_SECONDS):
                result = await self.call("Page.navigate", url=url)
                if error := result.get("errorText"):
                    return str(error)
                loader = result.get("loaderId")  # A jump within the document has none.
                while loader and (loader not in self._loader_ids or self._is_loading):
                    await asyncio.sleep(0.01)
        except TimeoutError:
            return f"it did not load in {_LOAD_SECONDS} s"
        except DevToolsError as refusal:
            return str(refusal)
        self._last_activity = loaded_at = monotonic()
        while monotonic() - loaded_at < _SETTLE_SECONDS:
            if not self._open_requests and monotonic() - self._last_activity >= quiet_seconds:
                break
            await asyncio.sleep(0.01)
        return None

    async def evaluate(self, expression: str) -> Any:
        """None if the page throws, hangs or has gone."""
        with suppress(DevToolsError, TimeoutError):
            async with asyncio.timeout(_EVALUATE_SECONDS):
                done = await self.call(
                    "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
                )
                return None if "exceptionDetails" in done else done["result"].get("value")
        return None

    async def hand_over(self) -> None:
        """Leave the tab, its dialogs and its downloads to whoever uses the browser next."""
        await self.browser.call("Browser.setDownloadBehavior", behavior="default")
        await self.browser.call("Target.detachFromTarget", sessionId=self._session)

    async def _set_up(self, _: Tap, browser: DevToolsClient) -> None:
        self.browser = browser
        browser.on("Network.requestWillBeSent", self._on_request)
        browser.on("Network.loadingFinished", self._on_request_ended)
        browser.on("Network.loadingFailed", self._on_request_ended)
        browser.on("Page.frameStoppedLoading", self._on_stopped)
        browser.on("Page.frameNavigated", self._on_navigated)
        browser.on("Page.javascriptDialogOpening", self._on_dialog)
        await browser.call("Browser.setDownloadBehavior", behavior="deny")
        targets = (await browser.call("Target.getTargets"))["targetInfos"]
        tab = next((target for target in targets if target["type"] == "page"), None)
        self.id = (tab or await browser.call("Target.createTarget", url="about:blank"))["targetId"]
        attached = await browser.call("Target.attachToTarget", targetId=self.id, flatten=True)
        self._session = attached["sessionId"]
        await asyncio.gather(self.call("Page.enable"), self.call("Network.enable"))

    async def _on_request(self, event: Json) -> None:
        self._open_requests.add(event["requestId"])
        self._last_activity = monotonic()

    async def _on_request_ended(self, event: Json) -> None:
        self._open_requests.discard(event["requestId"])
        self._last_activity = monotonic()

    async def _on_stopped(self, event: Json) -> None:
        if event["frameId"] == self.id:
            self._is_loading = False

    async def _on_navigated(self, event: Json) -> None:
        if event["frame"]["id"] == self.id:
            self._loader_ids.add(event["frame"]["loaderId"])
            self._is_loading = True

    async def _on_dialog(self, event: Json) -> None:
        await self.call("Page.handleJavaScriptDialog", accept=event["type"] == "beforeunload")
