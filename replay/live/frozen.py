"""Frozen pages: a real Chromium whose whole network is an archive."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.entries import Entry, Request
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.pages.devtools import DevTools, Json, page_request
from stillframe._core.recorder.pages.joining import Joining
from stillframe._core.replay.live.archive import Archive

# We answer requests above the network stack, and these leave that stack nowhere to go. The first
# covers numeric addresses too. WebRTC's UDP is the one thing that does not pass the resolver.
NO_NETWORK = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_ATTACH = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
_FIXED = Path(__file__).with_name("fixed.js")


class Frozen:
    def __init__(
        self,
        archive: Archive,
        seed: int,
        scrub: Callable[[Entry], Entry],
        leave: Callable[[str], None],
    ) -> None:
        """`leave` is told why the browser is off the recording."""
        self.joining = Joining(self._visit)
        self.missing: dict[str, None] = {}
        """What was asked for and not recorded, other than the agent's documents."""
        self.failure: StillframeError | None = None
        self._archive, self._scrub, self._leave = archive, scrub, leave
        self._script = f"(\n{_FIXED.read_text()})({int(archive.started * 1000)}, {seed})"
        self._tabs: set[str] = set()
        self._filled_frames: set[str] = set()
        self._sites: set[str] = set()

    async def _visit(self, tap: Tap, browser: DevTools) -> None:
        browser.handlers["Fetch.requestPaused"] = partial(self._answer, browser)
        browser.handlers["Target.attachedToTarget"] = partial(self._prepare, browser)
        browser.handlers["Target.targetCrashed"] = self._crashed
        await browser.call("Fetch.enable", patterns=[{"urlPattern": "http*"}])
        await browser.call("Target.setDiscoverTargets", discover=True)
        await browser.call("Target.setAutoAttach", **_ATTACH)
        if urls := self._archive.open_before.pop(tap.name, None):
            await _reopen(browser, urls)

    async def _prepare(self, browser: DevTools, attached: Json) -> None:
        """A new target waits for the last of these commands, and answers none before it."""
        target, call = attached["targetInfo"], browser.call
        session = attached["sessionId"]
        if target["type"] == "page":
            self._tabs.add(target["targetId"])
        if target["type"] in ("page", "iframe"):
            call("Page.enable", session)
            script = {"source": self._script, "runImmediately": True}
            call("Page.addScriptToEvaluateOnNewDocument", session, **script)
        elif target["type"].endswith("worker"):
            call("Runtime.evaluate", session, expression=self._script)
        call("Target.setAutoAttach", session, **_ATTACH)
        call("Runtime.runIfWaitingForDebugger", session)

    async def _crashed(self, crash: Json) -> None:
        if crash["targetId"] in self._tabs:
            self.failure = StillframeError("A tab crashed on the frozen pages. Try again.")

    async def _answer(self, browser: DevTools, paused: Json) -> None:
        request = self._scrub(page_request(paused))
        assert isinstance(request, Request)
        answer = partial(browser.call, requestId=paused["requestId"])
        try:
            call = self._archive.find(request)
        except StillframeError as error:
            call, self.failure = None, error
        site = urlsplit(request.target).netloc
        if call and call.reply:
            if paused["resourceType"] == "Document" and call.body:
                self._filled_frames.add(paused["frameId"])
                self._sites |= {site} if paused["frameId"] in self._tabs else set()
            await answer(
                "Fetch.fulfillRequest",
                responseCode=call.reply.status,
                responsePhrase=call.reply.reason or "-",  # An unknown code needs one.
                responseHeaders=[{"name": k, "value": v} for k, v in call.reply.headers],
                body=b64encode(call.body).decode(),
            )
            return
        if not call and self._is_the_agents(paused, site):
            self._leave(f"{request.method} {request.target} was never recorded.")
        elif not call:
            self.missing[f"{request.method} {request.target}"] = None
        await answer("Fetch.failRequest", errorReason=call.broken if call else "BlockedByClient")

    def _is_the_agents(self, paused: Json, site: str) -> bool:
        """Whether it is a document, other than a guess or the first in another site's frame."""
        is_guess = "sec-purpose" in map(str.lower, paused["request"]["headers"])
        frame = paused["frameId"]
        is_own = frame in self._tabs or frame in self._filled_frames or site in self._sites
        return paused["resourceType"] == "Document" and is_own and not is_guess


async def _reopen(browser: DevTools, urls: list[str]) -> None:
    """Put pages in the blank tab that the browser began with, and in further ones."""
    targets = (await browser.call("Target.getTargets"))["targetInfos"]
    blank = [target for target in targets if target["type"] == "page"]
    for url in urls:
        tab = blank.pop() if blank else await browser.call("Target.createTarget", url="about:blank")
        own = await browser.call("Target.attachToTarget", targetId=tab["targetId"], flatten=True)
        await browser.call("Page.navigate", own["sessionId"], url=url)
        loaded = (
            "document.readyState == 'complete' || new Promise(go => addEventListener('load', go))"
        )
        await browser.call(
            "Runtime.evaluate", own["sessionId"], expression=loaded, awaitPromise=True
        )
