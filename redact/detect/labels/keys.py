"""Finds keys, recovery codes and seed phrases near their labels."""

import re
from collections.abc import Iterator
from functools import lru_cache

from stillframe._core.redact.apply.runs import BASE64_DIGITS, RunSearch
from stillframe._core.redact.detect.labels.context import Context, Place
from stillframe._core.redact.detect.plausibility import is_placeholder, may_be_random

_REACH = 14
_REACH_IN_PROSE = 2
_SHORT_KEY_REACH = 1000
_ENDS_CELL = re.compile(r"""[:"'<\t]| [|(]|\Z""")
_LONG_WORDS = RunSearch(BASE64_DIGITS, 12)
_MAX_CELLS = 150
_TOKEN = re.compile(
    r"(?<![\w+/.~%\\-])(?<!://)[\w+/~-][\w+/~.-]{10,}[\w+/~-]=*+(?![\w@(…•*]|\.\.\.)", re.ASCII
)
# Base32 in fours, or a licence key. With spaces in lower case, only the digits of base32.
_GROUPS = re.compile(
    r"(?<![\w-])(?:(?:[A-Z0-9]{2,8}-){2,}+[A-Z0-9]{3,8}|[A-Z0-9]{4,6}(?: [A-Z0-9]{4,6}\b){2,}+"
    r"|[a-z2-7]{4}(?: [a-z2-7]{4}\b){3,}+|[a-z0-9]{4,6}(?:-[a-z0-9]{4,6}){2,}+)(?![\w-])",
    re.ASCII,
)
_NOT_A_KEY = re.compile(
    r".*\.(?:js|css|png|jpe?g|svg|html?|json|pdf|txt|gguf|com|org|net|io)|(?-i:\.*/[a-z_.-]{3,}/.*)|//.*\..*"
    r"|(?:chatcmpl|call|toolu|msg|resp|req|sha\d+|css|jsx|ember|radix|mui|ord|inv|sku)[_-].*"
    r"|1Z[A-Z0-9]{16}|\d{4}-\d\d-\d\d.*|[A-Z]{2,4}(?:-\d+)+|[A-Z]{2}\d\d \w{4} \d{4} \d{4}.*",
    re.IGNORECASE,
)
_ASSIGNED = re.compile(r"""["']?[ \t]*(?:=>?|:=?|\uff1a| is )[ \t]*["']?([^\s"'<>,;&\\]{8,})""")
_QUOTED = re.compile(r"""["']? ?[=:] ?(["'])((?=\S*\d)(?!\S*(?:://|[•…]|\*\*))[^\s"']{12,})\1""")
_NO_NAME = re.compile(
    r"\A[A-Z]{16,}\Z|(?=[^\W_]{8})[^\W_]*\d[A-Za-z]|(?=[^\W_]{12})[^\W_]*(?:\d|[a-z][A-Z]{2})"
)
_KEY_BEFORE = re.compile(r"([\w+/=-]{12,})[\"'`]? (?:is|as) (?:your|the|my) \Z")
_NAME_GOES_ON = re.compile(r"(?i)[_-](?:id|name|type|url|uri|hash|count|prefix|file|path)s?\b")
_CODE = re.compile(
    r"(?<![\w./#-])(?:\d{3,5} \d{3,5}(?: \d{3,5}\b(?! \d))?"
    r"|[A-Za-z0-9]{3,12}(?:-[A-Za-z0-9]{1,12}){1,7}"
    r"|[A-Za-z0-9]{6,32})(?![\w/@-]|[.:]\w)",
    re.ASCII,
)
_TO_PHONE = re.compile(r"(?i)\b(?:call|ring|dial|phone)(?: us)?(?: on| at)?:? \Z")
_TWO_GROUPS = re.compile(r"([A-Za-z0-9]{4,6}) [A-Za-z0-9]{4,6}")
_SEED_WORD = re.compile(r"(?:\d{1,2}[.):]? ?)?([a-z]{3,8}),?")
_SEED_PHRASE = re.compile(r"(?<![\w'])(?:(?:\d{1,2}[.)]? ?)?[a-z]{3,8}\b,? ?){12,}")
_FUNCTION_WORDS = frozenset(["the", "and", "your", "for", "are", "not", "with", "them", "these"])
_MIN_SEED_WORDS = 12


def find_keys(context: Context) -> Iterator[str]:
    """After a label that can mean nothing else, such as `API key`."""
    if assigned := _ASSIGNED.match(context.line):
        value = assigned[1].rstrip(".)")
        is_mixed = re.search(r"\d", value) and re.search("[A-Za-z]", value)
        if is_mixed and not re.search(r"[(\[{…•*]|://|\.\.\.", value) and not is_placeholder(value):
            yield value
    if (before := _KEY_BEFORE.search(context.before)) and _is_key(before[1]):
        yield before[1]
    if (quoted := _QUOTED.match(context.line)) and not is_placeholder(quoted[2]):
        yield quoted[2]
    yield from _find_near(context, _REACH if context.is_heading else _REACH // 2, is_sure=True)


def find_short_keys(context: Context) -> Iterator[str]:
    """After `key`, `token` or `secret`."""
    # In JSON and code, a name has one value, and what comes after that belongs to other names.
    if assigned := re.match(r"""["']?(?: ?=|["']:) ?["']?([^\s"'&,;<>\\]*)""", context.line):
        if len(assigned[1]) >= 16 and _TOKEN.fullmatch(assigned[1]) and _is_key(assigned[1]):
            yield assigned[1]
        if not assigned[1].startswith("["):
            return
    is_secret = context.word.lower() == "secret"
    # Most of these labels are words in prose, with nothing near that could be a key.
    may_have_groups = (_ENDS_CELL.match(context.line) or is_secret) and _GROUPS.search(
        context.after, 0, 200
    )
    if not may_have_groups and not _may_have_key(context.after[:_SHORT_KEY_REACH]):
        return
    is_heading = context.is_heading
    yield from _find_near(
        context, _REACH if is_heading else _REACH_IN_PROSE, is_sure=is_heading or is_secret
    )


def _find_near(context: Context, reach: int, is_sure: bool) -> Iterator[str]:
    if _NAME_GOES_ON.match(context.line):
        return
    last = reach
    pieces: list[str] = []
    for place in context.read_places(_MAX_CELLS):
        if place.distance > last:
            break
        for value in _find_in_cell(place, is_sure):
            # A table has a key in each row.
            last = place.distance + reach // 2
            yield from {value, value.replace(" ", "")}
        # A page may put each group of a two-factor secret in an element of its own.
        pieces = [*pieces, place.text] if re.fullmatch("[A-Z2-7]{4}", place.text) else []
        if is_sure and len(pieces) >= 4 and not "".join(pieces).isalpha():
            last = place.distance + 1
            yield from pieces


def _find_in_cell(place: Place, is_sure: bool) -> Iterator[str]:
    text = place.text[:600] if " " in place.text else place.text
    for match in _TOKEN.finditer(text):
        is_key = _is_key(match[0]) or (is_sure and match[0] == text and _is_no_name(text))
        if is_key and not place.is_named_harmless(match.start()):
            yield match[0]
    for match in _GROUPS.finditer(text) if is_sure else ():
        is_whole = len(match[0]) == len(text.strip(":. "))
        if _are_random_groups(match[0], is_whole) and not place.is_named_harmless(match.start()):
            yield match[0]


def _may_have_key(text: str) -> bool:
    return any(_has_key(text[start:end]) for start, end in _LONG_WORDS.find_spans(text))


@lru_cache(4096)
def _has_key(word: str) -> bool:
    return any(map(_is_key, _TOKEN.findall(word)))


def _is_key(value: str) -> bool:
    return not _NOT_A_KEY.fullmatch(value) and may_be_random(value)


def _is_no_name(value: str) -> bool:
    """For a cell of its own under a sure label, where only a key's name is as likely as a key."""
    return not _NOT_A_KEY.fullmatch(value) and bool(_NO_NAME.search(value))


def _are_random_groups(value: str, is_whole_cell: bool) -> bool:
    groups = re.split("[ -]", value)
    if len(value) < 14 or _NOT_A_KEY.fullmatch(value) or is_placeholder(value):
        return False
    if all(map(str.isdigit, groups)):
        return len(groups) >= 5 and len(set(map(len, groups))) == 1
    is_mixed = any(not group.isalpha() and not group.isdigit() for group in groups)
    has_no_vowel = any(re.fullmatch("(?i)[^aeiouy0-9]{4,}", group) for group in groups)
    is_in_fours = {len(group) for group in groups} == {4}
    if is_whole_cell:
        return is_mixed or (len(groups) >= 4 and (has_no_vowel or is_in_fours))
    return is_mixed or (len(groups) >= 4 and has_no_vowel and value.isupper())


def find_sessions(context: Context) -> Iterator[str]:
    """As a page or a cookie names one. The `sessionId` of a protocol is only a handle."""
    if " " in context.word or (context.word.islower() and context.line.startswith("=")):
        yield from _find_near(context, 1, is_sure=False)


def find_codes(context: Context) -> Iterator[str]:
    """A list of codes. Its first code sets the lengths that the others must have."""
    last = _REACH if context.is_heading else _REACH // 2
    shape = None
    words: list[str] = []
    for place in context.read_places(_MAX_CELLS):
        if place.distance > last:
            break
        for code, offset in _list_codes(place.text):
            lengths = [len(group) for group in re.split("[ -]", code)]
            is_alone = code == place.text.strip(":,. ") and not place.is_control
            if shape is None and _is_code(code, is_alone) and not place.is_named_harmless(offset):
                shape = lengths
                yield from (word for word in words if len(word) == len(code))
            is_like_the_first = lengths == shape and not code.istitle()
            if is_like_the_first and (is_alone or len(shape or ()) > 1 or _is_code(code, False)):
                last = place.distance + 5
                yield code
            elif shape and len(lengths) == len(shape) > 1 and _is_code(code, is_alone):
                if not place.is_named_harmless(offset):
                    last = place.distance + 5
                    yield code
            elif is_alone and not code.istitle():
                words.append(code)  # One code in a list may have no digit, by chance.


def _list_codes(text: str) -> list[tuple[str, int]]:
    if (pair := _TWO_GROUPS.fullmatch(text)) and len(text) == 2 * len(pair[1]) + 1:
        return [(text, 0)]
    found = ((match[0], match.start()) for match in _CODE.finditer(text))
    return [(code, at) for code, at in found if not _TO_PHONE.search(text, max(at - 16, 0), at)]


def _is_code(code: str, is_alone: bool) -> bool:
    if _NOT_A_KEY.fullmatch(code) or re.fullmatch(r"\d{1,2}-[a-z]+|[A-Z]?[a-z]+ \d{4}", code):
        return False
    groups = re.split("[ -]", code)
    is_even = len(groups) > 1 and len(set(map(len, groups))) == 1
    is_unspeakable = bool(re.search("(?i)[^aeiouy -]{5}|(?:^|[ -])[^aeiouy]{4}", code))
    return any(map(str.isdigit, code)) or (
        is_alone and (is_unspeakable or (is_even and "-" in code))
    )


def find_seed_phrases(context: Context) -> Iterator[str]:
    """Twelve words or more, in one cell or in a cell each."""
    words: list[str] = []
    reach = _REACH // 2 if context.is_heading else _REACH_IN_PROSE
    for place in context.read_places(_MAX_CELLS):
        if word := _SEED_WORD.fullmatch(place.text):
            words.append(word[1])
        elif len(words) >= _MIN_SEED_WORDS and not place.text.rstrip(".").isdigit():
            break
        elif not place.text.rstrip(".").isdigit():
            words = []
        if not words and place.distance > reach:
            break
        # Right next to its label, a shorter phrase counts too.
        whole = place.text.removeprefix(": ")
        is_short_phrase = place.distance <= 1 and re.fullmatch("[a-z]{3,}(?: [a-z]{3,}){3,}", whole)
        for phrase in [whole] if is_short_phrase else _SEED_PHRASE.findall(place.text):
            if _FUNCTION_WORDS.isdisjoint(phrase.split()):
                yield phrase.rstrip(", ")
    if len(words) >= _MIN_SEED_WORDS:
        yield from words
