"""The smallest differences between two JSON values, in a form that a person can read."""

from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import filterfalse
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.recent_cache import RecentCache
from stillframe._core.evidence.seal.hidden_values import are_equal, has_hole

_CONTEXT_CHARACTERS = 40
_MAX_EXCERPT_CHARACTERS = 140
_MAX_LINES_TO_DIFF = 5000
_MAX_SHOWN = 3


class Difference(Struct, frozen=True):
    """What two values have at one path, such as `messages[1].content`."""

    path: str
    first: str | None
    """None where this side has nothing at the path."""
    second: str | None
    line: int | None = None
    """In a text of several lines: the first line that differs, counted in `first`."""


HunkCache = RecentCache[Difference, list[tuple[Difference, Difference]]]
"""For a value that differs, each of its hunks and the excerpt of that."""


def find_differences(
    first: Any,
    second: Any,
    normalise: Callable[[str], str] = str,
    is_explained: Callable[[Difference], bool] = lambda _: False,
    cache: HunkCache | None = None,
) -> list[Difference]:
    """Compare two values. The two functions hide what is of no interest, unless that is all."""
    leaves = list(compare_leaves(first, second))
    leaves = list(filterfalse(is_explained, leaves)) or leaves
    normalised = [_map_sides(leaf, normalise) for leaf in leaves]
    significant = [leaf for leaf in normalised if leaf.first != leaf.second] or leaves
    cache = cache or HunkCache()
    hunks = [pair for leaf in significant for pair in _find_hunks(leaf, cache)]
    excerpts = [excerpt for hunk, excerpt in hunks if not is_explained(hunk)]
    excerpts = excerpts or [excerpt for _, excerpt in hunks]
    # A changed value says more than an added or removed one, so it comes first.
    return sorted(excerpts, key=lambda excerpt: excerpt.first is None or excerpt.second is None)


def find_shown_differences(first: Any, second: Any, cache: HunkCache) -> list[Difference]:
    """As `find_differences`, without those that depend on what a hole hides."""

    def is_shown(it: Difference) -> bool:
        return it.first is None or it.second is None or are_equal(it.first, it.second) is False

    leaves = list(filter(is_shown, compare_leaves(first, second)))
    # A hidden key may be any key that the other object has.
    parents = {it.path.rpartition(".")[0] for it in leaves if has_hole(it.path.rpartition(".")[2])}
    leaves = [
        it
        for it in leaves
        if None not in (it.first, it.second) or it.path.rpartition(".")[0] not in parents
    ]
    return [excerpt for it in leaves for hunk, excerpt in _find_hunks(it, cache) if is_shown(hunk)]


def format_differences(
    differences: Sequence[Difference], names: tuple[str, str], limit: int = _MAX_SHOWN
) -> Iterator[str]:
    """Indented lines for the first `limit` differences. `names` label the two sides."""
    width = max(map(len, names))
    for difference in differences[:limit]:
        line = f", line {difference.line}" if difference.line else ""
        yield f"  {difference.path or 'body'}{line}"
        for name, text in zip(names, (difference.first, difference.second), strict=True):
            shown = "(absent)" if text is None else text.replace("\n", "\\n")
            yield f"    {name:{width}}  {shown}"
    if len(differences) > limit:
        yield f"  and {len(differences) - limit} more"


def compare_leaves(first: Any, second: Any) -> Iterator[Difference]:
    """A difference for each value that differs, with both sides in full."""
    from deepdiff import DeepDiff  # Slow to import, and a replay that matches never needs it.
    from deepdiff.helper import notpresent

    def to_text(value: Any, other: Any) -> str | None:
        if value is notpresent:
            return None
        # Against another type a string keeps its quotes, so that "1" and 1 look different.
        is_text = isinstance(value, str) and (isinstance(other, str) or other is notpresent)
        return value if is_text else jsontext.dumps(value)

    tree = DeepDiff(
        first,
        second,
        view="tree",
        threshold_to_diff_deeper=0,
        max_diffs=10_000,
        custom_operators=[_WholeTexts()],
    )
    # DeepDiff goes through sets, whose order changes from one process to the next.
    levels = [(level.path(output_format="list"), level) for kind in tree.values() for level in kind]
    positions: dict[int, dict[Any, int]] = {}
    for keys, level in sorted(levels, key=lambda it: _place_of(it[0], first, positions)):
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
        texts = to_text(level.t1, level.t2), to_text(level.t2, level.t1)
        if texts[0] != texts[1]:  # To DeepDiff, NaN differs from itself.
            yield Difference(path.removeprefix("."), *texts)


def _place_of(
    keys: list[Any], value: Any, positions: dict[int, dict[Any, int]]
) -> list[tuple[int, str]]:
    """A path's place in the order of a value. Keys that it lacks come last, by their names."""
    place = []
    for key in keys:
        if isinstance(value, dict):
            if id(value) not in positions:
                positions[id(value)] = {name: index for index, name in enumerate(value)}
            place.append((positions[id(value)].get(key, len(value)), str(key)))
            value = value.get(key)
        else:
            place.append((key, ""))
            value = value[key] if isinstance(value, list | tuple) and key < len(value) else None
    return place


class _WholeTexts:
    """Keeps DeepDiff from making a diff of two texts' lines, which is slow and goes unused."""

    def match(self, level: Any) -> bool:
        are_texts = type(level.t1) is str and type(level.t2) is str
        return are_texts and level.up is not None and type(level.up.t1) is dict

    def give_up_diffing(self, level: Any, diff_instance: Any) -> bool:
        if level.t1 != level.t2:
            diff_instance.custom_report_result("values_changed", level)
        return True


def _find_hunks(leaf: Difference, cache: HunkCache) -> list[tuple[Difference, Difference]]:
    size = len(leaf.first or "") + len(leaf.second or "")
    return cache.get(leaf) or cache.add(
        leaf, [(hunk, _to_excerpt(hunk)) for hunk in _split_into_hunks(leaf)], size
    )


def _split_into_hunks(leaf: Difference) -> list[Difference]:
    """For texts of several lines, a difference for each run of lines that changed."""
    if not leaf.first or not leaf.second:
        return [leaf]
    first, second = leaf.first.split("\n"), leaf.second.split("\n")
    if not 2 < len(first) + len(second) < _MAX_LINES_TO_DIFF:
        return [leaf]

    def join(lines: list[str]) -> str | None:
        return "\n".join(lines) if lines else None

    opcodes = SequenceMatcher(None, first, second).get_opcodes()
    return [
        Difference(
            leaf.path, join(first[start:end]), join(second[other_start:other_end]), start + 1
        )
        for operation, start, end, other_start, other_end in opcodes
        if operation != "equal"
    ]


def _to_excerpt(difference: Difference) -> Difference:
    """Cut both sides down to the part in which they differ, with a little context."""
    first, second = difference.first or "", difference.second or ""
    prefix = common_prefix_length(first, second)
    suffix = common_prefix_length(first[prefix:][::-1], second[prefix:][::-1])

    def cut(text: str) -> str:
        start = max(0, prefix - _CONTEXT_CHARACTERS)
        end = min(len(text) - suffix + _CONTEXT_CHARACTERS, start + _MAX_EXCERPT_CHARACTERS)
        lead = "… " if start > 0 else ""
        trail = " …" if end < len(text) else ""
        return lead + text[start:end] + trail

    return _map_sides(difference, cut)


def common_prefix_length(first: str, second: str) -> int:
    for position, (left, right) in enumerate(zip(first, second, strict=False)):
        if left != right:
            return position
    return min(len(first), len(second))


def _map_sides(difference: Difference, change: Callable[[str], str]) -> Difference:
    first, second = difference.first, difference.second
    return replace(
        difference,
        first=None if first is None else change(first),
        second=None if second is None else change(second),
    )
