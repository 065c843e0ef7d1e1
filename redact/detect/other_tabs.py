"""Finds the pages that were open in the browser, and that the agent never used.

A page is used if a step looks at it or goes to it, or if the agent acts on its tab while it is
there. The page in a tab that the agent only takes over, by going somewhere else, is not.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.redact.apply.secret_search import Secret, count_common_start
from stillframe._core.redact.detect.service_calls import ServiceCall, collect
from stillframe._core.redact.detect.tab_lists import ListedTab

_ADDRESS = re.compile(r"(?i)(?:https?|file|ftp)://(.+?)/?")
_LISTS_TARGETS = re.compile(
    r"Target\.|browsingContext\.(?:getTree|contextCreated)|GET \S*/json(?:/list)?/?$"
)
_NAVIGATES = re.compile(r"(?:Page|browsingContext)\.navigate$|POST .*/url$")
_LOOKS_OR_ACTS = re.compile(
    r"Input\.|input\.|DOMSnapshot\.capture|Accessibility\.\w+AXTree|\w+\.captureScreenshot"
    r"|POST .*/(?:elements?|actions)$|GET .*/(?:source|screenshot)$"
)
_WEBDRIVER = re.compile(r"(GET|POST) \S*/session/[^/]+/(.+)")
_MIN_TITLE_LENGTH = 4
# Agents cut titles and addresses short, so this much of the start of one is enough to find it.
_PREFIX_LENGTH = 20


class OtherTabs:
    """Give it the events of one run, and then its calls."""

    def __init__(self) -> None:
        self._listed: set[ListedTab] = set()
        self._used_urls: set[str] = set()
        self._used_titles: set[str] = set()
        self._has_acted = False
        self._has_snapshots = False
        self._used_tabs: set[str] = set()
        self._pages_by_tab = defaultdict[str, list[ListedTab]](list)
        """What each tab has shown before its first use."""
        self._tabs_by_session: dict[str, str] = {}
        self._window = ""
        """The tab that WebDriver's commands go to."""

    def add_event(self, event: JsonObject, listed: Iterable[ListedTab]) -> None:
        for tab in listed:
            self._listed.add(tab)
            # Before the agent has done anything, the current tab is the one that the user left.
            if tab.is_current and self._has_acted:
                self._use_page(tab.url, tab.title)
        if event["kind"] == "snapshot" and not re.search("tab|pages", event.get("how") or ""):
            self._has_snapshots = self._has_snapshots or bool(event.get("url"))
            self._use_page(event.get("url") or "", event.get("title") or "")
        elif event["kind"] == "effect":
            self._has_acted = True
            if event["action"] in ("navigate", "open"):
                self._use_page(event.get("value") or "", "")

    def add_listed(self, listed: Iterable[ListedTab]) -> None:
        self._listed.update(listed)

    def add_call(self, call: ServiceCall) -> None:
        if _LISTS_TARGETS.match(call.method):
            self._add_targets(call)
        elif command := _WEBDRIVER.fullmatch(call.method):
            self._add_webdriver_call(call, command[1], command[2])
        elif not call.is_event and "." in call.method:
            self._add_command(call)

    def find_values(self) -> Iterator[tuple[str, Secret]]:
        """The texts to search for, each with the title, address or host that it begins."""
        used = set(filter(None, map(_to_address, self._used_urls)))
        used_hosts = {address.partition("/")[0] for address in used}
        for tab in sorted(self._find_unused()):
            address = _to_address(tab.url)
            host = address.partition("/")[0]
            if host and not any(it.endswith(host.removeprefix("www.")) for it in used_hosts):
                yield host, Secret("TAB", host)
            yield from _find_prefix(address, used)
            # Until a page has a title, Chromium gives its address in place of one.
            if len(title := tab.title.strip()) >= _MIN_TITLE_LENGTH and title not in tab.url:
                yield from _find_prefix(title, self._used_titles)

    def find_sessions(self) -> set[str]:
        """The CDP sessions on tabs that the agent never used."""
        unused = self._find_unused()
        tabs = {tab for tab, pages in self._pages_by_tab.items() if pages and pages[-1] in unused}
        tabs -= self._used_tabs
        return {session for session, tab in self._tabs_by_session.items() if tab in tabs}

    def _find_unused(self) -> set[ListedTab]:
        used = {_to_address(url.partition("#")[0]) for url in self._used_urls}
        if not self._has_snapshots:  # Only the prompts were kept, and they show the current tab.
            used |= {
                _to_address(tab.url.partition("#")[0]) for tab in self._listed if tab.is_current
            }
        tabs = self._listed.union(*self._pages_by_tab.values())
        return {tab for tab in tabs if _to_address(tab.url.partition("#")[0]) not in (*used, "")}

    def _use_page(self, url: str, title: str) -> None:
        self._used_urls.add(url)
        self._used_titles.add(title)

    def _see(self, tab: str, url: str, title: str) -> None:
        if tab in self._used_tabs:
            self._use_page(url, title)
        else:
            self._pages_by_tab[tab].append(ListedTab(url, title))

    def _see_title(self, tab: str, title: object) -> None:
        pages = self._pages_by_tab[tab]
        if type(title) is str:
            self._see(tab, pages[-1].url if pages and tab not in self._used_tabs else "", title)

    def _note_use(self, tab: str, method: str) -> None:
        if tab in self._used_tabs:
            return
        if _LOOKS_OR_ACTS.match(method):
            self._used_tabs.add(tab)
            for page in self._pages_by_tab[tab][-1:]:
                self._use_page(page.url, page.title)
        elif _NAVIGATES.match(method):
            self._used_tabs.add(tab)

    def _add_targets(self, call: ServiceCall) -> None:
        fields = call.parse_params() | call.parse_result()
        for info in collect([call.parse_params(), jsontext.try_loads(call.result)])[1]:
            tab = info.get("targetId") or info.get("id") or info.get("context")
            if type(tab) is not str:
                continue
            is_page = info.get("type") == "page" or ("context" in info and not info.get("parent"))
            if type(session := fields.get("sessionId")) is str:
                parent = self._tabs_by_session.get(call.session) if "url" in info else None
                self._tabs_by_session.setdefault(session, tab if is_page else parent or tab)
            if is_page and type(info.get("url")) is str:
                title = str(info.get("title") or "")
                self._see(tab, info["url"], html.unescape(title))
                for frame in collect(info.get("children"))[1]:  # BiDi lists frames as contexts.
                    frame["parent"] = tab

    def _add_command(self, call: ServiceCall) -> None:
        tab = self._tabs_by_session.get(call.session, call.session)
        if context := re.search(rb'"context": ?"([^"]+)"', call.params):
            tab = context[1].decode(errors="replace")
        self._note_use(tab, call.method)
        if b"document.title" in call.params:
            match call.parse_result():
                case {"result": {"value": title}}:
                    self._see_title(tab, title)

    def _add_webdriver_call(self, call: ServiceCall, verb: str, path: str) -> None:
        if (verb, path) == ("POST", "window"):
            self._window = str(call.parse_params().get("handle"))
        elif (verb, path) == ("GET", "url"):
            url, pages = str(call.parse_result().get("value")), self._pages_by_tab[self._window]
            # The title may have been asked for first.
            self._see(self._window, url, pages[-1].title if pages and not pages[-1].url else "")
        elif (verb, path) == ("GET", "title"):
            self._see_title(self._window, call.parse_result().get("value"))
        elif path.endswith("/cdp/execute") and b"Target.getTarget" in call.params:
            self._add_targets(call)
        self._note_use(self._window, call.method)


def _to_address(url: str) -> str:
    """A URL without its scheme, which an agent may need to see. Empty for a blank tab."""
    match = _ADDRESS.fullmatch(url)
    return match[1] if match else ""


def _find_prefix(text: str, used: set[str]) -> Iterator[tuple[str, Secret]]:
    """The start of a text that tells it from all that are used, unless it is the start of one."""
    shared = max((count_common_start(text, other) for other in used), default=0)
    if shared < len(text):
        yield text[: max(shared + 1, _PREFIX_LENGTH)].rstrip() or text, Secret("TAB", text)
