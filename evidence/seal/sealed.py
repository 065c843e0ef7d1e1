"""A run's seal: the file `seal` in its folder, which is written once.

After its first line come frames: the head, then batches of frozen records with their hashes.
"""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

import msgspec
import zstandard
from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.base.limits import allow_depth
from stillframe._core.evidence.base.parallel import parallel_map, reduced_gc
from stillframe._core.evidence.seal.records import RecordBuilder, SealRecord, header_record
from stillframe._core.evidence.seal.roots import Outcome
from stillframe._core.evidence.seal.tree import Salts
from stillframe._core.evidence.store import StoredRun, files, frames

_BATCH = 4 << 20


class _Head(Struct, frozen=True):
    id: str
    secret: bytes
    hash: bytes
    outcome: Outcome


class RunSeal:
    def __init__(self, run: StoredRun) -> None:
        """Open the seal that a run has."""
        self.run = run
        self._path = run.folder / "seal"
        with self._path.open("rb") as file:
            head = self._converted(next(self._payloads(file), None), _Head)
        if head.id != run.header.id:
            raise self._damage()
        self.secret: bytes = head.secret
        self.hash: bytes = head.hash
        self.outcome: Outcome = head.outcome

    def records(self) -> Iterator[tuple[SealRecord, bytes]]:
        """Each record and its hash. Raises Damage at the end if they are not what was sealed."""
        rows = sha256(b"C")
        with self._path.open("rb") as file:
            payloads = self._payloads(file)
            next(payloads, None)
            for payload in payloads:
                for frozen, found in self._converted(payload, list[tuple[SealRecord, bytes]]):
                    rows.update(frozen.skeleton.over(found))
                    yield frozen, found
        if rows.digest() != self.hash:
            raise self._damage()

    def _payloads(self, file: BinaryIO) -> Iterator[bytes | None]:
        files.after_signature(file.readline(64), "seal", self._path)
        return (payload for _, payload in frames.read_frames(file))

    def _converted(self, payload: bytes | None, kind: Any) -> Any:
        try:
            return msgspec.msgpack.decode(zstandard.decompress(payload or b""), type=kind)
        except (ValueError, zstandard.ZstdError):
            raise self._damage() from None

    def _damage(self) -> Damage:
        return Damage(
            f"{self._path} is not what was written. Restore it from a copy, or delete it to seal "
            "the run again under a new root"
        )


def is_sealed(run: StoredRun) -> bool:
    return (run.folder / "seal").exists()


def ensure_sealed(run: StoredRun) -> RunSeal:
    """The seal of a run, which is made if there is none."""
    if not is_sealed(run):
        label = run.header.label
        if run.is_being_recorded():
            raise BadInput(f"{label} is being recorded. Seal it when it has ended.")
        if run.summary.ending == "damaged":
            raise Damage(f"{label} is damaged, so it cannot be sealed. See `stillframe verify`.")
        # Two at once would each draw a secret, and one would announce a root that is then lost.
        with closing(files.Lock(run.folder / "head")):
            if not is_sealed(run):
                _write(run, run.folder / "seal")
    return RunSeal(run)


@reduced_gc()
def _write(run: StoredRun, path: Path) -> None:
    allow_depth()
    secret = secrets.token_bytes(32)
    salts, rows = Salts(secret), sha256(b"C")

    def hashed(batch: list[tuple[int, SealRecord]]) -> tuple[bytes, bytes]:
        pairs = []
        for index, frozen in batch:
            salts.tree.next_record()
            pairs.append((frozen, salts.tree.value(frozen.record(run), salts.record(index))))
        return _framed(pairs), b"".join([frozen.skeleton.over(found) for frozen, found in pairs])

    with tempfile.TemporaryFile(dir=run.folder) as spool:
        for frame, row_hashes in parallel_map(hashed, _batches(_frozen(run))):
            spool.write(frame)
            rows.update(row_hashes)
        spool.seek(0)
        head = _Head(run.header.id, secret, rows.digest(), Outcome.of(run.summary))
        _put(path, files.signature("seal") + _framed(head), spool)


def _frozen(run: StoredRun) -> Iterator[SealRecord]:
    freezer = RecordBuilder(run)
    with tempfile.TemporaryFile(dir=run.folder) as spool:
        for frozen in freezer.entries():
            spool.write(frames.frame(msgspec.msgpack.encode(frozen)))
        spool.seek(0)
        payloads = frames.read_frames(cast(BinaryIO, spool))
        entries = (msgspec.msgpack.decode(data or b"", type=SealRecord) for _, data in payloads)
        yield from chain([header_record(run)], freezer.events(), freezer.with_steps(entries))


def _batches(records: Iterable[SealRecord]) -> Iterator[list[tuple[int, SealRecord]]]:
    batch, size = [], 0
    for index, frozen in enumerate(records):
        batch.append((index, frozen))
        size += len(frozen.fields) + (frozen.source.size if frozen.source else 0)
        if size > _BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _framed(value: Any) -> bytes:
    return frames.frame(zstandard.compress(msgspec.msgpack.encode(value), 6))


def _put(path: Path, start: bytes, rest: IO[bytes]) -> None:
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    try:
        with os.fdopen(files.create(partial), "wb") as file:
            file.write(start)
            shutil.copyfileobj(rest, file)
        files.sync(partial)
        partial.replace(path)
        files.sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)
