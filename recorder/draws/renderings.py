"""The ways in which an agent may write a draw: hex, a UUID, base64, decimal and so on."""

import json
import re
from base64 import b32encode, b64encode, urlsafe_b64encode
from collections.abc import Callable, Iterator
from urllib.parse import quote, quote_plus

from msgspec import Struct

from stillframe._core.recorder.draws.feed import Draw

MIN_LONG = 8
"""A piece of this length is not in a text by chance."""
MIN_SHORT = 4
"""A shorter piece counts from this length, if it is a whole value or an end of a UUID."""

_MIN_CHOICES = 9000  # As for four digits. A number from a smaller range is in every text.
_UUID_BYTES = 16
_MAX_DECIMAL_BYTES = 16
_ULID_RANDOM_BYTES = 10
_TO_CROCKFORD = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", b"0123456789ABCDEFGHJKMNPQRSTVWXYZ"
)
_SHORTUUID_ALPHABET = "23456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_SHORTUUID_PLACES = [len(_SHORTUUID_ALPHABET) ** power for power in reversed(range(22))]


class Rendering(Struct, frozen=True, array_like=True, gc=False):
    """A draw in one form. A recording keeps only the pieces that it found in the traffic."""

    kind: str
    site: str
    ordinal: int
    form: str
    """Only renderings of the same form stand for each other. `~` begins those of varying length."""
    text: str
    is_whole: bool = True
    offset: int = 0
    """Where a piece begins in the whole."""

    @property
    def draw(self) -> tuple[str, str, int]:
        return self.kind, self.site, self.ordinal

    @property
    def varies_in_length(self) -> bool:
        return self.form.startswith("~")


def render(draw: Draw) -> list[Rendering]:
    try:
        forms = list(_FORMS_BY_KIND[draw.kind](draw))
    except (KeyError, ValueError):  # A line that another writer broke into.
        return []
    return [
        Rendering(draw.kind, draw.site, draw.ordinal, form, text)
        for form, text in forms
        if (len(text) >= MIN_SHORT or draw.kind == "number") and text.isascii()
    ]


def _count_choices(draw: Draw) -> float:
    """From how many numbers a number was drawn. Infinite where that is not known."""
    bounds = [int(bound) for bound in re.findall(r"-?\d+", draw.source)]
    if draw.source.startswith("getrandbits") and bounds:
        return float(2 ** min(bounds[0], 256))
    if not bounds:
        return float("inf")
    return bounds[1] - bounds[0] + draw.source.startswith("randint") if bounds[1:] else bounds[0]


def with_dashes(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def _in_both_cases(form: str, text: str) -> Iterator[tuple[str, str]]:
    yield form, text.lower()
    yield form.upper(), text.upper()


def _uuid_forms(draw: Draw) -> Iterator[tuple[str, str]]:
    data = bytes.fromhex(draw.value)
    yield from _in_both_cases("uuid", with_dashes(draw.value))
    yield from _in_both_cases("hex", draw.value)
    yield "base64url", urlsafe_b64encode(data).decode().rstrip("=")
    number, base = int.from_bytes(data), len(_SHORTUUID_ALPHABET)
    yield "~decimal16", str(number)
    yield "base57", "".join(_SHORTUUID_ALPHABET[number // it % base] for it in _SHORTUUID_PLACES)


def _bytes_forms(draw: Draw) -> Iterator[tuple[str, str]]:
    data = bytes.fromhex(draw.value)
    yield from _in_both_cases("hex", draw.value)
    if len(data) < MIN_SHORT:
        return
    base64 = b64encode(data).decode().rstrip("=")
    yield "base64", base64
    yield "base64url", urlsafe_b64encode(data).decode().rstrip("=")
    yield f"~base64-percent{len(data)}", quote(base64, safe="")
    yield f"~base64-alnum{len(data)}", base64.replace("+", "").replace("/", "")
    yield from _in_both_cases("base32", b32encode(data).decode().rstrip("="))
    if len(data) == _ULID_RANDOM_BYTES:
        yield "ulid", b32encode(data).translate(_TO_CROCKFORD).decode()
    if len(data) <= _MAX_DECIMAL_BYTES:
        yield f"~decimal{len(data)}", str(int.from_bytes(data))
        yield f"~decimal-little{len(data)}", str(int.from_bytes(data, "little"))
    if len(data) == _UUID_BYTES:
        digits = draw.value
        variant = "89ab"[int(digits[16], 16) & 3]
        yield "uuid", with_dashes(digits)
        yield "uuid", with_dashes(f"{digits[:12]}4{digits[13:16]}{variant}{digits[17:]}")


def _number_forms(draw: Draw) -> Iterator[tuple[str, str]]:
    number, choices = int(draw.value), _count_choices(draw)
    if choices < _MIN_CHOICES:
        return
    yield f"~{draw.source}", str(number)
    if choices < float("inf"):
        largest = int(choices) - 1
        yield f"~{draw.source} padded", f"{number:0{len(str(largest))}}"
        if choices >= 2**24:
            yield f"~{draw.source} hex", f"{number:x}"
            yield f"~{draw.source} padded hex", f"{number:0{len(f'{largest:x}')}x}"


def _float_forms(draw: Draw) -> Iterator[tuple[str, str]]:
    """Node gives it in base 36 and 16 too."""
    for radix, text in enumerate(draw.value.split()):
        yield f"~{draw.source} {radix}", text
        yield f"~{draw.source} {radix} digits", text.partition(".")[2]
    yield f"~{draw.source} rounded", f"{float(draw.value.split()[0]):f}"


def _word_forms(draw: Draw) -> Iterator[tuple[str, str]]:
    word, length = draw.value, len(draw.value)
    yield "word", word
    if length <= 128:  # A password can have letters that need escaping.
        in_json = json.dumps(word)[1:-1]
        yield f"~json{length}", in_json
        yield f"~json-in-json{length}", json.dumps(in_json)[1:-1]
        yield f"~percent{length}", quote_plus(word)


_FORMS_BY_KIND: dict[str, Callable[[Draw], Iterator[tuple[str, str]]]] = {
    "uuid": _uuid_forms,
    "bytes": _bytes_forms,
    "number": _number_forms,
    "float": _float_forms,
    "word": _word_forms,
    "name": lambda draw: iter([("name", draw.value)]),
}
