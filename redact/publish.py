"""Writes a bundle: all of it, verified and scanned for leaks, or nothing.

The bundle is built in a private staging folder, and moved into place only once it has passed.
"""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from msgspec import UNSET, Struct

from stillframe._core.evidence import report
from stillframe._core.evidence.base.errors import BadInput, Damage, StillframeError
from stillframe._core.evidence.base.limits import deep_recursion
from stillframe._core.evidence.base.parallel import reduced_gc
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.bundle import checksums, report_v2, signature
from stillframe._core.evidence.bundle.derived import render_derived_files, required_recipes
from stillframe._core.evidence.bundle.manifest import (
    MANIFEST_FILE,
    PARTS_FILE,
    PROOFS_FILE,
    ListedAttempt,
    ListedTimestamp,
    Manifest,
    file_for_kind,
    run_files,
)
from stillframe._core.evidence.bundle.parts import PartWriter
from stillframe._core.evidence.bundle.untrusted import InvalidBundle
from stillframe._core.evidence.bundle.verify import verify_bundle
from stillframe._core.evidence.seal.make_proof import ProofBuilder, encode_base64
from stillframe._core.evidence.seal.roots import RUN_KIND, bundle_root
from stillframe._core.evidence.seal.run_seal import RunSeal
from stillframe._core.evidence.seal.series import Seal, SealedAttempt
from stillframe._core.evidence.seal.timestamps import StoredTimestamp
from stillframe._core.evidence.seal.tree import canonical_json
from stillframe._core.evidence.store.files import FileLock
from stillframe._core.redact.apply.field_rules import FORMAT_WORDS
from stillframe._core.redact.apply.picture_choices import PictureOutcome
from stillframe._core.redact.apply.redactor import Redactor
from stillframe._core.redact.apply.secret_search import matches_as_word
from stillframe._core.redact.leak_scan import find_leaks
from stillframe._core.redact.pictures.files import write_picture
from stillframe._core.redact.redaction import Hidden, HoleCounter, Redaction

_STAGING_PREFIX = ".stillframe-draft-"
_MAX_LEAKS_SHOWN = 10


class Leak(StillframeError):
    """The last scan found what should have been hidden."""

    exit_code = 1


class Bundle(Struct, frozen=True):
    """A bundle that has been written."""

    folder: Path
    root: str
    run_count: int
    attempts: int
    hidden: list[Hidden]
    sums: dict[str, str]
    """The SHA-256 of each file, by its name."""
    profile: Path | None = None
    """The file of the profile whose values were hidden, if there was one."""
    timestamps: list[ListedTimestamp] = []
    pictures: list[PictureOutcome] = []


def require_empty_folder(out: Path) -> None:
    """Raise unless `out` is an empty folder, or is not there yet."""
    if (out.exists() or out.is_symlink()) and (not out.is_dir() or any(out.iterdir())):
        raise BadInput(f"{out} is there already and is not an empty folder. Choose another --out.")


@reduced_gc()
@deep_recursion()
def write_bundle(
    seals: Sequence[Seal],
    redaction: Redaction,
    out: Path,
    signing_key: Path | None = None,
    timestamps: Sequence[Sequence[StoredTimestamp]] = (),
) -> Bundle:
    """`timestamps` has the tokens of each seal."""
    require_empty_folder(out)
    target = out.resolve()
    with staging_folder(next(parent for parent in target.parents if parent.is_dir())) as staging:
        staged = staging / "bundle"
        manifest, hidden, pictures = _write_files(staged, seals, redaction, timestamps)
        sums = {name: checksums.file_hash(staged / name) for name in sorted(manifest.files())}
        (staged / checksums.SUMS_FILE).write_bytes(checksums.format_sums(sums))
        _verify(staged)
        _scan_for_leaks(staged, redaction, hidden)
        if signing_key:
            signature.sign(staged, signing_key)
        require_empty_folder(out)
        _move_into_place(staged, target)
    counts = len(redaction.seals), len(manifest.attempts)
    profile = redaction.profile.path if redaction.profile else None
    return Bundle(
        out, manifest.root, *counts, hidden, sums, profile, manifest.timestamps or [], pictures
    )


def _write_files(
    folder: Path,
    seals: Sequence[Seal],
    redaction: Redaction,
    timestamps: Sequence[Sequence[StoredTimestamp]],
) -> tuple[Manifest, list[Hidden], list[PictureOutcome]]:
    redactor = redaction.new_redactor()
    counter = HoleCounter(redactor)
    tokens = [(number, token) for number, of_seal in enumerate(timestamps, 1) for token in of_seal]
    # A bundle of the first release's seals alone stays one that the first release can verify,
    # unless it has timestamps or today's report, for which version 1 has no place.
    version = 2 if tokens or redaction.policy.html else max(seal.tree for seal in redaction.seals)
    published: dict[str, tuple[int, RunSeal]] = {}
    covered_tiles: dict[str, int] = {}
    for number, seal in enumerate(redaction.progress(redaction.seals, "Writing"), 1):
        published[seal.run.header.id] = number, seal
        written = _write_run(folder / f"runs/{number}", version, seal, redaction, redactor, counter)
        covered_tiles |= {f"runs/{number}/{name}": tiles for name, tiles in written.items()}
    assert redactor.pictures
    pictures = redactor.pictures.finish()

    def to_listed(attempt: SealedAttempt) -> ListedAttempt:
        if attempt.id not in published:
            return ListedAttempt(attempt.outcome, hash=encode_base64(attempt.hash))
        number, seal = published[attempt.id]
        return ListedAttempt(attempt.outcome, number, tree=seal.tree if version > 1 else None)

    manifest = Manifest(
        version=version,
        root=bundle_root([bytes.fromhex(seal.root) for seal in seals]),
        slice=redaction.policy.slice(),
        seals=[
            [to_listed(attempt) if attempt else None for attempt in seal.attempts] for seal in seals
        ],
        hidden=dict(counter.counts),
        pictures=covered_tiles or UNSET,
        timestamps=[ListedTimestamp(seal, it.attempts, it.root) for seal, it in tokens] or UNSET,
        derived=required_recipes(version)
        | ({report.NAME: report.VERSION} if redaction.policy.html else {}),
    )
    for name, (_, stored) in zip(manifest.timestamp_files(), tokens, strict=True):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(stored.token)
    if redaction.policy.html:
        report_v2.write_report(folder, manifest)
    for name, content in (
        {MANIFEST_FILE: manifest.to_json()} | render_derived_files(folder, manifest)
    ).items():
        (folder / name).write_bytes(content)
    return manifest, counter.list_hidden(), pictures


def _write_run(
    folder: Path,
    version: int,
    seal: RunSeal,
    redaction: Redaction,
    redactor: Redactor,
    counter: HoleCounter,
) -> dict[str, int]:
    """Write a proof for every record, and the public form of those in the slice.

    Returns the number of covered tiles in each of its picture files.
    """
    assert redactor.pictures
    covered_tiles = {}
    folder.mkdir(parents=True)
    prover = ProofBuilder(seal.seeds(), redactor.hidden_texts)
    part_writer = PartWriter()
    with ExitStack() as stack:
        files = {
            name: stack.enter_context((folder / name).open("wb")) for name in run_files(version)
        }
        for record in redaction.redact_run(seal, redactor):
            row = record.sealed.skeleton._asdict()
            if record.public is None:
                row["hash"] = encode_base64(record.hash)
            else:
                has_parts = version > 1 and row["kind"] != RUN_KIND
                written, parts = (
                    part_writer.share(record.public) if has_parts else (record.public, [])
                )
                row |= prover.prove(record.number, record.original, written, parts)
                for part in parts:
                    files[PARTS_FILE].write(canonical_json(part.written) + b"\n")
                files[file_for_kind(row["kind"])].write(canonical_json(written) + b"\n")
                counter.add(seal, record)
                for picture in redactor.pictures.new_files:
                    write_picture(folder, seal.pictures, picture)
                    covered_tiles[picture.name] = len(picture.covered)
            files[PROOFS_FILE].write(canonical_json(row) + b"\n")
    return covered_tiles


def _verify(folder: Path) -> None:
    try:
        verify_bundle(folder)
    except InvalidBundle as error:
        raise Damage(
            f"The bundle would not verify, so nothing was published: {error}. To see whether the "
            f"store is damaged, run: {suggest('verify')}"
        ) from None


def _scan_for_leaks(folder: Path, redaction: Redaction, hidden: list[Hidden]) -> None:
    values = {value: matches_as_word(value, secret) for value, secret in redaction.values.items()}
    names = {value for value, secret in redaction.values.items() if secret.hole_class == "NAME"}
    files_by_value = find_leaks(folder, values, FORMAT_WORDS, names)
    if not files_by_value:
        return
    labels = {item.value: item.label for item in hidden}
    leaks = []
    for value, file in files_by_value.items():
        label = labels.get(value) or f"a value of rule {redaction.values[value].hole_class}"
        leaks.append(f"{label} in {file}")
    raise Leak(
        f"The last scan still found {', '.join(leaks[:_MAX_LEAKS_SHOWN])}, so nothing was "
        "published. Hide the field that holds it with `fields` in a policy, or slice it out. If a "
        "line break or a tag cuts it, --hide its parts."
    )


def _move_into_place(staged: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_dir():  # It may be somebody's working directory, so it stays.
        # The manifest goes last: until it is there, the folder is not a bundle.
        for path in sorted(staged.iterdir(), key=lambda path: path.name == MANIFEST_FILE):
            shutil.move(path, target)
    else:
        staged.rename(target)


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """A new owner-only folder, locked while in use. Those that nobody has locked are removed."""
    for leftover in list(parent.glob(_STAGING_PREFIX + "[0-9a-f]" * 16)):
        _remove_if_abandoned(leftover)
    with ExitStack() as stack:
        while True:
            folder = _new_staging_path(parent)
            folder.mkdir(0o700)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            with suppress(OSError):  # Where there are no locks, nothing is removed either.
                stack.enter_context(closing(FileLock(folder)))
            if folder.exists():  # Until it was locked, another process could take it for abandoned.
                break
        (folder / ".gitignore").write_text("*\n")
        yield folder


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(OSError):  # It is locked, or another process has just removed it.
        if folder.is_dir() and not folder.is_symlink() and folder.stat().st_uid == os.geteuid():
            with closing(FileLock(folder, wait=False)):
                # A lock may not reach another machine. Its writer must lose all, and never a part.
                shutil.rmtree(folder.rename(_new_staging_path(folder.parent)))


def _new_staging_path(parent: Path) -> Path:
    return parent / f"{_STAGING_PREFIX}{secrets.token_hex(8)}"
