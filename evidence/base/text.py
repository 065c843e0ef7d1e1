"""Formats untrusted text for a terminal: escaping, shortening, and plurals."""

import re

# Controls other than tab and newline, bidirectional overrides, and lone surrogates.
_UNSAFE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_ANSI_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def escape_controls(text: str) -> str:
    """Spell out each character that a terminal would obey instead of showing."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def strip_ansi(text: str) -> str:
    return _ANSI_COLOUR.sub("", text)


def one_line(text: str, width: int = 100) -> str:
    """The start of a text on one line, with an ellipsis where more follows."""
    line = " ".join(text[: 20 * width].split())
    return line if len(line) <= width and len(text) <= 20 * width else line[: width - 1] + "…"


def printable_line(text: str) -> str:
    """All of a text on one line, with what cannot be printed spelled out."""
    line = " ".join(text.split())
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
