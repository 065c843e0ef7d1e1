"""Checking: whether an action had its effect, and what may be tried again."""

import re

from stillframe.agent.actions import Action
from stillframe.agent.errors import Refused
from stillframe.agent.guarding import risk_of
from stillframe.agent.names import is_named, words
from stillframe.agent.page import Element, Page, clean
from stillframe.agent.task import Goal, Open

_STOP = re.compile(r"(?i)stop\b|cancel (?:the )?(?:reply|response)")


def took_effect(action: Action, before: Page, after: Page) -> bool:
    element = action.element
    if action.verb == "type":
        now = after.find(element) if element else None
        return now is not None and holds(now, action.text)
    if action.verb == "script" or (element and element.is_field and action.verb == "click"):
        return True
    return after != before or (action.verb == "navigate" and after.url == action.text)


def holds(field: Element, text: str) -> bool:
    """An editor may turn a line break into paragraphs, and a password field shows dots."""
    if field.is_secret and not field.value.strip("•"):
        return len(field.value) == len(text)
    return field.value.replace(" ", "") == clean(text).replace(" ", "")


def may_repeat(action: Action) -> bool:
    """Typing replaces and a link only leads. A button that seemed to do nothing may have."""
    if not action.element:
        return action.verb == "navigate"
    is_link = bool(action.element.url) and not risk_of(action)
    return action.verb == "type" or (action.verb == "click" and is_link)


def is_still_seen(action: Action, seen: Page, now: Page) -> bool:
    """Whether the rest of a turn would happen on the page that the model was shown."""
    if now.url != seen.url or action.verb in ("navigate", "script"):
        return False
    same_elements = [*map(str, now.elements)] == [*map(str, seen.elements)]
    return action.verb == "type" or (same_elements and now.lines == seen.lines)


def is_at(page: Page, name: str, clicked: Element | None = None) -> bool:
    return words(page.heading) == words(name) or bool(clicked and is_named(clicked.name, name))


def is_on(page: Page, text: str) -> bool:
    return "".join(text.split()) in "".join(line.text for line in page.lines).replace(" ", "")


def is_working(page: Page) -> bool:
    """Whether a chat says that its reply is not whole yet."""
    return page.is_busy or any(it.role == "button" and _STOP.match(it.name) for it in page.elements)


class Outbox:
    """Never sends twice, and never sends a draft. This holds with the guard off too."""

    def __init__(self, is_draft: bool) -> None:
        self._is_draft = is_draft
        self._typed: dict[str, str] = {}
        self._done: set[tuple[str, ...]] = set()
        self.unsent: Action | None = None
        """What was last typed, until it is sent."""

    def permit(self, action: Action, goal: Goal) -> None:
        element, risk = action.element, risk_of(action)
        if self._is_draft and element and action.verb != "type":
            # A send button can be called anything, so beside a draft no button is trusted.
            is_asked_for = isinstance(goal, Open) and is_named(element.name, goal.name)
            is_suspect = self.unsent and element.role == "button" and not is_asked_for
            if risk == "send" or is_suspect:
                raise Refused(action, "draft", "the task asks only for a draft")
        if risk and self._key(action) in self._done:
            raise Refused(action, "twice", "that was done once already")

    def add(self, action: Action) -> None:
        """Call it before acting: what may have been sent counts as sent."""
        if action.verb == "type" and action.element and not action.element.is_search:
            self._typed[action.element.name] = action.text
            self.unsent = action
        elif risk_of(action):
            self._done.add(self._key(action))
            self.unsent = None

    def forget(self) -> None:
        """The task itself asks for a new message, even if it has the same words."""
        self._done.clear()

    def _key(self, action: Action) -> tuple[str, ...]:
        # Enter and the Send button are two ways to send one message.
        risk = risk_of(action) or ""
        button = "" if risk == "send" else str(action.element)
        return risk, button, *self._typed.values()
