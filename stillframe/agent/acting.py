"""Acting: a tab of the agent's own, which it loads and clicks in with real mouse events."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from stillframe.agent.cdp import PATIENCE, Connection, Json
from stillframe.agent.errors import AgentError, BadUsage

# A click that has started no navigation by then is taken to have changed the page in place.
_REACTION_SECONDS = 3


class Tab:
    def __init__(self, browser: Connection, target: str) -> None:
        self._browser = browser
        self._frame = target  # A page's main frame has the id of its target.
        attached = browser.call("Target.attachToTarget", targetId=target, flatten=True)
        self._session: str = attached["sessionId"]
        self.call("Page.enable")
        # Without this, a tab that is behind another takes seconds over each mouse event.
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def call(self, method: str, /, **params: Any) -> Json:
        return self._browser.call(method, self._session, **params)

    def load(self, url: str) -> None:
        result = self.call("Page.navigate", url=url)
        if problem := result.get("errorText"):
            raise AgentError(f"The first page did not load: {problem}. Check --start.")
        # The blank page that the tab began with may still be reporting its own load.
        self._browser.wait(
            lambda event: (
                event["method"] == "Page.frameNavigated"
                and event["params"]["frame"]["loaderId"] == result.get("loaderId")
            ),
            PATIENCE,
        )
        self._finish_loading()

    def click(self, node: int) -> None:
        self.call("DOM.scrollIntoViewIfNeeded", backendNodeId=node)
        quads = self.call("DOM.getContentQuads", backendNodeId=node)["quads"]
        if not quads:
            raise AgentError("The chosen element takes up no room, so it cannot be clicked.")
        point = {"x": round(sum(quads[0][0::2]) / 4), "y": round(sum(quads[0][1::2]) / 4)}
        self._browser.events.clear()
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **point)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, **point, button="left", clickCount=1)
        if self._saw("Page.frameStartedLoading", _REACTION_SECONDS):
            self._finish_loading()

    def _finish_loading(self) -> None:
        if not self._saw("Page.frameStoppedLoading", PATIENCE):
            raise AgentError(f"The page did not finish loading in {PATIENCE} s.")

    def _saw(self, method: str, seconds: float) -> bool:
        return self._browser.wait(
            lambda event: event["method"] == method and event["params"]["frameId"] == self._frame,
            seconds,
        )


@contextmanager
def own_tab(browser: Connection) -> Iterator[Tab]:
    target = browser.call("Target.createTarget", url="about:blank")["targetId"]
    try:
        yield Tab(browser, target)
    finally:
        # A browser that has gone must not hide the error that came first.
        with suppress(AgentError):
            browser.call("Target.closeTarget", targetId=target)


def open_page(browser: Connection) -> str:
    """The address of the one web page that the browser has open."""
    urls: set[str] = {
        target["url"]
        for target in browser.call("Target.getTargets")["targetInfos"]
        if target["type"] == "page" and target["url"].startswith(("http:", "https:", "file:"))
    }
    if len(urls) != 1:
        raise BadUsage(
            f"The browser has {len(urls) or 'no'} web pages open. Say where to begin: --start URL"
        )
    return urls.pop()
