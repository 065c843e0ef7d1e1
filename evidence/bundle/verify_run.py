"""Checks 6 to 8 of docs/bundle-format.md: one published run, row by row."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.bundle.manifest import (
    EVENTS_FILE,
    PARTS_FILE,
    PROOFS_FILE,
    RECORD_KINDS,
    Slice,
    file_for_kind,
    run_files,
)
from stillframe._core.evidence.bundle.pictures import check_pictures
from stillframe._core.evidence.bundle.untrusted import (
    InvalidBundle,
    UnreadableBundle,
    parse_canonical_line,
    read_lines,
)
from stillframe._core.evidence.seal.check_proof import InvalidProof, ProofChecker, decode_base64
from stillframe._core.evidence.seal.holes import GRAMMAR_BY_TREE, HOLE, OPEN_BRACKET, REFERENCE
from stillframe._core.evidence.seal.roots import (
    RUN_KIND,
    RunHasher,
    Skeleton,
    event_status,
    row_hash,
)
from stillframe._core.evidence.seal.tree import HASH_SIZE

_OMITTED_ROW_KEYS = [*Skeleton._fields, "hash"]
_PUBLISHED_ROW_KEYS = [*Skeleton._fields, "proof", "texts"]
_ROW_KEYS_WITH_PARTS = [*_PUBLISHED_ROW_KEYS, "parts"]
_HOLE_OR_REFERENCE = re.compile(f"{HOLE.pattern}|{REFERENCE.pattern}")


class HashedRun(NamedTuple):
    hash: bytes
    labels: Counter[str]
    """The number of holes with each label, in order of first appearance."""
    has_failed_check: bool
    pictures: dict[str, int]
    """The number of covered tiles in each picture file, by its path in the bundle."""


def hash_published_run(
    version: int, published: Slice, trees: Mapping[str, int], folder: Path
) -> HashedRun:
    """Check each row against its record, and recompute the run's hash from them.

    `trees` has each version of the hash tree that is not the bundle's, by the name of its folder.
    """
    lines = _RecordLines(folder, version)
    pictures = check_pictures(folder)
    picture_hashes = {name: picture.hash for name, picture in pictures.items()}
    checker = ProofChecker(GRAMMAR_BY_TREE[trees.get(folder.name, version)], picture_hashes)
    holes = _HoleTally()
    run_hasher = RunHasher()
    has_failed_check = False
    for row_number, row_line in enumerate(read_lines(folder / PROOFS_FILE), 1):
        location = f"{folder / PROOFS_FILE}, line {row_number}"
        row = parse_canonical_line(row_line, location)
        skeleton = _parse_skeleton(row, location, is_first=row_number == 1, version=version)
        has_failed_check |= (skeleton.kind, skeleton.status) == ("check", "failed")
        if ("proof" in row) != published.includes(skeleton):
            raise InvalidBundle("slice", f"{location}: what is shown is not what the slice says")
        if "hash" in row:
            with report_invalid_proof(location):
                run_hasher.add(row_hash(skeleton, decode_base64(row["hash"], HASH_SIZE)))
            continue

        checker.begin_row()
        for proof, passage_proofs in row.get("parts", ()):
            part, line, location = lines.take(PARTS_FILE)
            with report_invalid_proof(location):
                checker.add_part(part, proof, passage_proofs)
            holes.add_part(line, location)

        name = file_for_kind(skeleton.kind)
        record, line, location = lines.take(name)
        if type(record) is not dict:
            raise InvalidBundle("form", f"{location} is not a record")
        if name == EVENTS_FILE:
            _check_event(record, skeleton, location)
        with report_invalid_proof(location):
            record_hash = checker.hash_record(record, row["proof"], row["texts"])
        run_hasher.add(row_hash(skeleton, record_hash))
        holes.add_record(line, location)

    lines.require_all_taken()
    if not (folder / PROOFS_FILE).stat().st_size:
        raise InvalidBundle("form", f"{folder / PROOFS_FILE} is empty")
    _require_none_unused(folder, checker.unused_pictures)
    covered = {f"runs/{folder.name}/{name}": it.covered_tiles for name, it in pictures.items()}
    return HashedRun(run_hasher.digest(), holes.labels, has_failed_check, covered)


def _require_none_unused(folder: Path, pictures: set[str]) -> None:
    if pictures:  # Nothing would tie it to the root.
        raise InvalidBundle("picture", f"no record has the mark of {folder / min(pictures)}")


class _RecordLines:
    """The lines of a run's files, which the rows take in order."""

    def __init__(self, folder: Path, version: int) -> None:
        self._folder = folder
        names = [name for name in run_files(version) if name != PROOFS_FILE]
        self._lines = {name: enumerate(read_lines(folder / name), 1) for name in names}

    def take(self, name: str) -> tuple[Any, bytes, str]:
        """The value on a file's next line, that line, and where it is."""
        number, line = next(self._lines[name], (0, b""))
        if not line:
            raise InvalidBundle("form", f"{self._folder / name} has lost a record")
        location = f"{self._folder / name}, line {number}"
        return parse_canonical_line(line, location), line, location

    def require_all_taken(self) -> None:
        for name, remaining in self._lines.items():
            if next(remaining, None):
                raise InvalidBundle("form", f"{self._folder / name} has a record with no proof")


class _HoleTally:
    """Counts the holes as a reader sees them, with each part in the place of its references."""

    def __init__(self) -> None:
        self.labels = Counter[str]()
        self._parts: list[tuple[dict[str, int], int]] = []

    def add_part(self, line: bytes, location: str) -> None:
        self._parts.append(self._measure(line, location))

    def add_record(self, line: bytes, location: str) -> None:
        if OPEN_BRACKET.encode() in line:
            self.labels.update(self._measure(line, location)[0])

    def _measure(self, line: bytes, location: str) -> tuple[dict[str, int], int]:
        """The holes and the size of a line whose references have been checked."""
        labels = Counter[str]()
        size = len(line)
        for label, number in _HOLE_OR_REFERENCE.findall(line.decode()):
            if label:
                labels[label] += 1
                continue
            part_labels, part_size = self._parts[int(number) - 1]
            size += part_size
            if part_labels:
                labels.update(part_labels)
        if size > BODY.value:
            raise UnreadableBundle("json", str(BODY.refusal(f"{location}, with its parts,")))
        return labels, size


def _parse_skeleton(row: Any, location: str, *, is_first: bool, version: int) -> Skeleton:
    forms = [_PUBLISHED_ROW_KEYS, _OMITTED_ROW_KEYS]
    if version > 1 and not is_first:
        forms.append(_ROW_KEYS_WITH_PARTS)
    if type(row) is dict and list(row) in forms:
        skeleton = Skeleton(row["kind"], row["step"], row["status"], row["ms"])
        if (
            skeleton.kind in ([RUN_KIND] if is_first else RECORD_KINDS)
            and type(skeleton.step) is int
            and type(skeleton.status) is str
            and (type(skeleton.ms) is int or skeleton.ms is None)
            and type(row.get("texts", [])) is list
            and ("parts" not in row or _are_part_proofs(row["parts"]))
        ):
            return skeleton
    raise InvalidBundle("form", f"{location} is not a row")


def _are_part_proofs(parts: Any) -> bool:
    return (
        type(parts) is list
        and bool(parts)
        and all(type(it) is list and len(it) == 2 and type(it[1]) is list for it in parts)
    )


def _check_event(event: dict[str, Any], skeleton: Skeleton, location: str) -> None:
    if (
        event.get("kind") != skeleton.kind
        or type(event.get("step")) is not int  # Or 1.0 and true would pass for 1.
        or event["step"] != skeleton.step
        or event_status(event) != skeleton.status
    ):
        message = f"{location}: the kind, step or status is not the sealed one"
        raise InvalidBundle("skeleton", message)


@contextmanager
def report_invalid_proof(location: str) -> Iterator[None]:
    try:
        yield
    except InvalidProof as error:
        raise InvalidBundle("form", f"{location} does not fit its proof: {error}") from None
