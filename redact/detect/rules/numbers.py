"""Finds card, phone, bank and national numbers that have no label, by their format and checksum.

One harmless number in ten passes a checksum, so only formats that little else has are here. The
others need a label: see `labelled.py`.
"""

import re
import string
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib import import_module

from stillframe._core.redact.apply.runs import make_translation
from stillframe._core.redact.detect.batch import to_bytes
from stillframe._core.redact.detect.fast_search import LiteralSearch
from stillframe._core.redact.detect.labels.context import is_harmless_name
from stillframe._core.redact.detect.secret_rule import SecretRule

# In a shape, 0 is any digit, A any capital, and | any character that has no shape of its own.
_TO_SHAPE = make_translation(
    {"|": "".join(map(chr, range(256))), " ": " \xa0", "a": string.ascii_lowercase + "_"}
    | {"0": string.digits, "A": string.ascii_uppercase}
    | {mark: mark for mark in "+-.)"}
)
_NATIONAL_SHAPES = {
    "000-00-0000": "us.ssn us.itin",
    "000.000.000-00": "br.cpf",
    "00000000A": "es.dni",
    "00000000-A": "es.dni",
    "A0000000A": "es.nie",
    "AAAAAA00A00A000A": "it.codicefiscale",
    "0 00 00 00 000 000 00": "fr.nir",
    "00.00.00-000.00": "be.nn",
    "000.0000.0000.00": "ch.ssn",
    "000000-0000": "se.personnummer",
    "00000000-0000": "se.personnummer",
    "000000-000A": "fi.hetu",
    "000000-0000000": "kr.rrn",
    "000000000000000000": "cn.ric",
    "00000000000000000A": "cn.ric",
    "AAAAA0000A": "in_.pan",
    "AAAA000000AAAAAA00": "mx.curp",
    "AAAA000000AAAAAAA0": "mx.curp",
    "00.000.000-0": "cl.rut",
    "00.000.000-A": "cl.rut",
    "AA 00 00 00 A": "",  # A British National Insurance number, which has no checksum.
}
"""The modules of python-stdnum, one of which must accept a number of that shape."""

_IBAN_STARTS = ["AA00 AAAA", "AA00 0000", "AA00 A000", "AA00AAAA", "AA000000", "AA00A000"]
_IBAN = re.compile(r"[A-Z]{2}\d\d(?:[A-Z0-9]{11,30}|(?:[ \xa0][A-Z0-9]{1,4}\b){3,8})")
# Each card or phone number has one of these in it. Prices and most ids have none.
_DIGIT_SHAPES = [
    *("0" * 14, "+0", "0) 0", "0)0", "0.000.0", "0.00.00.00", "0 00 00 00"),
    *("0 000", "0-000"),
]
_DIGITS = re.compile(r"[+(]?[0-9][0-9 ()\xa0.-]{7,}[0-9]")
_CARD = re.compile(
    r"(?<![\w.-])(?:(?:4\d|5[1-5]|2[2-7]|6[0245]|35)\d{14}|3[47]\d{13}|3[068]\d{12}|62\d{15,17}"
    r"|(?<!\d )[2-6]\d{3}([ \xa0-])\d{4}\1\d{4}\1\d{4}(?! \d{4}\b)|3\d{3}([ -])\d{6}\2\d{4,5})"
    r"(?![\w-]|\.\d)",
    re.ASCII,
)
_INTERNATIONAL = re.compile(
    r"(?<![\w.+/-])\+[1-9](?:[ \xa0.()-]{0,2}\d){7,14}(?![\w-]|[.,:]\d)", re.ASCII
)
# With spaces alone and no leading zero, it is as likely to be a row of figures.
_NATIONAL = re.compile(
    r"(?<![\w.+/#-])(?<!\d )"
    r"(?:(?:1[ .-])?(?:\(\d{2,5}\) ?\d{3,5}[ .-]?\d{3,4}|\d{3}([.-])\d{3,4}\1\d{4})"
    r"|0[1-9]\d{0,3}(?:[ \xa0.-]\d{2,8}){1,4})(?![\w-]|[.,: ]\d)",
    re.ASCII,
)
_REGIONS = (
    "US",
    "GB",
    "FR",
    "DE",
    "JP",
    "KR",
    "CN",
    "IN",
    "AU",
    "BR",
    "NL",
    "CH",
    "IT",
    "SE",
    "ZA",
)
_MIN_NATIONAL_DIGITS = 9


@cache
def _make_search() -> LiteralSearch:
    whole = [shape + end for shape in _NATIONAL_SHAPES for end in " |.)"]
    starts = [start + shape for shape in [*whole, *_IBAN_STARTS] for start in " |"]
    return LiteralSearch(shape.encode() for shape in [*starts, *_DIGIT_SHAPES])


@lru_cache(1)  # The rules are given the same text in turn.
def _find_shapes(text: str) -> list[tuple[int, str]]:
    """Where each shape begins in the text. One that must begin a word has no mark before it."""
    found = _make_search().find(b"|%b|" % to_bytes(text).translate(_TO_SHAPE))
    return [(at, it[1:].decode()) if it[0] in b" |" else (at - 1, it.decode()) for at, it in found]


@lru_cache(1)
def _find_digit_runs(text: str) -> list[str]:
    """Each long run of digits with a few characters around it, for the slow patterns to search."""
    excerpts = []
    end = 0
    for offset, shape in _find_shapes(text):
        if offset >= end and shape in _DIGIT_SHAPES:
            before = text[max(offset - 24, end) : offset]
            start = offset - len(before) + len(before.rstrip("0123456789 ()\xa0.-+"))
            if run := _DIGITS.search(text, start, offset + 32):
                run = _DIGITS.match(text, run.start()) or run
                end = run.end()
                excerpts.append(text[max(run.start() - 24, 0) : end + 2])
    return list(dict.fromkeys(excerpts))


def _find_unnamed(pattern: re.Pattern[str], text: str) -> Iterator[str]:
    for excerpt in _find_digit_runs(text):
        for match in pattern.finditer(excerpt):
            if not is_harmless_name(excerpt[: match.start()]):
                yield match[0]


def _is_valid(module: str, number: str) -> bool:
    # On demand, since most runs have no such number.
    return bool(import_module(f"stdnum.{module}").is_valid(number))


def _find_cards(text: str) -> Iterator[str]:
    return (it for it in _find_unnamed(_CARD, text) if _is_valid("luhn", re.sub(r"\D", "", it)))


def _find_ibans(text: str) -> Iterator[str]:
    for offset, shape in _find_shapes(text):
        if shape in _IBAN_STARTS and (match := _IBAN.match(text, offset)):
            from stdnum import iban

            # The last groups may be words that follow it, such as `BIC`.
            readings = (match[0].rsplit(None, extra)[0] for extra in range(3))
            for number in (it for it in readings if iban.is_valid(it, check_country=False)):
                yield from {number, iban.compact(number), iban.format(number)}


def _find_national_numbers(text: str) -> Iterator[str]:
    for offset, found in _find_shapes(text):
        if (shape := found[:-1]) in _NATIONAL_SHAPES:
            number, modules = text[offset : offset + len(shape)], _NATIONAL_SHAPES[shape].split()
            is_valid = not modules or any(_is_valid(module, number) for module in modules)
            if is_valid and not is_harmless_name(text[max(offset - 24, 0) : offset]):
                yield number


def _find_phones(text: str) -> Iterator[str]:
    for excerpt in _find_digit_runs(text):
        for match in _INTERNATIONAL.finditer(excerpt):
            yield from _read_international(match[0])
    yield from filter(_is_national_phone, _find_unnamed(_NATIONAL, text))


def _read_international(written: str) -> Iterator[str]:
    """The number, without any figures that follow it. It need not be in service."""
    import phonenumbers

    if re.fullmatch(r"\+\d+\.\d+", written):
        return
    readings = [written.rsplit(" ", extra)[0] for extra in range(3)]
    for reading in readings:
        if phonenumbers.is_possible_number_string(reading, "ZZ"):
            yield reading
            return


@lru_cache(4096)
def _is_national_phone(written: str) -> bool:
    """Whether some country groups a person's number in just this way."""
    import phonenumbers

    groups = re.findall(r"\d+", re.sub(r"\A1[ .-]", "", written))
    if sum(map(len, groups)) < _MIN_NATIONAL_DIGITS:
        return False
    for region in _REGIONS:
        if phonenumbers.is_possible_number_string(written, region):
            number = phonenumbers.parse(written, region)
            if phonenumbers.number_type(number) == phonenumbers.PhoneNumberType.TOLL_FREE:
                return False  # A company's helpline.
            usual = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
            usual_groups = re.findall(r"\d+", usual)
            is_valid = phonenumbers.is_valid_number(number)
            if usual_groups == groups and (is_valid or written[0] in "(0" or groups[0] == "555"):
                return True
            # People split the part after the area code as they like.
            if is_valid and usual_groups[0] == groups[0] and " " in written and len(groups) <= 3:
                return True
    return False


CARDS = SecretRule(name="card", hole_class="CARD", find=_find_cards)
PHONES = SecretRule(name="phone", hole_class="PHONE", find=_find_phones)
IBANS = SecretRule(name="iban", hole_class="BANK", find=_find_ibans)
NATIONAL_NUMBERS = SecretRule(
    name="national-number", hole_class="PERSONAL", find=_find_national_numbers
)
