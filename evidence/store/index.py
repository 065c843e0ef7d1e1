"""Which block holds a body. Only a hint: without it, the blocks' own tables are searched."""

import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator

from stillframe._core.evidence.store import files

NAME = "index"
_SIGNATURE = files.signature(NAME)
# A record is the start of an address and then a block's name, of this many bytes each.
HALF = 8


def records(rows: Iterable[tuple[bytes, str]]) -> Iterator[bytes]:
    """The content of an index, from addresses in order, each with the name of its block."""
    yield _SIGNATURE
    yield from (address[:HALF] + bytes.fromhex(name) for address, name in rows)


def hint(blocks: files.Place, address: bytes) -> str | None:
    try:
        file = (blocks / NAME).open("rb")
    except FileNotFoundError:
        return None

    def record(number: int) -> bytes:
        file.seek(len(_SIGNATURE) + number * 2 * HALF)
        return file.read(2 * HALF)

    with file:
        count = (file.seek(0, os.SEEK_END) - len(_SIGNATURE)) // (2 * HALF)
        found = record(bisect_left(range(count), address[:HALF], key=record))
    return found[HALF:].hex() if len(found) == 2 * HALF and found[:HALF] == address[:HALF] else None
