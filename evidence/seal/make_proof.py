"""Building the proofs that tie a redacted record to the hash of the original.

A proof gives a seed for each part that is shown whole, and a hash for each part that is hidden.
It never gives the seed of a hidden part, since that would let a reader test guesses.
"""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from stillframe._core.evidence.seal import tree
from stillframe._core.evidence.seal.holes import (
    HOLE,
    OPEN_BRACKET,
    PICTURE,
    split_passages,
    to_utf8,
    unescape_brackets,
)
from stillframe._core.evidence.seal.parts import Part
from stillframe._core.evidence.seal.tree import FAN_OUT, child_seeds, split_groups, tagged_hash

Proof = str | list[Any]


class WholeValueHole(str):
    """A hole that hides a whole value because of its path, and not because of its text."""

    __slots__ = ()


class Reference(str):
    """It stands for a part, which has a proof of its own."""

    __slots__ = ()


class RedactedPart(NamedTuple):
    """In a public record, a part that no earlier one had. Later ones hold the `Part` itself."""

    part: Part
    public: dict[str, Any]


class NewPart(NamedTuple):
    """A line of parts.jsonl: a text, or the public form of a sealed part."""

    written: Any
    sealed: Part | None = None


def encode_base64(data: bytes) -> str:
    return b64encode(data).decode()


class ProofBuilder:
    """Proves the records of one run. Give them in order: a passage is proved once."""

    def __init__(self, seeds: tree.RunSeeds, hidden_texts: Mapping[str, str]) -> None:
        """`hidden_texts` maps each hole and each picture's mark to the text that it stands for."""
        self._seeds = seeds
        self._hasher = seeds.new_hasher()
        self._hidden_texts = hidden_texts
        self._proved_passages: set[str | bytes] = set()
        # These two are of the record or the part at hand.
        self._passage_proofs: list[Proof] = []
        self._ids_with_holes: set[int] = set()

    def prove(
        self, index: int, original: Any, written: Any, parts: Sequence[NewPart] = ()
    ) -> dict[str, Any]:
        """The proofs in a record's row: its own, and those of its new passages and parts."""
        if len(self._proved_passages) > tree.MAX_PASSAGES:
            self._proved_passages.clear()
        self._hasher.begin_record()
        part_proofs = list(map(self._prove_part, parts))
        self._begin_value(written)
        proof = self._prove_value(original, written, self._seeds.for_record(index))
        row = {"proof": proof, "texts": self._passage_proofs}
        return row | {"parts": part_proofs} if part_proofs else row

    def _prove_part(self, part: NewPart) -> list[Any]:
        self._begin_value(part.written)
        if not part.sealed:
            return [None, self._passage_proofs]
        original = part.sealed.read() if self._ids_with_holes else None
        proof = self._prove_value(original, part.written, self._seeds.for_part(part.sealed))
        return [proof, self._passage_proofs]

    def _begin_value(self, written: Any) -> None:
        self._passage_proofs = []
        self._ids_with_holes = set()
        self._visit([written])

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
        if OPEN_BRACKET not in redacted:
            return encode_base64(self._seeds.for_passage(redacted))
        grammar = self._seeds.grammar
        mark = PICTURE.search(redacted)
        # Shown and hidden stretches take turns.
        stretches = grammar.hidden.split(redacted[: mark.start()] if mark else redacted)
        stretches[::2] = map(unescape_brackets, stretches[::2])
        if mark:
            stretches[-1] += self._hidden_texts[mark[0]]
        stretches[1::2] = [
            HOLE.sub(lambda hole: self._hidden_texts[hole[0]], holes) for holes in stretches[1::2]
        ]
        if stretches[::2] == ["", ""]:
            return encode_base64(self._seeds.hash_passage(stretches[1]))
        tokens, is_hidden = self._split_tokens(stretches)
        seed = self._seeds.for_passage("".join(tokens))
        if not any(is_hidden):
            return encode_base64(seed)
        return [len(tokens), _prove_tokens(tokens, is_hidden, seed)]

    def _split_tokens(self, stretches: list[str]) -> tuple[list[str], list[bool]]:
        """The tokens of a passage, and whether each is hidden."""
        passage = "".join(stretches)
        header, picture_token = self._seeds.split_picture(passage) or (passage, None)
        tokens: list[str] = []
        is_hidden: list[bool] = []
        offset = 0
        for position, text in enumerate(stretches):
            new_tokens = self._seeds.grammar.token.findall(header[offset : offset + len(text)])
            if picture_token and offset <= len(header) < offset + len(text):
                new_tokens.append(picture_token)
            offset += len(text)
            tokens += new_tokens
            is_hidden += [position % 2 == 1] * len(new_tokens)
        return tokens, is_hidden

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
