"""Parses a task in English into goals. A clause of no known form is left to the model."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from stillframe.agent.errors import BadUsage
from stillframe.agent.text import split_words


@dataclass(frozen=True)
class VisitGoal:
    """Load a URL."""

    url: str


@dataclass(frozen=True)
class OpenGoal:
    """Click the link or button with this name."""

    name: str


@dataclass(frozen=True)
class TypeGoal:
    """Type text into the field with this name."""

    text: str
    field: str


@dataclass(frozen=True)
class SearchGoal:
    """Type text into the search field, and press Enter."""

    text: str


@dataclass(frozen=True)
class SendGoal:
    """Send what was typed."""


@dataclass(frozen=True)
class ReportGoal:
    """Print a fact from the page, such as its price."""

    fact: str


@dataclass(frozen=True)
class RelayGoal:
    """Send text to one chat, its reply to the other, and so on for this many hops."""

    text: str
    hops: int


@dataclass(frozen=True)
class ResetGoal:
    """Start a new conversation in each chat."""


@dataclass(frozen=True)
class FreeformGoal:
    """A goal in the user's own words, for the model to work out."""

    text: str


Goal = (
    VisitGoal
    | OpenGoal
    | TypeGoal
    | SearchGoal
    | SendGoal
    | ReportGoal
    | RelayGoal
    | ResetGoal
    | FreeformGoal
)


@dataclass(frozen=True)
class Task:
    text: str
    goals: tuple[Goal, ...]
    is_draft: bool
    """Whether nothing may be sent."""


# The vocabulary of clauses.
_QUOTE = r"\0\d+\0"
"""A placeholder for quoted text, so that its words are never taken for instructions."""
_OPEN = r"(?:open|go to|navigate to|visit|click on|click|follow|find(?! out)|select|choose|pick)"
_REPORT = r"(?:report|tell me|give me|show me|read|print|get|what is|what['’]s|what are)"
_TYPE = r"(?:type|write|enter|put|draft)"
_SEND = r"(?:send|post|submit)"
_NOT = r"(?:do not|don['’]?t|never|without)"
_VERB = rf"(?:{_OPEN}|{_REPORT}|{_TYPE}|{_SEND}|{_NOT}|fill|search|relay|reset|find|press)"
_KEEP_UNSENT = (
    rf"(?:{_NOT}|no) (?:\w+ ){{0,3}}?{_SEND}(?:t?ing)?\b(?!.*\b(?:twice|again|once)\b)"
    r"(?: it| anything| yet| button)*|(?:leave it )?unsent"
)
_GROUP = r"(?:category|section|genre|department)"
_KIND = rf"(?:{_GROUP}|book|product|item|page|link|button|repository|checkbox)"
_DESCRIPTION = rf"the (?:(?:first|second|third|last|top|\w+est) (?:result|one|{_KIND})|price of .+)"
_QUESTION_WORD = r"(?:when|where|who|why|how|what|which|whether|if)"
_FIELD = rf"[^\0]+|(?:the )?{_QUOTE}(?: \w+)?"
_HOST = r"(?:[\w-]+\.)+(?:com|org|net|edu|gov)(?:/\S*)?"
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")

# How a task is split into clauses.
_QUOTED_TEXT = re.compile(
    r"""[“«]([^“”«»]+)[”»]|(?<!\d)["“]([^"]+?)["”]|(?<!\w)['\u2018](.+?)['’](?!\w)"""
)
_CLAUSE_BREAKS = (
    r"^\s*(?:\d+[.)]|[-*•])\s",  # An item of a list.
    r"[,;.]\s+(?:and\s+)?then\s",
    r"(?<=\0)(?:[,;.]?\s+and|\.)\s(?!\0)",
    # Elsewhere it takes a known verb, so that a title may hold "and" or a comma.
    r"(?:[,;\n]|[.?!]\s|\s(?:and|then|but))\s*(?:(?:and|then|but|please)\s+)*"
    rf"(?<!\w)(?={_VERB}\s|(?:send|submit)\W*\Z)",
)
_FILLER_WORDS = re.compile(
    r"(?i)^(?:(?:please|first|then|now|finally|(?:can|could|would) you),? )+"
    r"|(?:,? please|[,.?!] thanks|[,.?!] thank you)+\W*$"
)
_NEXT_FIELD = re.compile(rf"(?i)(?:,|,? and)\s+(?={_QUOTE} into )")
_DRAFT = re.compile(rf"(?i)\b(?:draft(?:ing)?\b|{_KEEP_UNSENT})")
_EXAMPLE = 'Open the category "Travel", open the book "Eleven Harbours", and report its price.'

_Unmask = Callable[[str], str]


class _QuoteMasker:
    """Replaces quoted text with placeholders, and puts it back."""

    def __init__(self) -> None:
        self._quotes: list[str] = []

    def mask(self, text: str) -> str:
        return _QUOTED_TEXT.sub(self._add_placeholder, text)

    def unmask(self, text: str, quote_mark: str = "") -> str:
        def restore(placeholder: re.Match[str]) -> str:
            return quote_mark + self._quotes[int(placeholder[0].strip("\0"))] + quote_mark

        return re.sub(_QUOTE, restore, text)

    def _add_placeholder(self, match: re.Match[str]) -> str:
        self._quotes.append((match[1] or match[2] or match[3]).strip().replace("\r\n", "\n"))
        return f"\0{len(self._quotes) - 1}\0"


def parse_task(text: str) -> Task:
    # The shell passes a file's byte-order mark on, as in `stillframe agent "$(cat task.txt)"`.
    text = text.lstrip("\ufeff")
    quotes = _QuoteMasker()
    goals: list[Goal] = []
    is_draft = False
    for clause in _split_clauses(quotes.mask(text)):
        parsed = _parse_clause(clause.strip(" ,;.!?"), quotes.unmask)
        if parsed == [] or _DRAFT.search(clause):
            is_draft = True
        if parsed is not None:
            goals += parsed
        elif goals and isinstance(goals[-1], FreeformGoal):
            goals[-1] = FreeformGoal(goals[-1].text + ", " + quotes.unmask(clause, '"'))
        else:
            goals.append(FreeformGoal(quotes.unmask(clause, '"')))
    if not goals:
        raise BadUsage(f"The task asks for nothing. Word it like this: {_EXAMPLE}")
    if is_draft and SendGoal() in goals:
        raise BadUsage('The task asks both to draft and to send. To send, write: type "…", send it')
    return Task(text, tuple(goals), is_draft)


def _split_clauses(text: str) -> list[str]:
    parts = re.split("(?im)" + "|".join(_CLAUSE_BREAKS), _NEXT_FIELD.sub(", type ", text))
    return [_FILLER_WORDS.sub("", " ".join(part.split())) for part in parts if split_words(part)]


def _parse_clause(clause: str, unmask: _Unmask) -> list[Goal] | None:
    """None for a clause of no known form, and no goals for one that only says not to send."""
    if match := _match(rf"{_OPEN} (?!{_DESCRIPTION}$)(.+)", clause):
        return _parse_open(match[1], unmask)
    if match := _match(rf"{_REPORT} (?!{_QUESTION_WORD}\b)(.+)", clause):
        return [ReportGoal(unmask(fact)) for fact in _split_facts(match[1])]
    into_field = rf"(?: (?:in|into|as) ({_FIELD}))?"
    if match := _match(rf"(?:{_TYPE}|({_SEND})) (?:([^\0]+?):? )?({_QUOTE}){into_field}", clause):
        send_verb, noun, text, field = match.groups()
        type_goal = TypeGoal(unmask(text), unmask(_field_name(field or noun or "message")))
        return [type_goal, SendGoal()] if send_verb else [type_goal]
    if match := _match(rf"fill (?:in )?({_FIELD}) with ({_QUOTE})", clause):
        field, text = match.groups()
        return [TypeGoal(unmask(text), unmask(_field_name(field)))]
    if match := _match(rf"search (?:(?:[^\0]*for )?({_QUOTE})[^\0]*|for (.+))", clause):
        return [SearchGoal(unmask(match[1] or match[2]))]
    hop_count = rf"(?:.*? ([1-9]\d*|{'|'.join(_NUMBERS)}) hops?)?"
    if match := _match(rf"relay ({_QUOTE}){hop_count}.*", clause):
        return [RelayGoal(unmask(match[1]), _parse_number(match[2] or "four"))]
    if _match(rf"{_SEND}(?: it| the \w+)?", clause):
        return [SendGoal()]
    if _match(r"reset (?:both|(?:both |the )chats?)", clause):
        return [ResetGoal()]
    return [] if _match(_KEEP_UNSENT, unmask(clause)) else None


def _parse_open(phrase: str, unmask: _Unmask) -> list[Goal] | None:
    """The goals for what follows "open". "X in the category Y" opens Y and then X."""
    if match := _match(rf"(.+) (?:in|from|under) ((?:the )?{_GROUP} .+|.+ {_GROUP})", phrase):
        item, group = _parse_open(match[1], unmask), _parse_open(match[2], unmask)
        return group + item if group and item else None
    if len(re.findall(_QUOTE, phrase)) > 1:
        return None
    if _match(_HOST, phrase):
        return [VisitGoal(f"https://{phrase}")]
    name = " ".join(unmask(_element_name(phrase)).split())
    return [VisitGoal(name) if _match(r"https?://.+", name) else OpenGoal(name)]


def _element_name(phrase: str) -> str:
    """The name alone, from a phrase such as "the book called X"."""
    for pattern in (
        rf".*({_QUOTE}).*",
        rf"(?:the )?{_KIND}:? (?:called |named |titled )?(.+)",
        rf"the (.+) {_KIND}",
        rf"(.+) {_GROUP}",
    ):
        if match := _match(pattern, phrase):
            return match[1]
    return phrase


def _field_name(phrase: str) -> str:
    return re.sub(r"(?i)^(?:the|a) | (?:box|field|editor)$", "", phrase)


def _split_facts(phrase: str) -> list[str]:
    parts = (part.strip().lower() for part in re.split(r"(?i)[,;&]|\band\b", phrase))
    return [re.sub(r"^(?:its|the) (?:\w+['’]s )?", "", part) for part in parts if part]


def _parse_number(word: str) -> int:
    return int(word) if word.isdigit() else _NUMBERS.index(word.lower()) + 1


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.IGNORECASE)
