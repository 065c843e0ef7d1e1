"""The agent's actions: what they are, how each becomes real input, and whether it worked."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from stillframe.agent.browsers.base import Tab
from stillframe.agent.errors import CommandInterrupted, Setback, StalePage
from stillframe.agent.page import PageElement, VisiblePage
from stillframe.agent.text import clean

MAX_ACTIONS_PER_TURN = 5


class Verb(NamedTuple):
    """A kind of action: the arguments that a model gives it, and how messages word it."""

    arguments: tuple[str, ...]
    infinitive: str
    past_tense: str


VERBS = {
    "click": Verb(("target",), "click {target}", "clicked {target}"),
    "type": Verb(("target", "text"), "type {text} into {target}", "typed {text} into {target}"),
    "press": Verb(("target",), "press Enter in {target}", "pressed Enter in {target}"),
    "navigate": Verb(("url",), "go to {text}", "went to {text}"),
    "script": Verb(("code",), "run the script {text}", "ran the script {text}"),
    "done": Verb(("text",), "answer {text}", "answered {text}"),
}

# Scrolls to an element, and says whether a click on its middle would reach it. A link that would
# open a new tab is kept in the agent's own.
_SCROLL_AND_HIT_TEST = """function () {
  if (!this.isConnected) return 'gone'
  if (this.target == '_blank') this.setAttribute('target', '_top')
  this.scrollIntoView({block: 'center', inline: 'center', behavior: 'instant'})
  const box = this.getClientRects()[0], root = this.getRootNode()
  if (!box) return 'gone'
  const hit = root.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)
  const isSlotted = root.host && hit != root.host && root.host.contains(hit)
  const isLabel = hit?.closest('label')?.control == this
  return this.contains(hit) || isSlotted || isLabel ? 'clear' : 'covered'
}"""
_SELECT_ALL_IF_FOCUSED = """function () {
  const focus = this.getRootNode().activeElement
  if (!this.contains(focus) && !(focus?.isContentEditable && focus.contains(this))) return false
  if (this.select) this.select()
  else getSelection().selectAllChildren(this)
  return true
}"""


class BrowserAction(NamedTuple):
    """One thing to do in a tab, or the final answer."""

    verb: str
    target: str = ""
    """The element's name, as the model wrote it."""
    text: str = ""
    """The text, the URL or the code."""
    element: PageElement | None = None
    """The element that `target` was resolved to."""

    def __str__(self) -> str:
        return self._format(VERBS[self.verb].infinitive)

    @property
    def past_tense(self) -> str:
        return self._format(VERBS[self.verb].past_tense)

    def _format(self, template: str) -> str:
        is_secret = self.element and self.element.is_secret
        text = "a secret" if is_secret else f'"{clean(self.text)}"'
        return template.format(text=text, target=self.element or f'"{self.target}"')


def perform(
    tab: Tab, action: BrowserAction, *, key_by_key: bool, allow_side_effects: bool
) -> str | None:
    """Send an action's input to the tab. Returns a script's result, as JSON.

    Raises StalePage only before anything irreversible was done.
    """
    if element := action.element:
        _click(tab, element)
        if action.verb == "type":
            _type(tab, element, action.text, key_by_key)
        elif action.verb == "press":
            _select_all(tab, element)
            with _irreversible():
                tab.press(element.handle, "Enter")
    elif action.verb == "navigate":
        tab.navigate(action.text)
    else:
        evaluate = tab.evaluate if allow_side_effects else tab.evaluate_without_side_effects
        return json.dumps(evaluate(action.text), ensure_ascii=False)
    return None


def took_effect(action: BrowserAction, before: VisiblePage, after: VisiblePage) -> bool:
    element = action.element
    if action.verb == "type":
        field = after.find(element) if element else None
        return field is not None and field.holds(action.text)
    if action.verb == "script" or (element and element.is_field and action.verb == "click"):
        return True
    return after != before or (action.verb == "navigate" and after.url == action.text)


def _click(tab: Tab, element: PageElement) -> None:
    match tab.call_on(element.handle, _SCROLL_AND_HIT_TEST):
        case "gone":
            raise StalePage(f"The {element} is no longer on the page.")
        case "covered":  # The click would land on something that nobody chose.
            raise Setback(f"Something else covers the {element}.")
    with _irreversible():
        tab.click(element.handle)


def _type(tab: Tab, field: PageElement, text: str, key_by_key: bool) -> None:
    _select_all(tab, field)
    if not key_by_key:
        tab.insert(field.handle, text)
        return
    for character in text:
        if character.isprintable():
            tab.press(field.handle, character)
        else:  # The key for a new line sends a chat's message, and Tab leaves the field.
            tab.insert(field.handle, character)


def _select_all(tab: Tab, field: PageElement) -> None:
    """Select a field's text, so that typing replaces it. The field must have the focus."""
    if not tab.call_on(field.handle, _SELECT_ALL_IF_FOCUSED):
        raise Setback(f"The {field} did not take the focus.")


@contextmanager
def _irreversible() -> Iterator[None]:
    """A browser may refuse the end of a gesture because its start has already left the page."""
    try:
        yield
    except StalePage as error:
        raise CommandInterrupted(str(error)) from None
