"""Reads the lists of open tabs that tools and agents write, as text or as JSON."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.decisions.json_spans import find_json_spans
from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.redact.detect.service_calls import collect

_URL = r"(?P<url>[a-z-]+://\S+)"
_TITLE = r"(?P<title>.*)"
# The words without which a text has no such list, and the form of one tab in it.
_FORMATS = [
    (marks, re.compile(pattern, re.MULTILINE))
    for marks, pattern in (
        # Playwright MCP
        (
            ("(current)", "Open tabs"),
            rf"^- \d+:(?P<current> \(current\))? \[{_TITLE}\] ?\({_URL}\)",
        ),
        # Chrome DevTools MCP
        (("## Pages",), rf"^\d+: (?:{_TITLE} \()?{_URL}(?(title)\))(?P<current> \[selected\])?"),
        # browser-use
        (("Tab ",), rf"^Tab #?(?P<id>\w+): {_URL} - {_TITLE}"),
        # Claude in Chrome
        (("tabId ",), rf'tabId (?P<id>\S+): "{_TITLE}" \("?{_URL}(?<!")"?\)'),
        # BrowserGym
        (("Tab ",), rf"^Tab \d+(?P<current> \(active tab\))?:?\s+Title: {_TITLE}\s+URL: {_URL}"),
        # browser-use before 0.5
        (("TabInfo(",), rf"TabInfo\([^()]*?url='{_URL}', title=['\"](?P<title>.*?)['\"][,)]"),
    )
]
_CURRENT_ID = re.compile(r"(?:Current tab:|Executed on tabId:) (\S+)")
_ID_KEYS = ("tabId", "tab_id", "page_id", "pageId", "target_id", "windowId")
_LIST_KEYS = ("tabs", "availableTabs", "open_tabs")
_MAY_BE_JSON_LIST = re.compile('"(?:{})"'.format("|".join(_ID_KEYS + _LIST_KEYS)))


class ListedTab(NamedTuple):
    url: str
    title: str = ""
    is_current: bool = False


def find_in_text(text: str) -> Iterator[ListedTab]:
    if "://" not in text:
        return
    for marks, pattern in _FORMATS:
        if any(mark in text for mark in marks):
            current_ids = _CURRENT_ID.findall(text)
            for tab in map(re.Match.groupdict, pattern.finditer(text)):
                is_current = bool(tab.get("current")) or tab.get("id") in current_ids
                yield ListedTab(tab["url"], tab["title"] or "", is_current)
    if _MAY_BE_JSON_LIST.search(text):
        for start, end in find_json_spans(text):
            yield from find_in_objects(collect(jsontext.try_loads(text[start:end]))[1])


def find_in_objects(objects: list[JsonObject]) -> Iterator[ListedTab]:
    for item in objects:
        if item.keys().isdisjoint(_ID_KEYS + _LIST_KEYS):
            continue
        lists = [item[key] for key in _LIST_KEYS if type(item.get(key)) is list]
        for tab in lists[0] if lists else [item] if "title" in item else []:
            if type(tab) is dict and type(url := tab.get("url")) is str:
                is_current = bool(tab.get("active") or tab.get("current") or url == item.get("url"))
                yield ListedTab(url, str(tab.get("title") or ""), is_current and bool(lists))
