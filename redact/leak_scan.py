"""Searches a finished bundle for any secret that is still in it.

It shares no code with the redactor, on purpose: a blind spot of one should not be the other's too.
They agree only on the places where a short value is shown because it is there by chance.
"""

import binascii
import html
import json
import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, unquote_plus

from stillframe._core.redact.apply.coincidences import NUMERIC_ID, is_by_chance, is_protocol_number

_RECORD_FILES = ("run.json", "events.jsonl", "entries.jsonl", "parts.jsonl")
# It is a fixed page and copies of the other files' lines, as verifying has just shown.
_REPORT_FILE = "report.html"
_HOLE_OR_REFERENCE = re.compile("⟦(?:[A-Z]+[0-9.]+|=[0-9]+|pictures/[0-9]+[.#a-z]+)⟧")
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_SHORT_NUMBERS = re.compile(r"(?<!\d)\d{1,5}(?!\d)")
_MIN_ENCODED_LENGTH = 12
_IS_BASE64_OR_HEX = bytes(bool(re.match(rb"[A-Za-z0-9+/_-]", bytes([n]))) for n in range(256))
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_PRINTABLE = re.compile(rb"(?:[\t\n\r -~]|[\xc2-\xf4][\x80-\xbf]{1,3}){8,}")
# Hashes and the fixed text of a bundle would hold any shorter value by chance.
_MIN_LENGTH_OUTSIDE_RECORDS = 12
_TAG = re.compile("</?[a-z][^<>\0]*>")
# Two lines or table cells would make up a shorter value by chance.
_MIN_CUT_LENGTH = 8
# So would short strings of many records, once they are joined.
_MIN_JOINED_LENGTH = 10
_MAX_ROUNDS = 3
_BATCH_SIZE = 1 << 22
_MAX_SEEN = 1_000_000


def find_leaks(
    folder: Path, values: Mapping[str, bool], exempt: Collection[str], names: Collection[str] = ()
) -> dict[str, str]:
    """For each value that is still there, a file that has it.

    `values` says of each whether it counts only as a whole word. A string that is in `exempt` is
    one of the format's own. `names` are the values that are names of people or places.
    """
    found: dict[str, str] = {}
    seen: set[int] = set()
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        if path == folder / _REPORT_FILE:
            continue
        is_records = path.name in _RECORD_FILES
        wanted = {
            value: is_word
            for value, is_word in values.items()
            if is_records or len(value) >= _MIN_LENGTH_OUTSIDE_RECORDS
        }
        batches = _read_records(path, exempt, seen) if is_records else _read_plain_file(path)
        for text, min_length in batches:
            for value in _find_values(text, wanted, can_be_cut=is_records):
                if len(value) >= min_length and not _is_only_by_chance(value, text, value in names):
                    found.setdefault(value, path.relative_to(folder).as_posix())
    return found


def _is_only_by_chance(value: str, text: str, is_name: bool) -> bool:
    if not is_name and not value.isdigit():
        return False
    text = text.replace("\0", "\n")
    places = re.finditer(rf"(?i)(?<![^\W_]){re.escape(value)}(?![^\W_])", text)
    verdicts = {is_by_chance(text, *place.span(), "NAME" if is_name else "") for place in places}
    return verdicts == {True}


def _read_plain_file(path: Path) -> Iterator[tuple[str, int]]:
    """The text of a file that holds no records, in the form of `_read_records`."""
    with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
        while lines := file.readlines(_BATCH_SIZE):
            yield _HOLE_OR_REFERENCE.sub("\0", "".join(lines)), 0


def _read_records(path: Path, exempt: Collection[str], seen: set[int]) -> Iterator[tuple[str, int]]:
    """A record file's strings, in batches, with the shortest value that counts in each."""
    new: list[str] = []
    pieces: defaultdict[str, list[str]] = defaultdict(list)
    size = 0
    with path.open("rb") as file:
        for line in file:
            record = json.loads(line)
            in_pieces = len(line) < 2048 or (type(record) is dict and "frames" in record)
            for text in set(_collect_strings(record, pieces if in_pieces else None)).difference(
                exempt
            ):
                if hash(text) not in seen:
                    seen.add(hash(text))
                    new.append(text)
                    size += len(text)
            if size > _BATCH_SIZE:
                yield from ((text, 0) for text in _decode_repeatedly(new))
                new, size = [], 0
            if len(seen) > _MAX_SEEN:
                seen.clear()
    yield from ((text, 0) for text in _decode_repeatedly(new))
    yield (
        _HOLE_OR_REFERENCE.sub("\0", "\0".join("".join(parts) for parts in pieces.values())),
        _MIN_JOINED_LENGTH,
    )


def _collect_strings(record: Any, pieces: defaultdict[str, list[str]] | None) -> list[str]:
    """Keys, strings and long numbers. Short strings are also added to `pieces`, by their key."""
    found: list[str] = []
    source = record.get("by") if type(record) is dict else None
    pending: list[tuple[Any, tuple[str, ...]]] = [(record, ())]
    while pending:
        value, path = pending.pop()
        name = path[-1] if path else ""
        if type(value) is dict:
            found.extend(value)
            pending += [(item, (*path, key)) for key, item in reversed(value.items())]
        elif type(value) is list:
            pending += [(item, path) for item in reversed(value)]
        elif type(value) is str:
            is_id = path and NUMERIC_ID.fullmatch(value) and is_protocol_number(path, value)
            # Only a short number is shown there.
            found.append(_SHORT_NUMBERS.sub("\0", value) if is_id else value)
            if pieces is not None and len(value) < 40:
                pieces[f"{name} {source}"].append(value)
        elif type(value) is int and abs(value) > 99_999 and name not in ("entries", "call"):
            found.append(str(value))
    return found


def _decode_repeatedly(strings: list[str]) -> Iterator[str]:
    """The strings as one text, and again after each round of decoding."""
    texts = [_HOLE_OR_REFERENCE.sub("\0", text).replace("⟦⟧", "⟦") for text in strings]
    known = set(texts)
    known_runs: set[bytes] = set()
    for rounds_left in reversed(range(_MAX_ROUNDS + 1)):
        joined = "\0".join(texts)
        yield joined
        if not rounds_left:
            break
        runs = _find_encoded_runs(joined) - known_runs
        known_runs |= runs
        decoded = {other for text in texts for other in _unescape(text)}
        decoded.update(other for run in runs for other in _decode_run(run))
        texts = list(decoded - known)
        known.update(texts)


def _unescape(text: str) -> Iterator[str]:
    if "%" in text:
        yield unquote(text)
    if "+" in text:
        yield unquote_plus(text)
    if "&" in text:
        yield html.unescape(text)
    if "\\" in text:
        yield _JSON_ESCAPES.sub(lambda escapes: str(json.loads(f'"{escapes[0]}"')), text)


def _find_encoded_runs(text: str) -> set[bytes]:
    """What may be base64 or hex. A pattern would take several times as long to pass over prose."""
    data = text.encode("ascii", "replace") + b"\0"
    flags = data.translate(_IS_BASE64_OR_HEX)
    shortest = b"\1" * _MIN_ENCODED_LENGTH
    runs = set()
    first = flags.find(shortest)
    while first != -1:
        after = flags.index(0, first)
        runs.add(data[first:after])
        first = flags.find(shortest, after)
    return runs


def _decode_run(run: bytes) -> Iterator[str]:
    digits = run.translate(_FROM_URL_SAFE)
    # Base64 may begin at any of four offsets in the run.
    for start in range(4 if len(run) < 4096 else 1):
        # A last digit of zero keeps a byte that is cut short. Alone in its group, it is an error.
        padding = b"A===" if (len(run) - start) % 4 else b""
        data = binascii.a2b_base64(digits[start:] + padding)
        if data[:2] == b"\x1f\x8b":
            with suppress(zlib.error):
                data = zlib.decompressobj(31).decompress(data, 1 << 25)
        for part in _PRINTABLE.findall(data):
            yield part.decode(errors="replace")
    with suppress(ValueError):
        yield bytes.fromhex(run.decode()).decode()


def _find_values(text: str, values: Mapping[str, bool], can_be_cut: bool) -> Iterator[str]:
    """The values in a text. With `can_be_cut`, also those that a tag or a line break divides."""
    normalized = _normalize(text)
    yield from _find_uncut(normalized, values)
    long = {value: is_word for value, is_word in values.items() if len(value) >= _MIN_CUT_LENGTH}
    if can_be_cut and long:
        parts = list(filter(None, map(str.strip, _TAG.sub("\n", normalized).split("\n"))))
        for gap in "", " ":
            yield from _find_uncut(gap.join(parts), long)


def _find_uncut(normalized: str, values: Mapping[str, bool]) -> Iterator[str]:
    for value, is_word in values.items():
        needle = _normalize(value)
        if needle not in normalized:
            continue
        if not is_word or re.search(rf"(?<![^\W_]){re.escape(needle)}(?![^\W_])", normalized):
            yield value


def _normalize(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower().replace("\xa0", " ")
