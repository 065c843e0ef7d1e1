"""Text that crossed in pieces, one record or frame at a time: keystrokes and unknown streams."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from stillframe._core.evidence.seal.values import Json
from stillframe._core.redact.matching import Matcher, Secret
from stillframe._core.redact.places import Path, keys_of, leaves

DELTAS = frozenset(
    [
        "text",
        "content",
        "delta",
        "token",
        "arguments",
        "partial_json",
        "data",
        "chunk",
        "piece",
        "response",
        "transcript",
        "payloadData",
    ]
)
_KEYS = ("keys",)
_EFFECTS = ("effects",)


class Piece(NamedTuple):
    record: int
    path: Path
    text: str
    key: str = ""
    """For a key's press or release, which gives the key away without typing it."""


class Trails:
    def __init__(self) -> None:
        self._trails: defaultdict[tuple[Any, ...], list[Piece]] = defaultdict(list)

    def add_effect(self, index: int, effect: Json) -> None:
        if effect["action"] in ("type", "press") and effect["value"]:
            self._trails[_EFFECTS].append(Piece(index, ("value",), effect["value"]))

    def add_entry(self, index: int, entry: Json) -> None:
        if stroke := _stroke(index, entry.get("json")):
            self._trails[_KEYS].append(stroke)
            return
        body = {key: entry[key] for key in ("json", "text", "frames") if key in entry}
        for path, text in leaves(body):
            if type(text) is str and text and path[-1] in DELTAS:
                trail = entry.get("call"), entry.get("by"), *keys_of(path)
                self._trails[trail].append(Piece(index, path, text))

    def streamed(self) -> Iterator[str]:
        for name, pieces in self._trails.items():
            if name not in (_KEYS, _EFFECTS) and len(pieces) > 1:
                yield "".join(piece.text for piece in pieces)

    def keystrokes(self, first: int, last: int) -> list[Piece]:
        return [
            piece for piece in self._trails[_KEYS] if first <= piece.record <= last and piece.key
        ]

    def split(self, matcher: Matcher) -> Iterator[tuple[Piece, Secret]]:
        """The pieces that hold a part of a secret, which no search of one record would find."""
        for name, pieces in self._trails.items():
            ends = list(accumulate(len(piece.text) for piece in pieces))
            for start, end, secret in matcher.raw_spans("".join(piece.text for piece in pieces)):
                first, last = bisect_right(ends, start), bisect_left(ends, end)
                is_typed = name in (_KEYS, _EFFECTS)
                if (first < last and (is_typed or end - start >= 6)) or pieces[first].key:
                    around = _with_strokes(pieces, first, last)
                    yield from ((piece, secret) for piece in around)
            if name == _KEYS:
                yield from _short(pieces, matcher)


def _short(pieces: list[Piece], matcher: Matcher) -> Iterator[tuple[Piece, Secret]]:
    """A short secret matches only as a word, and keystrokes have no gap between two fields."""
    typed = [index for index, piece in enumerate(pieces) if len(piece.text) == 1]
    text = "".join(pieces[index].text for index in typed)
    for size in range(2, 6):
        for at in range(len(text) - size + 1):
            for start, end, secret in matcher.raw_spans(text[at : at + size]):
                if end - start == size:
                    around = _with_strokes(pieces, typed[at], typed[at + size - 1])
                    yield from ((piece, secret) for piece in around)


def _with_strokes(pieces: list[Piece], first: int, last: int) -> list[Piece]:
    """With the press before the first character and the release after the last."""

    def belongs(index: int) -> bool:
        piece = pieces[index] if 0 <= index < len(pieces) else Piece(0, (), "")
        return not piece.text and (len(piece.key) == 1 or piece.key in ("Shift", "?key"))

    while belongs(first - 1):
        first -= 1
    while belongs(last + 1):
        last += 1
    return pieces[first : last + 1]


def _stroke(index: int, message: Any) -> Piece | None:
    match message:
        case {"method": "Input.insertText", "params": {"text": str(text)}}:
            return Piece(index, ("json", "params"), text, text if len(text) == 1 else "")
        case {"method": "Input.dispatchKeyEvent", "params": dict(params)}:
            typed = params.get("text") if params.get("type") in ("keyDown", "char") else ""
            return Piece(
                index, ("json", "params"), str(typed or ""), str(params.get("key") or "?key")
            )
        case {"params": {"actions": list(sources)}} | {"actions": list(sources)}:  # WebDriver
            keys = [str(value) for path, value in leaves(sources) if path[-1] == "value"]
            downs = "".join(_pressed(sources))
            place = ("json", "params") if "params" in message else ("json", "actions")
            return Piece(index, place, downs, keys[0]) if keys else None
    return None


def _pressed(value: Any) -> Iterator[str]:
    match value:
        case {"type": "keyDown", "value": str(key)} if not "\ue000" <= key <= "\uf8ff":
            yield key
        case {"actions": list(items)} | list(items):
            for item in items:
                yield from _pressed(item)
