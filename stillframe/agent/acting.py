"""Acting: an action becomes real mouse and keyboard input. Nothing here judges it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from stillframe.agent.actions import Action
from stillframe.agent.browsers import Tab
from stillframe.agent.errors import Interrupted, Setback, Stale
from stillframe.agent.page import Element

# A link that would open a new tab is kept in the agent's own.
_AIM = """function () {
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
_SELECT_ALL = """function () {
  const focus = this.getRootNode().activeElement
  if (!this.contains(focus) && !(focus?.isContentEditable && focus.contains(this))) return false
  if (this.select) this.select()
  else getSelection().selectAllChildren(this)
  return true
}"""


def perform(tab: Tab, action: Action, *, by_keys: bool, may_use_network: bool) -> str | None:
    """Returns what a script gave. Raises Stale only before anything was done that counts."""
    if element := action.element:
        _click(tab, element)
        if action.verb == "type":
            _type(tab, element, action.text, by_keys)
        elif action.verb == "press":
            _require_focus(tab, element)
            with _past_recall():
                tab.press(element.handle, "Enter")
    elif action.verb == "navigate":
        tab.navigate(action.text)
    else:
        evaluate = tab.evaluate if may_use_network else tab.evaluate_harmlessly
        return json.dumps(evaluate(action.text), ensure_ascii=False)
    return None


def _click(tab: Tab, element: Element) -> None:
    match tab.call_on(element.handle, _AIM):
        case "gone":
            raise Stale(f"The {element} is no longer on the page.")
        case "covered":  # The click would land on something that nobody chose.
            raise Setback(f"Something else covers the {element}.")
    with _past_recall():
        tab.click(element.handle)


def _type(tab: Tab, field: Element, text: str, by_keys: bool) -> None:
    _require_focus(tab, field)
    if not by_keys:
        tab.insert(field.handle, text)
        return
    for character in text:
        # The key for a new line sends a chat's message, and Tab leaves the field.
        (tab.press if character.isprintable() else tab.insert)(field.handle, character)


def _require_focus(tab: Tab, field: Element) -> None:
    if not tab.call_on(field.handle, _SELECT_ALL):
        raise Setback(f"The {field} did not take the focus.")


@contextmanager
def _past_recall() -> Iterator[None]:
    """A browser may refuse the end of a gesture because its start has already left the page."""
    try:
        yield
    except Stale as error:
        raise Interrupted(str(error)) from None
