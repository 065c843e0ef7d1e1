"""Verifying a bundle. The numbers are those of the list in docs/bundle-format.md."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from stillframe._core.evidence.base.cluster import Cluster, spread
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import allow_depth
from stillframe._core.evidence.base.parallel import parallel_map, reduced_gc
from stillframe._core.evidence.bundle import checksums, signature
from stillframe._core.evidence.bundle.derived import ALWAYS, RECIPES, derived_files
from stillframe._core.evidence.bundle.manifest import (
    EVENTS,
    KINDS,
    NAME,
    PROOFS,
    RUN_FILES,
    Listed,
    Manifest,
    Slice,
    file_of,
    read_manifest,
)
from stillframe._core.evidence.bundle.reading import (
    Invalid,
    Refused,
    exactly,
    lines,
    plain_files,
    refuse_if_huge,
)
from stillframe._core.evidence.seal.check_proof import HASH, Misfit, Opener, decoded
from stillframe._core.evidence.seal.holes import HOLE, OPEN, class_of
from stillframe._core.evidence.seal.roots import (
    RUN,
    Outcome,
    Skeleton,
    root_of,
    seal_hash,
    status_of,
)

_SHOWN, _HIDDEN = [*Skeleton._fields, "proof", "texts"], [*Skeleton._fields, "hash"]


class Verified(NamedTuple):
    manifest: Manifest
    signer: str | None


@reduced_gc()
def verify_bundle(
    folder: Path,
    expect: frozenset[str] = frozenset(),
    signer: str | None = None,
    cluster: Cluster | None = None,
) -> Verified:
    """Raises Invalid at the first thing that does not hold, or Refused."""
    allow_depth()
    # 1. Only plain files, within the limits.
    present = plain_files(folder)
    for name in present:
        refuse_if_huge(folder / name)
    # 2 and 5. A known version, in the right form.
    manifest = read_manifest(folder)
    _check_recipes(manifest)
    # 3 and 4. The files are those that are listed, and those that are called for.
    _check_sums(folder, manifest, present)
    # 6 to 8. Each run's rows follow the slice, and its records fit their rows and proofs.
    folders = [folder / "runs" / str(attempt.run) for attempt in manifest.published]
    runs = list(
        spread(cluster, partial(_open_run, bounds=manifest.slice), folders, here=parallel_map)
    )
    # 9. The hashes lead to the root.
    attempts = _sealed_attempts(manifest, [run_hash for run_hash, _ in runs])
    seals = [seal_hash(seal) for seal in attempts]
    if root_of(seals) != manifest.root:
        if cluster:  # A worker may have read another copy, so look again here.
            return verify_bundle(folder, expect, signer)
        raise Invalid("root", "a record, a proof or an outcome is not what was sealed")
    # 10. No attempt is counted twice.
    run_hashes = [attempt[0] for seal in attempts for attempt in seal if attempt]
    if len(set(seals)) < len(seals) or len(set(run_hashes)) < len(run_hashes):
        raise Invalid("repeated", f"{NAME} lists an attempt more than once, so its tally is false")
    # 11. The holes are counted.
    _check_labels(manifest, sum((labels for _, labels in runs), Counter[str]()))
    # 12. What is derived follows from the rest.
    for name, content in derived_files(folder, manifest).items():
        if checksums.file_hash(folder / name) != sha256(content).hexdigest():
            raise Invalid("derived", f"{name} does not follow from the records")
    # 13. The root is the one that was announced.
    if expect and expect not in ({manifest.root}, {seal.hex() for seal in seals}):
        expected = " and ".join(sorted(expect))
        raise Invalid("expect", f"the root is {manifest.root}, and not the expected {expected}")
    # 14. The signature holds.
    signed = signature.signer_of(folder)
    if signer and signed not in signature.fingerprints(signer):
        how = f"signed by {signed}" if signed else "not signed"
        raise Invalid("signature", f"the bundle is {how}, and should be signed by {signer}")
    return Verified(manifest, signed)


def parse_roots(roots: Sequence[str]) -> frozenset[str]:
    """What a reader expects: a bundle's root, or those of all its seals."""
    cleaned = [root.strip().lower().removeprefix("sha256:") for root in roots]
    for root in cleaned:
        if not re.fullmatch("[0-9a-f]{64}", root):
            raise BadInput(f"{root!r} is not a root. Give all 64 hex digits that `seal` printed.")
    return frozenset(cleaned)


def _check_recipes(manifest: Manifest) -> None:
    for name, version in manifest.derived.items():
        if (name, version) not in RECIPES:
            message = f"This stillframe cannot check {name!r:.60} of version {version}. Upgrade it."
            raise Refused("version", message)
    if not ALWAYS.keys() <= manifest.derived.keys():
        raise Invalid("form", f"{NAME} does not list all the derived files")


def _check_sums(folder: Path, manifest: Manifest, present: list[str]) -> None:
    if checksums.NAME not in present:
        raise Invalid("sums", f"{checksums.NAME}: missing")
    results = checksums.check_folder(folder)
    for result in results:
        if result.state == "outside":
            message = f"{checksums.NAME} names {result.name!r}, which is outside {folder}."
            raise Refused("path", f"{message} Get the bundle again from its author.")
    wrong = [str(result) for result in results if result.state != "ok"]
    called_for, sums = set(manifest.files()), dict(checksums.read_sums(folder / checksums.NAME)[0])
    wrong = wrong or [
        f"{name}: {'missing' if name in called_for else 'no part of a bundle'}"
        for name in sorted(called_for ^ sums.keys())
    ]
    if not wrong and (data := (folder / checksums.NAME).read_bytes()) != checksums.written(sums):
        how = checksums.CRLF if b"\r\n" in data else "from the form that `publish` writes"
        wrong = [f"{checksums.NAME}: changed, {how}"]
    if wrong:
        raise Invalid("sums", "\n".join(wrong))


def _open_run(folder: Path, bounds: Slice) -> tuple[bytes, Counter[str]]:
    """A run's hash, and its labels in order of first appearance."""
    records = {name: enumerate(lines(folder / name), 1) for name in RUN_FILES if name != PROOFS}
    opener, rows, labels = Opener(), sha256(b"C"), Counter[str]()
    for number, line in enumerate(lines(folder / PROOFS), 1):
        place = f"{folder / PROOFS}, line {number}"
        row = exactly(line, place)
        skeleton = _skeleton(row, number, place)
        if ("proof" in row) != bounds.holds(skeleton):
            raise Invalid("slice", f"{place}: what is shown is not what the slice says")
        if "hash" in row:
            with _fitting(place):
                rows.update(skeleton.over(decoded(row["hash"], HASH)))
            continue
        name = file_of(skeleton.kind)
        at, text = next(records[name], (0, b""))
        if not text:
            raise Invalid("form", f"{folder / name} has lost a record")
        place = f"{folder / name}, line {at}"
        record = _record(text, place, skeleton if name == EVENTS else None)
        with _fitting(place):
            rows.update(skeleton.over(opener.record_hash(record, row["proof"], row["texts"])))
        if OPEN.encode() in text:
            labels.update(HOLE.findall(text.decode()))
    for name, rest in records.items():
        if next(rest, None):
            raise Invalid("form", f"{folder / name} has a record with no proof")
    if not (folder / PROOFS).stat().st_size:
        raise Invalid("form", f"{folder / PROOFS} is empty")
    return rows.digest(), labels


def _skeleton(row: Any, number: int, place: str) -> Skeleton:
    if type(row) is dict and list(row) in (_SHOWN, _HIDDEN):
        skeleton = Skeleton(*list(row.values())[:4])
        if (
            skeleton.kind in (KINDS if number > 1 else [RUN])
            and type(skeleton.step) is int
            and type(skeleton.status) is str
            and (type(skeleton.ms) is int or skeleton.ms is None)
            and type(row.get("texts", [])) is list
        ):
            return skeleton
    raise Invalid("form", f"{place} is not a row")


def _record(line: bytes, place: str, skeleton: Skeleton | None) -> Any:
    record = exactly(line, place)
    if type(record) is not dict:
        raise Invalid("form", f"{place} is not a record")
    stated = record.get("kind"), record.get("step"), status_of(record)
    if skeleton and (stated != skeleton[:3] or type(record["step"]) is not int):  # 1.0 == 1
        raise Invalid("skeleton", f"{place}: the kind, step or status is not the sealed one")
    return record


@contextmanager
def _fitting(place: str) -> Iterator[None]:
    try:
        yield
    except Misfit as misfit:
        raise Invalid("form", f"{place} does not fit its proof: {misfit}") from None


def _sealed_attempts(
    manifest: Manifest, run_hashes: list[bytes]
) -> list[list[tuple[bytes, Outcome] | None]]:
    """For each seal, the hash and outcome of each attempt. None is a run that was removed."""

    def sealed(attempt: Listed) -> tuple[bytes, Outcome]:
        run_hash = run_hashes[attempt.run - 1] if attempt.run else decoded(attempt.hash, HASH)
        return run_hash, attempt.outcome

    with _fitting(NAME):
        return [[sealed(each) if each else None for each in seal] for seal in manifest.seals]


def _check_labels(manifest: Manifest, labels: Counter[str]) -> None:
    if list(labels.items()) != list(manifest.hidden.items()):
        raise Invalid("labels", f"the holes are not those that {NAME} counts")
    seen = Counter[str]()
    for label in labels:
        seen[name := class_of(label)] += 1
        if label != f"{name}{seen[name]}":
            raise Invalid("labels", f"{label} is not numbered by first appearance")
