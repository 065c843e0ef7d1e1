"""Selects the little of a page that a small model is shown: a few elements, and an excerpt."""

from collections.abc import Collection, Iterable
from difflib import SequenceMatcher
from hashlib import sha256
from itertools import accumulate, groupby, zip_longest
from urllib.parse import urldefrag

from stillframe.agent.page import PageElement, VisiblePage
from stillframe.agent.text import matches_name, normalize, split_words, truncate

_MAX_CANDIDATES = 10
_MAX_SIMILAR = 4
_MIN_SIMILARITY = 0.6


def select_candidates(
    page: VisiblePage, elements: Iterable[PageElement], wanted: str, visited: Collection[str] = ()
) -> list[PageElement]:
    """Exact matches, then the most similar, then an even sample across the page's sections."""
    pool = _usable_elements(elements, visited=[page.url, *visited])
    wanted_name = normalize(wanted)

    def similarity(element: PageElement) -> float:
        name = normalize(element.name)
        ratio = SequenceMatcher(None, name, wanted_name).ratio()
        one_contains_other = f" {name} " in f" {wanted_name} " or f" {wanted_name} " in f" {name} "
        return max(ratio, _MIN_SIMILARITY) if name and one_contains_other else ratio

    exact = [element for element in pool if matches_name(element.name, wanted)]
    others = [element for element in pool if element not in exact]
    similar = [element for element in others if similarity(element) >= _MIN_SIMILARITY]
    similar.sort(key=similarity, reverse=True)
    best = (exact + similar[:_MAX_SIMILAR])[:_MAX_CANDIDATES]
    rest = [element for element in pool if element not in best]
    return best + _sample_sections(rest, _MAX_CANDIDATES - len(best))


def shuffle_candidates(elements: Iterable[PageElement], seed: int, goal: str) -> list[PageElement]:
    """An order that says nothing of which is right, and is the same in every version of Python."""

    def position(element: PageElement) -> bytes:
        return sha256(f"{seed}\n{goal}\n{element.name}".encode(errors="replace")).digest()

    return sorted(elements, key=position)


def _usable_elements(elements: Iterable[PageElement], visited: list[str]) -> list[PageElement]:
    """The first element of each name that is enabled and does not link to a visited page."""
    visited_pages = {urldefrag(url).url for url in visited}
    by_name: dict[str, PageElement] = {}
    for element in elements:
        url = element.url or ""
        target_page, fragment = urldefrag(url)
        # `href="#"` and `#/route` are how scripted pages write a button.
        is_scripted = url.endswith("#") or fragment.startswith(("/", "!"))
        if not element.is_disabled and (is_scripted or target_page not in visited_pages):
            by_name.setdefault(element.name, element)
    return list(by_name.values())


def _sample_sections(elements: list[PageElement], size: int) -> list[PageElement]:
    """Take one element from each section in turn, and return them in the page's order."""
    sections = [list(group) for _, group in groupby(elements, lambda element: element.section)]
    if len(sections) > size:
        sections = [sections[index * len(sections) // size] for index in range(size)]
    interleaved = [element for row in zip_longest(*sections) for element in row if element]
    sample = interleaved[:size]
    return [element for element in elements if element in sample]


def select_excerpt(page: VisiblePage, topic: str, max_length: int) -> str:
    """The page's text from its heading on. Where that is too long, lines on the topic go first."""
    lines = [truncate(text, max_length // 2) for text in page.body]
    topic_words = set(split_words(topic))

    def relevance(index: int) -> int:
        # A value often stands on the line below its label.
        with_previous = " ".join(lines[max(index - 1, 0) : index + 1])
        return sum(map(len, topic_words.intersection(split_words(with_previous))))

    ranked = sorted(range(len(lines)), key=relevance, reverse=True)
    totals = accumulate(len(lines[index]) + 1 for index in ranked)
    kept = sorted(index for index, total in zip(ranked, totals, strict=True) if total <= max_length)
    excerpt = [lines[index] for index in kept]
    if len(excerpt) < len(lines):
        excerpt.append("…(cut)")
    return "\n".join(excerpt)
