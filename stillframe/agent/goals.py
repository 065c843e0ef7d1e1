"""How each kind of goal is reached: what the model is asked, and what code does by itself."""

from stillframe.agent import checking, forms, seeing
from stillframe.agent.actions import Action
from stillframe.agent.choosing import Question
from stillframe.agent.errors import Setback
from stillframe.agent.facts import read_fact
from stillframe.agent.loop import Loop
from stillframe.agent.opening import open_named
from stillframe.agent.page import Page, clean
from stillframe.agent.relaying import relay, reset
from stillframe.agent.task import Free, Goal, Open, Relay, Report, Reset, Search, Send, Type, Visit


def reach(goal: Goal, loops: list[Loop]) -> None:
    """Only a relay has more than one tab."""
    loop = loops[0]
    match goal:
        case Visit(url):
            loop.load(url)
        case Open():
            open_named(loop, goal)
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


def _report(loop: Loop, goal: Report) -> None:
    def read(page: Page) -> str | None:
        return read_fact(page, goal.fact)

    def vet(action: Action) -> Action:
        if action.verb != "done" or not action.text.strip():
            raise Setback("The goal asks for an answer, and for no action.")
        if not checking.is_on(loop.page, clean(action.text)):
            raise Setback(f"The page does not give that as the {goal.fact}.")
        return action

    if read(loop.page) or loop.wait_for(read):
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
