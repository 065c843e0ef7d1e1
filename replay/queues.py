"""Finding recorded requests by what they say."""

from collections.abc import Iterator
from hashlib import sha256

from stillframe._core.evidence.base.scratch import ScratchDatabase

_TABLE = "CREATE TABLE queues (key BLOB, entry INT, PRIMARY KEY (key, entry)) WITHOUT ROWID"
_NEXT = "SELECT entry FROM queues WHERE key = ? AND entry > ? ORDER BY entry LIMIT 1"


class Queues:
    """Indexes by scope and text, in recorded order. Nearly every text has just one."""

    def __init__(self) -> None:
        self._db = ScratchDatabase(_TABLE)

    def add(self, scope: int, text: bytes, index: int) -> None:
        self._db.run("INSERT INTO queues VALUES (?, ?)", _key(scope, text), index)

    def has(self, scope: int, text: bytes) -> bool:
        """Whether there ever were any."""
        return bool(self._db.run("SELECT 1 FROM queues WHERE key = ? LIMIT 1", _key(scope, text)))

    def waiting(self, scope: int, text: bytes, seen: bytearray) -> Iterator[int]:
        key, index = _key(scope, text), -1
        while row := self._db.run(_NEXT, key, index):
            [index] = row
            if seen[index]:  # Below zero it is out of the way, and still there for `has`.
                self._db.run(
                    "UPDATE queues SET entry = ~entry WHERE (key, entry) = (?, ?)", key, index
                )
            else:
                yield index


def _key(scope: int, text: bytes) -> bytes:
    return sha256(b"%d\n%b" % (scope, text)).digest()[:16]
