"""Values that a model streams in pieces, a few characters to each event."""

import re
from bisect import bisect_right
from itertools import accumulate

from stillframe._core.evidence.seal.streams import DELTA_FIELDS
from stillframe._core.replay.match.values.table import Edit, Replacements

_FIELDS = "|".join(sorted([*DELTA_FIELDS, "input"]))  # Bedrock streams a tool's `input`.
_DELTA = re.compile(rf'"({_FIELDS})": ?"((?:[^"\\]++|\\.)++)"'.encode())
_INDEX = re.compile(rb'[iI]ndex": ?(\d+)')


def join_deltas(stream: bytes) -> list[bytes]:
    """Each text that a stream has in several pieces, with its JSON escapes."""
    return [b"".join(stream[start:end] for start, end in spans) for spans in _group(stream)]


def find_split_edits(stream: bytes, replacements: Replacements) -> list[Edit]:
    """Edits for the values that lie across deltas. Each piece keeps its length, but the last."""
    edits = []
    for spans in _group(stream):
        joined = b"".join(stream[start:end] for start, end in spans)
        offsets = [0, *accumulate(end - start for start, end in spans)]
        for start, end, new in replacements.find_edits(joined):
            first, last = (bisect_right(offsets, at) - 1 for at in (start, end - 1))
            if first == last:
                continue
            for piece in range(first, last + 1):
                low, high = max(start, offsets[piece]), min(end, offsets[piece + 1])
                shift = spans[piece][0] - offsets[piece]
                # Only plain ASCII can be cut anywhere. Anything else goes into the last piece.
                size = high - low if new.isascii() and b"\\" not in new else 0
                taken, new = (new, b"") if piece == last else (new[:size], new[size:])
                edits.append((low + shift, high + shift, taken))
    return sorted(edits)


def _group(stream: bytes) -> list[list[tuple[int, int]]]:
    """Where the deltas are, by the text that they continue: the same field, at the same indexes."""
    groups: dict[tuple[bytes, ...], list[tuple[int, int]]] = {}
    for line in re.finditer(rb"[^\n]+", stream):
        indexes = _INDEX.findall(line[0])
        for delta in _DELTA.finditer(stream, *line.span()):
            groups.setdefault((delta[1], *indexes), []).append(delta.span(2))
    return [spans for spans in groups.values() if len(spans) > 1]
