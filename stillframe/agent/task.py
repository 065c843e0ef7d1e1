"""Splits a task into goals. A clause of no known form is left to the model, as it stands."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from stillframe.agent.errors import BadUsage


@dataclass(frozen=True)
class Visit:
    url: str


@dataclass(frozen=True)
class Open:
    name: str


@dataclass(frozen=True)
class Type:
    text: str
    field: str


@dataclass(frozen=True)
class Search:
    text: str


@dataclass(frozen=True)
class Send:
    """Send what was typed."""


@dataclass(frozen=True)
class Report:
    fact: str


@dataclass(frozen=True)
class Relay:
    text: str
    hops: int


@dataclass(frozen=True)
class Reset:
    """Start each chat anew."""


@dataclass(frozen=True)
class Free:
    text: str


Goal = Visit | Open | Type | Search | Send | Report | Relay | Reset | Free


@dataclass(frozen=True)
class Task:
    text: str
    goals: tuple[Goal, ...]
    is_draft: bool
    """Whether nothing may be sent."""


_OPEN = r"(?:open|go to|navigate to|visit|click on|click|follow|find(?! out)|select|choose|pick)"
_REPORT = r"(?:report|tell me|give me|show me|read|print|get|what is|what are)"
_TYPE = r"(?:type|write|enter|put|draft)"
_SEND = r"(?:send|post|submit)"
_NOT = r"(?:do not|don['’]?t|never|without)"
_VERB = rf"(?:{_OPEN}|{_REPORT}|{_TYPE}|{_SEND}|{_NOT}|fill|search|relay|reset|find)"
_GROUP = r"(?:category|section|genre|department)"
_KIND = rf"(?:{_GROUP}|book|product|item|page|link|button|repository)"
_TEXT = r"(\0\d+\0)"
_QUOTED = re.compile(r"""["“«]([^"“”«»]+)["”»]|(?<!\w)['\u2018](.+?)['’](?!\w)""")
# "Then" or a known verb starts a clause, so that a title may hold "and" or a comma.
_BREAK = (
    r"[,;.]\s+(?:and\s+)?then\s|(?<=\0)(?:[,;.]?\s+and|\.)\s(?!\0)"
    rf"|(?:[,;\n]|\.\s|\s(?:and|then|but))\s*(?:(?:and|then|but|please)\s+)*(?<!\w)(?={_VERB}\s)"
)
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_EXAMPLE = 'Open the category "Travel", open the book "Eleven Harbours", and report its price.'


def words(name: str) -> list[str]:
    """A name without what people vary: case, accents, punctuation and a leading article."""
    plain = unicodedata.normalize("NFKD", name.casefold().replace("&", " and "))
    found = re.findall(r"\w+[+#]*", re.sub(r"['’\u0300-\u036f]", "", plain))
    return found[1:] if found[1:] and found[0] in ("the", "a", "an") else found


def parse(text: str) -> Task:
    quoted: list[re.Match[str]] = []

    def set_aside(match: re.Match[str]) -> str:
        quoted.append(match)
        return f"\0{len(quoted) - 1}\0"

    def put_back(part: str, marks: str = "") -> str:
        inner = [marks + (it[1] or it[2]).strip().replace("\r\n", "\n") + marks for it in quoted]
        return re.sub(r"\0(\d+)\0", lambda match: inner[int(match[1])], part)

    masked = _QUOTED.sub(set_aside, text := text.lstrip("\ufeff"))
    goals: list[Goal] = []
    for part in re.split(_BREAK, masked, flags=re.IGNORECASE):
        clause = re.sub(r"(?i)^(?:(?:please|first|then),? )+", "", " ".join(part.split()))
        known = _goals(clause.strip(" ,;.!?"), put_back)
        if known is not None:
            goals += known
        elif goals and isinstance(last := goals[-1], Free):
            goals[-1] = Free(last.text + ", " + put_back(clause, '"'))
        elif words(clause):
            goals.append(Free(put_back(clause, '"')))
    if not goals:
        raise BadUsage(f"The task asks for nothing. Word it like this: {_EXAMPLE}")
    is_draft = bool(re.search(rf"(?i)\bdraft(?:ing)?\b|\b{_NOT} {_SEND}", masked))
    if is_draft and Send() in goals:
        raise BadUsage('The task asks both to draft and to send. To send, write: type "…", send it')
    return Task(text, tuple(goals), is_draft)


def _goals(clause: str, plain: Callable[[str], str]) -> Iterable[Goal] | None:
    def form(pattern: str) -> re.Match[str] | None:
        return re.fullmatch(pattern, clause, re.IGNORECASE)

    def field(*phrases: str | None) -> str:
        phrase = next(filter(None, phrases), "message")
        return plain(re.sub(r"(?i)^(?:the|a) | (?:box|field|editor)$", "", phrase))

    if it := form(rf"{_OPEN} (.+)"):
        names = (" ".join(plain(name).split()) for name in _names(it[1]))
        return [Visit(it) if re.match(r"https?://", it) else Open(it) for it in names]
    if it := form(rf"{_REPORT} (?!(?:when|where|who|why|how|what|which|whether|if)\b)(.+)"):
        return [Report(plain(fact)) for fact in _facts(it[1])]
    if it := form(rf"({_TYPE}|{_SEND}) (?:([^\0]+?):? )?{_TEXT}(?: (?:in|into|as) (.+))?"):
        typed = Type(plain(it[3]), field(it[4], it[2]))
        return [typed, Send()] if re.fullmatch(_SEND, it[1].lower()) else [typed]
    if it := form(rf"fill (?:in )?(.+) with {_TEXT}"):
        return [Type(plain(it[2]), field(it[1]))]
    if it := form(r"search for (.+)"):
        return [Search(plain(it[1]))]
    if it := form(rf"relay {_TEXT}.*?(?: ([1-9]\d*|{'|'.join(_NUMBERS)}) hops?)?"):
        hops = (it[2] or "four").lower()
        return [Relay(plain(it[1]), int(hops) if hops.isdigit() else _NUMBERS.index(hops) + 1)]
    bare: dict[str, list[Goal]] = {
        rf"{_SEND} (?:it|the \w+)": [Send()],
        r"reset (?:both|(?:both |the )chats?)": [Reset()],
        rf"{_NOT} {_SEND}(?:ing)?(?: it| anything)?": [],
    }
    return next((goals for pattern, goals in bare.items() if form(pattern)), None)


def _names(phrase: str) -> list[str]:
    inside = rf"(?i)(.+) (?:in|from|under) ((?:the )?{_GROUP} .+|.+ {_GROUP})"
    if found := re.fullmatch(inside, phrase):
        return _names(found[2]) + _names(found[1])
    forms = (
        rf".*?{_TEXT}[^\0]*",
        rf"(?:the )?{_KIND}:? (?:called |named |titled )?(.+)",
        rf"the (.+) {_KIND}",
        rf"(.+) {_GROUP}",
    )
    return [
        next((m[1] for form in forms if (m := re.fullmatch(form, phrase, re.IGNORECASE))), phrase)
    ]


def _facts(phrase: str) -> list[str]:
    parts = (part.strip().lower() for part in re.split(r"(?i)[,;&]|\band\b", phrase))
    return [re.sub(r"^(?:its|the) (?:\w+['’]s )?", "", part) for part in parts if part]
