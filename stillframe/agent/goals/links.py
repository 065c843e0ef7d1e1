"""Opens what a goal names: through a list's pages, past a banner, and back from a wrong link."""

import re

from stillframe.agent.actions import BrowserAction
from stillframe.agent.errors import Setback
from stillframe.agent.loop import AgentLoop
from stillframe.agent.model.prompt import TurnPrompt
from stillframe.agent.page import PageElement, VisiblePage
from stillframe.agent.page.selection import select_candidates
from stillframe.agent.task import OpenGoal
from stillframe.agent.text import matches_name, split_words

_NEXT_PAGE = re.compile(r"(?i)\W*(?:next|older)(?: page| posts)?\W*")
_MAX_PAGES = 5


def open_by_name(loop: AgentLoop, goal: OpenGoal) -> None:
    if _has_heading(loop.page, goal.name):
        loop.report(f'already at "{loop.page.heading}"')
        return
    search = _LinkSearch(loop, goal)
    loop.run_turns(goal, search.make_prompt, validate=_reject_answers, is_final=search.has_arrived)


class _LinkSearch:
    """The state of one OpenGoal between the model's turns."""

    def __init__(self, loop: AgentLoop, goal: OpenGoal) -> None:
        self._loop = loop
        self._goal = goal
        self._visited: set[str] = set()
        self._origin = loop.page
        """The page that the model was last shown."""

    def make_prompt(self) -> TurnPrompt:
        loop, name = self._loop, self._goal.name
        if not self._has_target(loop.page) and not self._paginate():
            loop.wait_for(self._has_target)
        self._origin = loop.page
        self._visited.add(loop.page.url)
        candidates = select_candidates(loop.page, loop.page.clickables, name, self._visited)
        return TurnPrompt(f'open "{name}"', "click", candidates)

    def has_arrived(self, action: BrowserAction) -> bool:
        """Whether the action reached the goal. After a wrong link, go back and raise a Setback."""
        page, name, clicked = self._loop.page, self._goal.name, action.element
        if _has_heading(page, name) or (clicked and matches_name(clicked.name, name)):
            return True
        has_navigated = page.url != self._origin.url
        has_dismissed_banner = not has_navigated and clicked and not page.find(clicked)
        if has_dismissed_banner or not self._has_target(self._origin):
            return False  # The click may be a step on the way.
        if has_navigated:
            self._loop.load(self._origin.url)
        raise Setback(f'To {action} did not lead to "{name}".')

    def _has_target(self, page: VisiblePage) -> bool:
        return any(matches_name(element.name, self._goal.name) for element in page.elements)

    def _paginate(self) -> bool:
        """Follow "Next" through a list, and return to its start if the target is not in it."""
        loop = self._loop
        start_url = loop.page.url
        for _ in range(_MAX_PAGES):
            link = self._take_next_link()
            if not link:
                break
            loop.act(BrowserAction("click", element=link), self._goal)
            if self._has_target(loop.page):
                return True
        if loop.page.url != start_url:
            loop.load(start_url)
        return False

    def _take_next_link(self) -> PageElement | None:
        """The first "Next" link to a page that was not visited, which now counts as visited."""
        for link in self._loop.page.elements:
            if link.url and link.url not in self._visited and _NEXT_PAGE.fullmatch(link.name):
                self._visited.add(link.url)
                return link
        return None


def _has_heading(page: VisiblePage, name: str) -> bool:
    return split_words(page.heading) == split_words(name)


def _reject_answers(action: BrowserAction) -> BrowserAction:
    if action.verb == "done":
        raise Setback("The goal is not reached yet.")
    return action
