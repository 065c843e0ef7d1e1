"""Checking: whether an action had its effect, and what may be tried again."""

import re

from stillframe.agent.actions import Action
from stillframe.agent.guarding import risk_of
from stillframe.agent.names import is_named, words
from stillframe.agent.page import Element, Page, clean

_LOADING = re.compile(r"(?i)(?:loading|searching|please wait)(?: \w+)?\W*")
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
    """An editor makes paragraphs of lines, a mask adds marks, and a password field shows dots."""
    if field.is_secret and not field.value.strip("•"):
        return len(field.value) == len(text)
    added = {" "} | ({*"()-/"} - {*text})
    return [c for c in field.value if c not in added] == [c for c in clean(text) if c != " "]


def may_repeat(action: Action) -> bool:
    """Typing replaces and a link only leads. A button that seemed to do nothing may have."""
    if not action.element:
        return action.verb == "navigate"
    is_link = action.element.leads_away and not risk_of(action)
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


def is_loading(page: Page) -> bool:
    return page.is_busy or any(_LOADING.fullmatch(line.text) for line in page.lines)


def is_working(page: Page) -> bool:
    """Whether a chat says that its reply is not whole yet."""
    return page.is_busy or any(it.role == "button" and _STOP.match(it.name) for it in page.elements)
