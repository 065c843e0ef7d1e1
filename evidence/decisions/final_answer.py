"""Finds the answer with which a response ends the task."""

from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Response
from stillframe._core.evidence.decisions.action_syntax import (
    ANSWER_KEYS,
    DONE,
    Code,
    RawAction,
    strip_reasoning_and_fence,
)
from stillframe._core.evidence.decisions.response_syntax import read_actions

OUTCOME_KEYS = ("success", "status", "files_to_display")


def final_answer(response: Response) -> str | None:
    """The text of an action such as `done` or `ANSWER;`, or else prose that holds no action.

    None where the response goes on with the task, or ends it with no words. So it is for
    `final_answer(total)`, whose value only running the program would tell.
    """
    if response.error:
        return None
    form, actions = read_actions(response)
    if form == "prose":
        return strip_reasoning_and_fence(response.text) or None
    for action in reversed(actions):
        if is_final(action):
            answer, _ = split_answer(action)
            if answer is None or isinstance(answer, Code):
                return None
            return (answer.strip() or None) if isinstance(answer, str) else jsontext.dumps(answer)
    return None


def is_final(action: RawAction) -> bool:
    """Whether an action ends the task. `submit` may also be that of a form."""
    has_answer = not action.arguments.keys().isdisjoint(ANSWER_KEYS[:2])
    return action.verb == DONE or (action.verb in ("", "submit") and has_answer)


def split_answer(action: RawAction) -> tuple[Any, dict[str, Any]]:
    """The answer of a final action, and its other arguments. A structured answer is a dict."""
    arguments = dict(action.arguments)
    if action.positional:
        first, *more = action.positional
        return [first, *more] if more else first, arguments
    for key in (*ANSWER_KEYS, "value", "data", "summary", "reason"):
        if key in arguments:
            return arguments.pop(key), arguments
    outcome = {key: arguments.pop(key) for key in OUTCOME_KEYS if key in arguments}
    return arguments or None, outcome
