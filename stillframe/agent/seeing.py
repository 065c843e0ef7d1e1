"""Seeing: a look at the tab, and the little of it that a small model is shown."""

import re
import time
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher
from itertools import accumulate, chain, groupby, zip_longest
from urllib.parse import urldefrag

from stillframe.agent.browsers import Tab
from stillframe.agent.errors import AgentError, Setback
from stillframe.agent.names import is_named, words
from stillframe.agent.page import Element, Page, page_of

MAX_CANDIDATES = 10
_MOST_NEAR = 4
_NEAR = 0.6
# Waits are counted and not timed, so that a replay makes the same requests.
_LOADING_PAUSES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, *[1] * 10)
_UNREAD = re.compile(r"<(script|style)\b.*?</\1\s*>|<!--.*?-->", re.DOTALL | re.IGNORECASE)


def look(tab: Tab) -> Page:
    """The page once it has loaded, or as it is if something on it never does."""
    for pause in _LOADING_PAUSES:
        try:
            if tab.evaluate("document.readyState") == "complete":
                return page_of(tab.document())
        except Setback:
            pass
        time.sleep(pause)
    try:
        return page_of(tab.document())
    except Setback as error:
        raise AgentError(f"The page cannot be read. {error}") from None


def raw_html(tab: Tab) -> str:
    """The control: the page's markup without scripts, styles and comments."""
    return " ".join(_UNREAD.sub("", tab.evaluate("document.documentElement.outerHTML")).split())


def candidates(
    page: Page, elements: Iterable[Element], wanted: str, visited: Collection[str] = ()
) -> list[Element]:
    """Exact matches, then the most alike, then an even sample across the page's sections."""
    left_out = {urldefrag(url).url for url in (page.url, *visited)}
    by_name: dict[str, Element] = {}
    for it in elements:
        # `href="#"` and `#/route` are how scripted pages write a button.
        base, fragment = urldefrag(it.url or "")
        is_scripted = (it.url or "").endswith("#") or fragment.startswith(("/", "!"))
        if not it.is_disabled and (is_scripted or base not in left_out):
            by_name.setdefault(it.name, it)
    pool, goal = [*by_name.values()], " ".join(words(wanted))

    def likeness(element: Element) -> float:
        name = " ".join(words(element.name))
        is_mentioned = bool(name) and (f" {name} " in f" {goal} " or f" {goal} " in f" {name} ")
        return max(SequenceMatcher(None, name, goal).ratio(), _NEAR * is_mentioned)

    exact = [it for it in pool if is_named(it.name, wanted)]
    near = [it for it in pool if it not in exact and likeness(it) >= _NEAR]
    first = [*exact, *sorted(near, key=likeness, reverse=True)[:_MOST_NEAR]][:MAX_CANDIDATES]
    return first + _sample([it for it in pool if it not in first], MAX_CANDIDATES - len(first))


def _sample(elements: list[Element], size: int) -> list[Element]:
    sections = [[*group] for _, group in groupby(elements, lambda element: element.section)]
    if len(sections) > size:
        sections = [sections[at * len(sections) // size] for at in range(size)]
    taken = [*filter(None, chain(*zip_longest(*sections)))][:size]
    return [element for element in elements if element in taken]


def capped(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[:characters] + " …(cut)"


def excerpt(page: Page, wanted: str, characters: int) -> str:
    """The page's text from its heading on. Where that is too long, lines on the topic go first."""
    lines, topic = [capped(text, characters // 2) for text in page.body], {*words(wanted)}

    def relevance(at: int) -> int:
        """A value often stands on the line below its label."""
        return sum(len(word) for word in topic & {*words(" ".join(lines[max(at - 1, 0) : at + 1]))})

    ranked = sorted(range(len(lines)), key=relevance, reverse=True)
    sizes = accumulate(len(lines[at]) + 1 for at in ranked)
    kept = sorted(at for at, size in zip(ranked, sizes, strict=True) if size <= characters)
    return "\n".join([*(lines[at] for at in kept), *["…(cut)"] * (len(kept) < len(lines))])
