"""Reading a body by its address, loose or packed, while a `pack` may be moving it."""

import re
import threading
from collections import deque
from contextlib import suppress
from hashlib import sha256
from typing import Any

import zstandard

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.store import files, index
from stillframe._core.evidence.store.blocks import LARGE, Block, Cursor, read_table

_BLOCK = re.compile("[0-9a-f]{16}")


def loose_name(address: bytes) -> str:
    name = address.hex()
    return f"blobs/{name[:2]}/{name[2:]}"


def loose_content(body: bytes) -> bytes:
    return files.signature("blob") + zstandard.compress(body, 1)


class Bodies:
    def __init__(self, root: files.Place) -> None:
        self._root = root
        self._blocks = root / "blocks"
        self._recent: deque[Block] = deque(maxlen=4)
        self._cursor: Cursor | None = None
        self._reading = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._root,)

    def get(self, address: bytes) -> bytes:
        damage: list[Damage] = []
        body = self.find(address, damage)
        searched: set[str] = set()
        # A body's new block is there before its old place goes, so a fresh listing has it.
        while body is None and (names := set(self.block_names()) - searched):
            holders = (name for name in names if self._lists(name, address))
            body = next(
                filter(None, (self.packed(name, address, damage) for name in holders)), None
            )
            searched |= names
        if body is None:
            raise damage[0] if damage else Damage(f"{self._root / loose_name(address)} is missing")
        return body

    def find(self, address: bytes, damage: list[Damage]) -> bytes | None:
        """A body, if it is where it is expected. What is wrong on the way goes into `damage`."""
        with self._reading:
            recent = next((block for block in self._recent if address in block.table), None)
        if recent and (body := self.packed(recent.place.name, address, damage)):
            return body
        if body := self.loose(address, damage):
            return body
        name = index.hint(self._blocks, address)
        return self.packed(name, address, damage) if name else None

    def loose(self, address: bytes, damage: list[Damage]) -> bytes | None:
        place = self._root / loose_name(address)
        try:
            packed = files.after_signature(place.read_bytes(), "blob", place)
            if zstandard.frame_content_size(packed) > BODY.value:
                raise BODY.refusal(f"The body in {place}")
            if sha256(body := zstandard.decompress(packed)).digest() == address:
                return body
            damage.append(Damage(f"{place} does not match its hash"))
        except zstandard.ZstdError:
            damage.append(Damage(f"{place} cannot be decompressed"))
        except Damage as error:
            damage.append(error)
        except FileNotFoundError:
            pass
        return None

    def packed(self, name: str, address: bytes, damage: list[Damage]) -> bytes | None:
        try:
            with self._reading:
                block = self._block(name)
                self._cursor = self._cursor or Cursor()
                return block.get(address, self._cursor) if address in block.table else None
        except Damage as error:
            damage.append(error)
        except FileNotFoundError:
            damage.append(Damage(f"{self._blocks / name} is missing"))
        return None

    def block_names(self) -> list[str]:
        try:
            return [each.name for each in self._blocks.iterdir() if _BLOCK.fullmatch(each.name)]
        except FileNotFoundError:
            return []

    def _block(self, name: str) -> Block:
        for block in self._recent:
            if block.place.name == name:
                self._recent.remove(block)
                break
        else:
            block = Block(self._blocks / name)
        if block.size <= LARGE:
            self._recent.append(block)
        return block

    def _lists(self, name: str, address: bytes) -> bool:
        place = self._blocks / name
        with suppress(Damage, BadInput, FileNotFoundError), place.open("rb") as file:
            return address in read_table(file, place)
        return False
