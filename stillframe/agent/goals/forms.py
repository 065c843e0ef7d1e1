"""Fills a field and sends it. Code holds the text, so the model only picks where it goes.

The model's choice is validated first. A wrong link can be undone, but text in the wrong field, or
a wrong button, often cannot.
"""

from collections.abc import Sequence

from stillframe.agent.actions import BrowserAction
from stillframe.agent.errors import AgentError, Setback
from stillframe.agent.guard import classify_risk
from stillframe.agent.loop import AgentLoop
from stillframe.agent.model.prompt import TurnPrompt
from stillframe.agent.page import PageElement, VisiblePage
from stillframe.agent.page.selection import select_candidates
from stillframe.agent.task import Goal, SearchGoal
from stillframe.agent.text import split_words

_DELIVERY_PAUSES = (0.2, 0.5, 1, 2, 4)


def fill_field(loop: AgentLoop, goal: Goal, text: str, name: str) -> PageElement:
    """Type into the field that a name describes, and return that field."""

    def has_field(page: VisiblePage) -> bool:
        return bool(_find_fields(page, name))

    def make_prompt() -> TurnPrompt:
        candidates = select_candidates(loop.page, loop.page.fields, name)
        return TurnPrompt(f'type into the "{name}" field', "type", candidates)

    def validate(action: BrowserAction) -> BrowserAction:
        _require_choice(action, "type", _find_fields(loop.page, name), f'the field for "{name}"')
        return action._replace(text=text)

    if not has_field(loop.page) and not loop.poll(has_field):
        raise AgentError(f'The page "{loop.page.heading}" has no field for "{name}".')
    action = loop.run_turns(goal, make_prompt, validate=validate)
    field = action.element and loop.page.find(action.element)
    assert field  # The check of its text has just found it.
    return field


def search(loop: AgentLoop, goal: SearchGoal) -> None:
    field = fill_field(loop, goal, goal.text, "search")
    loop.act(BrowserAction("press", element=field), goal)


def send_message(loop: AgentLoop, goal: Goal) -> None:
    """Send what was last typed, once, and check that it has left its field."""
    unsent = loop.outbox.unsent
    if not unsent or not unsent.element:
        raise AgentError('Nothing was typed, so there is nothing to send. Write: send "…"')
    typed_field = unsent.element
    field = loop.page.find(typed_field)
    if not field:
        raise AgentError(f"The {typed_field} is no longer there.")
    loop.outbox.allow_resend()
    send_buttons, all_buttons = _find_buttons(loop.page, field)
    if send_buttons:
        click_one_of(loop, goal, "send the message", send_buttons, all_buttons)
    else:
        loop.act(BrowserAction("press", element=field), goal)

    def is_sent(page: VisiblePage) -> bool:
        current = page.find(typed_field)
        return not (current and current.holds(unsent.text))

    if not is_sent(loop.page) and not loop.poll(is_sent, _DELIVERY_PAUSES):
        raise AgentError(f"The text is still in the {typed_field}. It is not sent a second time.")


def click_one_of(
    loop: AgentLoop,
    goal: Goal,
    purpose: str,
    acceptable: Sequence[PageElement],
    others: Sequence[PageElement],
) -> None:
    """Have the model pick the control for a purpose, and click it if it is an acceptable one."""

    def validate(action: BrowserAction) -> BrowserAction:
        _require_choice(action, "click", acceptable, f"the way to {purpose}")
        return action

    candidates = select_candidates(loop.page, [*acceptable, *others], acceptable[0].name)
    loop.run_turns(goal, lambda: TurnPrompt(purpose, "click", candidates), validate=validate)


def _require_choice(
    action: BrowserAction, verb: str, acceptable: Sequence[PageElement], description: str
) -> None:
    if action.verb != verb or action.element not in acceptable:
        raise Setback(f"The {action.element or 'answer'} is not {description}.")


def _find_fields(page: VisiblePage, name: str) -> list[PageElement]:
    """The fields that share the most words with a name: "Last name" is not "First name"."""
    words = set(split_words(name))
    shared = {field: len(words.intersection(split_words(field.name))) for field in page.fields}
    if best := max(shared.values(), default=0):
        return [field for field, count in shared.items() if count == best]
    return [field for field in page.fields if field.is_search == (name == "search")]


def _find_buttons(
    page: VisiblePage, field: PageElement
) -> tuple[list[PageElement], list[PageElement]]:
    """The buttons that could send a field, and all enabled buttons. Those below it come first."""
    index = page.elements.index(field)
    above, below = page.elements[:index], page.elements[index:]

    def could_send(button: PageElement) -> bool:
        words = split_words(button.name)
        if words == ["send"]:
            return True
        # "Share" or "Reply" above the field belongs to another message.
        risk = classify_risk(BrowserAction("click", element=button))
        return risk == "send" and button in below and "share" not in words

    buttons = [
        element for element in below + above if element.role == "button" and not element.is_disabled
    ]
    return list(filter(could_send, buttons)), buttons
