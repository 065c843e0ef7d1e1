"""Filling a field and sending it. Code holds the text, so the model only picks where it goes."""

from collections.abc import Callable, Sequence

from stillframe.agent import checking, seeing
from stillframe.agent.actions import Action
from stillframe.agent.choosing import Question
from stillframe.agent.errors import AgentError, Setback
from stillframe.agent.guarding import risk_of
from stillframe.agent.loop import Loop
from stillframe.agent.names import words
from stillframe.agent.page import Element, Page
from stillframe.agent.task import Goal

_DELIVERY_PAUSES = (0.2, 0.5, 1, 2, 4)


def fill(loop: Loop, goal: Goal, text: str, name: str) -> Element:
    """Type into the field that a name describes, and return that field."""

    def fields(page: Page) -> list[Element]:
        return [element for element in page.elements if element.is_field]

    def fitting(page: Page) -> list[Element]:
        # "Last name" is not "First name", though they share a word.
        shared = {it: len({*words(it.name)} & {*words(name)}) for it in fields(page)}
        named = [it for it, count in shared.items() if count == max(1, *shared.values())]
        return named or [it for it in fields(page) if it.is_search == (name == "search")]

    def ask() -> Question:
        offered = seeing.candidates(loop.page, fields(loop.page), name)
        return Question(f'type into the "{name}" field', "type", offered)

    if not fitting(loop.page) and not loop.watch(fitting):
        raise AgentError(f'The page "{loop.page.heading}" has no field for "{name}".')
    vet = among(lambda: fitting(loop.page), "type", f'the field for "{name}"')
    typed = loop.pursue(goal, ask, lambda _: True, lambda it: vet(it)._replace(text=text))
    field = typed.element and loop.page.find(typed.element)
    assert field  # The check of its text has just found it.
    return field


def send(loop: Loop, goal: Goal) -> None:
    """Send what was last typed, once, and see that it has left its field."""
    if not (typed := loop.outbox.unsent) or not typed.element:
        raise AgentError('Nothing was typed, so there is nothing to send. Write: send "…"')
    chosen = typed.element
    if not (field := loop.page.find(chosen)):
        raise AgentError(f"The {chosen} is no longer there.")
    at = loop.page.elements.index(field)
    nearest_first = loop.page.elements[at:] + loop.page.elements[:at]
    buttons = [it for it in nearest_first if it.role == "button" and not it.is_disabled]
    # "Share" or "Reply" above the field belongs to another message.
    below = [it for it in loop.page.elements[at:] if risk_of(Action("click", element=it)) == "send"]
    senders = [it for it in buttons if it in below or words(it.name) == ["send"]]
    senders = [it for it in senders if "share" not in words(it.name)]
    loop.outbox.forget()
    if senders:
        click_one(loop, goal, "send the message", senders, buttons)
    else:
        loop.do(Action("press", element=field), goal)

    def has_left(page: Page) -> bool:
        now = page.find(chosen)
        return not (now and checking.holds(now, typed.text))

    if not has_left(loop.page) and not loop.watch(has_left, _DELIVERY_PAUSES):
        raise AgentError(f"The text is still in the {chosen}. It is not sent a second time.")


def click_one(
    loop: Loop, goal: Goal, purpose: str, fitting: Sequence[Element], others: Sequence[Element]
) -> None:
    """Have the model pick the control for a purpose, and click it if it is one that fits."""
    offered = seeing.candidates(loop.page, [*fitting, *others], fitting[0].name)
    question = Question(purpose, "click", offered)
    vet = among(lambda: fitting, "click", f"the way to {purpose}")
    loop.pursue(goal, lambda: question, lambda _: True, vet)


def among(
    fitting: Callable[[], Sequence[Element]], verb: str, what: str
) -> Callable[[Action], Action]:
    """A wrong link can be undone. Text in the wrong field, or a wrong button, often cannot."""

    def vet(action: Action) -> Action:
        if action.verb != verb or action.element not in fitting():
            raise Setback(f"The {action.element or 'answer'} is not {what}.")
        return action

    return vet
