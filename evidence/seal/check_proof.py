"""The hash of a published record, from its proofs. All of its input is a stranger's."""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from typing import Any

from stillframe._core.evidence.seal import tree
from stillframe._core.evidence.seal.holes import ESCAPED, HOLE, OPEN, TOKEN, unescaped, utf8
from stillframe._core.evidence.seal.tree import FAN, SEED, Tree, count, digest, groups, width

HASH = 32


class Misfit(ValueError):
    """A proof does not have the shape of what it is for."""


def decoded(proof: Any, *sizes: int) -> bytes:
    """A seed or a hash."""
    try:
        data = b64decode(proof) if type(proof) is str else b""
    except ValueError:
        data = b""
    if len(data) not in sizes or b64encode(data).decode() != proof:
        raise Misfit("a seed or a hash is malformed, or stands where it cannot")
    return data


class Opener:
    """Opens the records of one run, in order."""

    def __init__(self) -> None:
        self._tree = Tree(self._passage)
        self._texts: Iterator[Any] = iter(())

    def record_hash(self, record: Any, proof: Any, texts: list[Any]) -> bytes:
        self._tree.next_record()
        self._texts = iter(texts)
        found = self._value(record, proof)
        if list(self._texts):
            raise Misfit("there are more proofs than passages")
        return found

    def _value(self, value: Any, proof: Any) -> bytes:
        if type(proof) is not list:
            is_hole = type(value) is str and HOLE.fullmatch(value)
            data = decoded(proof, SEED, HASH if is_hole else SEED)
            return data if len(data) == HASH else self._tree.value(value, data)
        if type(value) is str or tree.atom(value):
            raise Misfit("a single value has the proof of a sequence")
        if type(value) is list:
            return digest(b"A", count(len(value)), self._children(value, proof))
        return digest(self._tree.object_head(value), self._children(list(value.values()), proof))

    def _children(self, values: Sequence[Any], proof: Any) -> bytes:
        if type(proof) is not list:
            return self._tree.children(values, decoded(proof, SEED))
        parts = groups(values)
        _same_length(parts, proof)
        if len(values) <= FAN:
            return b"".join(map(self._value, values, proof))
        return b"".join([digest(b"G", inner) for inner in map(self._children, parts, proof)])

    def _passage(self, passage: str) -> bytes:
        if (proof := next(self._texts, None)) is None:
            raise Misfit("a passage has no proof")
        if OPEN not in passage:
            return tree.passage_hash(passage, decoded(proof, SEED))
        parts = HOLE.split(passage)[::2]
        if any(part.count(OPEN) != part.count(ESCAPED) for part in parts):
            raise Misfit("a hole's label is not of the closed grammar")
        if len(parts) == 1:
            return tree.passage_hash(unescaped(passage), decoded(proof, SEED))
        if parts == ["", ""]:
            return decoded(proof, HASH)
        match proof:
            case [int(size), list(inner)] if 1 < size < 1 << 32:
                return digest(b"P", count(size), _Items(parts).used_up(size, inner))
        raise Misfit("a passage with holes has the proof of one without")


class _Items:
    """The tokens and holes of a passage, which its proof uses up from left to right."""

    def __init__(self, parts: list[str]) -> None:
        self._items: list[Any] = []
        for part in parts:
            self._items += [*TOKEN.findall(unescaped(part)), None]
        self._items.pop()
        self._at, self._in_hole = 0, False

    def used_up(self, size: int, proof: list[Any]) -> bytes:
        children = self._children(size, proof)
        if self._at != len(self._items):
            raise Misfit("a passage has more words than its proof")
        return children

    def _children(self, size: int, proof: list[Any]) -> bytes:
        step = width(size)
        sizes = [min(step, size - at) for at in range(0, size, step)]
        _same_length(sizes, proof)
        return b"".join([self._child(*pair, step > 1) for pair in zip(sizes, proof, strict=True)])

    def _child(self, size: int, proof: Any, is_group: bool) -> bytes:
        if is_group and type(proof) is list:
            return digest(b"G", self._children(size, proof))
        data = decoded(proof, SEED, HASH)
        if len(data) == HASH:
            if not self._in_hole and self._take(1) != [None]:
                raise Misfit("the proof has a hole where the text has none")
            self._in_hole = True
            return data
        tokens, self._in_hole = self._take(size), False
        if len(tokens) < size or None in tokens:
            raise Misfit("the text has a hole or ends where the proof has words")
        if is_group:
            return digest(b"G", tree.token_children(tokens, data))
        return digest(b"W", data, utf8(tokens[0]))

    def _take(self, size: int) -> list[Any]:
        self._at += size
        return self._items[self._at - size : self._at]


def _same_length(children: Sequence[Any], proof: list[Any]) -> None:
    if len(children) != len(proof):
        raise Misfit("a sequence and its proof differ in length")
