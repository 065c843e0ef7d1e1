"""How text is cut up to be sealed, and how a hole is written in it. Fixed by the format."""

import re

CLASSES = [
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
    "PHONE",
    "PRIVATEKEY",
    "SECRET",
    "SITE",
]
OPEN, ESCAPED = "⟦", "⟦⟧"
_NUMBER = "[1-9][0-9]{0,8}"
HOLE = re.compile(rf"⟦((?:{'|'.join(CLASSES)}){_NUMBER})(?:\.{_NUMBER})?⟧")
"""Its one group is the label."""

# Code points by number, as Unicode's own classes change from one version to the next.
TOKEN = re.compile(
    r"%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\[nrt]|[0-9A-Za-z\u00c0-\u1fff]+|[*\u2022\u25cf]+|.",
    re.DOTALL,
)
_PASSAGE = re.compile(r"(?:[^\n]*+\n){16}|.+", re.DOTALL)


def passages(text: str) -> list[str]:
    return _PASSAGE.findall(text)


def hole(label: str, spelling: int = 1) -> str:
    return f"⟦{label}⟧" if spelling == 1 else f"⟦{label}.{spelling}⟧"


def escaped(text: str) -> str:
    return text.replace(OPEN, ESCAPED)


def unescaped(text: str) -> str:
    return text.replace(ESCAPED, OPEN)


def class_of(label: str) -> str:
    return label.rstrip("0123456789")


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
