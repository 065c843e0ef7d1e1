"""Opens what a goal names: through a list's pages, past a banner, and back from a wrong link."""

import re
from collections.abc import Callable

from stillframe.agent import checking, seeing
from stillframe.agent.actions import Action
from stillframe.agent.choosing import Question
from stillframe.agent.errors import Setback
from stillframe.agent.loop import Loop
from stillframe.agent.names import is_named
from stillframe.agent.page import Page
from stillframe.agent.task import Open

_NEXT = re.compile(r"(?i)\W*(?:next|older)(?: page| posts)?\W*")
_MOST_PAGES = 5


def open_named(loop: Loop, goal: Open) -> None:
    if checking.is_at(loop.page, goal.name):
        loop.say(f'already at "{loop.page.heading}"')
        return
    visited: set[str] = set()
    origin = loop.page

    def is_here(page: Page) -> bool:
        return any(is_named(element.name, goal.name) for element in page.elements)

    def ask() -> Question:
        nonlocal origin
        if not is_here(loop.page) and not _turn_pages(loop, goal, is_here, visited):
            loop.wait_for(is_here)
        origin = loop.page
        visited.add(origin.url)
        controls = (element for element in origin.elements if not element.is_field)
        offered = seeing.candidates(origin, controls, goal.name, visited)
        return Question(f'open "{goal.name}"', "click", offered)

    def ends(action: Action) -> bool:
        if checking.is_at(loop.page, goal.name, action.element):
            return True
        has_left = loop.page.url != origin.url
        has_dismissed = not has_left and action.element and not loop.page.find(action.element)
        if has_dismissed or not is_here(origin):  # The click may be a step on the way.
            return False
        if has_left:
            loop.load(origin.url)
        raise Setback(f'To {action} did not lead to "{goal.name}".')

    loop.pursue(goal, ask, ends, _only_actions)


def _turn_pages(loop: Loop, goal: Open, is_here: Callable[[Page], bool], seen: set[str]) -> bool:
    """Follow "Next" through a list, and return to its start if the goal is not in it."""
    start = loop.page.url
    for _ in range(_MOST_PAGES):
        links = (it for it in loop.page.elements if it.url and _NEXT.fullmatch(it.name))
        if not (link := next((it for it in links if it.url not in seen), None)):
            break
        seen.add(link.url or "")
        loop.do(Action("click", element=link), goal)
        if is_here(loop.page):
            return True
    if loop.page.url != start:
        loop.load(start)
    return False


def _only_actions(action: Action) -> Action:
    if action.verb == "done":
        raise Setback("The goal is not reached yet.")
    return action
