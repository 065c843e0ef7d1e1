"""The user's `--volatile` patterns."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from stillframe._core.evidence.base import jsontext
from stillframe._core.replay.match.values.align import Change, Mismatch, pair_spans

_BYTES_BEFORE, _BYTES_AFTER = 1024, 4096
_CHARACTER = re.compile(rb"[\xc0-\xff][\x80-\xbf]*|.", re.DOTALL)
_JSON_CHARACTER = re.compile(rb"\\u[\da-f]{4}|\\.|" + _CHARACTER.pattern, re.DOTALL)


def explain_by_patterns(
    mismatch: Mismatch, patterns: Sequence[re.Pattern[str]]
) -> Iterator[Change]:
    if not patterns:
        return
    recorded = _Line(mismatch.recorded, mismatch.recorded_at)
    current = _Line(mismatch.current, mismatch.current_at)
    for pattern in patterns:
        yield from pair_spans("volatile", mismatch, recorded.spans(pattern), current.spans(pattern))


class _Line:
    """The line of a key's text at a position, as the agent wrote it.

    In JSON it is unescaped and ends with its string, so that `.*` cannot take in other fields.
    """

    def __init__(self, key: bytes, position: int) -> None:
        body_start = key.find(b"\n\n") + 2
        is_json = position >= body_start and key.startswith((b"{", b"[", b'"'), body_start)
        pattern = _JSON_CHARACTER if is_json else _CHARACTER
        window = max(0, position - _BYTES_BEFORE), position + _BYTES_AFTER
        units = list(pattern.finditer(key, *window))
        self._offsets = [*(unit.start() for unit in units), min(len(key), window[1])]
        text = "".join(_decode(unit[0], is_json=is_json) for unit in units)
        at = bisect_right(self._offsets, position) - 1
        self._start = text.rfind("\n", 0, at) + 1
        self._text = text[self._start :].partition("\n")[0]

    def spans(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, int]]:
        """Where in the key each match is."""
        for match in pattern.finditer(self._text):
            yield (
                self._offsets[self._start + match.start()],
                self._offsets[self._start + match.end()],
            )


def _decode(unit: bytes, *, is_json: bool) -> str:
    if is_json and unit == b'"':
        return "\n"
    if is_json and unit.startswith(b"\\"):
        return str(jsontext.try_loads(b'"%b"' % unit) or "\\")
    return unit.decode(errors="replace")[0]
