"""Carries a conversation between two chat sites, and knows nothing of either."""

import re

from stillframe.agent import checking, forms
from stillframe.agent.errors import AgentError
from stillframe.agent.loop import Loop
from stillframe.agent.page import Page
from stillframe.agent.replies import reply_in
from stillframe.agent.task import Relay, Reset

_QUIET_SECONDS = 1.5
_MOST_LOOKS = 120
_RESET = re.compile(
    r"(?i)\b(?:new (?:chat|conversation|thread)|start (?:over|again)|reset|clear)\b"
)


def relay(loops: list[Loop], goal: Relay) -> None:
    text = goal.text
    for hop in range(goal.hops):
        loop = loops[hop % len(loops)]
        if hop:  # The other chat has had the agent's attention.
            loop.look()
        forms.fill(loop, goal, text, "message")
        before = loop.page
        forms.send(loop, goal)
        text = _settled_reply(loop, before, text)
        loop.say(f"reply: {text}")
        loop.last_reply = text


def reset(loop: Loop, goal: Reset) -> None:
    controls = [element for element in loop.look().elements if not element.is_field]
    if not (fitting := [element for element in controls if _RESET.search(element.name)]):
        raise AgentError(f'The page "{loop.page.heading}" has no way to start a new chat.')
    forms.click_one(loop, goal, "start a new chat", fitting, controls)

    def is_empty(page: Page) -> bool:
        return not (loop.last_reply and checking.is_on(page, loop.last_reply))

    if not is_empty(loop.page) and not loop.watch(is_empty):
        raise AgentError("The last reply is still there, so the chat was not reset.")


def _settled_reply(loop: Loop, before: Page, sent: str) -> str:
    """A reply has settled when it is the same after a pause, and the page shows no work."""
    readings = [""]

    def has_settled(page: Page) -> bool:
        readings.append(reply_in(page, before, sent))
        return readings[-1] == readings[-2] != "" and not checking.is_working(page)

    if not loop.watch(has_settled, [_QUIET_SECONDS] * _MOST_LOOKS):
        how = "did not settle" if readings[-1] else "did not come"
        raise AgentError(f"The reply {how}. The message is not sent a second time.")
    return readings[-1]
