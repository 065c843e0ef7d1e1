"""The first pass over a run, which learns all that must be known before any of it is hidden."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from stillframe._core.evidence.datamodel.inspections import SECRET_FIELDS_TOPIC
from stillframe._core.evidence.dialects.nested_sessions import SEND_METHOD
from stillframe._core.evidence.seal.parts import Part, replace_parts
from stillframe._core.evidence.seal.records import SealRecord
from stillframe._core.evidence.seal.roots import ENTRY_KIND, RUN_KIND
from stillframe._core.evidence.seal.run_seal import RunSeal
from stillframe._core.evidence.seal.tree import canonical_json
from stillframe._core.evidence.seal.values import (
    JsonObject,
    body_to_value,
    is_binary,
    parse_utf8_json,
)
from stillframe._core.evidence.stdin import PIECE_TOPIC, InputPiece
from stillframe._core.redact.apply.field_rules import (
    FieldRules,
    JsonPath,
    drop_indexes,
    walk_leaves,
)
from stillframe._core.redact.apply.redactor import Covers
from stillframe._core.redact.apply.secret_search import Secret, SecretSearch
from stillframe._core.redact.apply.sites import SiteTracker
from stillframe._core.redact.apply.split_secrets import DELTA_KEYS, FragmentIndex, TextFragment
from stillframe._core.redact.apply.unshown_traffic import UNSHOWN
from stillframe._core.redact.detect import typed_input, unmasked_credentials
from stillframe._core.redact.detect.finder import SecretFinder
from stillframe._core.redact.detect.run_knowledge import RunKnowledge
from stillframe._core.redact.policy import Policy

_RAW_TRAFFIC = Secret("DERIVED", "raw traffic")
_SOURCE_FILE = Secret("DERIVED", "source file")
_SOURCE_FILE_KEYS = ("sha256", "part_sha256", "size")
_MAX_FRAGMENT_BYTES = 4096
_MIN_FIELD_LENGTH = 4
_MAX_VALUE_LENGTH = 4096
_FRAGMENT_MARKERS = {
    *(key.encode() for key in DELTA_KEYS),
    *(b"Input.dispatchKeyEvent", b"keyDown", b"keyUp", SEND_METHOD.encode()),
}
_DERIVED_KEYS = {b"logprobs", b"tokens", b"token_ids", b"context", b"embedding", b"embeddings"}


class RunScan:
    """Reads a sealed run once. It gives the text to `finder`, and notes what to hide whole."""

    def __init__(self, seal: RunSeal, finder: SecretFinder, policy: Policy) -> None:
        self.seal = seal
        self.sites = SiteTracker(policy.hosts)
        self._finder = finder
        self._policy = policy
        self._field_rules = FieldRules(policy, hides_scripts=False)
        self._field_keys = [field.rpartition(".")[2].lower().encode() for field in policy.fields]
        self._fragments = FragmentIndex()
        self.knowledge = RunKnowledge(is_imported=seal.run.header.origin == "import")
        self._typed: dict[int, InputPiece] = {}
        """By the index of its record, each line of stdin that is secret, or typed key by key."""
        self._raw_notes: dict[int, list[int]] = {}
        """By the index of a raw note's record, the entries that it quotes."""
        self._unquotable: list[int] = []
        """The records that a raw note cannot quote safely: streams, binary bodies and the like."""
        self._source_file_paths: list[tuple[int, JsonPath]] = []
        """An imported file's hashes and size, by which a reader could test guesses at its text."""
        self._first_entry = 1
        """The index of the first entry's record. The header and the events come before it."""
        self._add_credentials(unmasked_credentials.find_in_header(seal.run.header))
        self._scanned_parts: set[str] = set()
        reader = seal.new_reader()
        for index, (record, _) in enumerate(seal.records()):
            if record.skeleton.kind != ENTRY_KIND:
                self._first_entry = index + 1
            if record.links:
                self._add_linked_record(index, record, reader.read(record))
            else:
                self._add_record(index, record)
        for text in self._fragments.join_streams():
            finder.add_stream(text)
        for secret in self.knowledge.finish():
            finder.add_secret(*secret)

    def find_covers(self, matcher: SecretSearch, policy: Policy) -> dict[int, Covers]:
        """By the index of a record, the values in it to hide whole."""
        covers = defaultdict[int, Covers](dict)
        for fragment, secret in self._find_secret_fragments(matcher):
            covers[fragment.record][fragment.path] = secret
        for index, piece in self._typed.items():
            if cover := typed_input.find_cover(piece, matcher):
                covers[index]["json", "text"] = cover
        unquotable = set(covers)
        if not policy.spares(*_RAW_TRAFFIC):
            unquotable.update(self._unquotable)
        for index in self._find_notes_quoting(sorted(unquotable)):
            covers[index][("text",)] = _RAW_TRAFFIC
        if not policy.spares(*_SOURCE_FILE):
            for index, path in self._source_file_paths:
                covers[index][path] = _SOURCE_FILE
        return covers

    def find_entry_covers(self, index: int, entry: JsonObject, policy: Policy) -> Covers:
        """More values to hide in an entry. They are too many to keep for a whole run."""
        hides_unshown = not (policy.traffic or policy.spares("", UNSHOWN.value))
        covers = self.knowledge.traffic.find_covers(index, entry) if hides_unshown else {}
        if entry.get("topic") == SECRET_FIELDS_TOPIC and entry["json"].get("values"):
            covers["json", "values"] = UNSHOWN
        return covers

    def _find_secret_fragments(
        self, matcher: SecretSearch
    ) -> Iterator[tuple[TextFragment, Secret]]:
        yield from self._fragments.find_split_secrets(matcher)
        for password in self.knowledge.typed:
            if password.entries and (spans := matcher.find_spans(password.value)):
                for keystroke in self._fragments.find_keystrokes(*self._to_range(password.entries)):
                    yield keystroke, spans[0].secret

    def _find_notes_quoting(self, sorted_records: list[int]) -> Iterator[int]:
        for index, entries in self._raw_notes.items():
            first, last = self._to_range(entries)
            position = bisect_left(sorted_records, first)
            if position < len(sorted_records) and sorted_records[position] <= last:
                yield index

    def _to_range(self, entries: list[int]) -> tuple[int, int]:
        """The indexes of the records of the first and the last of some entries."""
        return entries[0] + self._first_entry, entries[-1] + self._first_entry

    def _add_record(self, index: int, record: SealRecord) -> None:
        kind = record.skeleton.kind
        body = record.read_body(self.seal.run)
        strings = self._finder.add_json(record.fields) | self._finder.add_body(body)
        if kind == ENTRY_KIND:
            self._add_entry(index, record, body, strings)
        elif kind != RUN_KIND:
            self._add_event(index, parse_utf8_json(record.fields))
        # Parsing is slow, so the bytes decide whether a record needs it.
        may_have_field = any(key in (record.fields + body).lower() for key in self._field_keys)
        if may_have_field or self._policy.hosts:
            parsed = parse_utf8_json(record.fields) | body_to_value(body)
            if may_have_field:
                self._add_policy_fields(index, parsed)
            if self._policy.hosts:
                self.sites.add(kind, parsed)

    def _add_linked_record(self, index: int, record: SealRecord, value: JsonObject) -> None:
        """An event with a long text, or a prompt. Only its parts that are new are searched."""
        kind = record.skeleton.kind
        value = replace_parts(value, self._read_if_new)
        strings = self._finder.add_json(canonical_json(self._take_long_texts(value)))
        if kind == ENTRY_KIND:
            self._add_entry(index, record, b"", strings)
            self._unquotable.append(index)
        else:
            self._add_event(index, value)
        if self._field_keys:
            self._add_policy_fields(index, value)
        if self._policy.hosts:
            self.sites.add(kind, value)

    def _read_if_new(self, part: Part) -> JsonObject | None:
        if part.name in self._scanned_parts:
            return None
        self._scanned_parts.add(part.name)
        return part.read()

    def _take_long_texts(self, value: Any) -> Any:
        """Search each text that is too long to be a key's secret, and give the rest."""
        if type(value) is dict:
            return {key: self._take_long_texts(item) for key, item in value.items()}
        if type(value) is list:
            return [item and self._take_long_texts(item) for item in value]
        if type(value) is str and len(value) > _MAX_VALUE_LENGTH:
            self._finder.add_text(value)
            return None
        return value

    def _add_entry(self, index: int, record: SealRecord, body: bytes, strings: set[bytes]) -> None:
        fields = parse_utf8_json(record.fields)
        self.knowledge.add_entry(index, fields, body)
        if fields["type"] in ("request", "reply"):
            target, headers = fields.get("target", ""), fields.get("headers", ())
            self._add_credentials(unmasked_credentials.find_in_http(target, headers))
        if PIECE_TOPIC.encode() in strings:
            self._add_if_typed(index, record, body)
        is_stream = b'"frames":[' in record.fields or (body[:2] == b"[{" and b"chunk" in strings)
        is_json = body.startswith((b"{", b"["))
        if is_stream or not strings.isdisjoint(_DERIVED_KEYS) or (not is_json and is_binary(body)):
            self._unquotable.append(index)
        if b"part_sha256" in strings and fields.get("topic") == "origin":
            origin = parse_utf8_json(body)
            paths = [("json", key) for key in _SOURCE_FILE_KEYS if origin[key]]
            self._source_file_paths += [(index, path) for path in paths]
        is_message = b"message" in strings or b"keyDown" in strings
        is_small_message = is_message and 0 < len(body) < _MAX_FRAGMENT_BYTES
        may_have_fragment = not is_json or not strings.isdisjoint(_FRAGMENT_MARKERS)
        if is_stream or (is_small_message and may_have_fragment):
            self._fragments.add_entry(index, fields | body_to_value(body))

    def _add_if_typed(self, index: int, record: SealRecord, body: bytes) -> None:
        if parse_utf8_json(record.fields).get("topic") != PIECE_TOPIC:
            return
        piece = msgspec.convert(parse_utf8_json(body), InputPiece)
        if piece.text and (piece.secret or piece.raw):
            self._typed[index] = piece
            self._finder.add_body(piece.edited_text.encode(errors="surrogateescape"))
        for password in typed_input.find_passwords(piece):
            self._finder.add_secret("PASSWORD", password)

    def _add_event(self, index: int, event: JsonObject) -> None:
        self.knowledge.add_event(event)
        if event["kind"] == "note" and event["by"] == "raw" and event["entries"]:
            self._raw_notes[index] = event["entries"]
        elif event["kind"] == "effect":
            self._fragments.add_effect(index, event)

    def _add_credentials(self, values: Iterable[str]) -> None:
        for value in values:
            self._finder.add_secret("KEY", value)

    def _add_policy_fields(self, index: int, record: JsonObject) -> None:
        """Learn the text of a policy's fields, so that it is hidden wherever else it turns up."""
        for path, value in _expand_inner_json(walk_leaves(record)):
            keys = drop_indexes(path)
            prefixes = (keys[:end] for end in range(1, len(keys) + 1))
            if any(map(self._field_rules.find_policy_field, prefixes)):
                self._unquotable.append(index)
                if type(value) in (str, int) and len(str(value).strip()) >= _MIN_FIELD_LENGTH:
                    self._finder.add_secret("FIELD", str(value))


def _expand_inner_json(
    leaves: Iterable[tuple[JsonPath, object]],
) -> Iterator[tuple[JsonPath, object]]:
    """Add the leaves of each string that is JSON itself, as a tool call's arguments are."""
    for path, value in leaves:
        yield path, value
        if type(value) is str and value.startswith(("{", "[")):
            inner = body_to_value(value.encode(errors="replace")).get("json")
            yield from _expand_inner_json(walk_leaves(inner, path))
