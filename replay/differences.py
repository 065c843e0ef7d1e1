"""The smallest difference between two values, in a form that a person can read."""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext

_CONTEXT, _LONGEST, _MOST_LINES = 40, 140, 5000


class Difference(Struct, frozen=True):
    path: str
    first: str | None
    """None where this side has nothing at the path."""
    second: str | None
    line: int | None = None
    """In a text of several lines: where the two part, counted in the first."""


def differences(first: Any, second: Any, blur: Callable[[str], str] = str) -> list[Difference]:
    """`blur` hides what is of no interest, unless nothing else differs."""
    leaves = list(_leaves(first, second))
    blurred = [(path, a and blur(a), b and blur(b)) for path, a, b in leaves]
    telling = [leaf for leaf in blurred if leaf[1] != leaf[2]] or leaves
    parts = [part for leaf in telling for part in _by_line(*leaf)]
    # What changed comes first: it says more than what came or went.
    return [*map(_excerpt, sorted(parts, key=lambda part: None in (part.first, part.second)))]


def _by_line(path: str, first: str | None, second: str | None) -> list[Difference]:
    one, other = (first or "").split("\n"), (second or "").split("\n")
    if not first or not second or not 2 < len(one) + len(other) < _MOST_LINES:
        return [Difference(path, first, second)]
    hunks = [hunk for hunk in SequenceMatcher(None, one, other).get_opcodes() if hunk[0] != "equal"]
    return [
        Difference(
            path,
            "\n".join(one[a:b]) if b > a else None,
            "\n".join(other[c:d]) if d > c else None,
            a + 1,
        )
        for _, a, b, c, d in hunks
    ]


def _leaves(first: Any, second: Any) -> Iterator[tuple[str, str | None, str | None]]:
    from deepdiff import DeepDiff
    from deepdiff.helper import notpresent

    def written(value: Any, other: Any) -> str | None:
        if value is notpresent:
            return None
        is_text = isinstance(value, str) and (isinstance(other, str) or other is notpresent)
        return value if is_text else jsontext.dumps(value)

    found = DeepDiff(first, second, view="tree", threshold_to_diff_deeper=0, max_diffs=10_000)
    for level in (level for levels in found.values() for level in levels):
        keys = level.path(output_format="list")
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
        one, other = written(level.t1, level.t2), written(level.t2, level.t1)
        if one != other:  # NaN differs from itself.
            yield path.removeprefix("."), one, other


def _excerpt(whole: Difference) -> Difference:
    """Each text from a little before the first place where they part to a little after the last."""
    one, other = whole.first or "", whole.second or ""
    start = _shared(one, other)
    tail = _shared(one[start:][::-1], other[start:][::-1])

    def cut(text: str | None) -> str | None:
        if text is None:
            return None
        left = max(0, start - _CONTEXT)
        right = min(len(text) - tail + _CONTEXT, left + _LONGEST)
        return "… " * (left > 0) + text[left:right] + " …" * (right < len(text))

    return replace(whole, first=cut(whole.first), second=cut(whole.second))


def _shared(one: str, other: str) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, one, other)))


def as_lines(found: list[Difference], names: tuple[str, str], most: int = 3) -> Iterator[str]:
    width = max(map(len, names))
    for difference in found[:most]:
        yield f"  {difference.path or 'body'}" + (
            f", line {difference.line}" if difference.line else ""
        )
        for name, text in zip(names, (difference.first, difference.second), strict=True):
            shown = "(absent)" if text is None else text.replace("\n", "\\n")
            yield f"    {name:{width}}  {shown}"
    if len(found) > most:
        yield f"  and {len(found) - most} more"
