"""Verifying a bundle. The numbers are those of the list of checks in docs/bundle-format.md."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from stillframe._core.evidence.base.cluster import Cluster, map_runs
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import deep_recursion
from stillframe._core.evidence.base.parallel import parallel_map, reduced_gc
from stillframe._core.evidence.base.rfc3161 import read_certificates
from stillframe._core.evidence.bundle import checksums, report_v2, signature
from stillframe._core.evidence.bundle.checksums import SUMS_FILE
from stillframe._core.evidence.bundle.derived import (
    REQUIRED_RECIPES,
    is_known_recipe,
    render_derived_files,
)
from stillframe._core.evidence.bundle.manifest import (
    MANIFEST_FILE,
    ListedAttempt,
    Manifest,
    read_manifest,
    run_folder,
)
from stillframe._core.evidence.bundle.timestamps import Timestamp, check_bundle_timestamps
from stillframe._core.evidence.bundle.untrusted import (
    InvalidBundle,
    UnreadableBundle,
    check_line_lengths,
    list_plain_files,
)
from stillframe._core.evidence.bundle.verify_run import (
    HashedRun,
    hash_published_run,
    report_invalid_proof,
)
from stillframe._core.evidence.seal.check_proof import decode_base64
from stillframe._core.evidence.seal.holes import VERSION_1_STAND_INS, label_class
from stillframe._core.evidence.seal.roots import (
    SealedOutcome,
    bundle_root,
    seal_hash,
)
from stillframe._core.evidence.seal.tree import HASH_SIZE


class VerifiedBundle(NamedTuple):
    manifest: Manifest
    signer: str | None
    """The fingerprint of the key that signed it, if any did."""
    timestamps: list[Timestamp]


@reduced_gc()
@deep_recursion()
def verify_bundle(
    folder: Path,
    expect: frozenset[str] = frozenset(),
    signer: str | None = None,
    cluster: Cluster | None = None,
    timestamp_cert: Path | None = None,
) -> VerifiedBundle:
    """Raises InvalidBundle, or UnreadableBundle, at the first check that fails."""
    trusted = read_certificates(timestamp_cert) if timestamp_cert else []

    # 1. There are only plain files, within the limits.
    present = list_plain_files(folder)
    for name in present:
        check_line_lengths(folder / name)

    # 2 and 5. The manifest is of a known version, and in the right form.
    manifest = read_manifest(folder)
    _check_recipes(manifest)

    # 3 and 4. The files are those that SHA256SUMS lists, and those that the manifest implies.
    _check_sums(folder, manifest, present)

    # 6 to 8. Each run's rows follow the slice, and its records fit their rows and proofs.
    folders = [run_folder(folder, attempt) for attempt in manifest.published]
    trees = {
        str(it.run): it.tree for it in manifest.published if it.tree and it.tree < manifest.version
    }
    hash_run = partial(hash_published_run, manifest.version, manifest.slice, trees)
    runs = list(map_runs(cluster, hash_run, folders, local_map=parallel_map))

    # 17. The manifest lists the pictures that the runs have proved, and counts their covers.
    pictures = [item for run in runs for item in run.pictures.items()]
    if pictures != list((manifest.pictures or {}).items()):
        raise InvalidBundle("picture", f"the pictures are not those that {MANIFEST_FILE} lists")

    # 9. The hashes lead to the root.
    seals = _attempts_by_seal(manifest, [run.hash for run in runs])
    seal_hashes = [seal_hash(attempts) for attempts in seals]
    if bundle_root(seal_hashes) != manifest.root:
        if cluster:  # A worker may have read another copy, so look again here.
            return verify_bundle(folder, expect, signer, None, timestamp_cert)
        raise InvalidBundle("root", "a record, a proof or an outcome is not what was sealed")

    # 10. No attempt is counted twice.
    run_hashes = [attempt[0] for attempts in seals for attempt in attempts if attempt]
    if _has_duplicates(seal_hashes) or _has_duplicates(run_hashes):
        message = f"{MANIFEST_FILE} lists an attempt more than once, so its tally is false"
        raise InvalidBundle("repeated", message)

    # 11. The manifest counts the holes rightly.
    _check_labels(manifest, sum((run.labels for run in runs), Counter[str]()))

    # 12. The derived files follow from the rest.
    for name, content in render_derived_files(folder, manifest).items():
        if checksums.file_hash(folder / name) != sha256(content).hexdigest():
            raise InvalidBundle("derived", f"{name} does not follow from the records")
    if report_v2.RECIPE in manifest.derived.items():
        report_v2.check_report(folder, manifest)

    # 13. The root is the one that was announced.
    if expect and expect not in ({manifest.root}, set(map(bytes.hex, seal_hashes))):
        expected = " and ".join(sorted(expect))
        message = f"the root is {manifest.root}, and not the expected {expected}"
        raise InvalidBundle("expect", message)

    # 14. The signature is valid, and by the expected key.
    signed_by = signature.check_signature(folder)
    if signer and not signature.is_signed_by(folder, signed_by, signer):
        state = f"signed by {signed_by}" if signed_by else "not signed"
        raise InvalidBundle("signature", f"the bundle is {state}, and should be signed by {signer}")

    # 15. Each verdict follows from how its run ended.
    _check_outcomes(manifest, runs)

    # 16. Each timestamp is for its root. With a certificate, every seal has one that checks.
    timestamps = check_bundle_timestamps(folder, manifest, seals, trusted)

    return VerifiedBundle(manifest, signed_by, timestamps)


def parse_roots(roots: Sequence[str]) -> frozenset[str]:
    """Parse the values of --expect: a bundle's root, or the roots of all its seals."""
    cleaned = [root.strip().lower().removeprefix("sha256:") for root in roots]
    for root in cleaned:
        if not re.fullmatch("[0-9a-f]{64}", root):
            raise BadInput(f"{root!r} is not a root. Give all 64 hex digits that `seal` printed.")
    return frozenset(cleaned)


def _check_recipes(manifest: Manifest) -> None:
    for name, version in manifest.derived.items():
        if not is_known_recipe(name, version, manifest.version):
            message = f"This stillframe cannot check {name!r:.60} of version {version}. Upgrade it."
            raise UnreadableBundle("version", message)
    if not REQUIRED_RECIPES.keys() <= manifest.derived.keys():
        raise InvalidBundle("form", f"{MANIFEST_FILE} does not list all the derived files")


def _check_sums(folder: Path, manifest: Manifest, present: list[str]) -> None:
    if SUMS_FILE not in present:
        raise InvalidBundle("sums", f"{SUMS_FILE}: missing")
    results = checksums.check_folder(folder)
    for result in results:
        if result.state == "outside":
            message = f"{SUMS_FILE} names {result.name!r}, which is outside {folder}."
            raise UnreadableBundle("path", f"{message} Get the bundle again from its author.")
    if failures := [str(result) for result in results if result.state != "ok"]:
        raise InvalidBundle("sums", "\n".join(failures))

    required = set(manifest.files())
    sums = dict(checksums.read_sums(folder / SUMS_FILE)[0])
    if mismatched := sorted(required ^ sums.keys()):
        failures = [
            f"{name}: {'missing' if name in required else 'no part of a bundle'}"
            for name in mismatched
        ]
        raise InvalidBundle("sums", "\n".join(failures))

    data = (folder / SUMS_FILE).read_bytes()
    if data != checksums.format_sums(sums):
        detail = checksums.CRLF_HINT if b"\r\n" in data else "from the form that `publish` writes"
        raise InvalidBundle("sums", f"{SUMS_FILE}: changed, {detail}")


def _attempts_by_seal(
    manifest: Manifest, run_hashes: list[bytes]
) -> list[list[tuple[bytes, SealedOutcome] | None]]:
    """For each seal, the hash and outcome of each attempt. None is a run that was removed."""

    def resolve(attempt: ListedAttempt | None) -> tuple[bytes, SealedOutcome] | None:
        if attempt is None:
            return None
        if attempt.run:
            return run_hashes[attempt.run - 1], attempt.outcome
        return decode_base64(attempt.hash, HASH_SIZE), attempt.outcome

    with report_invalid_proof(MANIFEST_FILE):
        return [[resolve(attempt) for attempt in seal] for seal in manifest.seals]


def _has_duplicates(hashes: list[bytes]) -> bool:
    return len(set(hashes)) < len(hashes)


def _check_outcomes(manifest: Manifest, runs: list[HashedRun]) -> None:
    for number, attempt in enumerate(manifest.attempts, 1):
        if not attempt:
            continue
        has_failed_check = attempt.run and runs[attempt.run - 1].has_failed_check
        if not attempt.outcome.is_consistent() or (attempt.outcome.passed and has_failed_check):
            message = "does not follow from its ending, its exit code and its checks"
            raise InvalidBundle("outcome", f"the `passed` of attempt {number} {message}")


def _check_labels(manifest: Manifest, labels: Counter[str]) -> None:
    if list(labels.items()) != list(manifest.hidden.items()):
        raise InvalidBundle("labels", f"the holes are not those that {MANIFEST_FILE} counts")
    if manifest.pictures:  # A picture has the number that its hole would have had.
        binaries = {label for label in labels if label_class(label) == "BINARY"}
        binaries |= {f"BINARY{Path(path).stem}" for path in manifest.pictures}
        if binaries != {f"BINARY{number + 1}" for number in range(len(binaries))}:
            raise InvalidBundle("labels", "the numbers of the pictures and files have a gap")
        labels = Counter(label for label in labels if label not in binaries)
    seen_by_class = Counter[str]()
    for label in labels:
        name = label_class(label)
        if manifest.version == 1 and name in VERSION_1_STAND_INS:
            raise InvalidBundle("labels", f"a bundle of version 1 has no class {name}")
        seen_by_class[name] += 1
        if label != f"{name}{seen_by_class[name]}":
            raise InvalidBundle("labels", f"{label} is not numbered by first appearance")
