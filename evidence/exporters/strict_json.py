"""JSON that every reader accepts, and that a terminal shows as text."""

import re
from datetime import UTC, datetime
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.text import escape_controls

_STRING_OR_NON_FINITE = re.compile(r'("(?:\\.|[^"\\])*+")|(NaN|-?Infinity)')


def dumps(value: Any) -> str:
    """JSON with control characters escaped. NaN and the infinities become strings."""
    text = jsontext.dumps(value)
    if "NaN" in text or "Infinity" in text:
        text = _STRING_OR_NON_FINITE.sub(lambda match: match[1] or f'"{match[2]}"', text)
    if text.isprintable():
        return text
    controls = (ord(char) for char in set(text) if escape_controls(char) != char)
    return text.translate({code: f"\\u{code:04x}" for code in controls})


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
