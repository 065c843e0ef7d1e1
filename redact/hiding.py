"""From a record to its public form, with one label for each secret across a bundle."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from stillframe._core.evidence.seal.holes import OPEN, escaped, hole, passages
from stillframe._core.evidence.seal.make_proof import Covered
from stillframe._core.evidence.seal.tree import atom, passage_key
from stillframe._core.evidence.seal.values import Json
from stillframe._core.redact.matching import BINARY, Matcher, Secret, Span
from stillframe._core.redact.places import FRAME, VOCABULARY, Path, Places

_MOST_CACHED = 300_000


class Hider:
    def __init__(self, matcher: Matcher, places: Places) -> None:
        self._matcher = matcher
        self._places = places
        self._labels: dict[object, str] = {}
        self._numbers = Counter[str]()
        self._spellings: dict[str, dict[str | bytes, int]] = {}
        self._spans: dict[str | bytes, list[Span]] = {}
        self._clean: set[str] = set()
        self._plain_keys: set[str] = set()
        self._path: list[str] = []
        self.secrets: dict[str, Secret] = {}
        """By label, in order of first appearance."""
        self.holes = Counter[str]()
        """The labels in the last record."""
        self.under: dict[str, str] = {}
        """The text under each hole in the last record's strings."""

    def public(self, record: Json, covers: Mapping[Path, Secret]) -> Json:
        """`covers` names values that are to be hidden whole, beyond what `places` says."""
        self.holes = Counter()
        self.under.clear()
        if len(self._spans) > _MOST_CACHED:
            self._spans, self._clean, self._plain_keys = {}, set(), set()
        for path, secret in covers.items():
            record = _with(record, path, secret)
        return {k: v if k in FRAME else self._member(k, v) for k, v in record.items()}

    def _value(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return value if value in self._clean else self._string(value)
        if kind is dict:
            return self._object(value)
        if kind is Secret:
            return self._cover(value)
        if kind is list and not (value and type(value[0]) in (int, float, list) and atom(value)):
            return self._array(value)
        if self._matcher.has_numbers and value is not None and kind is not bool:
            digits = (atom(value) or b"").decode()
            if spans := self._spans_of(digits):
                return self._cover(spans[0].secret)
        return value

    def _object(self, value: Json) -> Json:
        public, clean, path = {}, self._clean, self._path
        is_plain = self._plain_keys.issuperset(value) and path[-1] != "scripts"
        for key, item in value.items():
            if not is_plain:
                name = key if key in VOCABULARY else self._text(key)
                if name is key and key.lower() not in self._places.keys:
                    self._plain_keys.add(key)
                public[name] = self._member(key, item)
            elif type(item) is str and item in clean:
                public[key] = item
            else:
                path.append(key)
                public[key] = self._value(item)
                path.pop()
        return public

    def _member(self, key: str, item: Any, is_header: bool = False) -> Any:
        self._path.append(key)
        secret = (
            None if type(item) is Secret else self._places.secret_at(self._path, item, is_header)
        )
        public: Any
        if secret and type(item) is str and (whole := self._whole(item)):
            public = self._string(item) if secret.rule == "FIELD" else self._cover(whole)
        elif secret:
            public = self._cover(secret)
        elif self._path == ["headers"] and type(item) is list:
            public = [[self._value(name), self._member(name, text, True)] for name, text in item]
        else:
            public = self._value(item)
        self._path.pop()
        return public

    def _array(self, items: list[Any]) -> Any:
        if len(items) > 1 and all(type(item) is str and len(item) <= 16 for item in items):
            # Keys as WebDriver sends them, or a model's tokens.
            whole = "".join(items)
            for start, end, secret in self._matcher.raw_spans(whole):
                is_split = not any(whole[start:end] in item for item in items)
                if is_split and (end - start >= 8 or len(whole) == len(items)):
                    return self._cover(secret)
        return [self._value(item) for item in items]

    def _whole(self, text: str) -> Secret | None:
        spans = self._spans_of(text) if "\n" not in text else []
        return spans[0].secret if spans and spans[0][:2] == (0, len(text)) else None

    def _string(self, text: str) -> str:
        # Such a word is shown as a key. A hole with the same hash would confirm a guess.
        if text in VOCABULARY and (spans := self._spans_of(text)):
            return self._cover(spans[0].secret)
        return self._text(text)

    def _text(self, text: str) -> str:
        parts = [(passage, self._spans_of(passage)) for passage in passages(text)]
        if OPEN in text or any(spans for _, spans in parts):
            return "".join([self._passage(*part) for part in parts])
        if len(text) < 100:
            self._clean.add(text)
        return text

    def _spans_of(self, passage: str) -> list[Span]:
        if (spans := self._spans.get(key := passage_key(passage))) is None:
            spans = self._spans[key] = self._matcher.spans(passage)
        return spans

    def _passage(self, passage: str, spans: list[Span]) -> str:
        parts, at = list[str](), 0
        for start, end, secret in spans:
            text = passage[start:end]
            key = passage_key(text)
            label = self._label(secret, key if secret == BINARY else secret)
            # One written hole always stands for one text, so that equal passages have equal proofs.
            spellings = self._spellings.setdefault(label, {})
            written = hole(label, spellings.setdefault(key, len(spellings) + 1))
            self.under[written] = text
            parts += escaped(passage[at:start]), written
            at = end
        return "".join([*parts, escaped(passage[at:])])

    def _cover(self, secret: Secret) -> Covered:
        return Covered(hole(self._label(secret, secret)))

    def _label(self, secret: Secret, identity: object) -> str:
        if (label := self._labels.get(identity)) is None:
            self._numbers[secret.rule] += 1
            label = self._labels[identity] = f"{secret.rule}{self._numbers[secret.rule]}"
            self.secrets[label] = secret
        self.holes[label] += 1
        return label


def _with(value: Any, path: Path, secret: Secret) -> Any:
    if not path or type(value) is Secret:
        return secret
    copy = value.copy()
    copy[path[0]] = _with(value[path[0]], path[1:], secret)
    return copy
