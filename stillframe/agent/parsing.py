"""Splits a task into goals. A clause of no known form is left to the model, as it stands."""

import re

from stillframe.agent.clauses import KEEP_UNSENT, QUOTE, VERB, goals_of
from stillframe.agent.errors import BadUsage
from stillframe.agent.names import words
from stillframe.agent.task import Free, Goal, Send, Task

_QUOTED = re.compile(
    r"""[“«]([^“”«»]+)[”»]|(?<!\d)["“]([^"]+?)["”]|(?<!\w)['\u2018](.+?)['’](?!\w)"""
)
_BREAKS = (
    r"^\s*(?:\d+[.)]|[-*•])\s",  # An item of a list.
    r"[,;.]\s+(?:and\s+)?then\s",
    r"(?<=\0)(?:[,;.]?\s+and|\.)\s(?!\0)",
    # Elsewhere it takes a known verb, so that a title may hold "and" or a comma.
    r"(?:[,;\n]|[.?!]\s|\s(?:and|then|but))\s*(?:(?:and|then|but|please)\s+)*"
    rf"(?<!\w)(?={VERB}\s|(?:send|submit)\W*\Z)",
)
_MANNERS = re.compile(
    r"(?i)^(?:(?:please|first|then|now|finally|(?:can|could|would) you),? )+"
    r"|(?:,? please|[,.?!] thanks|[,.?!] thank you)+\W*$"
)
_NEXT_FIELD = re.compile(rf"(?i)(?:,|,? and)\s+(?={QUOTE} into )")
_DRAFT = re.compile(rf"(?i)\b(?:draft(?:ing)?\b|{KEEP_UNSENT})")
_EXAMPLE = 'Open the category "Travel", open the book "Eleven Harbours", and report its price.'


class _Quotes:
    """Sets quoted text aside, and puts it back."""

    def __init__(self) -> None:
        self._texts: list[str] = []

    def set_aside(self, match: re.Match[str]) -> str:
        self._texts.append((match[1] or match[2] or match[3]).strip().replace("\r\n", "\n"))
        return f"\0{len(self._texts) - 1}\0"

    def put_back(self, text: str, mark: str = "") -> str:
        return re.sub(QUOTE, lambda it: mark + self._texts[int(it[0][1:-1])] + mark, text)


def parse(text: str) -> Task:
    text, quotes = text.lstrip("\ufeff"), _Quotes()
    goals: list[Goal] = []
    is_draft = False
    for clause in _clauses(_QUOTED.sub(quotes.set_aside, text)):
        known = goals_of(clause.strip(" ,;.!?"), quotes.put_back)
        is_draft |= known == [] or bool(_DRAFT.search(clause))
        if known is not None:
            goals += known
        elif goals and isinstance(last := goals[-1], Free):
            goals[-1] = Free(last.text + ", " + quotes.put_back(clause, '"'))
        else:
            goals.append(Free(quotes.put_back(clause, '"')))
    if not goals:
        raise BadUsage(f"The task asks for nothing. Word it like this: {_EXAMPLE}")
    if is_draft and Send() in goals:
        raise BadUsage('The task asks both to draft and to send. To send, write: type "…", send it')
    return Task(text, tuple(goals), is_draft)


def _clauses(text: str) -> list[str]:
    parts = re.split("(?im)" + "|".join(_BREAKS), _NEXT_FIELD.sub(", type ", text))
    return [_MANNERS.sub("", " ".join(part.split())) for part in parts if words(part)]
