"""Splits a task into the things to open, in order, and the facts to report."""

import re
import unicodedata
from typing import NamedTuple

from stillframe.agent.errors import BadUsage

_OPEN = r"(?:open|go to|navigate to|visit|click on|click|follow|find|select|choose|pick)"
_REPORT = r"(?:report|tell me|give me|show me|read|print|get|what is|what are)"
_GROUP = r"(?:category|section|genre|department)"
_KIND = rf"(?:{_GROUP}|book|product|item|page|link|button)"
_QUOTED = re.compile(r"""["“«]([^"“”«»]+)["”»]|(?<!\w)['\u2018](.+?)['’](?!\w)""")
# Only a verb starts a clause, so that a title may hold "and" or a comma.
_BREAK = (
    rf"(?:[,;.\n]|\s(?:and|then))\s*(?:(?:and|then|please)\s+)*(?<!\w)(?=(?:{_OPEN}|{_REPORT})\s)"
)
_EXAMPLE = 'Open the category "Travel", open the book "Eleven Harbours", and report its price.'


class Task(NamedTuple):
    goals: list[str]
    facts: list[str]


def words(name: str) -> list[str]:
    """A name without what people vary: case, accents, punctuation and a leading article."""
    plain = unicodedata.normalize("NFKD", name.casefold().replace("&", " and "))
    found = re.findall(r"\w+", re.sub(r"['’\u0300-\u036f]", "", plain))
    return found[1:] if found[1:] and found[0] in ("the", "a", "an") else found


def parse(text: str) -> Task:
    quoted: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        quoted.append(" ".join((match[1] or match[2]).split()))
        return f"\0{len(quoted) - 1}\0"

    def put_back(part: str) -> str:
        return re.sub(r"\0(\d+)\0", lambda match: quoted[int(match[1])], part)

    task = Task([], [])
    masked = _QUOTED.sub(set_aside, text.lstrip("\ufeff"))
    for clause in re.split(_BREAK, masked, flags=re.IGNORECASE):
        clause = re.sub(r"(?i)^(?:please|first),? ", "", " ".join(clause.split()).strip(" ,;.!?"))
        if found := re.fullmatch(rf"(?i){_OPEN} (.+)", clause):
            task.goals.extend(map(put_back, _goals(found[1])))
        elif found := re.fullmatch(rf"(?i){_REPORT} (.+)", clause):
            task.facts.extend(map(put_back, _facts(found[1])))
        else:
            raise BadUsage(
                f"The task has a part that neither opens nor reports: {put_back(clause)!r}. "
                f"Word it like this: {_EXAMPLE}"
            )
    return task


def _goals(phrase: str) -> list[str]:
    inside = rf"(?i)(.+) (?:in|from|under) ((?:the )?{_GROUP} .+|.+ {_GROUP})"
    if found := re.fullmatch(inside, phrase):
        return _goals(found[2]) + _goals(found[1])
    forms = (
        r".*?(\0\d+\0)[^\0]*",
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
