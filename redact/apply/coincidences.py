"""Tells where a short secret is in a run only by chance.

A hole in such a place would give the secret away: between the message ids 116 and 118 it can only
be 117, and in "you ⟦NAME1⟧ be asked" it can only be Will. So there the value stays in view. It is
hidden in every place that is not known to be of this kind.
"""

import re
from collections.abc import Sequence
from typing import Any

from stillframe._core.redact.apply.common_words import is_common_word

SHORT_NUMBER = re.compile("[0-9]{1,5}")
"""A longer one seldom meets a counter."""
NUMERIC_ID = re.compile(r"-?[0-9]+(?:[.:_-]+[0-9]+)*")
"""A string that a protocol may have made of its counters, such as 117 or 5012.117."""

_COUNTERS = "index|offset|line|column|step|width|height|port|pid|element|node"
_MEASURES = f"{_COUNTERS}|x|y|top|left|right|bottom|size|length|count|tokens|coordinates?"
_MEASURE_KEY = re.compile(rf"(?:^|_)(?:{_MEASURES}|node_ids?)$|^(?:bid|box|bounds)$")
_ID_PATHS = (("json", "id"), ("element", "id"), ("elements", "id"))
_MEASURE_BEFORE = re.compile(
    r"\w\.\w+(?<!pin|cvc|cvv|csc)(?<!code):$"  # A line of a source file, or a port.
    rf"|(?<![a-z])(?:(?:{_COUNTERS}) #?"
    rf"|(?:{_MEASURES}|(?:backend)?node_?id|element_id)[\"']? ?[:=] ?[\"'\[]?(?:\d+, ?)?"
    r"|bid[\"']?(?:=|: ?)[\"']|uid=\d+_"
    r"|(?:click|fill|hover|focus|select_option|rgba?)\([\"']?(?:\d+, ?)*)$"
)
_SECRET_LABEL_BEFORE = re.compile(
    r"(?<![a-z])(?:cv[cv]2?|csc|pin|otp|code|password|ending(?: in)?)(?: is)?[ :=]*\[$|\": ?\[$"
)
_ITEM_BEFORE = re.compile(
    r"(?:[?&]id=|[£$€]|(?<![a-z])(?:message|order|item|page|row|invoice|ticket|issue)s?"
    r"(?: #?|/|=))$"
)
_CODE_CLASSES = ("PASSWORD", "CARD", "KEY", "")
"""A PIN is no order's number, but what the author hides may be. The last scan knows no class."""
PAGE_DATA_KEYS = frozenset(["value", "arguments", "args", "content", "structuredContent", "data"])
_WORD_BOUNDARY = re.compile("(?<=[a-z])(?=[A-Z])|-")
_TOKEN_START = re.compile("[a-z0-9]*$")
_TOKEN_END = re.compile("[a-z0-9]*")
# A hex id, an element's handle or a length. An x before digits is a mask.
_GENERATED_TOKEN = re.compile(r"(?=.*\d)[0-9a-f]{8,}|(?:f\d+)?[a-w]\d+|\d+(?:px|ms)")
_DOTTED_QUAD = re.compile(r"\d+(?:\.\d+){3}")
_REACH = 40
_NEIGHBOURHOOD = 2000
_MAX_LIST_OF_SECRETS = 3


def is_protocol_number(path: Sequence[str], value: Any) -> bool:
    """Whether a JSON number, a list of them or a `NUMERIC_ID` counts or measures something.

    `path` has the keys that lead to it from the top of its record.
    """
    if type(value) is float and not value.is_integer():
        return True
    key = _WORD_BOUNDARY.sub("_", path[-1]).lower()
    if _MEASURE_KEY.search(key) or tuple(path) in _ID_PATHS:
        return True
    # In a browser's protocol, what comes from the page is under a few keys. The rest is its own.
    is_message = tuple(path[:2]) in (("json", "params"), ("json", "result"))
    if type(value) is list and len(value) > _MAX_LIST_OF_SECRETS:
        return is_message
    is_own = is_message and PAGE_DATA_KEYS.isdisjoint(path)
    return is_own and (type(value) is not str or key.endswith(("_id", "_ids")))


def is_by_chance(text: str, start: int, end: int, hole_class: str) -> bool:
    """Whether a secret that was found as a whole word is something else in this place."""
    word = text[start:end]
    is_number = SHORT_NUMBER.fullmatch(word)
    if not is_number and hole_class != "NAME":
        return False
    before = _drop_escapes(text[max(start - _REACH, 0) : start].lower())
    after = _drop_escapes(text[end : end + _REACH].lower())
    token_start, token_end = _TOKEN_START.search(before), _TOKEN_END.match(after)
    assert token_start and token_end
    token = token_start[0] + word.lower() + token_end[0]
    if len(token) > len(word) and len(word) < 6 and _GENERATED_TOKEN.fullmatch(token):
        return True
    if is_number and hole_class in _CODE_CLASSES and _ITEM_BEFORE.search(before):
        return True
    if is_number:
        return _is_numbering(before, word, after) or _has_neighbours(text, start, end)
    if not is_common_word(word):
        return False
    # Page.navigate is a method, and LI is a tag.
    is_code = re.match(r'\.[a-z]|": ?\(', after) or (len(word) <= 2 and word.isupper())
    return bool(word.islower() or is_code)


def _drop_escapes(text: str) -> str:
    return re.sub(r"\\[nrt]", " ", text).replace("\\", "") if "\\" in text else text


def _is_numbering(before: str, number: str, after: str) -> bool:
    if before.endswith("[") and after.startswith("]"):
        return not _SECRET_LABEL_BEFORE.search(before)
    if before.endswith(('{"id":', '{"id": ')):
        return bool(re.match(', ?"(method|result|error)"', after))
    quads = _DOTTED_QUAD.finditer(before + number + after)
    is_in_quad = any(quad.start() <= len(before) < quad.end() for quad in quads)
    return is_in_quad or bool(_MEASURE_BEFORE.search(before))


def _has_neighbours(text: str, start: int, end: int) -> bool:
    """Whether the text counts through this number, as the numbers of lines or items do."""
    first = max(start - _NEIGHBOURHOOD, 0)
    near = text[first : end + _NEIGHBOURHOOD]
    before, after = text[first:start], text[end : end + 1]
    neighbours = [rf"(?<!\d){int(text[start:end]) + step}(?!\d)" for step in (-1, 1)]
    # A bare row or column of numbers, such as the links to the pages of a list.
    gap = re.search(rf"{neighbours[0]}(\W+)\Z", before)
    if gap and re.match(re.escape(gap[1]) + neighbours[1], text[end : end + _NEIGHBOURHOOD]):
        return True
    # "CVC 117" among the elements [116] and [118] is not one of them.
    lead = re.escape(before[-2:])
    has_lower = re.search(f"(?m)(?:^|{lead}){neighbours[0]}", near)
    if lead and has_lower and re.search(lead + neighbours[1], near):
        return True
    # The first and the last line have only one neighbour.
    begins_line = not before.rpartition("\n")[2].strip() and after not in ("", "\n")
    return begins_line and any(
        re.search(rf"(?m)^[ \t]*{number}{re.escape(after)}", near) for number in neighbours
    )
