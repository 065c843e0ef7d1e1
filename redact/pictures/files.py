"""Writes the picture files of a published run, and their proofs."""

from pathlib import Path

from stillframe._core.evidence.bundle.manifest import PICTURES_FILE
from stillframe._core.evidence.bundle.pictures import PROOF_KEYS
from stillframe._core.evidence.bundle.png import write_png
from stillframe._core.evidence.seal.pictures import RunPictures
from stillframe._core.evidence.seal.tiles import paint_covers
from stillframe._core.evidence.seal.tree import canonical_json
from stillframe._core.redact.apply.picture_choices import PictureFile


def write_picture(folder: Path, sealed: RunPictures, file: PictureFile) -> None:
    name, picture, pixels, covered = file
    if pixels:
        content = write_png(paint_covers(pixels, covered), bool(covered))
        proofs = sealed.prove_pixels(picture, pixels, covered)
    else:
        content, proofs = picture.file(), sealed.prove_file(picture)
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content)
    with (folder / PICTURES_FILE).open("ab") as lines:
        lines.write(canonical_json(dict(zip(PROOF_KEYS, (name, *proofs), strict=True))) + b"\n")
