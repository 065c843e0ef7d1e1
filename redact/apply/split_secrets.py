"""Finds secrets that are split across records or frames: typed key by key, or streamed."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from stillframe._core.evidence.dialects.nested_sessions import unwrap_json
from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.redact.apply.field_rules import JsonPath, drop_indexes, walk_leaves
from stillframe._core.redact.apply.secret_search import Secret, SecretSearch

DELTA_KEYS = frozenset(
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
"""The JSON keys under which streams send their pieces of text."""

_KEYSTROKES = ("keys",)
_TYPING_EFFECTS = ("effects",)
_ITEM = "item"
_UNKNOWN_KEY = "?key"
_OTHER_CHARACTER_KEYS = ("Shift", "Space", _UNKNOWN_KEY)
# Shorter values match only as whole words, and a stream would make them up by chance.
_MIN_SPLIT_LENGTH = 6


class TextFragment(NamedTuple):
    """A piece of a longer text, and where it is."""

    record: int
    path: JsonPath
    text: str
    key: str = ""
    """The key that was pressed or released. A release types nothing, but gives the key away."""
    is_release: bool = False

    @property
    def is_part_of_character(self) -> bool:
        is_special = self.key in ("\ue004", "\ue006", "\ue007", "\r")  # Tab and Enter.
        return not is_special and (len(self.key) == 1 or self.key in _OTHER_CHARACTER_KEYS)


class FragmentIndex:
    """The fragments of one run, in sequences: keystrokes, typing effects, and each stream."""

    def __init__(self) -> None:
        self._sequences = defaultdict[tuple[Any, ...], list[TextFragment]](list)
        self._calls_by_item = defaultdict[str, set[Any]](set)
        self._whole_texts = defaultdict[str, list[str]](list)
        """By the id of an item of the Responses API, what its `done` events say."""

    def add_effect(self, index: int, effect: JsonObject) -> None:
        if effect["action"] in ("type", "press") and effect["value"]:
            self._sequences[_TYPING_EFFECTS].append(
                TextFragment(index, ("value",), effect["value"])
            )

    def add_entry(self, index: int, entry: JsonObject) -> None:
        if keystroke := parse_keystroke(index, entry.get("json")):
            self._sequences[_KEYSTROKES].append(keystroke)
            return
        body = {key: entry[key] for key in ("json", "text", "frames") if key in entry}
        for path, text in walk_leaves(body):
            if type(text) is str and text and path[-1] in DELTA_KEYS:
                stream = entry.get("call"), entry.get("by"), *drop_indexes(path)
                self._sequences[stream].append(TextFragment(index, path, text))
        self._add_item_event(index, entry.get("call"), ("json",), entry.get("json"))
        for position, frame in enumerate(entry.get("frames", ())):
            path = ("frames", position, "json")
            self._add_item_event(index, entry.get("call"), path, frame.get("json"))

    def _add_item_event(self, index: int, call: Any, path: JsonPath, event: Any) -> None:
        """An item of the Responses API can share a socket with others, or span several calls."""
        match event:
            case {"item_id": str(item), "delta": str(text)} if text:
                self._sequences[_ITEM, item].append(TextFragment(index, (*path, "delta"), text))
                self._calls_by_item[item].add(call)
            case {"item_id": str(item)}:
                self._whole_texts[item] += [text for text in event.values() if type(text) is str]

    def join_streams(self) -> Iterator[str]:
        for name, fragments in self._sequences.items():
            if name not in (_KEYSTROKES, _TYPING_EFFECTS) and len(fragments) > 1:
                yield "".join(fragment.text for fragment in fragments)

    def find_keystrokes(self, first_record: int, last_record: int) -> list[TextFragment]:
        return [
            fragment
            for fragment in self._sequences[_KEYSTROKES]
            if first_record <= fragment.record <= last_record and fragment.key
        ]

    def find_split_secrets(self, matcher: SecretSearch) -> Iterator[tuple[TextFragment, Secret]]:
        """The fragments that hold a part of a secret, which no search of one record would find."""
        for name, fragments in self._sequences.items():
            is_typed = name in (_KEYSTROKES, _TYPING_EFFECTS)
            ends = list(accumulate(len(fragment.text) for fragment in fragments))
            text = "".join(fragment.text for fragment in fragments)
            for start, end, secret in matcher.find_exact_spans(text):
                first, last = bisect_right(ends, start), bisect_left(ends, end)
                is_split = first < last and (is_typed or end - start >= _MIN_SPLIT_LENGTH)
                if is_split or fragments[first].key:
                    for fragment in _widen_to_key_events(fragments, first, last):
                        yield fragment, secret
            if name == _KEYSTROKES:
                yield from _find_short_secrets(fragments, matcher)
        yield from self._find_in_resumed_items(matcher)

    def _find_in_resumed_items(
        self, matcher: SecretSearch
    ) -> Iterator[tuple[TextFragment, Secret]]:
        """A resumed stream may repeat deltas, so where a secret lies in them is not known."""
        for item, calls in self._calls_by_item.items():
            if len(calls) > 1 and (spans := matcher.find_spans("\n".join(self._whole_texts[item]))):
                for fragment in self._sequences[_ITEM, item]:
                    yield fragment, spans[0].secret


def _find_short_secrets(
    keystrokes: list[TextFragment], matcher: SecretSearch
) -> Iterator[tuple[TextFragment, Secret]]:
    """A name or a short secret matches only as a word, and keys have no gap between two fields."""
    typed = [index for index, keystroke in enumerate(keystrokes) if len(keystroke.text) == 1]
    text = "".join(keystrokes[index].text for index in typed)
    for length in sorted(matcher.word_lengths - {1}):
        for offset in range(len(text) - length + 1):
            for start, end, secret in matcher.find_exact_spans(text[offset : offset + length]):
                if end - start == length:
                    first, last = typed[offset], typed[offset + length - 1]
                    for keystroke in _widen_to_key_events(keystrokes, first, last):
                        yield keystroke, secret


def _widen_to_key_events(
    fragments: list[TextFragment], first: int, last: int
) -> list[TextFragment]:
    """A range of fragments, with the press before its first character and the release after."""
    while first > 0 and _is_silent(fragments[first - 1], is_release=False):
        first -= 1
    while last + 1 < len(fragments) and _is_silent(fragments[last + 1], is_release=True):
        last += 1
    return fragments[first : last + 1]


def _is_silent(fragment: TextFragment, *, is_release: bool) -> bool:
    """Whether it types nothing, and yet tells which character was typed."""
    return not fragment.text and fragment.is_release == is_release and fragment.is_part_of_character


def parse_keystroke(index: int, message: Any) -> TextFragment | None:
    # For a nested session the path is that of the wrapper's params, which hold the whole command.
    match unwrap_json(message):
        case {"method": "Input.insertText", "params": {"text": str(text)}}:
            return TextFragment(index, ("json", "params"), text, text if len(text) == 1 else "")
        case {"method": "Input.dispatchKeyEvent", "params": dict(params)}:
            typed = params.get("text") if params.get("type") in ("keyDown", "char") else ""
            key = str(params.get("key") or _UNKNOWN_KEY)
            return TextFragment(
                index, ("json", "params"), str(typed or ""), key, params.get("type") == "keyUp"
            )
        case {"params": {"actions": list(sources)}} | {"actions": list(sources)}:  # WebDriver
            keys = [str(value) for path, value in walk_leaves(sources) if path[-1] == "value"]
            pressed = "".join(_find_pressed_keys(sources))
            path = ("json", "params") if "params" in message else ("json", "actions")
            return TextFragment(index, path, pressed, keys[0], not pressed) if keys else None
    return None


def _find_pressed_keys(value: Any) -> Iterator[str]:
    match value:
        # WebDriver writes keys such as Shift as private-use characters.
        case {"type": "keyDown", "value": str(key)} if not "\ue000" <= key <= "\uf8ff":
            yield key
        case {"actions": list(items)} | list(items):
            for item in items:
                yield from _find_pressed_keys(item)
