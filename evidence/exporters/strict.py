"""JSON that every reader accepts, and that a terminal shows as text."""

import re
from datetime import UTC, datetime
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.text import escape_controls

_NOT_A_NUMBER = re.compile(r'("(?:\\.|[^"\\])*+")|(NaN|-?Infinity)')


def dumps(value: Any) -> str:
    """NaN and the infinities, which JSON does not have, become texts."""
    text = jsontext.dumps(value)
    if "NaN" in text or "Infinity" in text:
        text = _NOT_A_NUMBER.sub(lambda found: found[1] or f'"{found[2]}"', text)
    if text.isprintable():
        return text
    return text.translate(
        {ord(c): f"\\u{ord(c):04x}" for c in set(text) if escape_controls(c) != c}
    )


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
