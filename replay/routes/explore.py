"""`record --explore`: captures the pages near those that the agent visited, once it has ended.

They are opened in a Chromium that has no network. What it asks for is fetched for it by a
SiteReader, so nothing but a GET can reach the site, whatever a page's scripts try.
"""

import asyncio
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from time import monotonic

import msgspec
from msgspec import Struct

from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.entries import Facts, Request
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.page_calls import is_html_page, origin_of_url
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.pages.cookies import CookieCapture
from stillframe._core.recorder.pages.devtools import Json, to_page_request
from stillframe._core.replay.live import roles
from stillframe._core.replay.live.frozen_pages import NO_NETWORK_FLAGS
from stillframe._core.replay.live.run import ChromiumLauncher
from stillframe._core.replay.routes.frontier import Frontier
from stillframe._core.replay.routes.tab import OwnTab
from stillframe._core.replay.routes.visits import Visits
from stillframe._core.replay.site.likeness import seems_signed_out
from stillframe._core.replay.site.link_rules import Link, find_reason_to_avoid
from stillframe._core.replay.site.reader import NotFetched, SiteIsBusy, SiteReader, to_entries

EXPLORING_TOPIC = "exploring"
"""The pages after such a fact were explored, and not visited."""
EXPLORED_TOPIC = "explored"

_MAX_SECONDS_PER_PAGE = 4
_MIN_SECONDS = 120
_MAX_BYTES = 256 << 20
_MAX_REQUESTS_PER_PAGE = 300
_PAGES_BETWEEN_CHECKS = 10
_MAX_FAILURES_IN_A_ROW = 5
_QUIET_SECONDS = 0.1
_LIST_LINKS = """(function list(root) {
  return [...root.querySelectorAll("*")].flatMap((it) => {
    const inner = it.shadowRoot ?? it.contentDocument;
    if (inner) return list(inner);
    if (!it.matches("a[href], area[href]") || typeof it.href != "string") return [];
    if (it.getAttribute("href").startsWith("#")) return [];
    const labels = [it, ...it.querySelectorAll("[alt], [title]")].flatMap((each) =>
      ["alt", "title", "aria-label"].map((name) => each.getAttribute(name) ?? ""));
    const attributes = it.getAttributeNames();
    if (/confirm\\(/.test(it.getAttribute("onclick"))) attributes.push("confirm");
    return { url: it.href, text: [it.textContent, ...labels].join(" ").slice(0, 300), attributes };
  });
})(document).filter((link) => /^https?:/.test(link.url)).slice(0, 5000)"""


class Exploration(Struct, frozen=True, kw_only=True):
    """What `record --explore` added to a run."""

    depth: int
    pages: int
    unexplored: int
    """The links within reach that were found and not followed, as exploring stopped early."""
    avoided: dict[str, str]
    """By URL, why it was not fetched."""
    stopped: str | None
    """Why it stopped early, if it did."""
    with_cookies: bool

    def describe(self) -> str:
        text = f"Explored {count(self.pages, 'page')}."
        if self.avoided:
            text += f" Left {count(len(self.avoided), 'link')} alone, as --json lists."
        if self.stopped:
            text += f" It stopped with {count(self.unexplored, 'link')} left: {self.stopped}."
        return text


def exploration_of(run: Run) -> Exploration | None:
    """What `record --explore` added to a run. None if it was recorded without."""
    for fields in run.facts(EXPLORED_TOPIC):
        with suppress(msgspec.ValidationError):  # A bundle may hide it.
            return msgspec.convert(fields, Exploration)
    return None


class _Stop(Exception):
    """The message says why exploring cannot go on."""


class Explorer(Visits):
    """It observes the agent's visits, and then explores from them."""

    def __init__(
        self,
        depth: int,
        page_limit: int,
        launch_chromium: ChromiumLauncher,
        is_interrupted: Callable[[], bool],
        tell: Callable[[str], None],
    ) -> None:
        super().__init__()
        self._depth = depth
        self._page_limit = page_limit
        self._launch_chromium = launch_chromium
        self._is_interrupted = is_interrupted
        self._tell = tell

    def explore(self, log: EntryLog) -> None:
        """Log the pages, and then what came of it. No failure here may cost the agent's run."""
        pages = self.pages()
        sites = list(dict.fromkeys(origin_of_url(page.request.target) for page in pages))
        identities = [self.identity.get(site, {}) for site in sites]
        with_cookies = any(it.keys() & {"cookie", "authorization"} for it in identities)
        crawl = _Crawl(self, log, self._depth, self._page_limit, self._is_interrupted)
        stopped = (
            None if pages else "the agent showed no page in a tab that loaded without an error"
        )
        if pages:
            self._tell(self._announce(sites, with_cookies))
            log.add([Facts.of(EXPLORING_TOPIC, {})])
            try:
                # In another thread, because a notebook's own has an event loop already.
                with self._launch_chromium(*NO_NETWORK_FLAGS) as url, ThreadPoolExecutor(1) as own:
                    own.submit(asyncio.run, crawl.run(url, pages)).result()
            except Exception as error:
                logger.debug("Exploring has stopped", exc_info=True)
                stopped = str(error).rstrip(".") or type(error).__name__
        result = Exploration(
            depth=self._depth,
            pages=crawl.kept_pages,
            unexplored=len(crawl.frontier),
            avoided={crawl.mask_url(url): why for url, why in crawl.frontier.avoided.items()},
            stopped=stopped,
            with_cookies=with_cookies,
        )
        log.add([Facts.of(EXPLORED_TOPIC, result)])
        self._tell(result.describe())

    def _announce(self, sites: list[str], with_cookies: bool) -> str:
        text = (
            f"Exploring {', '.join(sites)}: at most {count(self._page_limit, 'page')}, up to "
            f"{count(self._depth, 'link')} from those visited, with GET only. Ctrl-C stops it."
        )
        if with_cookies:
            text += (
                " The agent's cookies are sent, so if it was logged in, that account's pages are "
                "read and stored, and a site may mark them as read. Links that seem to sign out, "
                "delete or buy are not followed."
            )
        return text


class _Crawl:
    def __init__(
        self,
        visits: Visits,
        log: EntryLog,
        depth: int,
        page_limit: int,
        is_interrupted: Callable[[], bool],
    ) -> None:
        self.frontier = Frontier(visits.current_urls)
        self.kept_pages = 0
        self._visits = visits
        self._log = log
        self._depth = depth
        self._page_limit = page_limit
        self._is_interrupted = is_interrupted
        self._deadline = monotonic() + max(_MAX_SECONDS_PER_PAGE * page_limit, _MIN_SECONDS)
        self._reader = SiteReader()
        self._cookies = CookieCapture()
        self._agents_cookie_names: set[str] = set()
        self._captured = set(visits.current_urls)
        self._cache: dict[tuple[str, ...], Call] = {}
        self._witnesses: dict[str, Call] = {}
        """By site, a page that tells whether we are still the user that the agent was."""
        self._unconfirmed: list[tuple[Request, Call, bool]] = []
        """What was fetched since the last look at the witnesses, and whether each is a page."""
        self._visited: Call | None = None
        self._site = ""
        self._requests_left = self._failures = 0
        self._stop_reason: str | None = None

    def mask_url(self, url: str) -> str:
        """Without its query's values, which may be tokens, and which no scrubber sees here."""
        address, mark, query = url.partition("?")
        return address + mark + "&".join(pair.partition("=")[0] for pair in query.split("&"))

    async def run(self, browser_url: str, pages: list[Call]) -> None:
        self._tab = await OwnTab.open(browser_url)
        browser = self._tab.browser
        browser.on("Fetch.requestPaused", self._on_request_paused)
        await browser.call("Fetch.enable", patterns=[{"urlPattern": "http*"}])
        await self._take_over_cookies()
        for page in pages:
            url = page.request.target
            is_current = page.method == "GET" and url in self._visits.current_urls
            if is_current and not find_reason_to_avoid(Link(url)):
                self._witnesses.setdefault(origin_of_url(url), page)
        await self._confirm()
        try:
            for page in pages:
                self._check_limits()
                self._visited = page
                await self._open(page.request.target, 0)
            await self._follow_links()
        finally:
            await self._confirm()

    async def _follow_links(self) -> None:
        self._visited = None
        opened = 0
        while self.frontier:
            self._check_limits()
            if opened == self._page_limit:
                raise _Stop("it reached its limit of pages, which --explore-limit raises")
            url, distance = self.frontier.pop()
            if not await asyncio.to_thread(self._reader.allows_robots, url):
                self.frontier.avoided[url] = "is refused by robots.txt"
            elif url not in self._captured:
                await self._open(url, distance)
                opened += 1
                if opened % _PAGES_BETWEEN_CHECKS == 0:
                    await self._confirm()
        if self._stop_reason:
            raise _Stop(self._stop_reason)

    def _check_limits(self) -> None:
        if self._stop_reason:
            raise _Stop(self._stop_reason)
        if self._is_interrupted():
            raise _Stop("it was interrupted")
        if monotonic() > self._deadline or self._reader.bytes_read > _MAX_BYTES:
            raise _Stop("it reached its limit of time or of bytes")

    async def _take_over_cookies(self) -> None:
        for origin, identity in self._visits.identity.items():
            for pair in filter(None, identity.get("cookie", "").split("; ")):
                name, _, value = pair.partition("=")
                self._cookies.learn(name, value)
                self._agents_cookie_names.add(name)
                await self._tab.call("Network.setCookie", name=name, value=value, url=f"{origin}/")

    async def _drop_new_cookies(self) -> None:
        """A page that was fetched with another page's cookie could not be served to an agent.

        The agent's own cookies keep their newest values, since a site may replace a session's.
        """
        for cookie in (await self._tab.browser.call("Storage.getCookies")).get("cookies", ()):
            if cookie["name"] not in self._agents_cookie_names:
                place = {key: cookie[key] for key in ("name", "domain", "path")}
                await self._tab.call("Network.deleteCookies", **place)

    async def _open(self, url: str, distance: int) -> None:
        await self._drop_new_cookies()
        self._site, self._requests_left = origin_of_url(url), _MAX_REQUESTS_PER_PAGE
        if await self._tab.load(url, _QUIET_SECONDS):
            return
        try:
            links = msgspec.convert(await self._tab.evaluate(_LIST_LINKS), list[Link])
        except msgspec.ValidationError:  # The page has gone, or has replaced what the script uses.
            return
        self.frontier.add(url, links, distance + 1 if distance < self._depth else None)

    async def _confirm(self) -> None:
        """Log what was fetched, if each site still shows its witness to the same user."""
        fetched, self._unconfirmed = self._unconfirmed, []
        if self.kept_pages and not fetched:
            return
        for site, witness in self._witnesses.items():
            headers = self._visits.identity.get(site, {}) | {"accept": "text/html"}
            now = await asyncio.to_thread(self._reader.get, witness.request.target, headers)
            if seems_signed_out(witness, now):
                self._witnesses = {}
                raise _Stop(f"{site} no longer shows a visited page as the agent was shown it")
        for request, call, is_page in fetched:
            masked = list(map(self._cookies.mask_entry, to_entries(request, call)))
            self._log.add(masked, call=self._log.new_call_number())
            self.kept_pages += is_page

    async def _on_request_paused(self, paused: Json) -> None:
        respond = partial(self._tab.browser.call, requestId=paused["requestId"])
        is_page = paused["resourceType"] == "Document" and paused["frameId"] == self._tab.id
        call = None
        if is_page and self._visited:  # It is shown as the agent saw it, for its links.
            call, self._visited = self._visited, None
        elif self._may_fetch(paused, is_page):
            call = await self._fetch(paused, is_page)
        if not call or not call.reply:
            await respond("Fetch.failRequest", errorReason="Aborted")
            return
        is_replayed = call.request.call != 0  # Its cookies may have been replaced since.
        headers = [
            {"name": name, "value": value}
            for name, value in call.reply.headers
            if not (is_replayed and name.lower() == "set-cookie")
        ]
        await respond(
            "Fetch.fulfillRequest",
            responseCode=call.reply.status,
            responsePhrase=call.reply.reason or "-",
            responseHeaders=headers,
            body=b64encode(call.body).decode(),
        )

    def _may_fetch(self, paused: Json, is_page: bool) -> bool:
        url = paused["request"]["url"]
        is_known = origin_of_url(url) in ({self._site} if is_page else self._visits.origins)
        self._requests_left -= 1
        if paused["request"]["method"] != "GET" or not is_known:
            return False
        if reason := find_reason_to_avoid(Link(url)):
            self.frontier.avoided.setdefault(url, reason)
        is_unasked = paused["resourceType"] in ("Prefetch", "Ping")
        is_allowed = self._requests_left >= 0 and url not in self.frontier.avoided
        return is_allowed and not is_unasked and not self._stop_reason

    async def _fetch(self, paused: Json, is_page: bool) -> Call | None:
        request = to_page_request(paused)
        url = request.target
        headers = {name.lower(): value for name, value in paused["request"]["headers"].items()}
        key = url, headers.get("accept", ""), headers.get("range", "")
        if key in self._cache:
            return self._cache[key]
        agents = self._visits.identity.get(origin_of_url(url), {})
        headers |= {name: value for name, value in agents.items() if name != "cookie"}
        try:
            call = await asyncio.to_thread(self._reader.get, url, headers, is_page=is_page)
        except NotFetched as error:
            self._failures += is_page and "did not answer" in str(error)
            if isinstance(error, SiteIsBusy) or self._failures >= _MAX_FAILURES_IN_A_ROW:
                self._stop_reason = str(error)
            return None
        self._failures = 0
        self._visits.note_identity(paused | {"request": {"url": url, "headers": headers}})
        if roles.request_role(request, call.reply) is roles.Role.WRITE:
            self._stop_reason = f"a GET of {self.mask_url(url)} may have changed the site"
            return None
        self._cache[key] = call
        is_new = url not in self._captured or paused["resourceType"] in ("XHR", "Fetch")
        if is_new and (call.status or 0) < 500:
            self._captured.add(url)
            self._unconfirmed.append((request, call, is_page and not _is_redirect(call)))
        if is_page and is_html_page(call):
            self._witnesses.setdefault(self._site, call)
        return call


def _is_redirect(call: Call) -> bool:
    return 300 <= (call.status or 0) < 400
