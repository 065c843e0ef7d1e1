"""How each kind of goal is reached: what the model is asked, and what code does by itself."""

import re
from collections.abc import Callable

from stillframe.agent import checking, forms, seeing
from stillframe.agent.actions import Action
from stillframe.agent.choosing import Question
from stillframe.agent.errors import Setback
from stillframe.agent.facts import read_fact
from stillframe.agent.loop import Loop
from stillframe.agent.names import is_named
from stillframe.agent.page import Page, clean
from stillframe.agent.relaying import relay, reset
from stillframe.agent.task import Free, Goal, Open, Relay, Report, Reset, Search, Send, Type, Visit

_NEXT = re.compile(r"(?i)\W*(?:next|older)(?: page| posts)?\W*")
_MOST_PAGES = 5
_LATE_CONTENT_PAUSES = (0.3, 1)


def reach(goal: Goal, loops: list[Loop]) -> None:
    """Only a relay has more than one tab."""
    loop = loops[0]
    match goal:
        case Visit(url):
            loop.load(url)
        case Open():
            _open(loop, goal)
        case Type(text, field):
            forms.fill(loop, goal, text, field)
        case Search(text):
            field_used = forms.fill(loop, goal, text, "search")
            loop.do(Action("press", element=field_used), goal)
        case Send():
            forms.send(loop, goal)
        case Report():
            _report(loop, goal)
        case Relay():
            relay(loops, goal)
        case Reset():
            for each in loops:
                reset(each, goal)
        case Free():
            _leave_to_model(loop, goal)


def _open(loop: Loop, goal: Open) -> None:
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
            loop.watch(is_here, _LATE_CONTENT_PAUSES)
        origin = loop.page
        visited.add(origin.url)
        controls = (element for element in origin.elements if not element.is_field)
        offered = seeing.candidates(origin, controls, goal.name, visited)
        return Question(f'open "{goal.name}"', "click", offered)

    def ends(action: Action) -> bool:
        if checking.is_at(loop.page, goal.name, action.element):
            return True
        if is_here(origin):  # Otherwise the click may be a step on the way.
            if loop.page.url != origin.url:
                loop.load(origin.url)
            raise Setback(f'To {action} did not lead to "{goal.name}".')
        return False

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


def _report(loop: Loop, goal: Report) -> None:
    def read(page: Page) -> str | None:
        return read_fact(page, goal.fact)

    def vet(action: Action) -> Action:
        if action.verb != "done" or not action.text.strip():
            raise Setback("The goal asks for an answer, and for no action.")
        if not checking.is_on(loop.page, clean(action.text)):
            raise Setback(f"The page does not give that as the {goal.fact}.")
        return action

    if read(loop.page) or loop.watch(read, _LATE_CONTENT_PAUSES):
        loop.say(f"{goal.fact}: {read(loop.page)}")
        return
    question = Question(f"report the {goal.fact}", "done", text=_text(loop, goal.fact))
    answer = loop.pursue(goal, lambda: question, lambda _: True, vet)
    loop.say(f"{goal.fact}, in the model's reading: {clean(answer.text)}")


def _leave_to_model(loop: Loop, goal: Free) -> None:
    def ask() -> Question:
        offered = seeing.candidates(loop.page, loop.page.elements, goal.text)
        return Question(goal.text, None, offered, _text(loop, goal.text))

    answer = loop.pursue(goal, ask, lambda action: action.verb == "done")
    loop.say(f"answer: {clean(answer.text)}")


def _text(loop: Loop, wanted: str) -> str:
    return seeing.excerpt(loop.page, wanted, loop.settings.context // 4)
