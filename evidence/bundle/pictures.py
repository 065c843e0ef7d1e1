"""The picture files of a published run: reading them, and checking them against their proofs."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.bundle.manifest import PICTURES_FILE
from stillframe._core.evidence.bundle.png import InvalidPng, read_png
from stillframe._core.evidence.bundle.untrusted import (
    InvalidBundle,
    UnreadableBundle,
    parse_canonical_line,
    read_lines,
)
from stillframe._core.evidence.datamodel.pictures import find_suffix
from stillframe._core.evidence.seal import tiles
from stillframe._core.evidence.seal.check_proof import InvalidProof, decode_base64
from stillframe._core.evidence.seal.holes import PICTURE_NAME
from stillframe._core.evidence.seal.pictures import hash_file, hash_picture
from stillframe._core.evidence.seal.tree import HASH_SIZE, SEED_SIZE

PROOF_KEYS = ("name", "file", "pixels")
_PIXELS_ONLY = re.compile(rf'{{"name":"({PICTURE_NAME.pattern})","file":"[^"]{{44}}"'.encode())


class CheckedPicture(NamedTuple):
    hash: bytes
    covered_tiles: int


def read_picture_file(path: Path) -> bytes:
    if not path.is_file():
        raise InvalidBundle("picture", f"{path} is missing. Get the bundle again from its author.")
    if path.stat().st_size > BODY.value:
        raise UnreadableBundle("json", str(BODY.refusal(str(path))))
    return path.read_bytes()


def list_pixel_pictures(folder: Path) -> set[str]:
    """The names of a run's pictures that are not as they were recorded. This does not verify."""
    path = folder / PICTURES_FILE
    lines = read_lines(path) if path.exists() else ()
    return {start[1].decode() for start in map(_PIXELS_ONLY.match, lines) if start}


def check_pictures(folder: Path) -> dict[str, CheckedPicture]:
    """Each picture of the run in this folder, by the name that its marks have."""
    path = folder / PICTURES_FILE
    pictures: dict[str, CheckedPicture] = {}
    for number, line in enumerate(read_lines(path) if path.exists() else (), 1):
        location = f"{path}, line {number}"
        proofs = parse_canonical_line(line, location)
        name = proofs["name"] if type(proofs) is dict and tuple(proofs) == PROOF_KEYS else None
        if type(name) is not str or not PICTURE_NAME.fullmatch(name) or name in pictures:
            raise InvalidBundle("picture", f"{location} is not the proof of one more picture")
        try:
            pictures[name] = _check_picture(folder / name, proofs["file"], proofs["pixels"])
        except (InvalidProof, InvalidPng) as error:
            raise InvalidBundle("picture", f"{folder / name} is not valid: {error}") from None
    return pictures


def _check_picture(path: Path, file_proof: Any, pixels_proof: Any) -> CheckedPicture:
    file = read_picture_file(path)
    if path.suffix != f".{find_suffix(file)}":
        raise InvalidProof("it is not the kind of picture that its name says")
    data = decode_base64(file_proof, SEED_SIZE, HASH_SIZE)
    if len(data) == SEED_SIZE:
        pixels_hash = decode_base64(pixels_proof, HASH_SIZE)
        return CheckedPicture(hash_picture(hash_file(file, data), pixels_hash), 0)
    pixels, says_covered = read_png(file)
    pixels_hash, covered = tiles.check_pixels(pixels, pixels_proof)
    if tiles.paint_covers(pixels, covered) != pixels:
        raise InvalidProof("a covered tile has something other than stripes in it")
    if says_covered != bool(covered):
        raise InvalidProof("its comment does not tell whether it is covered")
    return CheckedPicture(hash_picture(data, pixels_hash), len(covered))
