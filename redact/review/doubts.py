"""Finds the values in a phrase that might matter, and says why. These are wide guesses."""

import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from stillframe._core.redact.apply.common_words import is_common_word
from stillframe._core.redact.detect.everyday_words import find_unusual_words, is_everyday
from stillframe._core.redact.detect.plausibility import looks_random
from stillframe._core.redact.profile.dates import MONTHS
from stillframe._core.redact.profile.words import ADDRESS_WORDS
from stillframe._core.redact.review.phrases import HIDDEN, Phrase
from stillframe._core.redact.review.sources import Origin

Reason = Literal[
    "typed", "secret", "random", "personal", "address", "birth", "number", "name", "traffic", "text"
]
WHY: dict[Reason, str] = {
    "secret": "beside a word for a secret",
    "typed": "typed by the agent",
    "random": "looks random",
    "personal": "beside a personal label",
    "address": "looks like an address",
    "birth": "may be a date of birth",
    "number": "a long number or code",
    "name": "may be a name",
    "traffic": "only the traffic has it",
    "text": "has unusual words",
}
"""The most doubtful first."""

_SECRET_LABEL = re.compile(
    r"\b(?:pass(?:word|code|phrase|wd)?|pwd|pin|secret|token|key|code|otp|cv[cv]|csc|csrf|answer"
    r"|favou?rite|seed|phrase|memorable|maiden|credential|cookie|session(?:id)?|auth"
    r"|wi ?fi|combination)s?\b"
)
_PERSONAL_LABEL = re.compile(
    r"\b(?:(?:sur|user|nick|first|last|full|given|family|middle|display|legal|account|pet) ?name"
    r"|user|login|handle|holder|owner|address|street|city|town|post ?code|postal|zip|birth\w*|born"
    r"|dob|age|phone|mobile|tel|fax|e ?mail|ssn|passport|licen[cs]e|iban|bic|swift|routing|no"
    r"|number|id|ref|reference|policy|member|customer|patient|plate|registration|vin|serial|imei"
    r"|ip|salary|income|balance|tax|employer|occupation|school|pet|mother|father|spouse|partner"
    r"|child|kin|contact|doctor|gp|diagnosis|condition|medication|allerg\w+|blood|religion|gender"
    r"|nationality|^from$|^to$|^name$|recipient|payee|beneficiary|expir\w+|location|device"
    r"|network|ssid)s?\b"
)
_IN_SENTENCE = re.compile(
    r"(?i)\b(?:(?:pass(?:word|code|phrase)|pin|username|(?:in|on) as)(?: is| was| to)?:? [\"'“]?"
    r"|(?:code|answer|secret|user|key|word)(?:(?: is| was|:) [\"'“]?| [\"'“]))"
    rf"([^\s\"'”,;{HIDDEN}]{{3,}})(?<![.:)])"
)
# Most tokens are plain words, which are passed over here.
_TOKEN = re.compile(
    r"(?<![A-Za-z])(?![A-Za-z]{,15}+(?: |$))[A-Za-z0-9][\w+/.~!@#$%^&*;-]{4,}[A-Za-z0-9!]=*",
    re.ASCII,
)
_MEASURE = re.compile(
    r"(?i)v?[\d.,x-]+(?:px|ms|s|em|rem|[kmg]b|st|nd|rd|th|am|pm)|v\d[\d.]+|[\d_.-]+|\d+x\d+|0x[\da-f]{,12}"
    r"|[a-z_]+_id_\d{,3}|[a-z]+/[\d.]+"
)
_MONTH = rf"(?i:{'|'.join(MONTHS)})[a-z]*\.?"
_DATE = re.compile(
    rf"(?<![\w.])(?:(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?(?:[T ]\d\d:[\d:.]+Z?)?"
    rf"|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d|\d\d?/\d\d?/\d\d"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[ -](?:of )?{_MONTH},?[ -]\d{{4}}"
    rf"|{_MONTH} \d\d?\w{{,2}},? \d{{4}})(?!\d)"
)
_CAPITALISED = r"[A-ZÀ-ÞĀ-ŽΑ-ΩА-Я](?:[^\W\d_]|['’-](?=[^\W\d_]{2}))*+(?!\d)"
_STREET = "|".join(word for word in ADDRESS_WORDS if len(word) > 1)
_POSTCODE = r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d|[A-Z]{2} \d{5}(?:-\d{4})?"
_ADDRESS = re.compile(
    rf"\b(?:(?:Flat|Apt\.?|Apartment|Unit|Suite) \w+,? )?"
    rf"(?:\d{{1,5}}[A-Za-z]?,? (?:{_CAPITALISED}\.? ){{1,3}}"
    rf"(?:(?i:{_STREET})\b|{_CAPITALISED}(?=,|$| (?:{_POSTCODE})))"
    rf"|{_CAPITALISED}(?:stra(?:ss|ß)e|weg|gasse|straat|gatan|vej) \d+\w?"
    rf"|(?:{_CAPITALISED},? ){{,2}}(?:{_POSTCODE})\b)"
    rf"(?:,? (?:{_POSTCODE}|{_CAPITALISED}(?![\w:])|#?\d+[A-Z]?\b))*"
)
_HARDWARE_ADDRESS = re.compile(r"(?i)\b[\da-f]{1,4}(?:::?[\da-f]{1,4}){3,}\b")
"""MAC or IPv6."""
_EXPIRY = re.compile(r"(?<![\w/])(?:0\d|1[0-2]) ?/ ?(?:20)?[2-4]\d(?![\w/])")
_MAILBOX = re.compile(
    r"(?<![\w.+*•-])(?:[\w.+*•-]+@[\w-]+\.[\w.-]+|(?<!\S)@[A-Za-z][\w.]{,20})\w\b"
)
_NUMBER = re.compile(
    r"(?<![\w.])(?:[A-Z]{1,4}\d*[ -]?|[+(£$€]|-(?=\d+\.))?\d+(?:(?:[ ./:-]|\) ?|, ?-?)[A-Z]{,4}\d+"
    r"| [A-Z]{4}(?= \d))*(?: ?[A-Z]\b)?(?!\w)"
)
_HARMLESS_NUMBER = re.compile(r"127\.0\.0\.1.*|(?:19|20)\d\d|[\d:]+:\d\d|\d{1,3}(?:, [\d.]{1,3})+")
"""Loopback, a year, a time of day, a colour."""
_NAME = re.compile(
    rf"(?<![\w'’-]){_CAPITALISED}"
    rf"(?:(?:(?<!\w{{4}})\.| (?:van|von|de|der|da|di|la|al|bin|&)\b)*+ {_CAPITALISED})*"
)
_SENTENCE = re.compile(rf"(?:[^{HIDDEN}.!?]|[.!?](?! )|(?<=\b\w\w)\.|(?<=\b\w)\.)+")
_GREETING = re.compile(r"(?i)(?:hi|hello|hey|dear|welcome|thanks|good \w+)\b")
_BEFORE_PERSON = re.compile(r"(?i)\b(?:name is|\w name:|user(?: is|:)|behalf of|in as|I am) $")
_MAX_LISTED_WHOLE = 6
_PLAIN_WORDS = re.compile("[a-z]{3,}(?: [a-z]+){2,5}")
"""A site begins its own texts with a capital, so somebody typed these."""
_SCRAP = re.compile(r"\d{3}|© \d{4}|127\.0\.0\.1\S*|[\w-]+=")
_MIN_AGE = 5
_MIN_DIGITS = 6
_MAX_VALUE_LENGTH = 160
_PUNCTUATION = " \t\"'“”,;:.-–—·•*|()[]"


class Doubt(NamedTuple):
    reason: Reason
    value: str
    is_weak: bool = False
    """Whether most values of its kind are harmless, such as a short number or one capital."""


def find_doubts(phrase: Phrase, origin: Origin, this_year: int) -> Iterator[Doubt]:
    text = phrase.text
    if phrase.is_code or origin is Origin.FIXED:
        yield from _find_in_fixed_text(phrase, this_year)
        return
    if labelled := _find_labelled(phrase):
        yield labelled
        text = text.replace(labelled.value, HIDDEN, 1)
    elif origin is Origin.PAGE and _PLAIN_WORDS.fullmatch(text):
        yield Doubt("text", text)
    doubts = list(_find_by_shape(text, this_year))
    for doubt in doubts:
        if not doubt.is_weak:
            yield doubt
            text = text.replace(doubt.value, HIDDEN)
    reason: Reason = "traffic" if origin is Origin.TRAFFIC else "text"
    for sentence in _SENTENCE.findall(text):
        for part in re.findall(rf"\S.{{,{_MAX_VALUE_LENGTH}}}(?!\S)", sentence):
            part = part.strip(_PUNCTUATION)
            no_labels = _PERSONAL_LABEL.sub("", _SECRET_LABEL.sub("", part.lower()))
            if not find_unusual_words(no_labels):
                continue
            weak = [doubt for doubt in doubts if doubt.is_weak and doubt.value in part]
            # A short phrase, such as "Type 2 Diabetes", says more whole than in parts.
            if len(part.split()) > _MAX_LISTED_WHOLE or _GREETING.match(part):
                yield from weak
            yield from (doubt for doubt in weak if doubt.value == part and part[0].isalnum())
            if not _SCRAP.fullmatch(part):
                yield Doubt(reason, part)


def _find_in_fixed_text(phrase: Phrase, this_year: int) -> Iterator[Doubt]:
    """Prompts and scripts are full of capitals and labels, so only clear shapes count."""
    for doubt in _find_by_shape(phrase.text, this_year):
        digits = len(re.findall(r"\d", doubt.value))
        is_long_number = (
            digits >= _MIN_DIGITS and doubt.reason == "number" and "." not in doubt.value
        )
        is_person = _BEFORE_PERSON.search(
            f"{phrase.label}: {phrase.text.partition(doubt.value)[0]}"
        )
        if doubt.reason in ("random", "address", "birth") or is_long_number or is_person:
            yield doubt


def _find_labelled(phrase: Phrase) -> Doubt | None:
    value = phrase.text.partition(HIDDEN)[0].strip(_PUNCTUATION)
    is_prose = len(value.split()) > _MAX_LISTED_WHOLE and "(" in value
    if is_prose or not 3 <= len(value) <= _MAX_VALUE_LENGTH:
        return None
    is_unusual = bool(find_unusual_words(value))
    # The phrase above may be a heading or a link, so it takes more to believe that it is a label.
    is_like_value = is_unusual or (value[0].islower() and " " in value)
    is_below = is_like_value and len(value.split()) <= _MAX_LISTED_WHOLE
    is_below = is_below and not re.search("^/|:.", phrase.above)
    is_plain = not is_unusual and (" " not in value or value[0].isupper()) and value[0].isalpha()
    # An element's `name` is its text, and says nothing of whose name that is.
    own_label = "" if is_plain or phrase.label == "name" else phrase.label
    for label in own_label, phrase.above if is_below else "":
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", label).lower()
        if _SECRET_LABEL.search(words):
            return Doubt("secret", value)
        if _PERSONAL_LABEL.search(words) and not re.fullmatch(r"[\d-]{,3}", value):
            return Doubt("personal", value)
    return None


def _find_by_shape(text: str, this_year: int) -> Iterator[Doubt]:
    """Each finder sees only what those before it have left."""
    for pattern, judge in _FINDERS:
        for match in list(pattern.finditer(text)):
            if doubt := judge(match[match.lastindex or 0], this_year):
                yield doubt
                text = text.replace(doubt.value, HIDDEN)


def _judge_secret(word: str, _: int) -> Doubt | None:
    return Doubt("secret", word) if find_unusual_words(word) else None


def _judge_date(date: str, this_year: int) -> Doubt:
    year = re.search(r"\d{4}", date)
    is_old = not year or int(year[0]) <= this_year - _MIN_AGE
    return Doubt("birth", date) if is_old else Doubt("text", date, is_weak=True)


def _judge_token(token: str, _: int) -> Doubt | None:
    if _MEASURE.fullmatch(token) or not find_unusual_words(token):
        return None
    changes = len(re.findall(r"(?=\d[A-Za-z]|[A-Za-z]\d)", token))
    is_like_password = re.search(r"[!@#$%^&*]", token) and re.search(r"\d", token)
    if changes >= 3 or is_like_password or (len(token) >= 16 and looks_random(token)):
        return Doubt("random", token)
    has_both = re.search(r"\d", token) and re.search("[A-Za-z]", token)
    return Doubt("number", token, is_weak=len(re.findall(r"\d", token)) < 3) if has_both else None


def _judge_number(number: str, _: int) -> Doubt | None:
    digits = sum(map(str.isdigit, number))
    if _HARMLESS_NUMBER.fullmatch(number):
        return None
    return Doubt("number", number, is_weak=digits < _MIN_DIGITS) if digits >= 4 else None


def _judge_name(name: str, _: int) -> Doubt | None:
    words = name.split()
    while len(words) > 1 and len(words[0]) > 2 and is_everyday(words[0]) and len(words) != 2:
        del words[0]
    unusual = [word for word in words if find_unusual_words(word)]
    # Mark Price is a name, though each of its words is an everyday one.
    if not unusual and not (len(words) > 1 and all(map(is_common_word, words))):
        return None
    return Doubt("name", " ".join(words), is_weak=len(words) == 1 or name.isupper())


_FINDERS: list[tuple[re.Pattern[str], Callable[[str, int], Doubt | None]]] = [
    (_MAILBOX, lambda value, _: Doubt("address", value, is_weak=value.startswith("@"))),
    (_DATE, _judge_date),
    (_EXPIRY, lambda value, _: Doubt("number", value)),
    (_ADDRESS, lambda value, _: Doubt("address", value)),
    (re.compile(r"\b[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,}(?: \d{1,3})?"), _judge_number),
    (_HARDWARE_ADDRESS, lambda value, _: Doubt("address", value)),
    (_IN_SENTENCE, _judge_secret),
    (_TOKEN, _judge_token),
    (_NUMBER, _judge_number),
    (_NAME, _judge_name),
]
