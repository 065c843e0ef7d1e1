"""What exploring needs to know of the agent's browser, which may be closed by then.

Its cookies are held here in memory, and are never stored.
"""

from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from stillframe._core.evidence.base.hosts import is_loopback
from stillframe._core.evidence.datamodel.entries import PAGES, Entry, Request
from stillframe._core.evidence.dialects.calls import Call, OpenCalls
from stillframe._core.evidence.page_calls import is_html_page, origin_of_url
from stillframe._core.recorder.pages.devtools import DevToolsClient, DevToolsError, Json
from stillframe._core.replay.live import roles

_MAX_PAGES = 200
_IDENTITY_HEADERS = ("cookie", "authorization", "user-agent", "accept-language")


class Visits:
    def __init__(self) -> None:
        self.origins: set[str] = set()
        """All that the browser loaded from."""
        self.identity: dict[str, dict[str, str]] = {}
        """By origin, the headers that last told it who was asking."""
        self.current_urls: set[str] = set()
        """Those that have been captured since the last write, or that no write changes."""
        self._asset_urls: set[str] = set()
        self._html: OrderedDict[str, Call] = OrderedDict()
        self._tab_urls: set[str] = set()
        self._tabs: dict[str, Json | None] = {}
        """By frame, its TargetInfo if it is a tab."""
        self._calls = OpenCalls()

    def pages(self) -> list[Call]:
        """The last reply for each page that was shown in a tab, the most recent first."""
        return [call for url, call in reversed(self._html.items()) if url in self._tab_urls]

    def observe_entries(self, entries: Sequence[Entry]) -> None:
        """A sink of the run's log."""
        for entry in entries:
            if not isinstance(entry, Request) or entry.tap == PAGES:
                call = self._calls.add(0, entry)
                if call and call.end:
                    self._add(call)

    async def observe_paused(self, browser: DevToolsClient, paused: Json) -> None:
        """Take a Fetch.requestPaused event of the agent's browser."""
        url, frame = paused["request"]["url"], paused["frameId"]
        if "responseStatusCode" in paused:
            self.origins.add(origin_of_url(url))
        self.note_identity(paused)
        if frame not in self._tabs:
            with suppress(DevToolsError):  # A frame is mostly no target.
                target = (await browser.call("Target.getTargetInfo", targetId=frame))["targetInfo"]
                self._tabs[frame] = target if target["type"] == "page" else None
        tab = self._tabs.setdefault(frame, None)
        if tab and paused["resourceType"] == "Document":
            self._tab_urls.add(url)
        if tab and paused["request"]["method"] != "GET":
            with suppress(DevToolsError):
                await self._read_cookies(browser, tab, url)

    async def _read_cookies(self, browser: DevToolsClient, tab: Json, url: str) -> None:
        """The reply to a write may have signed in or out, and be the last that the agent got."""
        context = tab.get("browserContextId")
        others = (await browser.call("Target.getBrowserContexts"))["browserContextIds"]
        scope = {"browserContextId": context} if context in others else {}
        host = f".{urlsplit(url).hostname}"
        pairs = [
            f"{cookie['name']}={cookie['value']}"
            for cookie in (await browser.call("Storage.getCookies", **scope))["cookies"]
            if host == f".{cookie['domain']}"
            or (cookie["domain"].startswith(".") and host.endswith(cookie["domain"]))
            if not cookie["secure"] or url.startswith("https:") or is_loopback(host[1:])
        ]
        known = self.identity[origin_of_url(url)]
        known.pop("cookie", None)
        if pairs:
            known["cookie"] = "; ".join(pairs)

    def note_identity(self, paused: Json) -> None:
        request = paused["request"]
        headers = {name.lower(): value for name, value in request["headers"].items()}
        known = self.identity.setdefault(origin_of_url(request["url"]), {})
        # A script's request may leave out cookies that the browser has, but a document's does not.
        if paused["resourceType"] == "Document":
            known.pop("cookie", None)
        if paused["resourceType"] in ("Document", "XHR", "Fetch"):
            known |= {name: headers[name] for name in _IDENTITY_HEADERS if name in headers}

    def _add(self, call: Call) -> None:
        url = call.request.target
        if roles.request_role(call.request, call.reply) is roles.Role.WRITE:
            self.current_urls = set(self._asset_urls)
        elif call.method == "GET" and call.reply and not call.error and call.status != 304:
            self.current_urls.add(url)
            if roles.is_asset(call.request, call.reply):
                self._asset_urls.add(url)
        if is_html_page(call):
            self._html[url] = call
            self._html.move_to_end(url)
            if len(self._html) > _MAX_PAGES:
                self._html.popitem(last=False)
