"""The pictures of a sealed run. Each is one token, whose text is a hash of its file and its tiles.

So a bundle can show the file as it was recorded, or its pixels with some tiles covered, or hide it
like any other token. The letters in the hashes are:

    F file   I picture
"""

from collections.abc import Set
from hashlib import blake2b
from typing import NamedTuple

from stillframe._core.evidence.base.pixels import Pixels, Undecodable, decode_pixels
from stillframe._core.evidence.datamodel.pictures import Picture, find_picture
from stillframe._core.evidence.seal import tiles
from stillframe._core.evidence.seal.holes import format_picture_token
from stillframe._core.evidence.seal.make_proof import Proof, encode_base64
from stillframe._core.evidence.seal.tree import HASH_SIZE, SEED_SIZE, tagged_hash


class SealedPicture(NamedTuple):
    """Decoders change, and may be missing. So these hashes are kept, and never worked out again."""

    file_hash: bytes
    pixels_hash: bytes
    problem: str = ""
    """Why it has no tiles, if it has none."""


def hash_file(file: bytes, seed: bytes) -> bytes:
    return tagged_hash(b"F", seed, file)


def hash_picture(file_hash: bytes, pixels_hash: bytes) -> bytes:
    return tagged_hash(b"I", file_hash, pixels_hash)


class RunPictures:
    def __init__(self, secret: bytes, sealed: dict[bytes, SealedPicture]) -> None:
        self._secret = secret
        self.sealed = sealed
        """By their ids."""

    def split(self, passage: str) -> tuple[str, str] | None:
        """If a passage is a sealed picture: what comes before its base64, and its token."""
        picture = find_picture(passage)
        sealed = picture and self._find(picture)
        if not picture or not sealed:
            return None
        picture_hash = hash_picture(sealed.file_hash, sealed.pixels_hash)
        return picture.header, format_picture_token(picture_hash, picture.is_url_safe)

    def read_pixels(self, picture: Picture) -> Pixels:
        """The pixels that were sealed. Raises Undecodable if they cannot be had."""
        sealed = self.sealed.get(picture.id)
        if not sealed:
            raise Undecodable("its run was sealed by the first release, which had no tiles")
        if sealed.problem:
            raise Undecodable(f"it was sealed with no tiles: {sealed.problem}")
        pixels = decode_pixels(picture.file())
        if tiles.hash_pixels(pixels, self._seed(b"tiles", picture)) != sealed.pixels_hash:
            raise Undecodable("this Pillow decodes it to other pixels than the one that sealed it")
        return pixels

    def prove_file(self, picture: Picture) -> tuple[Proof, Proof]:
        """The proofs of its file and of its pixels, where the file is shown as it was recorded."""
        pixels_hash = self.sealed[picture.id].pixels_hash
        return encode_base64(self._seed(b"file", picture)), encode_base64(pixels_hash)

    def prove_pixels(
        self, picture: Picture, pixels: Pixels, covered: Set[int]
    ) -> tuple[Proof, Proof]:
        """The same, where only pixels are shown."""
        proof = tiles.prove_pixels(pixels, covered, self._seed(b"tiles", picture))
        return encode_base64(self.sealed[picture.id].file_hash), proof

    def _find(self, picture: Picture) -> SealedPicture | None:
        return self.sealed.get(picture.id)

    def _seed(self, purpose: bytes, picture: Picture) -> bytes:
        return blake2b(picture.id, key=self._secret, person=purpose, digest_size=SEED_SIZE).digest()


class PictureSealer(RunPictures):
    """Seals each picture when it is first seen."""

    def __init__(self, secret: bytes) -> None:
        super().__init__(secret, {})
        self._new: dict[bytes, SealedPicture] = {}

    def take_new(self) -> dict[bytes, SealedPicture]:
        """Those that this process has sealed since the last call."""
        new, self._new = self._new, {}
        return new

    def _find(self, picture: Picture) -> SealedPicture:
        if picture.id not in self.sealed:
            self.sealed[picture.id] = self._new[picture.id] = self._seal(picture)
        return self.sealed[picture.id]

    def _seal(self, picture: Picture) -> SealedPicture:
        file = picture.file()
        file_hash = hash_file(file, self._seed(b"file", picture))
        try:
            pixels = decode_pixels(file)
        except Undecodable as problem:
            return SealedPicture(file_hash, bytes(HASH_SIZE), str(problem))
        return SealedPicture(file_hash, tiles.hash_pixels(pixels, self._seed(b"tiles", picture)))
