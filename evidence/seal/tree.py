"""The salted hash tree over one JSON value. Fixed by the format, and the hot loop of sealing.

Each node has a seed, from which its children's seeds follow. So one seed reveals a whole subtree,
and a hash with no seed hides one. The letter that begins each hashed input is the node's type:

    W token   P passage   T text   S string   V atom   A array   O object   G group

A sequence of more than 16 items is split into groups, which keeps proofs short. A part is hashed
under a seed of its own, and its hash then takes the place of a text's in a node S.
"""

import json
import struct
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b, sha256, shake_256
from typing import Any, Final, TypeVar

from stillframe._core.evidence.seal.holes import GRAMMAR_BY_TREE, Grammar, split_passages, to_utf8
from stillframe._core.evidence.seal.parts import Part

T = TypeVar("T")

VERSION: Final = 2
"""That of new seals. Version 1 has other tokens, and no parts."""
FAN_OUT = 16
SEED_SIZE = 16
HASH_SIZE = 32
MAX_PASSAGES = 262_144
"""Past this size, the prover and the verifier both empty their table of known passages."""
_MAX_CACHED_PREFIXES = 4096
_SHORT_TEXT = 100
_LONG_TEXT = 4096

_SPLIT_SEEDS = [struct.Struct(f"{SEED_SIZE}s" * count).unpack for count in range(FAN_OUT + 1)]
_begin_token_hash = sha256(b"W").copy  # OpenSSL copies a hash faster than it makes a new one.
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def canonical_json(value: Any) -> bytes:
    """The only encoding of a JSON value that the format allows."""
    return _to_json(value).encode(errors="backslashreplace")


def tagged_hash(tag: bytes, *parts: bytes) -> bytes:
    return sha256(b"".join((tag, *parts))).digest()


def encode_count(number: int) -> bytes:
    return number.to_bytes(8)


def group_size(length: int) -> int:
    """How many items each child of a sequence covers. 1 where its children are its items."""
    size = 1
    while size * FAN_OUT < length:
        size *= FAN_OUT
    return size


def split_groups(items: Sequence[T]) -> list[Sequence[T]]:
    size = group_size(len(items))
    return [items[start : start + size] for start in range(0, len(items), size)]


def child_seeds(seed: bytes, count: int) -> tuple[bytes, ...]:
    return _SPLIT_SEEDS[count](shake_256(seed).digest(SEED_SIZE * count))


def hash_tokens(tokens: Sequence[str], seed: bytes) -> bytes:
    """The hashes of the children of a sequence of tokens, concatenated."""
    try:
        encoded = list(map(str.encode, tokens))
    except UnicodeEncodeError:
        encoded = list(map(to_utf8, tokens))
    return _hash_encoded_tokens(encoded, seed)


def _hash_encoded_tokens(tokens: Sequence[bytes], seed: bytes) -> bytes:
    if len(tokens) > FAN_OUT:
        return _hash_groups(_hash_encoded_tokens, tokens, seed)
    hashes = []
    for token_seed, token in zip(child_seeds(seed, len(tokens)), tokens, strict=False):
        token_hash = _begin_token_hash()
        token_hash.update(token_seed + token)
        hashes.append(token_hash.digest())
    return b"".join(hashes)


def hash_passage(passage: str, seed: bytes, grammar: Grammar) -> bytes:
    return hash_passage_tokens(grammar.token.findall(passage), seed)


def hash_passage_tokens(tokens: Sequence[str], seed: bytes) -> bytes:
    return sha256(b"P" + len(tokens).to_bytes(8) + hash_tokens(tokens, seed)).digest()


def _hash_groups(
    hash_children: Callable[[Sequence[T], bytes], bytes], items: Sequence[T], seed: bytes
) -> bytes:
    groups = split_groups(items)
    pairs = zip(groups, child_seeds(seed, len(groups)), strict=True)
    return b"".join([sha256(b"G" + hash_children(*pair)).digest() for pair in pairs])


def atom_json(value: Any) -> bytes | None:
    """The JSON of an atom, which is a value with no string in it. None for any other value."""
    kind = type(value)
    if kind is list:
        if not value:
            return b"[]"
        first = value[0]
        if type(first) in (str, Part) or (type(first) is dict and first):
            return None
    elif kind is int:
        return b"%d" % value
    elif kind is bool:
        return b"true" if value else b"false"
    elif kind is str or (kind is dict and value):
        return None
    text = canonical_json(value)
    return None if b'"' in text else text


def passage_key(passage: str) -> str | bytes:
    """A small key for a passage, so that a table of them does not hold the run's text."""
    return passage if len(passage) < _SHORT_TEXT else sha256(to_utf8(passage)).digest()


class TextHashes(dict[str, bytes]):
    """The hash of any text, computed on lookup. It is a dict, so that a hit costs no call."""

    def __init__(self, hash_new_passage: Callable[[str], bytes]) -> None:
        self._hash_new_passage = hash_new_passage
        self.passages: dict[str | bytes, bytes] = {}
        self._long_texts: dict[str | bytes, bytes] = {}

    def clear(self) -> None:
        super().clear()
        self.passages.clear()
        self._long_texts.clear()

    def __missing__(self, text: str) -> bytes:
        if len(text) >= _LONG_TEXT and "\n" in text:
            key = passage_key(text)
            return self._long_texts.get(key) or self._long_texts.setdefault(key, self._hash(text))
        text_hash = self._hash(text)
        if len(text) < _SHORT_TEXT:
            self[text] = text_hash
        return text_hash

    def _hash(self, text: str) -> bytes:
        parts = [b"T"]
        for passage in split_passages(text):
            key = passage_key(passage)
            passage_hash = self.passages.get(key)
            if passage_hash is None:
                passage_hash = self.passages[key] = self._hash_new_passage(passage)
            parts.append(passage_hash)
        return sha256(b"".join(parts)).digest()


class ValueHasher:
    """Hashes the JSON values of one run. Only the sealer's have parts, which need its `seeds`."""

    def __init__(self, texts: TextHashes, seeds: "RunSeeds | None" = None) -> None:
        self._texts = texts
        self._seeds = seeds
        self._prefixes: dict[tuple[str, ...], bytes] = {}
        self._part_hashes: dict[str, bytes] = {}

    def begin_record(self) -> None:
        """Call this before each record: only there may the table of passages be emptied."""
        if len(self._texts.passages) > MAX_PASSAGES:
            self._texts.clear()
            self._prefixes.clear()

    def hash_value(self, value: Any, seed: bytes) -> bytes:
        return self._hash_each((value,), seed)

    def hash_children(self, values: Sequence[Any], seed: bytes) -> bytes:
        """The hashes of the children of a sequence of values, concatenated."""
        if len(values) > FAN_OUT:
            return _hash_groups(self.hash_children, values, seed)
        return self._hash_each(values, shake_256(seed).digest(SEED_SIZE * len(values)))

    def object_prefix(self, value: dict[str, Any]) -> bytes:
        """What is hashed of an object before its values: its tag, its size and its keys."""
        keys = tuple(value)
        prefix = self._prefixes.get(keys)
        if prefix is None:
            prefix = b"O" + encode_count(len(keys)) + b"".join([self._texts[key] for key in keys])
            if len(self._prefixes) < _MAX_CACHED_PREFIXES and len(keys) <= FAN_OUT:
                self._prefixes[keys] = prefix
        return prefix

    def _hash_each(self, values: Iterable[Any], seeds: bytes) -> bytes:
        # A call costs as much as a hash, so the commonest cases are inlined.
        hashes = b""
        offset = 0
        for value in values:
            seed = seeds[offset : offset + SEED_SIZE]
            offset += SEED_SIZE
            kind = type(value)
            if kind is str:
                node = b"S" + seed + self._texts[value]
            elif kind is dict and value:
                node = self._prefixes.get(tuple(value)) or self.object_prefix(value)
                if len(value) > FAN_OUT:
                    node += self.hash_children(list(value.values()), seed)
                else:
                    inner_seeds = shake_256(seed).digest(SEED_SIZE * len(value))
                    node += self._hash_each(value.values(), inner_seeds)
            elif kind is Part:
                node = b"S" + seed + (self._part_hashes.get(value.name) or self._hash_part(value))
            elif atom := atom_json(value):
                node = b"V" + seed + atom
            else:
                node = b"A" + len(value).to_bytes(8) + self.hash_children(value, seed)
            hashes += sha256(node).digest()
        return hashes

    def _hash_part(self, part: Part) -> bytes:
        assert self._seeds
        part_hash = self.hash_value(part.read(), self._seeds.for_part(part))
        return self._part_hashes.setdefault(part.name, part_hash)


class RunSeeds:
    """Derives all the seeds of a run from its secret."""

    def __init__(
        self,
        secret: bytes,
        version: int,
        split_picture: Callable[[str], tuple[str, str] | None] = lambda _: None,
    ) -> None:
        self.split_picture = split_picture
        """If a passage is a picture: what comes before its base64, and the token for that."""
        self.grammar = GRAMMAR_BY_TREE[version]
        self._keyed_hash = blake2b(key=secret, digest_size=SEED_SIZE)

    def for_record(self, index: int) -> bytes:
        return self._derive(b"r" + encode_count(index))

    def for_passage(self, passage: str) -> bytes:
        return self._derive(b"p" + to_utf8(passage))

    def for_part(self, part: Part) -> bytes:
        return self._derive(b"q" + part.name.encode())

    def hash_passage(self, passage: str) -> bytes:
        if picture := self.split_picture(passage):
            header, token = picture
            tokens = [*self.grammar.token.findall(header), token]
            return hash_passage_tokens(tokens, self.for_passage(header + token))
        return hash_passage(passage, self.for_passage(passage), self.grammar)

    def new_hasher(self) -> ValueHasher:
        return ValueHasher(TextHashes(self.hash_passage), self)

    def _derive(self, name: bytes) -> bytes:
        keyed_hash = self._keyed_hash.copy()
        keyed_hash.update(name)
        return keyed_hash.digest()
