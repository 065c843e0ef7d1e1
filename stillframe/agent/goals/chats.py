"""Relays a conversation between two chat sites.

It has no selector for either. A reply is read from how the page has changed.
"""

import re
from collections import Counter
from itertools import dropwhile

from stillframe.agent.errors import AgentError
from stillframe.agent.goals.forms import click_one_of, fill_field, send_message
from stillframe.agent.loop import AgentLoop
from stillframe.agent.page import VisiblePage
from stillframe.agent.task import RelayGoal, ResetGoal
from stillframe.agent.text import split_words

_REPLY_PAUSES = (1.5,) * 120
_RESET_BUTTON = re.compile(
    r"(?i)\b(?:new (?:chat|conversation|thread)|start (?:over|again)|reset|clear)\b"
)
_STOP_BUTTON = re.compile(r"(?i)stop\b|cancel (?:the )?(?:reply|response)")
_SPEAKER_PREFIX = re.compile(r"^\w[\w ]{0,24}: ")
# "Ada 10:41 AM", "just now", "Ada is typing…"
_STATUS_LINE = re.compile(
    r"(?i)(?:\S+ ){0,3}(?:\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?|just now|\w*ing(?:…|\.{3}))|[.…•· ]+"
)


def relay_messages(loops: list[AgentLoop], goal: RelayGoal) -> None:
    message = goal.text
    for hop in range(goal.hops):
        loop = loops[hop % len(loops)]
        if hop > 0:  # The page may have changed while the agent was in the other chat.
            loop.observe()
        fill_field(loop, goal, message, "message")
        before = loop.page
        send_message(loop, goal)
        message = _wait_for_reply(loop, before, message)
        loop.report(f"reply: {message}")
        loop.last_reply = message


def reset_chat(loop: AgentLoop, goal: ResetGoal) -> None:
    controls = loop.observe().clickables
    reset_buttons = [control for control in controls if _RESET_BUTTON.search(control.name)]
    if not reset_buttons:
        raise AgentError(f'The page "{loop.page.heading}" has no way to start a new chat.')
    click_one_of(loop, goal, "start a new chat", reset_buttons, controls)

    def is_reset(page: VisiblePage) -> bool:
        return not (loop.last_reply and page.contains_text(loop.last_reply))

    if not is_reset(loop.page) and not loop.poll(is_reset):
        raise AgentError("The last reply is still there, so the chat was not reset.")


def find_reply(page: VisiblePage, before: VisiblePage, sent: str) -> str:
    """The new text below the message that was sent, which is therefore never that message."""
    lines = _find_new_lines(page, before)
    last_sent_line = _strip_markdown(sent.strip().rpartition("\n")[2])
    matches = [
        index
        for index, line in enumerate(lines)
        if last_sent_line in _strip_markdown(line) and line != page.heading
    ]
    if not matches:
        return ""
    # A reply may quote the message, but is then the longer of the two.
    sent_index = min(reversed(matches), key=lambda index: len(lines[index]))
    below = [line for line in lines[sent_index + 1 :] if not _STATUS_LINE.fullmatch(line)]
    reply = " ".join(dropwhile(_is_speaker_name, below))
    has_prefixes = _SPEAKER_PREFIX.match(lines[sent_index]) and not _SPEAKER_PREFIX.match(sent)
    return _SPEAKER_PREFIX.sub("", reply) if has_prefixes else reply


def _wait_for_reply(loop: AgentLoop, before: VisiblePage, sent: str) -> str:
    """A reply has settled when it is the same after a pause, and the page is not streaming."""
    reply = ""

    def has_settled(page: VisiblePage) -> bool:
        nonlocal reply
        previous = reply
        reply = find_reply(page, before, sent)
        return bool(reply) and reply == previous and not _is_streaming(page)

    if not loop.poll(has_settled, _REPLY_PAUSES):
        problem = "did not settle" if reply else "did not come"
        raise AgentError(f"The reply {problem}. The message is not sent a second time.")
    return reply


def _is_streaming(page: VisiblePage) -> bool:
    buttons = (element for element in page.elements if element.role == "button")
    return page.is_busy or any(_STOP_BUTTON.match(button.name) for button in buttons)


def _find_new_lines(page: VisiblePage, before: VisiblePage) -> list[str]:
    """The text that was not there before. Of equal lines, the earlier ones count as old."""
    old_counts = Counter(line.text for line in before.lines if not line.is_label)
    new_lines = []
    for line in page.lines:
        if line.is_label:
            continue
        if old_counts[line.text] > 0:
            old_counts[line.text] -= 1
        else:
            new_lines.append(line.text)
    return new_lines


def _strip_markdown(text: str) -> str:
    """Only the letters and digits, since a chat may render punctuation as Markdown."""
    return "".join(split_words(text)).replace("_", "") or text


def _is_speaker_name(line: str) -> bool:
    return line[-1] not in ".!?:。" and (line.count(" ") < 2 or line.istitle())
