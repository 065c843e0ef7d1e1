"""Finds PINs, security answers, dates of birth and personal numbers next to their labels."""

import re
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from itertools import islice, takewhile

from stillframe._core.redact.detect.labels.context import Context, Place, is_harmless_name
from stillframe._core.redact.detect.labels.search import find_labels
from stillframe._core.redact.detect.plausibility import is_placeholder

_REACH = 6
_MAX_CELLS = 150
_MAX_GAP = 40
_START, _END = r"(?<![A-Za-z0-9$£€*•.,/+-])", r"(?![A-Za-z0-9%*•]|[.,:/-]\d)"
_NUMBER = re.compile(
    rf"{_START}(?:[A-Z]{{1,5}}[ -]?)?\d[A-Z0-9]*+"
    r"(?:[ ./-](?:[A-Z]{0,4}\d[A-Z0-9]*+|[A-Z]{4}(?= \d)))*+"
    rf"(?:[ -][A-Z](?![\w]))?{_END}"
)
_PIN = re.compile(
    rf"{_START}(?:\d{{3,4}}[ -]\d{{3,4}}|\d{{4,10}}"
    rf"|(?=[A-Z-]*\d)[A-Z0-9]{{3,4}}-?[A-Z0-9]{{3,4}}){_END}"
)
_CARD_CODE = re.compile(rf"{_START}\d{{3,4}}{_END}")
_CARD = re.compile(rf"{_START}\d(?:[ -]?\d){{11,18}}{_END}")
_PHONE = re.compile(rf"{_START}\+?\(?\d(?:[ ().\xa0/-]{{0,2}}\d){{6,14}}{_END}")
_IP_ADDRESS = re.compile(
    r"(?<![\w./:-])(?:\d{1,3}(?:\.\d{1,3}){3}|[\da-fA-F]{4}(?::[\da-fA-F]{0,4}){2,7})(?!\w|\.\d)"
)
_MONTH = r"[^\W\d_]{3,10}\.?"
_DATE = re.compile(
    rf"{_START}(?:\d{{4}}[./-]\d\d?[./-]\d\d?|\d\d?[./-] ?\d\d?[./-] ?(?:\d{{4}}|\d\d)"
    rf"|\d\d?(?:st|nd|rd|th|er|\.)?[ -](?:of |de )?{_MONTH},?[ -](?:de )?\d{{4}}"
    rf"|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}|\d{{4}} ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日일]"
    r"|(?:19|20)\d{6})(?!\d)"
)
_NO_IDENTIFIER = re.compile(
    r"(?:19|20)\d\d[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-](?:19|20)\d\d|\d+\.\d\d?|\d+(?:\.\d{1,3}){3}"
    r"|(?:19|20)\d\d(?:[ /-](?:19|20)?\d\d)?"
)
_RECENT_YEAR = re.compile(r"20(?:1[5-9]|[2-9]\d)")
# What may stand between a label and its value, as in `Passport no. (UK):` and `your PIN is`.
_LINK = re.compile(
    r"(?i)(?:\((?!\d)[^()]*\)|[\W_]|(?:number|num|no|nr|n°|nummer|numéro|número|id|code|card|value|input"
    r"|is|was|are|to|of|on|am|the|now|ist|lautet|est|es|é|è|el|le|for(?: \S+){1,3} is)(?![a-z])"
    r"|[\u2e80-\ud7ff])*+"
)
_CODE_BEFORE = re.compile(r"(\d{4,8}|\d{3}[ -]\d{3}) (?:is|as) (?:your|the|my) (?:\S+ ){0,2}\Z")
_ANSWER_LABEL = re.compile(
    r"(?i)(?:\b(?:answer|antwort|réponse|respuesta|resposta|risposta|ответ)\b|答案|答え|\bA(?=:))"
)
_STATED = re.compile(r"(?: ?\d)? ?(?:[:=\uff1a–—-]|is\b:?) *(.+)")
_CAPTION = re.compile(
    r"(?i)(?:edit|change|show|hide|reveal|save|update|cancel|remove|delete|submit|continue|next|not"
    r"|none|hidden|enter|select|choose|your|please|required|optional|set|add|answer|question|case"
    r"|used|incorrect|wrong|we|you|this)\b"
)


def _find_beside(context: Context, pattern: re.Pattern[str]) -> Iterator[tuple[str, bool]]:
    """The values in a label's cell or in the cells after it, and whether each is right next to it.

    In a table, the other columns' headings stand between a label and its value.
    """
    is_next = True
    for place in context.read_places(_REACH):
        link = _LINK.match(place.text)
        link_end = link.end() if link else 0
        match = pattern.search(place.text, 0, _MAX_GAP + link_end + 20)
        if match and is_next and match.start() <= link_end:
            yield match[0], True
            return
        if match and len(match[0]) == len(place.text) and _is_unclaimed(place):
            # The rows below have theirs as many cells apart.
            column = islice(
                context.read_places(_MAX_CELLS), place.distance, None, place.distance or 1
            )
            fitting = takewhile(pattern.fullmatch, (cell.text for cell in column))
            yield from ((value, False) for value in fitting)
            return
        if link_end < len(place.text):
            if not place.distance and not context.is_heading:
                return
            is_next = is_next and not place.distance


def _is_unclaimed(place: Place) -> bool:
    return not place.is_control and not place.is_named_harmless()


def find_numbers(context: Context) -> Iterator[str]:
    """The number of a passport, a licence, a taxpayer or a bank account."""
    # `ein`, `sin` and `pan` are words, and an abbreviation only in capitals or as a field's name.
    is_word = re.fullmatch("[A-Za-z]?[a-z]{2,3}", context.word)
    if is_word and not context.line.startswith(('"', "=", ":", "_")):
        return
    for value, is_next in _find_beside(context, _NUMBER):
        digits = sum(map(str.isdigit, value))
        if (
            len(value) >= 6
            and digits >= (3 if is_next else 6)
            and not _NO_IDENTIFIER.fullmatch(value)
        ):
            yield from {value, value.replace(" ", "")}


def find_accounts(context: Context) -> Iterator[str]:
    """After `Account` alone, only what is as long as a bank's number."""
    if match := re.match(r"[ :#]+(\d{8,17})\b", context.line):
        yield match[1]


def find_pins(context: Context) -> Iterator[str]:
    if before := _CODE_BEFORE.search(context.before):
        yield before[1]
    for value, is_next in _find_beside(context, _PIN):
        is_followed_by_word = re.match(rf" {value} (?!and|then|to|for|on|in|at)[a-z]", context.line)
        is_year = _NO_IDENTIFIER.fullmatch(value)
        if (is_next and not (is_year and is_followed_by_word)) or (value.isdigit() and not is_year):
            yield value
    if context.word.lower().endswith("security code"):
        yield from find_card_codes(context)


def find_pins_beside(context: Context) -> Iterator[str]:
    """In the next cell, where the label has one to itself."""
    if context.is_heading and context.word.lower().endswith(("code", "safe", "box", "lock")):
        yield from (value for value, is_next in _find_beside(context, _PIN) if is_next)


def find_ip_addresses(context: Context) -> Iterator[str]:
    """The public ones in a list of sign-ins or sessions. They tell where somebody lives."""
    if not _IP_ADDRESS.search(context.after):
        return
    for place in context.read_places(5 * _REACH):
        for match in _IP_ADDRESS.finditer(place.text):
            before = place.text[: match.start()] or place.previous
            with suppress(ValueError):
                if ip_address(match[0]).is_global and not is_harmless_name(before):
                    yield match[0]


def find_card_codes(context: Context) -> Iterator[str]:
    return (value for value, is_next in _find_beside(context, _CARD_CODE) if is_next)


def find_cards(context: Context) -> Iterator[str]:
    return (value for value, is_next in _find_beside(context, _CARD) if is_next)


def find_phones(context: Context) -> Iterator[str]:
    for value, is_next in _find_beside(context, _PHONE):
        if is_next and not _NO_IDENTIFIER.fullmatch(value):
            yield value


def find_birth_dates(context: Context) -> Iterator[str]:
    for value, is_next in _find_beside(context, _DATE):
        if is_next or not _RECENT_YEAR.search(value):
            yield value


def find_chat_ids(context: Context) -> Iterator[str]:
    match = re.match(r'": ?"?([\w-]{6,})', context.line)
    if match and sum(map(str.isdigit, match[1])) >= 3:
        yield match[1]


def find_answers(context: Context) -> Iterator[str]:
    """What follows `Security answer` or `Mother's maiden name`."""
    own, *others = context.read_places(1)
    if stated := _STATED.match(own.text.lstrip("?")):
        yield from _read_answer(stated[1])
    elif context.line.startswith(" ") and own.text[:1].isupper():
        # An accessibility tree runs a label, its value and the next label together.
        next_label = next(find_labels(own.text), None)
        yield from _read_answer(own.text[: next_label and next_label.start])
    elif len(own.text.strip(" :?*")) < 2 or own.text == "is":
        yield from (text for it in others if not it.is_control for text in _read_answer(it.text))


def find_answers_to_questions(context: Context) -> Iterator[str]:
    """Under `Security question`, what follows a question mark or the word `Answer`."""
    is_due = False
    for place in context.read_places(3 * _REACH):
        label = _ANSWER_LABEL.search(place.text)
        rest = place.text[label.end() :] if label else place.text.rpartition("?")[2]
        if label or "?" in place.text:
            is_due = len(rest.strip(" :*")) < 2 and not place.is_control
            if stated := _STATED.match(rest):
                yield from _read_answer(stated[1])
            elif not label and not is_due:
                yield from _read_answer(rest.strip())
        elif is_due:
            is_due = False
            if not place.is_control:
                yield from _read_answer(place.text)


def _read_answer(text: str) -> Iterator[str]:
    answer = re.split(r"[,;]|(?<!\bSt)(?<!\bMrs)(?<!\bMr)\.(?: |\Z)| and then ", text)[0].strip(
        "\"' "
    )
    is_short = 3 <= len(answer) <= 60 and answer.count(" ") <= 4 and not answer.endswith(("?", ":"))
    is_caption = _CAPTION.match(answer) or is_placeholder(answer)
    if is_short and not is_caption and not _is_label(answer):
        yield answer


def _is_label(text: str) -> bool:
    return any(2 * (label.end - label.start) > len(text) for label in find_labels(text))
