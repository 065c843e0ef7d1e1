"""The packing that follows a recording by itself, whose cost is that of the new runs alone.

`pack` does better, since it reads the whole store and sorts its bodies by their likeness.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.store.blobs import (
    MAX_BLOCK_SIZE,
    BlobStore,
    add_to_block_index,
    write_blocks,
)
from stillframe._core.evidence.store.files import FileLock, sync_path, write_atomically
from stillframe._core.evidence.store.layout import StoreLayout
from stillframe._core.evidence.store.pack import UNSORTED_MARKER, pack_journal
from stillframe._core.evidence.store.reader import StoredRun

_DUE_SIZE = 2 << 20
_MIN_FILE_SIZE = 4096
_LEVEL = 3
_RUNS_TO_LOOK_AT = 100
_BLOBS_PER_BATCH = 20_000


def is_pack_due(layout: StoreLayout) -> bool:
    """Estimate the loose data from the newest runs and the loose blobs, stopping early."""
    loose_size = 0
    with suppress(OSError, StillframeError):  # This is only advice, so it must not fail a command.
        for run in islice(layout.open_runs(newest_first=True), _RUNS_TO_LOOK_AT):
            if run.head.is_finished and not run.is_packed():
                loose_size += run.journal_path.stat().st_size
        for _, path in layout.blobs.list_loose():
            loose_size += max(path.stat().st_size, _MIN_FILE_SIZE)
            if loose_size > _DUE_SIZE:
                break
    return loose_size > _DUE_SIZE


def pack_if_due(layout: StoreLayout) -> None:
    """Whatever keeps it from packing, such as a running `pack`, leaves that to the next command."""
    if not is_pack_due(layout):
        return
    try:
        with FileLock(layout.blocks, wait=False):
            for runs, addresses in _batch_new_runs(layout):
                _move_to_blocks(layout, addresses)
                for run in runs:
                    with suppress(StillframeError, FileNotFoundError):  # `verify` reports damage.
                        pack_journal(layout, run)
    except (OSError, StillframeError):
        logger.debug("The store was not packed", exc_info=True)


def _batch_new_runs(layout: StoreLayout) -> Iterator[tuple[Sequence[StoredRun], list[bytes]]]:
    """The runs that are finished and not packed, with their blobs in the order of their use.

    Screenshots come last: among the text they would only fill its blocks, and its window.
    """
    runs: list[StoredRun] = []
    is_file: dict[bytes, bool] = {}
    for run in layout.open_runs():
        if run.head.is_finished and not run.is_packed():
            runs.append(run)
            is_file.update((use.address, use.is_file) for use in run.blob_uses())
        if len(is_file) > _BLOBS_PER_BATCH:
            yield runs, sorted(is_file, key=is_file.__getitem__)
            runs, is_file = [], {}
    yield runs, sorted(is_file, key=is_file.__getitem__)


def _move_to_blocks(layout: StoreLayout, addresses: list[bytes]) -> None:
    blobs = layout.blobs
    loose = [address for address in addresses if blobs.loose_path(address).exists()]
    in_blocks = set(filter(blobs.has_packed, loose))
    bodies = _read_loose(blobs, [address for address in loose if address not in in_blocks])
    blocks = write_blocks(layout.blocks, bodies, _LEVEL)
    if rows := sorted((address, name) for name, moved in blocks for address in moved):
        add_to_block_index(layout.blocks, rows)
        write_atomically(layout.blocks / UNSORTED_MARKER, b"", durable=False)
        sync_path(layout.blocks)
    for address in in_blocks.union(address for address, _ in rows):
        blobs.loose_path(address).unlink(missing_ok=True)


def _read_loose(blobs: BlobStore, addresses: list[bytes]) -> Iterator[tuple[bytes, int]]:
    """A damaged blob stays where it is."""
    for address in addresses:
        if body := blobs.try_read(address, None):
            yield body, MAX_BLOCK_SIZE
