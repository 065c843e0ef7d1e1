"""The seal of one run: the file `seal` in its folder, which is written once.

Its first frame has the run's secret, hash and outcome. Each later frame is a batch of records,
each with its hash.
"""

import secrets
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import msgspec
import zstandard
from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.base.limits import deep_recursion
from stillframe._core.evidence.base.parallel import parallel_map, reduced_gc
from stillframe._core.evidence.seal.records import SealRecord, batch_records, build_records
from stillframe._core.evidence.seal.roots import RunHasher, SealedOutcome, row_hash
from stillframe._core.evidence.seal.tree import RunSeeds, ValueHasher
from stillframe._core.evidence.store import StoredRun
from stillframe._core.evidence.store.check import Problem
from stillframe._core.evidence.store.files import (
    FileLock,
    format_line,
    read_format_line,
    sync_path,
    write_atomically,
)
from stillframe._core.evidence.store.frames import encode_frame, scan_frames


class _SealHeader(Struct, frozen=True):
    id: str
    secret: bytes
    hash: bytes
    outcome: SealedOutcome


class RunSeal:
    """Reads the seal of a run that has one. Raises Damage if the file is not intact."""

    def __init__(self, run: StoredRun) -> None:
        self.run = run
        self._path = run.folder / "seal"
        with self._path.open("rb") as file:
            header: _SealHeader = self._decode(next(self._payloads(file), None), _SealHeader)
        if header.id != run.header.id:
            raise self._damage()
        self.secret = header.secret
        self.hash = header.hash
        self.outcome = header.outcome

    def records(self) -> Iterator[tuple[SealRecord, bytes]]:
        """Each record and its hash. Raises Damage at the end if they are not what was sealed."""
        run_hasher = RunHasher()
        with self._path.open("rb") as file:
            payloads = self._payloads(file)
            next(payloads, None)  # The header.
            for payload in payloads:
                for record, record_hash in self._decode(payload, list[tuple[SealRecord, bytes]]):
                    run_hasher.add(row_hash(record.skeleton, record_hash))
                    yield record, record_hash
        if run_hasher.digest() != self.hash:
            raise self._damage()

    def check(self) -> None:
        """Read the whole file, and raise Damage if it is not intact."""
        for _ in self.records():
            pass

    def _payloads(self, file: BinaryIO) -> Iterator[bytes | None]:
        read_format_line(file, "seal", self._path)
        return (payload for _, payload in scan_frames(file))

    def _decode(self, payload: bytes | None, value_type: Any) -> Any:
        try:
            return msgspec.msgpack.decode(zstandard.decompress(payload or b""), type=value_type)
        except (ValueError, zstandard.ZstdError):
            raise self._damage() from None

    def _damage(self) -> Damage:
        return Damage(
            f"{self._path} is not what was written. Restore it from a copy, or delete it to seal "
            "the run again under a new root"
        )


def is_sealed(run: StoredRun) -> bool:
    return (run.folder / "seal").exists()


def check_seal(run: StoredRun) -> list[Problem]:
    """What is wrong with a run's seal, if it has one."""
    try:
        if is_sealed(run):
            RunSeal(run).check()
    except (Damage, BadInput) as error:
        return [Problem(run.header.label, None, str(error))]
    return []


def ensure_sealed(run: StoredRun) -> RunSeal:
    """The seal of a run. If there is none, this draws a secret and writes one."""
    if not is_sealed(run):
        label = run.header.label
        if run.is_being_recorded():
            raise BadInput(f"{label} is being recorded. Seal it when it has ended.")
        if run.summary.ending == "damaged":
            raise Damage(f"{label} is damaged, so it cannot be sealed. See `stillframe verify`.")
        # Two at once would each draw a secret, and one would announce a root that is then lost.
        with FileLock(run.folder / "head"):
            if not is_sealed(run):
                _write_seal(run)
    return RunSeal(run)


@reduced_gc()
@deep_recursion()
def _write_seal(run: StoredRun) -> None:
    secret = secrets.token_bytes(32)
    seeds = RunSeeds(secret)
    hasher = ValueHasher(seeds.hash_passage)

    def hash_batch(batch: list[tuple[int, SealRecord]]) -> tuple[bytes, bytes]:
        """The batch's frame, and the hashes of its rows."""
        pairs = []
        for index, record in batch:
            hasher.begin_record()
            record_hash = hasher.hash_value(record.read_value(run), seeds.for_record(index))
            pairs.append((record, record_hash))
        row_hashes = [row_hash(record.skeleton, record_hash) for record, record_hash in pairs]
        return _compressed_frame(pairs), b"".join(row_hashes)

    # The header comes first in the file but needs the run's hash, so the batches wait on disk.
    with tempfile.TemporaryFile(dir=run.folder) as batches:
        run_hasher = RunHasher()
        for frame, row_hashes in parallel_map(hash_batch, _numbered_batches(build_records(run))):
            batches.write(frame)
            run_hasher.add(row_hashes)
        outcome = SealedOutcome.from_summary(run.summary)
        header = _SealHeader(run.header.id, secret, run_hasher.digest(), outcome)
        batches.seek(0)
        content = chain(
            [format_line("seal"), _compressed_frame(header)],
            iter(partial(batches.read, 1 << 20), b""),
        )
        temporary = run.folder / "seal.partial"
        temporary.unlink(missing_ok=True)  # Left by a process that was killed while it sealed.
        write_atomically(run.folder / "seal", content, temporary=temporary)
    sync_path(run.folder)


def _numbered_batches(records: Iterable[SealRecord]) -> Iterator[list[tuple[int, SealRecord]]]:
    first_index = 0
    for batch in batch_records(records):
        yield list(enumerate(batch, first_index))
        first_index += len(batch)


def _compressed_frame(value: Any) -> bytes:
    return encode_frame(zstandard.compress(msgspec.msgpack.encode(value), 6))
