"""Reads a fact from a page in the page's own words, so that no model has to copy it."""

import re
from itertools import pairwise

from stillframe.agent.page import Page

# For each common fact: the labels that pages give it, and how it looks with no label.
_FACTS = (
    (("price", "cost"), r"[£$€¥₹] ?\d(?:[\d.,]*\d)?|\d[\d.,]* ?[£$€]"),
    (("rating", "stars"), r"\d(?:\.\d+)? ?(?:(?:out of|/) ?5\b(?: stars)?|stars?\b)"),
    (("stock", "availability"), r"^(?:\d+ |not )?(?:in stock|out of stock|sold out)\b.*"),
    (("release date", "released", "first released"), None),
    (("product code", "sku", "upc"), None),
)


def read_fact(page: Page, fact: str) -> str | None:
    labels, shape = next((row for row in _FACTS if fact in row[0]), ((fact,), None))
    label = rf"(?:{'|'.join(map(re.escape, labels))})(?: \([^)]*\))?"
    # From the heading on comes first: above it are the basket and other people's figures.
    lines = page.lines[page.body_starts :] + page.lines[: page.body_starts]
    for line, following in pairwise([*lines, None]):
        assert line
        if found := re.fullmatch(
            rf"{label}(?: ?: ?| ?(?=[\d£$€¥₹]))(.+)", line.text, re.IGNORECASE
        ):
            return found[1]
        # After a link, or a column's header, comes the next one, unless that is a counter.
        is_value = following and (not line.is_label or following.text[0].isdigit())
        if following and is_value and re.fullmatch(rf"{label} ?:?", line.text, re.IGNORECASE):
            return following.text
    for text in page.body[1:]:
        if shape and (found := re.search(shape, text, re.IGNORECASE)):
            return found[0]
    return page.heading or None if fact in ("title", "name") else None
