"""Turns a sealed record into its public form, with one label for each secret across a bundle."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from stillframe._core.evidence.datamodel.pictures import Picture, find_picture
from stillframe._core.evidence.seal.holes import (
    OPEN_BRACKET,
    escape_brackets,
    format_hole,
    split_passages,
)
from stillframe._core.evidence.seal.make_proof import RedactedPart, WholeValueHole
from stillframe._core.evidence.seal.parts import Part
from stillframe._core.evidence.seal.tree import atom_json, passage_key
from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.redact.apply.coincidences import NUMERIC_ID, SHORT_NUMBER, is_protocol_number
from stillframe._core.redact.apply.field_rules import (
    FORMAT_WORDS,
    STRUCTURAL_FIELDS,
    FieldRules,
    JsonPath,
)
from stillframe._core.redact.apply.picture_choices import PictureChooser
from stillframe._core.redact.apply.secret_search import (
    BINARY,
    Secret,
    SecretSearch,
    SecretSpan,
    add_binary_span,
)


class TextCover(NamedTuple):
    """Hides a text from `start` on. If that is just a known secret, it keeps its own label."""

    secret: Secret
    text: str
    start: int = 0


Covers = dict[JsonPath, Secret | TextCover]
"""The values of one record that are hidden whole, each behind a single hole."""

_MAX_CACHED_PASSAGES = 300_000
_MAX_CACHED_LENGTH = 100
_MAX_FRAGMENT_LENGTH = 16
_LONG_TEXT = 4096


class Redactor:
    """Redacts the records of one bundle, in order. Traffic repeats itself, so it caches much."""

    def __init__(
        self, matcher: SecretSearch, field_rules: FieldRules, pictures: PictureChooser | None = None
    ) -> None:
        self.pictures = pictures
        self._matcher = matcher
        self._field_rules = field_rules
        self._labels: dict[object, str] = {}
        self._label_counts = Counter[str]()
        self._spellings: dict[str, dict[str | bytes, int]] = {}
        self._spans_by_passage: dict[str | bytes, list[SecretSpan]] = {}
        self._spans_by_long_text: dict[str | bytes, list[SecretSpan]] = {}
        self._holes_by_part: dict[str, Counter[str]] = {}
        self._clean_strings: set[str] = set()
        self._plain_keys: set[str] = set()
        """Keys that hold no secret, and to which no field rule applies."""
        self._path: list[str] = []
        self.secrets: dict[str, Secret] = {}
        """The secret of each label, in order of first appearance."""
        self.holes = Counter[str]()
        """How often each label is in the last record."""
        self.hidden_texts: dict[str, str] = {}
        """The text under each hole in the last record's strings."""

    def begin_run(self) -> None:
        """Forget the parts of the last run, whose names the next has too."""
        self._holes_by_part.clear()

    def redact(self, record: JsonObject, covers: Covers) -> JsonObject:
        """The public form of a record. `covers` are hidden whole, as well as what the rules say."""
        self.holes = Counter()
        self.hidden_texts.clear()
        if len(self._spans_by_passage) > _MAX_CACHED_PASSAGES:
            self._spans_by_passage.clear()
            self._spans_by_long_text.clear()
            self._clean_strings.clear()
            self._plain_keys.clear()
        if covers:
            record = _place_covers(record, covers)
        return {
            key: value if key in STRUCTURAL_FIELDS else self._redact_field(key, value)
            for key, value in record.items()
        }

    def _redact_value(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return value if value in self._clean_strings else self._redact_string(value)
        if kind is dict:
            return self._redact_object(value)
        if kind is Part:
            return self._redact_part(value)
        if kind is Secret:
            return self._cover(value)
        if kind is TextCover:
            return self._cover_text(*value)
        # A list of numbers is sealed as one atom, and so is treated as a number is.
        if kind is list and not (
            value and type(value[0]) in (int, float, list) and atom_json(value)
        ):
            return self._redact_array(value)
        if self._matcher.has_numbers and value is not None and kind is not bool:
            # Without its brackets, since [117] in a text is the number of an element.
            return self._redact_number(value, (atom_json(value) or b"").decode().strip("[]"))
        return value

    def _redact_number(self, value: Any, digits: str) -> Any:
        """It is hidden whole: a text hole would have the hash of the same text, shown as an id."""
        for start, end, secret in self._find_spans(digits):
            is_short = SHORT_NUMBER.fullmatch(digits, start, end)
            if not (is_short and is_protocol_number(self._path, value)):
                return self._cover(secret)
        return value

    def _redact_part(self, part: Part) -> Part | RedactedPart:
        holes = self._holes_by_part.get(part.name)
        if holes is not None:
            if holes:
                self.holes.update(holes)
            return part
        outer, self.holes = self.holes, Counter()
        public = self._redact_object(part.read())
        self._holes_by_part[part.name] = self.holes
        outer.update(self.holes)
        self.holes = outer
        return RedactedPart(part, public)

    def _redact_object(self, value: JsonObject) -> JsonObject:
        public = {}
        clean, path = self._clean_strings, self._path  # Locals, since this is the hot loop.
        has_plain_keys = self._plain_keys.issuperset(value) and path[-1] != "scripts"
        for key, item in value.items():
            if not has_plain_keys:
                public_key = key if key in FORMAT_WORDS else self._redact_text(key)
                if public_key is key and key.lower() not in self._field_rules.keys:
                    self._plain_keys.add(key)
                public[public_key] = self._redact_field(key, item)
            elif type(item) is str and item in clean:
                public[key] = item
            else:
                path.append(key)
                public[key] = self._redact_value(item)
                path.pop()
        return public

    def _redact_field(self, key: str, item: Any, is_header: bool = False) -> Any:
        self._path.append(key)
        is_covered = type(item) in (Secret, TextCover)
        secret = None if is_covered else self._field_rules.find_secret(self._path, item, is_header)
        public: Any
        if secret and type(item) is str and (known := self._match_whole_text(item)):
            # A value that is known elsewhere keeps the label that it has there.
            is_policy_field = secret.hole_class == "FIELD"
            public = self._redact_string(item) if is_policy_field else self._cover(known)
        elif secret:
            public = self._cover(secret)
        elif self._path == ["headers"] and type(item) is list:
            public = [
                [self._redact_value(name), self._redact_field(name, text, is_header=True)]
                for name, text in item
            ]
        else:
            public = self._redact_value(item)
        self._path.pop()
        return public

    def _redact_array(self, items: list[Any]) -> Any:
        if len(items) > 1 and all(
            type(item) is str and len(item) <= _MAX_FRAGMENT_LENGTH for item in items
        ):
            # Keys as WebDriver sends them, or a model's tokens.
            joined = "".join(items)
            for start, end, secret in self._matcher.find_exact_spans(joined):
                is_split = not any(joined[start:end] in item for item in items)
                if is_split and (end - start >= 8 or len(joined) == len(items)):
                    return self._cover(secret)
        return [self._redact_value(item) for item in items]

    def _match_whole_text(self, text: str) -> Secret | None:
        spans = self._find_spans(text) if "\n" not in text else []
        if spans and (spans[0].start, spans[0].end) == (0, len(text)):
            return spans[0].secret
        return None

    def _redact_string(self, text: str) -> str:
        # Such a word is shown as a key. A hole with the same hash would confirm a guess.
        if text in FORMAT_WORDS and (spans := self._find_spans(text)):
            return self._cover(spans[0].secret)
        if self._matcher.has_numbers and NUMERIC_ID.fullmatch(text):
            spans = self._find_spans(text)
            if any(SHORT_NUMBER.fullmatch(text, start, end) for start, end, _ in spans):
                public: str = self._redact_number(text, text)
                return public
        return self._redact_text(text)

    def _redact_text(self, text: str) -> str:
        if self.pictures and (picture := _find_last_picture(text)):
            start = len(text) - len(picture.digits)
            spans = add_binary_span(self._find_spans_in_text(text[:start]), start, len(text))
            return self._make_holes(text, spans, picture)
        spans = self._find_spans_in_text(text)
        if spans or OPEN_BRACKET in text:
            return self._make_holes(text, spans)
        if len(text) < _MAX_CACHED_LENGTH:
            self._clean_strings.add(text)
        return text

    def _find_spans_in_text(self, text: str) -> list[SecretSpan]:
        """Those of each of its passages."""
        if "\n" not in text:
            return self._find_spans(text)
        key = passage_key(text) if len(text) >= _LONG_TEXT else ""
        spans = self._spans_by_long_text.get(key)
        if spans is None:
            spans = []
            offset = 0
            for passage in split_passages(text):
                for start, end, secret in self._find_spans(passage):
                    spans.append(SecretSpan(offset + start, offset + end, secret))
                offset += len(passage)
            if key:
                self._spans_by_long_text[key] = spans
        return spans

    def _find_spans(self, passage: str) -> list[SecretSpan]:
        key = passage_key(passage)
        spans = self._spans_by_passage.get(key)
        if spans is None:
            spans = self._spans_by_passage[key] = self._matcher.find_spans(passage)
        return spans

    def _make_holes(
        self, text: str, spans: list[SecretSpan], picture: Picture | None = None
    ) -> str:
        parts: list[str] = []
        offset = 0
        for start, end, secret in spans:
            hidden = text[start:end]
            if picture and secret == BINARY and hidden == picture.digits:
                written = self._redact_picture(picture)
            elif secret == BINARY:
                written = self._redact_file(hidden)
            else:
                written = self._write_hole(secret, secret, passage_key(hidden))
            self.hidden_texts[written] = hidden
            parts += escape_brackets(text[offset:start]), written
            offset = end
        return "".join([*parts, escape_brackets(text[offset:])])

    def _redact_picture(self, picture: Picture) -> str:
        assert self.pictures
        shown = self.pictures.show_picture(picture, lambda: self._assign_label(BINARY, picture.id))
        spelling = passage_key(picture.digits) if picture.is_url_safe else picture.id
        return shown or self._write_hole(BINARY, picture.id, spelling)

    def _redact_file(self, digits: str) -> str:
        key = passage_key(digits)  # Each distinct file has a label of its own.
        if self.pictures and self.pictures.keeps_file(key, digits):
            return escape_brackets(digits)
        return self._write_hole(BINARY, key, key)

    def _write_hole(self, secret: Secret, identity: object, spelling: str | bytes) -> str:
        label = self._use_label(secret, identity)
        # One written hole always stands for one text, so that equal passages have equal proofs.
        spellings = self._spellings.setdefault(label, {})
        return format_hole(label, spellings.setdefault(spelling, len(spellings) + 1))

    def _cover(self, secret: Secret) -> WholeValueHole:
        return WholeValueHole(format_hole(self._use_label(secret, identity=secret)))

    def _cover_text(self, secret: Secret, text: str, start: int) -> str:
        if not start:
            return self._cover(self._match_whole_text(text) or secret)
        rest = SecretSpan(start, len(text), secret)
        return self._make_holes(text, self._matcher.find_spans(text, rest))

    def _use_label(self, secret: Secret, identity: object) -> str:
        """Count one more hole for a secret, and return its label."""
        label = self._assign_label(secret, identity)
        self.holes[label] += 1
        return label

    def _assign_label(self, secret: Secret, identity: object) -> str:
        label = self._labels.get(identity)
        if label is None:
            if self.pictures and secret == BINARY:
                self.pictures.label(identity)
            self._label_counts[secret.hole_class] += 1
            label = f"{secret.hole_class}{self._label_counts[secret.hole_class]}"
            self._labels[identity] = label
            self.secrets[label] = secret
        return label


def _find_last_picture(text: str) -> Picture | None:
    """The picture that is the last passage of a text, and so most often all of it."""
    picture = find_picture(text[text.rfind("\n") + 1 :])
    return picture if picture and "\n" not in split_passages(text)[-1] else None


def _place_covers(value: Any, covers: Covers) -> Any:
    """A copy of a JSON value, with each cover in place of what is at its path."""
    if () in covers:
        return covers[()]
    covers_by_key = defaultdict[str | int, Covers](dict)
    for path, cover in covers.items():
        covers_by_key[path[0]][path[1:]] = cover
    copy = value.copy()
    for key, inner in covers_by_key.items():
        copy[key] = _place_covers(value[key], inner)
    return copy
