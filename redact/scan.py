"""The first pass over a run: all that must be known before any of it can be hidden."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator

from stillframe._core.evidence.seal.records import SealRecord
from stillframe._core.evidence.seal.roots import ENTRY
from stillframe._core.evidence.seal.sealed import RunSeal
from stillframe._core.evidence.seal.values import Json, from_body, is_binary, parse
from stillframe._core.redact.finding import Finder
from stillframe._core.redact.matching import Matcher, Secret
from stillframe._core.redact.passwords import passwords_in
from stillframe._core.redact.places import Path, Places, keys_of, leaves
from stillframe._core.redact.policy import Policy
from stillframe._core.redact.sites import Sites
from stillframe._core.redact.trails import DELTAS, Trails

Covers = dict[Path, Secret]

RAW = Secret("DERIVED", "raw traffic")
SOURCE = Secret("DERIVED", "source file")
_OF_THE_SOURCE = ("sha256", "part_sha256", "size")
_SMALL = 4096
_IN_PIECES = {key.encode() for key in DELTAS} | {b"Input.dispatchKeyEvent", b"keyDown", b"keyUp"}
_DERIVED = {b"logprobs", b"tokens", b"token_ids", b"context", b"embedding", b"embeddings"}


class Scan:
    def __init__(self, seal: RunSeal, finder: Finder, policy: Policy) -> None:
        self.seal = seal
        self.sites = Sites(policy.hosts)
        self._finder, self._policy = finder, policy
        self._places = Places(policy, hides_scripts=False)
        self._fields = [field.rpartition(".")[2].lower().encode() for field in policy.fields]
        self._trails = Trails()
        self._secret_effects: list[Json] = []
        self._raw_notes: dict[int, list[int]] = {}
        self._delicate: list[int] = []
        """Entries that a raw note cannot quote safely: streams, binary bodies and the like."""
        self._of_the_source: list[tuple[int, Path]] = []
        """A reader who rebuilds an imported file could test guesses against these."""
        self._first_entry = 1
        for index, (frozen, _) in enumerate(seal.records()):
            self._add(index, frozen)
        for text in self._trails.streamed():
            finder.add_joined(text)
        self._passwords = passwords_in(self._secret_effects)
        for _, password, _ in self._passwords:
            finder.add("PASSWORD", password)

    def _add(self, index: int, frozen: SealRecord) -> None:
        kind = frozen.skeleton.kind
        body = frozen.body(self.seal.run)
        strings = self._finder.add_json(frozen.fields) | self._finder.add_body(body)
        if kind != ENTRY:
            self._first_entry = index + 1
        if kind in ("effect", "note"):
            self._event(index, parse(frozen.fields))
        elif kind == ENTRY:
            self._entry(index, frozen, body, strings)
        has_field = self._fields and any(f in (frozen.fields + body).lower() for f in self._fields)
        if has_field or self._policy.hosts:
            record = parse(frozen.fields) | from_body(body)
            if has_field:
                self._harvest(index, record)
            if self._policy.hosts:
                self.sites.add(kind, record)

    def _entry(self, index: int, frozen: SealRecord, body: bytes, strings: set[bytes]) -> None:
        is_stream = b'"frames":[' in frozen.fields or (body[:2] == b"[{" and b"chunk" in strings)
        is_json = body.startswith((b"{", b"["))
        if is_stream or not strings.isdisjoint(_DERIVED) or (not is_json and is_binary(body)):
            self._delicate.append(index)
        if b"part_sha256" in strings and parse(frozen.fields).get("topic") == "origin":
            origin = parse(body)
            self._of_the_source += [(index, ("json", key)) for key in _OF_THE_SOURCE if origin[key]]
        is_small = 0 < len(body) < _SMALL and (b"message" in strings or b"keyDown" in strings)
        if is_stream or (is_small and not (is_json and strings.isdisjoint(_IN_PIECES))):
            self._trails.add_entry(index, parse(frozen.fields) | from_body(body))

    def _event(self, index: int, event: Json) -> None:
        if event["kind"] == "note":
            if event["by"] == "raw" and event["entries"]:
                self._raw_notes[index] = event["entries"]
            return
        self._trails.add_effect(index, event)
        if (event["element"] or {}).get("secret"):
            self._secret_effects.append(event)

    def _harvest(self, index: int, record: Json) -> None:
        """A field's text is hidden wherever else it turns up."""
        for path, value in _with_inner_json(leaves(record)):
            keys = keys_of(path)
            if any(self._places.field_at(keys[:end]) for end in range(1, len(keys) + 1)):
                self._delicate.append(index)
                if type(value) in (str, int) and len(str(value).strip()) >= 4:
                    self._finder.add("FIELD", str(value))

    def covers(self, matcher: Matcher, policy: Policy) -> dict[int, Covers]:
        """By the index of a record, the values in it to hide whole."""
        covers: defaultdict[int, Covers] = defaultdict(dict)
        split = list(self._trails.split(matcher))
        for _, password, entries in self._passwords:
            if entries and (spans := matcher.spans(password)):
                ends = entries[0] + self._first_entry, entries[-1] + self._first_entry
                split += [(piece, spans[0].secret) for piece in self._trails.keystrokes(*ends)]
        for piece, secret in split:
            covers[piece.record][piece.path] = secret
        delicate = sorted({*covers, *([] if policy.spares(*RAW) else self._delicate)})
        for index, entries in self._raw_notes.items():
            at = bisect_left(delicate, entries[0] + self._first_entry)
            if at < len(delicate) and delicate[at] <= entries[-1] + self._first_entry:
                covers[index][("text",)] = RAW
        for index, path in [] if policy.spares(*SOURCE) else self._of_the_source:
            covers[index][path] = SOURCE
        return covers


def _with_inner_json(found: Iterable[tuple[Path, object]]) -> Iterator[tuple[Path, object]]:
    """Also the leaves of a string that is JSON itself, as a tool call's arguments are."""
    for path, value in found:
        yield path, value
        if type(value) is str and value.startswith(("{", "[")):
            inner = from_body(value.encode(errors="replace")).get("json")
            yield from _with_inner_json(leaves(inner, path))
