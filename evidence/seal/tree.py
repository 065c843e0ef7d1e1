"""The salted hash tree over one JSON value. Fixed by the format, and the hot loop of sealing."""

import json
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b, sha256, shake_256
from typing import Any, TypeVar

from stillframe._core.evidence.seal.holes import TOKEN, passages, utf8

FAN = 16
SEED = 16
MOST_PASSAGES = 262_144
_MOST_HEADS = 4096
T = TypeVar("T")

_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def canonical_json(value: Any) -> bytes:
    """The one spelling of a JSON value."""
    return _compact(value).encode(errors="backslashreplace")


def digest(tag: bytes, *parts: bytes) -> bytes:
    return sha256(b"".join((tag, *parts))).digest()


def count(number: int) -> bytes:
    return number.to_bytes(8)


def width(size: int) -> int:
    """How many items each child of a sequence covers. 1 where its children are its items."""
    items = 1
    while items * FAN < size:
        items *= FAN
    return items


def seeds(seed: bytes, size: int) -> list[bytes]:
    stream = shake_256(seed).digest(SEED * size)
    return [stream[at : at + SEED] for at in range(0, SEED * size, SEED)]


def groups(items: Sequence[T]) -> list[Sequence[T]]:
    step = width(len(items))
    return [items[at : at + step] for at in range(0, len(items), step)]


def token_children(tokens: Sequence[str], seed: bytes) -> bytes:
    if len(tokens) > FAN:
        return _over_groups(token_children, tokens, seed)
    stream, at, hashes = shake_256(seed).digest(SEED * len(tokens)), 0, b""
    for token in tokens:
        salt = stream[at : (at := at + SEED)]
        hashes += sha256(b"W" + salt + token.encode("utf-8", "surrogatepass")).digest()
    return hashes


def passage_hash(passage: str, seed: bytes) -> bytes:
    tokens = TOKEN.findall(passage)
    return sha256(b"P" + len(tokens).to_bytes(8) + token_children(tokens, seed)).digest()


def _over_groups(
    children: Callable[[Sequence[T], bytes], bytes], items: Sequence[T], seed: bytes
) -> bytes:
    parts = groups(items)
    pairs = zip(parts, seeds(seed, len(parts)), strict=True)
    return b"".join([sha256(b"G" + children(*pair)).digest() for pair in pairs])


def atom(value: Any) -> bytes | None:
    """The JSON of a value that has no string in it. None for any other."""
    kind = type(value)
    if kind is list:
        if not value:
            return b"[]"
        if (first := type(value[0])) is str or (first is dict and value[0]):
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
    """What stands for a passage in a table, whose memory must not follow the size of the run."""
    return passage if len(passage) < 100 else sha256(utf8(passage)).digest()


class Tree(dict[str, bytes]):
    """Hashes values. As a dict it is the hash of each text, which it works out when asked."""

    def __init__(self, new_passage: Callable[[str], bytes]) -> None:
        self._new_passage = new_passage
        self._passages: dict[str | bytes, bytes] = {}
        self._heads: dict[tuple[str, ...], bytes] = {}

    def next_record(self) -> None:
        if len(self._passages) > MOST_PASSAGES:
            self._passages.clear()
            self._heads.clear()
            self.clear()

    def __missing__(self, text: str) -> bytes:
        hashes = [b"T"]
        for passage in passages(text) if "\n" in text or not text else (text,):
            key = passage_key(passage)
            if (found := self._passages.get(key)) is None:
                found = self._passages[key] = self._new_passage(passage)
            hashes.append(found)
        found = sha256(b"".join(hashes)).digest()
        if len(text) < 100:
            self[text] = found
        return found

    def value(self, value: Any, seed: bytes) -> bytes:
        return self._hashes((value,), seed)

    def children(self, values: Sequence[Any], seed: bytes) -> bytes:
        if len(values) > FAN:
            return _over_groups(self.children, values, seed)
        return self._hashes(values, shake_256(seed).digest(SEED * len(values)))

    def object_head(self, value: dict[str, Any]) -> bytes:
        keys = tuple(value)
        if (head := self._heads.get(keys)) is None:
            head = b"O" + count(len(keys)) + b"".join([self[key] for key in keys])
            if len(self._heads) < _MOST_HEADS and len(keys) <= FAN:
                self._heads[keys] = head
        return head

    def _hashes(self, values: Iterable[Any], salts: bytes) -> bytes:
        """A call costs as much as a hash, so the commonest cases are spelled out here."""
        hashes, at = b"", 0
        for value in values:
            salt = salts[at : (at := at + SEED)]
            kind = type(value)
            if kind is str:
                sealed = b"S" + salt + self[value]
            elif kind is dict and value:
                sealed = self._heads.get(tuple(value)) or self.object_head(value)
                if (size := len(value)) > FAN:
                    sealed += self.children(list(value.values()), salt)
                else:
                    sealed += self._hashes(value.values(), shake_256(salt).digest(SEED * size))
            elif text := atom(value):
                sealed = b"V" + salt + text
            else:
                sealed = b"A" + len(value).to_bytes(8) + self.children(value, salt)
            hashes += sha256(sealed).digest()
        return hashes


class Salts:
    """All the seeds of a run, from its secret."""

    def __init__(self, secret: bytes) -> None:
        self._keyed = blake2b(key=secret, digest_size=SEED)
        self.tree = Tree(lambda passage: passage_hash(passage, self.passage(passage)))

    def record(self, index: int) -> bytes:
        return self._seed(b"r" + count(index))

    def passage(self, passage: str) -> bytes:
        return self._seed(b"p" + utf8(passage))

    def _seed(self, name: bytes) -> bytes:
        keyed = self._keyed.copy()
        keyed.update(name)
        return keyed.digest()
