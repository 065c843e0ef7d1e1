"""Writes out the labels in a JSON document with their values, as text for the rules to read.

A document's strings are searched one by one, which would part each value from its label.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import accumulate, compress

from stillframe._core.redact.detect.labels.search import find_labels

_MAX_LABEL_LENGTH = 160
_MAX_STRINGS = 600
_MAX_CELLS = 40
_MAX_CELL_BYTES = 4096
_VALUE_KEYS = (b"value", b"v", b"s", b"text", b"content")
_NUMBER = re.compile(rb"\s*:\s*(-?\d+)[,}\s]")
# Some labels count only in a sentence, and the commonest words only as a heading or a key.
_MAX_LENGTH_BY_KIND = {
    **dict.fromkeys(["login", "account", "session", "harmless"], 0),
    **dict.fromkeys(["short_key", "short_password", "phone"], 40),
}


def select_labels(texts: Sequence[str]) -> set[int]:
    """The indexes of the short texts that have a label in them."""
    lines = [text if len(text) <= _MAX_LABEL_LENGTH else "" for text in texts]
    ends = list(accumulate(len(line) + 2 for line in lines))
    labels = find_labels("\n\n".join(lines))
    kinds = ((bisect_right(ends, label.start), label.kind) for label in labels)
    return {
        index
        for index, kind in kinds
        if len(lines[index]) <= _MAX_LENGTH_BY_KIND.get(kind, _MAX_LABEL_LENGTH)
    }


def write_out(pieces: list[bytes], labels: Set[bytes]) -> Iterator[bytes]:
    """For each label, the inside of a JSON string. `pieces` are a document cut at its quotes."""
    for index in compress(range(1, len(pieces), 2), map(labels.__contains__, pieces[1::2])):
        is_key = _is_key(pieces, index)
        if not is_key:
            yield b"\\n".join([pieces[index], *_read_following(pieces, index)])
        # In {"name": LABEL, "value": …}, the label is as good as a key.
        is_named = not is_key and pieces[index + 2 : index + 3] == [b"value"]
        if values := (is_key or is_named) and _read_values(pieces, index + 2 * is_named):
            quoted = b", ".join(
                b'\\"%b\\"' % value.replace(b"\\u0022", b'\\\\\\"') for value in values
            )
            yield b'\\"%b\\": %b' % (pieces[index], quoted)


def _is_key(pieces: list[bytes], index: int) -> bool:
    return pieces[index + 1].lstrip().startswith(b":")


def _read_values(pieces: list[bytes], index: int) -> list[bytes]:
    """A key's number or string, or the strings of its array."""
    if number := _NUMBER.match(pieces[index + 1]):
        return [number[1]]
    opening = b"".join(pieces[index + 1].split())
    if opening == b":{" and pieces[index + 2] in _VALUE_KEYS:
        return _read_values(pieces, index + 2)
    if opening not in (b":", b":["):
        return []
    end = index + 3
    while opening == b":[" and pieces[end].strip() == b",":
        end += 2
    return [value for value in pieces[index + 2 : end : 2] if len(value) <= _MAX_CELL_BYTES]


def _read_following(pieces: list[bytes], index: int) -> Iterator[bytes]:
    """The next strings of the label's array, or under its key in other nodes, or under `value`."""
    own_key = _find_key(pieces, index)
    others: Iterable[int] = range(index + 2, min(index + 2 * _MAX_STRINGS, len(pieces)), 2)
    if own_key is not None:  # Most strings of a tree of nodes are under other keys.
        before = pieces[index : index + 2 * _MAX_STRINGS : 2]
        others = compress(others, map({own_key, *_VALUE_KEYS}.__contains__, before))
    count = 0
    for other in others:
        if _find_key(pieces, other) in (own_key, *_VALUE_KEYS) and not _is_key(pieces, other):
            if count == _MAX_CELLS or len(pieces[other]) > _MAX_CELL_BYTES:
                return
            if pieces[other] not in _VALUE_KEYS and pieces[other] != pieces[index]:
                count += 1
                yield pieces[other]


def _find_key(pieces: list[bytes], index: int) -> bytes | None:
    return pieces[index - 2] if pieces[index - 1].strip() == b":" else None
