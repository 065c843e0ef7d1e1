"""Packing a store, and freeing what its removed runs held."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput, Damage, StillframeError
from stillframe._core.evidence.store import files, frames, segments
from stillframe._core.evidence.store.progress import Progress, quietly
from stillframe._core.evidence.store.reader import StoredRun
from stillframe._core.evidence.store.repacking import Repacking
from stillframe._core.evidence.store.writer import WriteFailed

if TYPE_CHECKING:
    from stillframe._core.evidence.store.catalog import Store


class Packed(Struct, frozen=True):
    before: int
    """The bytes in the store's files."""
    after: int
    damaged: list[str]
    """The files that were left as they are, because runs use them and they cannot be read."""


def pack(store: "Store", progress: Progress) -> Packed:
    if not (store.path / "runs").is_dir():
        raise BadInput(f"There is no store at {store.path}. Name one with --store.")
    with _repacking(store, wait=True) as repacking:
        before = size_of(store.path)
        _sweep(store, repacking, progress)
        repacking.rewrite(progress, with_loose=True)
        broken = [run.folder / "journal" for run in store.runs() if not _pack_journal(store, run)]
        _tidy(store)
        return Packed(before, size_of(store.path), sorted(map(str, [*repacking.damaged, *broken])))


def free(store: "Store") -> str | None:
    """Delete the bodies that no run uses. If some have to stay for now, say why."""
    try:
        with _repacking(store, wait=False) as repacking:
            _sweep(store, repacking, quietly)
            if store.blobs.block_names():
                repacking.rewrite(quietly, with_loose=False)
    except StillframeError as error:
        return str(error)
    if repacking.damaged:
        return (
            f"{min(repacking.damaged)} is damaged, and other runs use it. See `stillframe verify`."
        )
    return None


def size_of(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total


@contextmanager
def _repacking(store: "Store", *, wait: bool) -> Iterator[Repacking]:
    try:
        store.create()
        with closing(files.Lock(store.blocks, wait=wait)):
            yield Repacking(store.blobs)
    except BlockingIOError:
        raise BadInput("Another command is at work on the store. Wait for it to end.") from None
    except OSError as error:
        raise WriteFailed(store.path, error) from None


def _sweep(store: "Store", repacking: Repacking, progress: Progress) -> None:
    """Mark the bodies in use, and delete the other loose ones and what dead writers left."""
    done = set()
    for run in progress(store.runs(), "Reading", len(store)):
        _mark(run, repacking)
        if run.head.last:
            done.add(run.folder.name)
    # What came meanwhile is marked with writers kept out. Recorders do not wait: they keep bodies
    # in their journals for the moment. Whoever names a body later stores a loose copy first.
    with store.blobs.alone():
        drafts = store.settle()
        for run in store.runs(but=done):
            _mark(run, repacking)
        for address, path in store.blobs.listing():
            if not repacking.is_used(address):
                path.unlink()
    for path in drafts:
        _delete(path, unless_locked=[path])
    for path in store.blocks.glob("*.partial"):
        path.unlink()


def _delete(path: Path, unless_locked: list[Path]) -> None:
    with suppress(BlockingIOError, FileNotFoundError), ExitStack() as held:
        for each in unless_locked:
            held.enter_context(closing(files.Lock(each, wait=False)))
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _mark(run: StoredRun, repacking: Repacking) -> None:
    try:
        repacking.mark(run.addresses())
    except BadInput:
        if run.folder.exists():
            raise


def _pack_journal(store: "Store", run: StoredRun) -> bool:
    """Rewrite a finished run's journal as segments. False if it is damaged."""
    path = run.folder / "journal"
    try:
        if run.head.last and not run.is_packed():
            with path.open("rb") as file:
                files.replace(
                    path, _packed(file, path, run), via=store.drafts / secrets.token_hex(6)
                )
    except (Damage, ValueError):
        return False
    except FileNotFoundError:
        return not run.folder.exists()
    return True


def _packed(file: BinaryIO, path: Path, run: StoredRun) -> Iterator[bytes]:
    files.after_signature(file.readline(64), "journal", path)
    last = b""

    def payloads() -> Iterator[bytes]:
        nonlocal last
        for _, payload in frames.read_frames(file):
            if payload is None:
                raise ValueError
            yield (last := payload)

    rest = payloads()
    [header] = islice(rest, 1)
    yield files.signature("journal")
    yield from map(frames.frame, chain([header], segments.gathered(rest, sha256(header).digest())))
    if sha256(last).digest() != run.head.last:
        raise ValueError


def _tidy(store: "Store") -> None:
    """Delete what killed writers left, and the empty folders of blobs, which take a megabyte."""
    for path in store.path.glob("series/*.partial"):
        _delete(path, unless_locked=[path.parent])
    for name in store.folders():
        folder = store.path / "runs" / name
        with suppress(FileNotFoundError):
            for path in folder.iterdir():
                is_left = path.suffix == ".partial" or path.name == "reserve"
                if is_left and not files.is_locked(folder):
                    _delete(path, unless_locked=[folder / "head"])  # As sealing does.
    with suppress(BlockingIOError), store.blobs.alone():
        for folder in store.blobs.folder.iterdir():
            with suppress(OSError):
                folder.rmdir()
