"""The seal of one run: the file `seal` in its folder, which is written once.

Its first frame has the run's secret, hash and outcome, and the hashes of its pictures. From version
2 on, the second has the parts of its events. Each later frame is a batch of records, each with its
hash.
"""

import secrets
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, count, groupby
from typing import Any, BinaryIO, Literal

import msgspec
import zstandard
from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.base.limits import deep_recursion
from stillframe._core.evidence.base.parallel import parallel_map, reduced_gc
from stillframe._core.evidence.seal import tree
from stillframe._core.evidence.seal.pictures import PictureSealer, RunPictures, SealedPicture
from stillframe._core.evidence.seal.record_reader import RecordReader
from stillframe._core.evidence.seal.records import SealRecord, batch_records, build_records
from stillframe._core.evidence.seal.roots import ENTRY_KIND, RunHasher, SealedOutcome, row_hash
from stillframe._core.evidence.seal.tree import RunSeeds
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
from stillframe._core.evidence.store.packed_events import EventPacker, PackedJson


class _SealHeader(Struct, frozen=True):
    id: str
    secret: bytes
    hash: bytes
    outcome: SealedOutcome
    tree: Literal[1, 2] = 1
    pictures: dict[bytes, SealedPicture] = {}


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
        self.pictures = RunPictures(header.secret, header.pictures)
        self.tree = header.tree
        """The version of the hash tree, which stays what it was when the root was announced."""

    def seeds(self) -> RunSeeds:
        return RunSeeds(self.secret, self.tree, self.pictures.split)

    def new_reader(self) -> RecordReader:
        with self._path.open("rb") as file:
            return RecordReader(self.run, self._read_parts(self._payloads(file)))

    def records(self) -> Iterator[tuple[SealRecord, bytes]]:
        """Each record and its hash. Raises Damage at the end if they are not what was sealed."""
        run_hasher = RunHasher()
        with self._path.open("rb") as file:
            payloads = self._payloads(file)
            self._read_parts(payloads)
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

    def _read_parts(self, payloads: Iterator[bytes | None]) -> list[PackedJson]:
        """Read the frames before the records."""
        next(payloads, None)
        if self.tree == 1:
            return []
        parts: list[PackedJson] = self._decode(next(payloads, None), list[PackedJson])
        return parts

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
            raise run.damage(None, "it cannot be sealed")
        # Two at once would each draw a secret, and one would announce a root that is then lost.
        with FileLock(run.folder / "head"):
            if not is_sealed(run):
                _write_seal(run)
    return RunSeal(run)


@reduced_gc()
@deep_recursion()
def _write_seal(run: StoredRun) -> None:
    secret = secrets.token_bytes(32)
    packer = EventPacker({use.address for use in run.blob_uses()})
    hasher = _RecordHasher(secret, RecordReader(run, packer.parts))
    # The header comes first in the file but needs the run's hash, so the batches wait on disk.
    with tempfile.TemporaryFile(dir=run.folder) as batches:
        run_hasher = RunHasher()
        for frame, row_hashes in hasher.hash_all(build_records(run, packer)):
            batches.write(frame)
            run_hasher.add(row_hashes)
        outcome = SealedOutcome.from_summary(run.summary)
        header = _SealHeader(
            run.header.id,
            secret,
            run_hasher.digest(),
            outcome,
            tree.VERSION,
            hasher.pictures.sealed,
        )
        batches.seek(0)
        content = chain(
            [format_line("seal"), _compressed_frame(header), _compressed_frame(packer.parts)],
            iter(partial(batches.read, 1 << 20), b""),
        )
        temporary = run.folder / "seal.partial"
        temporary.unlink(missing_ok=True)  # Left by a process that was killed while it sealed.
        write_atomically(run.folder / "seal", content, temporary=temporary)
    sync_path(run.folder)


_Job = tuple[int, SealRecord, bytes | None]
"""A record, with its index, and its hash if that is known."""


class _RecordHasher:
    """Hashes the records of one run on all cores.

    A worker has only what this process knew when it began. So a record with links, which repeats
    other records, is hashed here, and the workers for the entries begin after the events.
    """

    def __init__(self, secret: bytes, reader: RecordReader) -> None:
        self.pictures = PictureSealer(secret)
        self._seeds = RunSeeds(secret, tree.VERSION, self.pictures.split)
        self._reader = reader
        self._values = self._seeds.new_hasher()
        self._indexes = count()

    def hash_all(self, records: Iterable[SealRecord]) -> Iterator[tuple[bytes, bytes]]:
        """For each batch, its frame and the hashes of its rows."""
        for _, section in groupby(records, lambda record: record.skeleton.kind == ENTRY_KIND):
            batches = map(self._prepare, batch_records(section))
            for frame, row_hashes, pictures in parallel_map(self._hash_batch, batches):
                self.pictures.sealed |= pictures
                yield frame, row_hashes

    def _prepare(self, batch: list[SealRecord]) -> list[_Job]:
        return [
            (index, record, self._hash(index, record) if record.links else None)
            for record, index in zip(batch, self._indexes, strict=False)
        ]

    def _hash_batch(self, jobs: list[_Job]) -> tuple[bytes, bytes, dict[bytes, SealedPicture]]:
        pairs = [(record, known or self._hash(index, record)) for index, record, known in jobs]
        row_hashes = [row_hash(record.skeleton, record_hash) for record, record_hash in pairs]
        return _compressed_frame(pairs), b"".join(row_hashes), self.pictures.take_new()

    def _hash(self, index: int, record: SealRecord) -> bytes:
        self._values.begin_record()
        return self._values.hash_value(self._reader.read(record), self._seeds.for_record(index))


def _compressed_frame(value: Any) -> bytes:
    return encode_frame(zstandard.compress(msgspec.msgpack.encode(value), 6))
