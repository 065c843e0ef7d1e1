"""Bodies, compressed and stored once under the SHA-256 of their bytes."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import zstandard

from evidence.errors import Damage
from evidence.limits import BODY
from evidence.store import files

# A smaller body stays in its frame: as a file it would take a whole disk block anyway.
SMALLEST = 4096


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, address: bytes) -> Path:
        name = address.hex()
        return self.folder / name[:2] / name[2:]

    def put(self, body: bytes) -> bytes:
        """Store a body and return its address. A damaged copy that is there is mended."""
        address = sha256(body).digest()
        with suppress(Damage):
            self.get(address)
            return address
        path = self.path(address)
        path.parent.mkdir(0o700, exist_ok=True)
        files.replace(path, files.signature("blob") + zstandard.compress(body, 1), durable=False)
        return address

    def get(self, address: bytes) -> bytes:
        path = self.path(address)
        try:
            packed = files.after_signature(path.read_bytes(), "blob", path)
            if zstandard.frame_content_size(packed) > BODY.value:
                raise BODY.refusal(f"The body in {path}")
            body = zstandard.decompress(packed)
        except FileNotFoundError:
            raise Damage(f"{path} is missing") from None
        except zstandard.ZstdError:
            raise Damage(f"{path} cannot be decompressed") from None
        if sha256(body).digest() != address:
            raise Damage(f"{path} does not match its hash")
        return body

    def unused(self, used: set[bytes]) -> Iterator[Path]:
        names = {address.hex() for address in used}
        return (p for p in self.folder.glob("*/*") if p.parent.name + p.name not in names)
