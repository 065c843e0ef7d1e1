"""Finds long runs of certain characters, several times faster than a character class in `re`."""

import string
from collections.abc import Iterator

BASE64_DIGITS = string.ascii_letters + string.digits + "+/_-"
"""Those of both the standard and the URL-safe alphabet."""


def to_one_byte_each(text: str) -> bytes:
    """Bytes with the offsets of the text. A character that Latin-1 lacks becomes `?`."""
    return text.encode("latin-1", "replace")


def make_translation(groups: dict[str, str]) -> bytes:
    """A table that turns each group's characters into its key, and any other into a space."""
    keys = {ord(character): ord(key) for key, group in groups.items() for character in group}
    return bytes(keys.get(byte, ord(" ")) for byte in range(256))


class RunSearch:
    """Searches for runs of at least `min_length` of some ASCII characters."""

    def __init__(self, characters: str, min_length: int) -> None:
        self._translation = make_translation({"x": characters})
        self._shortest = b"x" * min_length

    def find_spans(self, text: str) -> Iterator[tuple[int, int]]:
        mask = to_one_byte_each(text).translate(self._translation) + b" "
        end = 0
        while (start := mask.find(self._shortest, end)) >= 0:
            end = mask.find(b" ", start)
            yield start, end
