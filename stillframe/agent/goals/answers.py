"""Goals that end in an answer: reporting a fact from the page, and freeform goals."""

import re
from itertools import zip_longest
from typing import NamedTuple

from stillframe.agent.actions import BrowserAction
from stillframe.agent.errors import Setback
from stillframe.agent.loop import AgentLoop
from stillframe.agent.model.prompt import TurnPrompt
from stillframe.agent.page import VisiblePage
from stillframe.agent.page.selection import select_candidates, select_excerpt
from stillframe.agent.task import FreeformGoal, ReportGoal
from stillframe.agent.text import clean


class _FactPattern(NamedTuple):
    labels: tuple[str, ...]
    """What pages call the fact."""
    unlabelled: str | None = None
    """A regular expression for its value where it has no label."""


_COMMON_FACTS = (
    _FactPattern(("price", "cost"), r"[£$€¥₹] ?\d(?:[\d.,]*\d)?|\d[\d.,]* ?[£$€]"),
    _FactPattern(("rating", "stars"), r"\d(?:\.\d+)? ?(?:(?:out of|/) ?5\b(?: stars)?|stars?\b)"),
    _FactPattern(
        ("stock", "availability"), r"^(?:\d+ |not )?(?:in stock|out of stock|sold out)\b.*"
    ),
    _FactPattern(("release date", "released", "first released")),
    _FactPattern(("product code", "sku", "upc")),
)
_FACTS_BY_LABEL = {label: pattern for pattern in _COMMON_FACTS for label in pattern.labels}


def report_fact(loop: AgentLoop, goal: ReportGoal) -> None:
    """Print a fact in the page's own words. The model is asked only if code cannot find it."""

    def find(page: VisiblePage) -> str | None:
        return _find_fact(page, goal.fact)

    def validate(action: BrowserAction) -> BrowserAction:
        if action.verb != "done" or not action.text.strip():
            raise Setback("The goal asks for an answer, and for no action.")
        if not loop.page.contains_text(clean(action.text)):
            raise Setback(f"The page does not give that as the {goal.fact}.")
        return action

    if find(loop.page) or loop.wait_for(find):
        loop.report(f"{goal.fact}: {find(loop.page)}")
        return
    prompt = TurnPrompt(f"report the {goal.fact}", "done", page_text=_excerpt(loop, goal.fact))
    answer = loop.run_turns(goal, lambda: prompt, validate=validate)
    loop.report(f"{goal.fact}, in the model's reading: {clean(answer.text)}")


def run_freeform(loop: AgentLoop, goal: FreeformGoal) -> None:
    """Let the model choose any actions, until it gives its answer."""

    def make_prompt() -> TurnPrompt:
        candidates = select_candidates(loop.page, loop.page.elements, goal.text)
        return TurnPrompt(goal.text, None, candidates, _excerpt(loop, goal.text))

    answer = loop.run_turns(goal, make_prompt, is_final=lambda action: action.verb == "done")
    loop.report(f"answer: {clean(answer.text)}")


def _excerpt(loop: AgentLoop, topic: str) -> str:
    return select_excerpt(loop.page, topic, loop.settings.context_tokens // 4)


def _find_fact(page: VisiblePage, fact: str) -> str | None:
    pattern = _FACTS_BY_LABEL.get(fact, _FactPattern((fact,)))
    if value := _find_labelled_value(page, pattern.labels):
        return value
    if pattern.unlabelled:
        for text in page.body[1:]:
            if match := re.search(pattern.unlabelled, text, re.IGNORECASE):
                return match[0]
    if fact in ("title", "name") and page.heading:
        return page.heading
    return None


def _find_labelled_value(page: VisiblePage, labels: tuple[str, ...]) -> str | None:
    """The text after one of the labels, on the same line or the next."""
    label = rf"(?:{'|'.join(map(re.escape, labels))})(?: \([^)]*\))?"
    label_and_value = re.compile(rf"{label}(?: ?: ?| ?(?=[\d£$€¥₹]))(.+)", re.IGNORECASE)
    label_alone = re.compile(rf"{label} ?:?", re.IGNORECASE)
    # From the heading on comes first: above it are the basket and other people's figures.
    lines = page.lines[page.heading_index :] + page.lines[: page.heading_index]
    for line, next_line in zip_longest(lines, lines[1:]):
        if match := label_and_value.fullmatch(line.text):
            return match[1]
        # A link or a column's header is followed by another one, unless that is a counter.
        is_before_value = next_line and (not line.is_label or next_line.text[0].isdigit())
        if is_before_value and label_alone.fullmatch(line.text):
            return next_line.text
    return None
