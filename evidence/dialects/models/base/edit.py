"""Changes a recorded request as little as a change to its prompt needs.

Writing a prompt anew loses cache marks, signatures and the order of blocks. So the prompt is
written twice, before and after the change, and only the difference is made to the recorded JSON,
as in a three-way merge. That needs no code for any one dialect.
"""

from copy import deepcopy
from difflib import SequenceMatcher
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Prompt
from stillframe._core.evidence.dialects.models.base.dialect import ModelDialect
from stillframe._core.evidence.dialects.payloads import Json


def parse_body(body: Json, dialect: ModelDialect) -> Prompt:
    """The prompt of a request's body, which is left as it is. It names no model."""
    settings = deepcopy(body)
    settings.pop("model", None)
    return replace(dialect.parse_request(settings), dialect=dialect.name, settings=settings)


def edit_body(recorded: Json, wanted: Prompt, dialect: ModelDialect) -> Json | None:
    """The recorded body, changed to say `wanted`. None if the result would say something else."""
    original = parse_body(recorded, dialect)
    after = dialect.write_request(wanted)
    merged: Json = _merge(recorded, dialect.write_request(original), after)
    settings = original.settings.keys() | wanted.settings.keys()
    changed = [key for key in settings if original.settings.get(key) != wanted.settings.get(key)]
    is_right = _meaning(parse_body(merged, dialect), changed) == _meaning(
        parse_body(after, dialect), changed
    )
    return merged if is_right else None


def plain_key(key: str) -> str:
    """The same for `top_p` and `topP`. Gemini takes either, and the other APIs have one each."""
    return key.replace("_", "").lower()


def _meaning(prompt: Prompt, settings: list[str]) -> object:
    """What a prompt tells a model, however it is cut into messages and blocks."""
    turns = prompt.messages
    return (
        [word for turn in turns if turn.role == "system" for word in turn.text.split()],
        [word for turn in turns if turn.role != "system" for word in turn.text.split()],
        [turn.reasoning for turn in turns if turn.reasoning],
        [image.url for turn in turns for image in turn.images],
        [(call.name, call.arguments) for turn in turns for call in turn.tool_calls],
        prompt.schema,
        [prompt.settings.get(key) for key in settings],
    )


def _merge(recorded: Any, before: Any, after: Any) -> Any:
    if before == after:
        return recorded
    match recorded, before, after:
        case dict(), dict(), dict():
            return _merge_objects(recorded, before, after)
        case None, dict(), dict():
            return _merge_objects({}, before, after)
        case list(), list(), list() if len(recorded) == len(before):
            return _merge_lists(recorded, before, after)
    return after


def _merge_objects(recorded: Json, before: Json, after: Json) -> Json:
    merged = dict(recorded)
    spellings = {plain_key(key): key for key in recorded}
    for key in before | after:
        own = key if key in recorded else spellings.get(plain_key(key), key)
        if key not in after:
            merged.pop(own, None)
        elif key not in before or before[key] != after[key]:
            merged[own] = _merge(recorded.get(own), before.get(key), after[key])
    return merged


def _merge_lists(recorded: list[Any], before: list[Any], after: list[Any]) -> list[Any]:
    old, new = ([jsontext.dumps(item) for item in items] for items in (before, after))
    merged: list[Any] = []
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
        items = after[new_start:new_end]
        if len(items) == end - start:
            merged += map(_merge, recorded[start:end], before[start:end], items)
        else:
            merged += items
    return merged
