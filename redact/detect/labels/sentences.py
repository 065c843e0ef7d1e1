"""Finds secrets that a sentence names loosely, as people do in a task, a note or a message."""

import re
from collections.abc import Iterator

from stillframe._core.redact.detect.labels import password_shapes as shapes
from stillframe._core.redact.detect.labels.context import Context, is_harmless_name

_CODE_IN_CLAUSE = re.compile(
    r"(?P<gap>(?:[A-Za-z ,:'’\"(-]{0,50}?[ (\"])??)"
    r"(?P<code>\d{3}[ -]\d{3}|\d{4,8})(?![\w%]|[.,:/ -]\d)"
)
# `Text STOP to 60777` and `a lockbox since 2019` have no code.
_LEADS_TO_CODE = re.compile(
    r"(?i)(?:\b(?:is|was|says|said|reads|shows|(?:open|unlock)s? with|use|enter|type|code|me)"
    r"|[:(])[ \"]*\Z"
)
_NOUN = re.compile(r" (?!(?:and|then|to|for|on|in|at|if|so|but|when|or)\b)[a-z]")
_BEFORE_CARD_BACK = re.compile(r"(?<![\w/.-])(\d{3,4}) (?:is )?(?:the (?:\w+ ){1,2})?\Z")
_AFTER_SLASH = re.compile(r" ?/ ?(\S+?)[.,;)]?(?!\S)")
_NEXT_WORD = re.compile(r" [a-z]+ [a-z]")
_SITE_RULES = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[^\s/=]{8,32}")


def find_codes(context: Context) -> Iterator[str]:
    """`The key safe by the door opens with 4092`, or `the text they sent says 739154`."""
    own, *others = (place.text for place in context.read_places(1))
    # A code in bold type is a cell of its own, in the middle of its sentence.
    sentence = " ".join(["", own, *others])
    match = _CODE_IN_CLAUSE.match(sentence)
    if match and _LEADS_TO_CODE.search(context.word + match["gap"]):
        is_count = _NOUN.match(sentence, match.end())
        if not is_count and not is_harmless_name(match["gap"]):
            yield match["code"]


def find_card_backs(context: Context) -> Iterator[str]:
    """`737 on the back`."""
    if match := _BEFORE_CARD_BACK.search(context.before):
        yield match[1]


def find_after_stock_users(context: Context) -> Iterator[str]:
    """`admin / Xk29fLq8`. A list of a page's texts has the two in cells, without the slash."""
    if context.before.endswith(("/", ".", "-", "_")):  # It is part of a path or a name.
        return
    if pair := _AFTER_SLASH.match(context.line):
        values = [pair[1]]
    elif _NEXT_WORD.match(context.line):  # Most are words in prose, whose cells need not be read.
        return
    else:
        own, *others = (place.text for place in context.read_places(2))
        values = [] if own else [it for it in others if it != "/"][:1]
    for value in values:
        is_other = shapes.is_code(value) or shapes.is_something_else(value)
        if _SITE_RULES.fullmatch(value) and not is_other:
            yield value
