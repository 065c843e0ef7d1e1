"""Building the proofs that tie a redacted record to the hash of the original.

A proof gives a seed for each part that is shown whole, and a hash for each part that is hidden.
It never gives the seed of a hidden part, since that would let a reader test guesses.
"""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stillframe._core.evidence.seal import tree
from stillframe._core.evidence.seal.holes import (
    HOLE,
    OPEN_BRACKET,
    TOKEN,
    split_passages,
    to_utf8,
    unescape_brackets,
)
from stillframe._core.evidence.seal.tree import FAN_OUT, child_seeds, split_groups, tagged_hash

Proof = str | list[Any]


class WholeValueHole(str):
    """A hole that hides a whole value because of its path, and not because of its text."""

    __slots__ = ()


def encode_base64(data: bytes) -> str:
    return b64encode(data).decode()


class ProofBuilder:
    """Proves the records of one run. Give them in order: a passage is proved once."""

    def __init__(self, secret: bytes, hidden_texts: Mapping[str, str]) -> None:
        """`hidden_texts` maps each hole in a text, as it is written, to the text that it hides."""
        self._seeds = tree.RunSeeds(secret)
        self._hasher = tree.ValueHasher(self._seeds.hash_passage)
        self._hidden_texts = hidden_texts
        self._proved_passages: set[str | bytes] = set()
        # These two are of the record at hand.
        self._passage_proofs: list[Proof] = []
        self._ids_with_holes: set[int] = set()

    def prove(self, index: int, original: Any, redacted: Any) -> tuple[Proof, list[Proof]]:
        """The proof of a record, and the proofs of the passages that are new in it."""
        if len(self._proved_passages) > tree.MAX_PASSAGES:
            self._proved_passages.clear()
        self._hasher.begin_record()
        self._passage_proofs = []
        self._ids_with_holes = set()
        self._visit([redacted])
        proof = self._prove_value(original, redacted, self._seeds.for_record(index))
        return proof, self._passage_proofs

    def _visit(self, values: Iterable[Any]) -> bool:
        """Prove new passages, and note each value that is or contains a WholeValueHole.

        Returns whether any of these values does.
        """
        proved = self._proved_passages
        any_has_hole = False
        for value in values:
            kind = type(value)
            if kind is str:
                if value not in proved:
                    self._prove_text(value)
                continue
            if kind is dict:
                if not proved.issuperset(value):
                    self._visit(value.keys())
                has_hole = self._visit(value.values())
            else:
                has_hole = kind is WholeValueHole or (kind is list and self._visit(value))
            if has_hole:
                self._ids_with_holes.add(id(value))
                any_has_hole = True
        return any_has_hole

    def _prove_text(self, text: str) -> None:
        for passage in split_passages(text):
            key = tree.passage_key(passage)
            if key not in self._proved_passages:
                self._proved_passages.add(key)
                self._passage_proofs.append(self._prove_passage(passage))

    def _prove_passage(self, redacted: str) -> Proof:
        if OPEN_BRACKET not in redacted or not HOLE.search(redacted):
            return encode_base64(self._seeds.for_passage(unescape_brackets(redacted)))
        if HOLE.fullmatch(redacted):
            return encode_base64(self._seeds.hash_passage(self._hidden_texts[redacted]))
        tokens: list[str] = []
        is_hidden: list[bool] = []

        def add(text: str, *, hidden: bool) -> None:
            new_tokens = TOKEN.findall(text)
            tokens.extend(new_tokens)
            is_hidden.extend([hidden] * len(new_tokens))

        offset = 0
        for hole in HOLE.finditer(redacted):
            add(unescape_brackets(redacted[offset : hole.start()]), hidden=False)
            add(self._hidden_texts[hole[0]], hidden=True)
            offset = hole.end()
        add(unescape_brackets(redacted[offset:]), hidden=False)
        seed = self._seeds.for_passage("".join(tokens))
        return [len(tokens), _prove_tokens(tokens, is_hidden, seed)]

    def _prove_value(self, original: Any, redacted: Any, seed: bytes) -> Proof:
        if id(redacted) not in self._ids_with_holes:
            return encode_base64(seed)
        if type(redacted) is WholeValueHole:
            return encode_base64(self._hasher.hash_value(original, seed))
        if type(original) is dict:
            pairs = zip(original.values(), redacted.values(), strict=True)
        else:
            pairs = zip(original, redacted, strict=True)
        return self._prove_sequence(list(pairs), seed)

    def _prove_sequence(self, pairs: Sequence[tuple[Any, Any]], seed: bytes) -> Proof:
        """Each pair is an original value and its redacted form."""
        if not any(id(redacted) in self._ids_with_holes for _, redacted in pairs):
            return encode_base64(seed)
        if len(pairs) <= FAN_OUT:
            children = zip(pairs, child_seeds(seed, len(pairs)), strict=True)
            return [self._prove_value(*pair, child_seed) for pair, child_seed in children]
        groups = split_groups(pairs)
        return list(map(self._prove_sequence, groups, child_seeds(seed, len(groups))))


def _prove_tokens(tokens: Sequence[str], is_hidden: Sequence[bool], seed: bytes) -> list[Proof]:
    groups = split_groups(tokens)
    children = zip(groups, split_groups(is_hidden), child_seeds(seed, len(groups)), strict=True)
    proofs: list[Proof] = []
    for group, flags, child_seed in children:
        if not any(flags):
            proofs.append(encode_base64(child_seed))
        elif not all(flags):
            proofs.append(_prove_tokens(group, flags, child_seed))
        elif len(tokens) > FAN_OUT:
            proofs.append(encode_base64(tagged_hash(b"G", tree.hash_tokens(group, child_seed))))
        else:
            proofs.append(encode_base64(tagged_hash(b"W", child_seed, to_utf8(group[0]))))
    return proofs
