"""Puts the tool calls and results of a conversation into the one order that every API accepts.

Each call has an id of its own, the calls of one answer are one message, and their results follow
it at once. Logs, and the more lenient APIs, keep to none of that.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import ToolCall, Turn
from stillframe._core.evidence.dialects.models.base.write import arguments_object

NO_RESULT = "(No result was recorded.)"
_MOVED_IMAGE = "(The image follows.)"
# Anthropic's characters are the fewest, and OpenAI chat's length is the least.
_UNSAFE_IN_ID = re.compile(r"[^A-Za-z0-9_-]")
_MAX_ID_LENGTH = 40


def pair_calls(turns: Iterable[Turn]) -> Iterator[Turn]:
    """The turns, with a result right after each call. A result of no call is the user's message."""
    ids = _CallIds()
    for answer, following in _group_by_answer(turns):
        calls = []
        results = []
        for call in answer.tool_calls if answer else ():
            result = _pop_result(following, call)
            if answer and not result and not call.id and call.name in answer.text:
                continue  # An importer read the call out of the text, which still says it.
            call = replace(call, id=ids.take(call.id), arguments=arguments_object(call))
            calls.append(call)
            results.append(replace(result or Turn(role="tool", text=NO_RESULT), answers=call.id))
        if answer:
            yield replace(answer, tool_calls=tuple(calls))
        yield from results
        for turn in following:
            yield replace(turn, role="user", answers=None) if turn.role == "tool" else turn


def move_images_to_user(turns: Sequence[Turn]) -> Iterator[Turn]:
    """For an API whose tool results are text: their images follow, in a message of the user's."""
    waiting = []
    for turn, following in zip(turns, [*turns[1:], None], strict=False):
        if turn.role == "tool" and turn.images:
            waiting += [replace(image, at=None) for image in turn.images]
            turn = replace(turn, text=turn.text or _MOVED_IMAGE, images=())
        yield turn
        if waiting and (not following or following.role != "tool"):
            yield Turn(role="user", images=tuple(waiting))
            waiting = []


class _CallIds:
    """Gives ids that every API accepts, and each of them once."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._new = (f"call{number:05}" for number in count(1))

    def take(self, wanted: str) -> str:
        id = _UNSAFE_IN_ID.sub("_", wanted)
        while not id or id in self._taken or len(id) > _MAX_ID_LENGTH:
            id = next(self._new)
        self._taken.add(id)
        return id


def _group_by_answer(turns: Iterable[Turn]) -> list[tuple[Turn | None, list[Turn]]]:
    """Each answer of the model as one turn, with the turns after it. The first has no answer."""
    groups: list[tuple[Turn | None, list[Turn]]] = [(None, [])]
    for turn in turns:
        answer, following = groups[-1]
        if turn.role != "assistant":
            following.append(turn)
        elif answer and not following:
            text = "\n".join(filter(None, (answer.text, turn.text)))
            groups[-1] = (
                replace(answer, text=text, tool_calls=answer.tool_calls + turn.tool_calls),
                [],
            )
        else:
            groups.append((turn, []))
    return groups


def _pop_result(turns: list[Turn], call: ToolCall) -> Turn | None:
    """The result with the call's id, or else the first that one of the two has no id to deny."""
    results = [turn for turn in turns if turn.role == "tool"]
    by_id = (turn for turn in results if call.id and turn.answers == call.id)
    by_order = (turn for turn in results if not call.id or not turn.answers)
    if result := next(by_id, None) or next(by_order, None):
        turns.remove(result)
    return result
