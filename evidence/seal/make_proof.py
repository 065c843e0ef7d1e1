"""Making the proof that ties a record with holes to the hash of the whole record."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stillframe._core.evidence.seal import tree
from stillframe._core.evidence.seal.holes import HOLE, OPEN, TOKEN, passages, unescaped, utf8
from stillframe._core.evidence.seal.tree import FAN, Salts, digest, groups, seeds

Proof = str | list[Any]


class Covered(str):
    """A hole over a whole value, because of where the value is and not what it says."""

    __slots__ = ()


def encoded(data: bytes) -> str:
    return b64encode(data).decode()


class Prover:
    """Proves the records of one run, in order."""

    def __init__(self, secret: bytes, hidden: Mapping[str, str]) -> None:
        """`hidden` gives the text under each hole in a text, by the hole as it is written."""
        self._salts = Salts(secret)
        self._hidden = hidden
        self._proved: set[str | bytes] = set()
        self._texts: list[Proof] = []

    def prove(self, index: int, record: Any, public: Any) -> tuple[Proof, list[Proof]]:
        """The proof of a record, and those of the passages that are new in it."""
        if len(self._proved) > tree.MOST_PASSAGES:
            self._proved.clear()
        self._salts.tree.next_record()
        self._texts = []
        covered: set[int] = set()
        self._visit([public], covered)
        return self._value(record, public, self._salts.record(index), covered), self._texts

    def _visit(self, values: Iterable[Any], covered: set[int]) -> bool:
        """Prove new passages, and note the id of each value that is or holds a covered one."""
        found, proved = False, self._proved
        for value in values:
            kind = type(value)
            if kind is str:
                if value not in proved:
                    self._text(value)
                continue
            if kind is dict:
                if not proved.issuperset(value):
                    self._visit(value, covered)
                inside = self._visit(value.values(), covered)
            else:
                inside = kind is Covered or (kind is list and self._visit(value, covered))
            if inside:
                covered.add(id(value))
                found = True
        return found

    def _text(self, text: str) -> None:
        for passage in passages(text):
            if (key := tree.passage_key(passage)) not in self._proved:
                self._proved.add(key)
                self._texts.append(self._passage(passage))

    def _passage(self, public: str) -> Proof:
        if OPEN not in public or not HOLE.search(public):
            return encoded(self._salts.passage(unescaped(public)))
        if HOLE.fullmatch(public):
            passage = self._hidden[public]
            return encoded(tree.passage_hash(passage, self._salts.passage(passage)))
        tokens: list[str] = []
        hidden, at = bytearray(), 0
        for hole in [*HOLE.finditer(public), None]:
            shown = TOKEN.findall(unescaped(public[at : hole.start() if hole else None]))
            under = TOKEN.findall(self._hidden[hole[0]]) if hole else []
            tokens += shown + under
            hidden += bytes(len(shown)) + b"\1" * len(under)
            at = hole.end() if hole else at
        return [len(tokens), _tokens(tokens, hidden, self._salts.passage("".join(tokens)))]

    def _value(self, value: Any, public: Any, seed: bytes, covered: set[int]) -> Proof:
        if id(public) not in covered:
            return encoded(seed)
        if type(public) is Covered:
            return encoded(self._salts.tree.value(value, seed))
        if type(value) is dict:
            value, public = value.values(), public.values()
        return self._sequence(list(zip(value, public, strict=True)), seed, covered)

    def _sequence(self, pairs: Sequence[tuple[Any, Any]], seed: bytes, covered: set[int]) -> Proof:
        if not any(id(public) in covered for _, public in pairs):
            return encoded(seed)
        if len(pairs) <= FAN:
            salted = zip(pairs, seeds(seed, len(pairs)), strict=True)
            return [self._value(*pair, salt, covered) for pair, salt in salted]
        parts = groups(pairs)
        grouped = zip(parts, seeds(seed, len(parts)), strict=True)
        return [self._sequence(part, salt, covered) for part, salt in grouped]


def _tokens(tokens: Sequence[str], hidden: Sequence[int], seed: bytes) -> list[Proof]:
    parts = groups(tokens)
    proofs: list[Proof] = []
    for part, flags, salt in zip(parts, groups(hidden), seeds(seed, len(parts)), strict=True):
        if not any(flags):
            proofs.append(encoded(salt))
        elif not all(flags):
            proofs.append(_tokens(part, flags, salt))
        elif len(tokens) > FAN:
            proofs.append(encoded(digest(b"G", tree.token_children(part, salt))))
        else:
            proofs.append(encoded(digest(b"W", salt, utf8(part[0]))))
    return proofs
