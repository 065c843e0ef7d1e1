"""Recomputing the hash of a published record from its proofs. All of the input is untrusted.

A proof mirrors its value: a seed for a part that is shown whole, a hash for a part that is
hidden, and a list of proofs for a part that has both.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

from stillframe._core.evidence.seal.holes import (
    ESCAPED_BRACKET,
    HOLE,
    MIN_PART_LENGTH,
    OPEN_BRACKET,
    PICTURE,
    REFERENCE,
    REFERENCE_START,
    Grammar,
    format_picture_token,
    to_utf8,
    unescape_brackets,
)
from stillframe._core.evidence.seal.tree import (
    FAN_OUT,
    HASH_SIZE,
    SEED_SIZE,
    TextHashes,
    ValueHasher,
    atom_json,
    encode_count,
    group_size,
    hash_passage,
    hash_passage_tokens,
    hash_tokens,
    split_groups,
    tagged_hash,
)


class InvalidProof(ValueError):
    """A proof does not have the shape of the value that it is for."""


def decode_base64(proof: Any, *allowed_sizes: int) -> bytes:
    """A seed or a hash, which must be in canonical base64 and of one of these sizes."""
    try:
        data = b64decode(proof) if type(proof) is str else b""
    except ValueError:
        data = b""
    if len(data) not in allowed_sizes or b64encode(data).decode() != proof:
        raise InvalidProof("a seed or a hash is malformed, or stands where it cannot")
    return data


class _TextsAndParts(TextHashes):
    """A reference is hashed as a string whose text has the hash of the part."""

    def __init__(self, hash_new_passage: Callable[[str], bytes]) -> None:
        super().__init__(hash_new_passage)
        self.parts: list[tuple[bytes, bool]] = []
        """The hash of each, and whether it is an object."""
        self.unused: set[int] = set()
        self.is_in_part = False

    def __missing__(self, text: str) -> bytes:
        reference = REFERENCE.fullmatch(text)
        if not reference:
            return super().__missing__(text)
        number = int(reference[1])
        if number > len(self.parts):
            raise InvalidProof("a reference comes before its part")
        part_hash, is_object = self.parts[number - 1]
        if is_object and self.is_in_part:
            raise InvalidProof("a part refers to another that is no text")
        self.unused.discard(number)
        return part_hash


class _StrictHasher(ValueHasher):
    def object_prefix(self, value: dict[str, Any]) -> bytes:
        if any(key.startswith(REFERENCE_START) for key in value):
            raise InvalidProof("a key is a reference")
        return super().object_prefix(value)


class ProofChecker:
    """Hashes the published records of one run. Give them in order: a passage is proved once."""

    def __init__(self, grammar: Grammar, pictures: Mapping[str, bytes]) -> None:
        """`pictures` has the hash of each of the run's picture files, by its name."""
        self._grammar = grammar
        self._pictures = pictures
        self.unused_pictures = set(pictures)
        self._texts = _TextsAndParts(self._hash_new_passage)
        self._hasher = _StrictHasher(self._texts)
        self._passage_proofs: Iterator[Any] = iter(())

    def begin_row(self) -> None:
        self._hasher.begin_record()

    def add_part(self, part: Any, proof: Any, passage_proofs: list[Any]) -> None:
        self._passage_proofs = iter(passage_proofs)
        self._texts.is_in_part = True
        if type(part) is str and len(part) >= MIN_PART_LENGTH and proof is None:
            part_hash = self._texts[part]
        elif type(part) is dict and part:
            part_hash = self._hash_value(part, proof)
        else:
            raise InvalidProof("a part is neither a long text nor an object")
        self._require_no_proof_left()
        self._texts.is_in_part = False
        self._texts.parts.append((part_hash, type(part) is dict))
        self._texts.unused.add(len(self._texts.parts))

    def hash_record(self, record: Any, proof: Any, passage_proofs: list[Any]) -> bytes:
        """The hash of the record before it was redacted, if the proofs are true."""
        self._passage_proofs = iter(passage_proofs)
        record_hash = self._hash_value(record, proof)
        self._require_no_proof_left()
        if self._texts.unused:  # Nothing would tie it to the root.
            raise InvalidProof("it does not refer to each of its new parts")
        return record_hash

    def _require_no_proof_left(self) -> None:
        if list(self._passage_proofs):
            raise InvalidProof("there are more proofs than passages")

    def _hash_value(self, value: Any, proof: Any) -> bytes:
        if type(proof) is not list:
            if type(value) is str and HOLE.fullmatch(value):
                data = decode_base64(proof, SEED_SIZE, HASH_SIZE)
            else:
                data = decode_base64(proof, SEED_SIZE)
            return data if len(data) == HASH_SIZE else self._hasher.hash_value(value, data)
        if type(value) is str or atom_json(value):
            raise InvalidProof("a single value has the proof of a sequence")
        if type(value) is list:
            return tagged_hash(b"A", encode_count(len(value)), self._hash_children(value, proof))
        prefix = self._hasher.object_prefix(value)
        return tagged_hash(prefix, self._hash_children(list(value.values()), proof))

    def _hash_children(self, values: Sequence[Any], proof: Any) -> bytes:
        if type(proof) is not list:
            return self._hasher.hash_children(values, decode_base64(proof, SEED_SIZE))
        groups = split_groups(values)
        _check_same_length(groups, proof)
        if len(values) <= FAN_OUT:
            return b"".join(map(self._hash_value, values, proof))
        children = map(self._hash_children, groups, proof)
        return b"".join([tagged_hash(b"G", hashes) for hashes in children])

    def _hash_new_passage(self, passage: str) -> bytes:
        proof = next(self._passage_proofs, None)
        if proof is None:
            raise InvalidProof("a passage has no proof")
        grammar = self._grammar
        if OPEN_BRACKET not in passage:
            return hash_passage(passage, decode_base64(proof, SEED_SIZE), grammar)
        passage, picture_tokens = self._split_picture(passage)
        shown = grammar.hidden.split(passage)[::2]  # The text around the holes.
        if any(text.count(OPEN_BRACKET) != text.count(ESCAPED_BRACKET) for text in shown):
            raise InvalidProof("a hole's label is not of the closed grammar")
        tokens = [grammar.token.findall(unescape_brackets(text)) for text in shown]
        tokens[-1] += picture_tokens
        if len(tokens) == 1:
            return hash_passage_tokens(tokens[0], decode_base64(proof, SEED_SIZE))
        if tokens == [[], []]:
            return decode_base64(proof, HASH_SIZE)
        match proof:
            case [int(token_count), list(token_proofs)] if 1 < token_count < 1 << 32:
                children = _PassageWalker(tokens).hash_all(token_count, token_proofs)
                return tagged_hash(b"P", encode_count(token_count), children)
        raise InvalidProof("a passage with holes has the proof of one without")

    def _split_picture(self, passage: str) -> tuple[str, list[str]]:
        """A passage without the picture's mark at its end, and the token for that, if any."""
        mark = PICTURE.search(passage)
        if not mark:
            return passage, []
        name, alphabet = mark.groups()
        if name not in self._pictures:
            raise InvalidProof(f"{name} has no proof")
        self.unused_pictures.discard(name)
        return passage[: mark.start()], [format_picture_token(self._pictures[name], bool(alphabet))]


class _PassageWalker:
    """Matches the tokens and holes of a passage against its proof, from left to right."""

    def __init__(self, shown: list[list[str]]) -> None:
        """`shown` has the tokens before, between and after the holes."""
        self._items: list[str | None] = []
        """The tokens, with None for each hole."""
        for tokens in shown:
            self._items += [*tokens, None]
        self._items.pop()
        self._position = 0
        self._in_hole = False

    def hash_all(self, token_count: int, proof: list[Any]) -> bytes:
        children = self._hash_children(token_count, proof)
        if self._position != len(self._items):
            raise InvalidProof("a passage has more words than its proof")
        return children

    def _hash_children(self, token_count: int, proof: list[Any]) -> bytes:
        size = group_size(token_count)
        counts = [min(size, token_count - start) for start in range(0, token_count, size)]
        _check_same_length(counts, proof)
        pairs = zip(counts, proof, strict=True)
        return b"".join([self._hash_child(*pair, is_group=size > 1) for pair in pairs])

    def _hash_child(self, token_count: int, proof: Any, *, is_group: bool) -> bytes:
        if is_group and type(proof) is list:
            return tagged_hash(b"G", self._hash_children(token_count, proof))
        data = decode_base64(proof, SEED_SIZE, HASH_SIZE)
        if len(data) == HASH_SIZE:
            # Hashes that follow one another belong to the same hole.
            if not self._in_hole and self._take(1) != [None]:
                raise InvalidProof("the proof has a hole where the text has none")
            self._in_hole = True
            return data
        self._in_hole = False
        items = self._take(token_count)
        if len(items) < token_count or None in items:
            raise InvalidProof("the text has a hole or ends where the proof has words")
        tokens = cast("list[str]", items)
        if is_group:
            return tagged_hash(b"G", hash_tokens(tokens, data))
        return tagged_hash(b"W", data, to_utf8(tokens[0]))

    def _take(self, count: int) -> list[str | None]:
        start = self._position
        self._position += count
        return self._items[start : self._position]


def _check_same_length(children: Sequence[Any], proof: list[Any]) -> None:
    if len(children) != len(proof):
        raise InvalidProof("a sequence and its proof differ in length")
