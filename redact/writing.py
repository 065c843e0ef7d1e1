"""Writing a bundle: all of it, checked, or nothing."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct

from stillframe._core.evidence import report
from stillframe._core.evidence.base.errors import BadInput, Damage, StillframeError
from stillframe._core.evidence.base.parallel import reduced_gc
from stillframe._core.evidence.bundle import checksums, signature
from stillframe._core.evidence.bundle.derived import ALWAYS, derived_files
from stillframe._core.evidence.bundle.manifest import (
    NAME,
    PROOFS,
    RUN_FILES,
    Listed,
    Manifest,
    file_of,
)
from stillframe._core.evidence.bundle.reading import Invalid
from stillframe._core.evidence.bundle.verify import verify_bundle
from stillframe._core.evidence.report.audit_header import begin_report
from stillframe._core.evidence.seal.make_proof import Prover, encoded
from stillframe._core.evidence.seal.roots import root_of
from stillframe._core.evidence.seal.sealed import RunSeal
from stillframe._core.evidence.seal.series import Attempt, Seal
from stillframe._core.evidence.seal.tree import canonical_json
from stillframe._core.redact.hiding import Hider
from stillframe._core.redact.leaks import leaks
from stillframe._core.redact.matching import matches_as_word
from stillframe._core.redact.places import VOCABULARY
from stillframe._core.redact.redaction import Hidden, Redaction, Tally
from stillframe._core.redact.staging import private_folder


class Leak(StillframeError):
    """The last scan found what should have been hidden."""

    exit_code = 1


class Bundle(Struct, frozen=True):
    folder: Path
    root: str
    run_count: int
    attempts: int
    hidden: list[Hidden]
    sums: dict[str, str]


def refuse_taken(out: Path) -> None:
    if (out.exists() or out.is_symlink()) and (not out.is_dir() or any(out.iterdir())):
        raise BadInput(f"{out} is there already and is not an empty folder. Choose another --out.")


@reduced_gc()
def write_bundle(
    seals: Sequence[Seal], redaction: Redaction, out: Path, key: Path | None = None
) -> Bundle:
    refuse_taken(out)
    target = out.resolve()
    with private_folder(next(parent for parent in target.parents if parent.is_dir())) as private:
        draft = private / "bundle"
        manifest, findings = _write(draft, seals, redaction)
        sums = {name: checksums.file_hash(draft / name) for name in sorted(manifest.files())}
        (draft / checksums.NAME).write_bytes(checksums.written(sums))
        _check(draft, redaction, findings)
        if key:
            signature.sign(draft, key)
        refuse_taken(out)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_dir():  # It may be somebody's working directory, so it stays.
            for path in sorted(draft.iterdir(), key=lambda path: path.name == NAME):
                shutil.move(path, target)
        else:
            draft.rename(target)
    return Bundle(out, manifest.root, len(redaction.seals), len(manifest.attempts), findings, sums)


def _write(
    folder: Path, seals: Sequence[Seal], redaction: Redaction
) -> tuple[Manifest, list[Hidden]]:
    hider, tally, numbers = redaction.hider(), Tally(), dict[str, int]()
    for number, seal in enumerate(redaction.progress(redaction.seals, "Writing"), 1):
        numbers[seal.run.header.id] = number
        _write_run(folder / "runs" / str(number), seal, redaction, hider, tally)

    def listed(attempt: Attempt) -> Listed:
        number = numbers.get(attempt.id)
        return Listed(attempt.outcome, number, None if number else encoded(attempt.hash))

    manifest = Manifest(
        root=root_of([bytes.fromhex(seal.root) for seal in seals]),
        slice=redaction.policy.slice(),
        seals=[[listed(each) if each else None for each in seal.attempts] for seal in seals],
        hidden=dict(tally.counts),
        derived=ALWAYS | ({report.NAME: report.VERSION} if redaction.policy.html else {}),
    )
    if redaction.policy.html:
        begin_report(folder, manifest)
    for name, content in ({NAME: manifest.written()} | derived_files(folder, manifest)).items():
        (folder / name).write_bytes(content)
    return manifest, tally.findings(hider)


def _write_run(
    folder: Path, seal: RunSeal, redaction: Redaction, hider: Hider, tally: Tally
) -> None:
    folder.mkdir(parents=True)
    prover = Prover(seal.secret, hider.under)
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / name).open("wb")) for name in RUN_FILES}
        for each in redaction.published(seal, hider):
            row = each.frozen.skeleton._asdict()
            if each.public is None:
                row["hash"] = encoded(each.hash)
            else:
                row["proof"], row["texts"] = prover.prove(each.number, each.record, each.public)
                files[file_of(row["kind"])].write(canonical_json(each.public) + b"\n")
                tally.add(seal, each, hider)
            files[PROOFS].write(canonical_json(row) + b"\n")


def _check(folder: Path, redaction: Redaction, findings: list[Hidden]) -> None:
    try:
        verify_bundle(folder)
    except Invalid as error:
        raise Damage(
            f"The bundle would not verify, so nothing was published: {error}. See whether the "
            "store is damaged, with `stillframe verify`."
        ) from None
    values = {value: matches_as_word(value, secret) for value, secret in redaction.values.items()}
    if found := leaks(folder, values, VOCABULARY):
        labels = {finding.value: finding.label for finding in findings}
        places = [
            f"{labels.get(value) or 'a value of rule ' + redaction.values[value].rule} in {name}"
            for value, name in found.items()
        ]
        raise Leak(
            f"The last scan still found {', '.join(places[:10])}, so nothing was published. Hide "
            "the field that holds it with `fields` in a policy, or slice it out. If a line break "
            "or a tag cuts it, --hide its parts."
        )
