"""The syntax of holes, and how text is split into passages and tokens. Fixed by the format.

A hole such as ⟦EMAIL1⟧ stands for redacted text. Its label is a class and a number. A token is the
smallest piece of text that can be hidden, and a passage is up to 16 lines that are proved as one.
"""

import re
from typing import NamedTuple

HOLE_CLASSES = [
    "BANK",
    "BINARY",
    "CARD",
    "COOKIE",
    "DERIVED",
    "EMAIL",
    "FIELD",
    "HOME",
    "HOST",
    "ID",
    "JWT",
    "KEY",
    "NAME",
    "PASSWORD",
    "PATTERN",
    "PERSONAL",
    "PHONE",
    "PRIVATEKEY",
    "SECRET",
    "SITE",
    "TAB",
]
VERSION_1_STAND_INS = {"BANK": "CARD", "PERSONAL": "ID", "TAB": "ID"}
"""The classes that a bundle of version 1 cannot have, and those that it has in their place."""
OPEN_BRACKET = "⟦"
ESCAPED_BRACKET = "⟦⟧"
_NUMBER = "[1-9][0-9]{0,8}"
_LABEL = f"(?:{'|'.join(HOLE_CLASSES)}){_NUMBER}"
_HOLE = rf"⟦{_LABEL}(?:\.{_NUMBER})?⟧"
HOLE = re.compile(rf"⟦({_LABEL})(?:\.{_NUMBER})?⟧")
"""Matches a hole. The only group is its label."""
REFERENCE_START = "⟦="
REFERENCE = re.compile(rf"⟦=({_NUMBER})⟧")
"""A whole string that stands for a part. The only group is the part's number."""
PICTURE_START = "⟦pictures/"
PICTURE_NAME = re.compile(rf"pictures/{_NUMBER}\.(?:png|jpg|gif|webp)")
PICTURE = re.compile(rf"⟦({PICTURE_NAME.pattern})(#urlsafe)?⟧\Z")
"""A mark, which ends a string in the place of a file's base64. The groups are name and alphabet."""
MIN_PART_LENGTH = 1024
"""A string of this many code points is written as a part."""

# Code points by number, as Unicode's own classes change from one version to the next.
TOKEN = re.compile(
    r"%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\[nrt]|[0-9A-Za-z\u00c0-\u1fff]+|[*\u2022\u25cf]+|.",
    re.DOTALL,
)
# Half as many, and so half the hashes: a token takes the space after it, and base64 is one token.
# Each of these ends where one of the tokens above does.
SPACED_TOKEN = re.compile(
    r"(?:[0-9A-Za-z\u00c0-\u1fff+/]{512,}|[0-9A-Za-z\u00c0-\u1fff]+|[*\u2022\u25cf]+"
    r"|%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\[nrt]|[^\n]) ?|\n"
)
_PASSAGE = re.compile(r"(?:[^\n]*+\n){16}|.+", re.DOTALL)


class Grammar(NamedTuple):
    """What differs between the versions of the hash tree."""

    token: re.Pattern[str]
    hidden: re.Pattern[str]
    """What stands for hidden tokens that follow one another. The only group is all of it."""


GRAMMAR_BY_TREE = {
    1: Grammar(TOKEN, re.compile(f"({_HOLE})")),
    2: Grammar(SPACED_TOKEN, re.compile(f"((?:{_HOLE} ?)+)")),
}


def split_passages(text: str) -> list[str]:
    return _PASSAGE.findall(text) if "\n" in text or not text else [text]


def format_hole(label: str, spelling: int = 1) -> str:
    """`spelling` numbers the forms of one hidden value, such as plain and URL-encoded."""
    return f"⟦{label}⟧" if spelling == 1 else f"⟦{label}.{spelling}⟧"


def format_reference(number: int) -> str:
    return f"⟦={number}⟧"


def format_picture_mark(name: str, is_url_safe: bool) -> str:
    return f"⟦{name}#urlsafe⟧" if is_url_safe else f"⟦{name}⟧"


def format_picture_token(picture_hash: bytes, is_url_safe: bool) -> str:
    """No recorded text has such a token, since a bracket is a token by itself."""
    return format_picture_mark(picture_hash.hex(), is_url_safe)


def escape_brackets(text: str) -> str:
    """Escape recorded text, so that no page can forge a hole."""
    return text.replace(OPEN_BRACKET, ESCAPED_BRACKET)


def unescape_brackets(text: str) -> str:
    return text.replace(ESCAPED_BRACKET, OPEN_BRACKET)


def label_class(label: str) -> str:
    """EMAIL for EMAIL12."""
    return label.rstrip("0123456789")


def to_utf8(text: str) -> bytes:
    """UTF-8 in which a lone surrogate is encoded like any other code point."""
    return text.encode("utf-8", "surrogatepass")
