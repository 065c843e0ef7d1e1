"""Checking: whether a click reached its goal, and what the page says of each fact."""

import re
from itertools import pairwise

from stillframe.agent.errors import AgentError
from stillframe.agent.seeing import Element, Page
from stillframe.agent.task import words

# For each common fact: the labels that shops give it, and how it looks with no label.
_FACTS = (
    (("price", "cost"), r"[£$€¥₹] ?\d(?:[\d.,]*\d)?|\d[\d.,]* ?[£$€]"),
    (("rating", "stars"), r"\d(?:\.\d+)? ?(?:(?:out of|/) ?5\b(?: stars)?|stars?\b)"),
    (("stock", "availability"), r"^(?:\d+ |not )?(?:in stock|out of stock|sold out)\b.*"),
)


def is_at(page: Page, goal: str) -> bool:
    return words(page.heading) == words(goal)


def confirm(goal: str, clicked: Element, before: Page, after: Page) -> None:
    """Raise unless the new page is the goal's, or a click on the goal's name changed the page."""
    if is_at(after, goal):
        return
    if words(clicked.name) != words(goal):
        raise AgentError(f'The model chose {clicked}, which did not lead to "{goal}".')
    if after.lines == before.lines:
        raise AgentError(f"Clicking {clicked} did not change the page.")


def read(page: Page, fact: str) -> str:
    """The fact's value, in the page's own words."""
    labels, shape = next((row for row in _FACTS if fact in row[0]), ((fact,), None))
    label = rf"(?:{'|'.join(map(re.escape, labels))})(?: \([^)]*\))?"
    for line, following in pairwise([*page.lines, ""]):
        if found := re.fullmatch(rf"{label}(?: ?: ?| (?=[\d£$€¥₹]))(.+)", line, re.IGNORECASE):
            return found[1]
        if following and re.fullmatch(rf"{label} ?:?", line, re.IGNORECASE):
            return following
    for line in page.lines[1:]:
        if shape and (found := re.search(shape, line, re.IGNORECASE)):
            return found[0]
    if fact in ("title", "name") and page.heading:
        return page.heading
    raise AgentError(f'The page "{page.heading}" does not give the {fact}.')
