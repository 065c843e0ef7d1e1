"""Never sends twice, and never sends a draft. This holds with the guard off too."""

import re

from stillframe.agent.actions import Action
from stillframe.agent.errors import Refused
from stillframe.agent.guarding import risk_of
from stillframe.agent.names import is_named, words
from stillframe.agent.page import Page
from stillframe.agent.task import Goal, Open

_OPENS_EDITOR = re.compile(r"(?i)reply(?: all)?|forward|(?:add (?:a )?)?comment|new post")


class Outbox:
    def __init__(self, is_draft: bool) -> None:
        self._is_draft = is_draft
        self._typed: dict[str, str] = {}
        self._done: set[tuple[str, ...]] = set()
        self.unsent: Action | None = None
        """What was last typed, until it is sent."""

    def has_text_on(self, page: Page) -> bool:
        """Whether what was typed still waits there. A draft does, even behind its preview."""
        if not self.unsent or not self.unsent.element:
            return False
        field = page.find(self.unsent.element)
        return self._is_draft or bool(field and field.value)

    def admit(self, action: Action, page: Page, goal: Goal) -> None:
        """Refuse an action, or else count it as done: what may have been sent counts as sent."""
        element, risk = action.element, risk_of(action)
        is_asked_for = isinstance(goal, Open) and element and is_named(element.name, goal.name)
        # A send button can be called anything, so beside typed text no control is trusted.
        is_suspect = self.has_text_on(page) and not is_asked_for and _runs_code(action)
        if self._is_draft and (is_suspect or (risk == "send" and not self._begins_draft(action))):
            raise Refused(action, "draft", "the task asks only for a draft")
        if risk or is_suspect:
            # Enter and the Send button are two ways to send one message.
            way = "" if risk == "send" else str(action)
            if (key := (way, *self._typed.values())) in self._done:
                raise Refused(action, "twice", "that was done once already")
            self._done.add(key)
        if risk and not self._is_draft:
            self.unsent = None
        elif action.verb == "type" and element and not element.is_search:
            self._typed[element.name] = " ".join(words(action.text)) or action.text
            self.unsent = action

    def forget(self) -> None:
        """The task itself asks for a new message, even if it has the same words."""
        self._done.clear()

    def _begins_draft(self, action: Action) -> bool:
        name = action.element.name if action.element and action.verb == "click" else ""
        return not self._typed and bool(_OPENS_EDITOR.fullmatch(name))


def _runs_code(action: Action) -> bool:
    if action.verb != "click" or not (element := action.element):
        return action.verb == "script"
    return element.role in ("button", "link", "menuitem") and not element.leads_away
