"""The forms of clause that code understands, and the goals that each stands for."""

import re
from collections.abc import Callable

from stillframe.agent.task import Goal, Open, Relay, Report, Reset, Search, Send, Type, Visit

QUOTE = r"\0\d+\0"
"""Stands in for quoted text, so that its words are never taken for orders."""
_OPEN = r"(?:open|go to|navigate to|visit|click on|click|follow|find(?! out)|select|choose|pick)"
_REPORT = r"(?:report|tell me|give me|show me|read|print|get|what is|what['’]s|what are)"
_TYPE = r"(?:type|write|enter|put|draft)"
_SEND = r"(?:send|post|submit)"
_NOT = r"(?:do not|don['’]?t|never|without)"
VERB = rf"(?:{_OPEN}|{_REPORT}|{_TYPE}|{_SEND}|{_NOT}|fill|search|relay|reset|find|press)"
KEEP_UNSENT = (
    rf"(?:{_NOT}|no) (?:\w+ ){{0,3}}?{_SEND}(?:t?ing)?\b(?!.*\b(?:twice|again|once)\b)"
    r"(?: it| anything| yet| button)*|(?:leave it )?unsent"
)
_GROUP = r"(?:category|section|genre|department)"
_KIND = rf"(?:{_GROUP}|book|product|item|page|link|button|repository|checkbox)"
_DESCRIBED = rf"the (?:(?:first|second|third|last|top|\w+est) (?:result|one|{_KIND})|price of .+)"
_QUESTION = r"(?:when|where|who|why|how|what|which|whether|if)"
_HOST = r"(?:[\w-]+\.)+(?:com|org|net|edu|gov)(?:/\S*)?"
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")

Unquote = Callable[[str], str]


def goals_of(clause: str, unquote: Unquote) -> list[Goal] | None:
    """None for a clause of no known form, and no goals for one that only says not to send."""
    if it := _form(rf"{_OPEN} (?!{_DESCRIBED}$)(.+)", clause):
        return _to_open(it[1], unquote)
    if it := _form(rf"{_REPORT} (?!{_QUESTION}\b)(.+)", clause):
        return [Report(unquote(fact)) for fact in _facts(it[1])]
    place = rf"(?: (?:in|into|as) ([^\0]+|(?:the )?{QUOTE}(?: \w+)?))?"
    if it := _form(rf"(?:{_TYPE}|({_SEND})) (?:([^\0]+?):? )?({QUOTE}){place}", clause):
        typed = Type(unquote(it[3]), unquote(_field(it[4] or it[2] or "message")))
        return [typed, Send()] if it[1] else [typed]
    if it := _form(rf"fill (?:in )?([^\0]+|(?:the )?{QUOTE}(?: \w+)?) with ({QUOTE})", clause):
        return [Type(unquote(it[2]), unquote(_field(it[1])))]
    if it := _form(rf"search (?:(?:[^\0]*for )?({QUOTE})[^\0]*|for (.+))", clause):
        return [Search(unquote(it[1] or it[2]))]
    if it := _form(rf"relay ({QUOTE})(?:.*? ([1-9]\d*|{'|'.join(_NUMBERS)}) hops?)?.*", clause):
        hops = (it[2] or "four").lower()
        return [Relay(unquote(it[1]), int(hops) if hops.isdigit() else _NUMBERS.index(hops) + 1)]
    if _form(rf"{_SEND}(?: it| the \w+)?", clause):
        return [Send()]
    if _form(r"reset (?:both|(?:both |the )chats?)", clause):
        return [Reset()]
    return [] if _form(KEEP_UNSENT, unquote(clause)) else None


def _form(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.IGNORECASE)


def _to_open(phrase: str, unquote: Unquote) -> list[Goal] | None:
    if it := _form(rf"(.+) (?:in|from|under) ((?:the )?{_GROUP} .+|.+ {_GROUP})", phrase):
        group, item = _to_open(it[2], unquote), _to_open(it[1], unquote)
        return group and item and group + item
    if len(re.findall(QUOTE, phrase)) > 1:
        return None
    if _form(_HOST, phrase):
        return [Visit(f"https://{phrase}")]
    forms = (
        rf".*({QUOTE}).*",
        rf"(?:the )?{_KIND}:? (?:called |named |titled )?(.+)",
        rf"the (.+) {_KIND}",
        rf"(.+) {_GROUP}",
    )
    name = next((it[1] for form in forms if (it := _form(form, phrase))), phrase)
    name = " ".join(unquote(name).split())
    return [Visit(name) if _form(r"https?://.+", name) else Open(name)]


def _field(phrase: str) -> str:
    return re.sub(r"(?i)^(?:the|a) | (?:box|field|editor)$", "", phrase)


def _facts(phrase: str) -> list[str]:
    parts = (part.strip().lower() for part in re.split(r"(?i)[,;&]|\band\b", phrase))
    return [re.sub(r"^(?:its|the) (?:\w+['’]s )?", "", part) for part in parts if part]
