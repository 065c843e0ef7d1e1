"""Writing runs: `RunWriter` as a run happens, and `RunBatch` for runs that are already complete.

docs/store-format.md gives the order of writes that makes each of them crash-safe.
"""

import os
import shutil
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack, nullcontext, suppress
from itertools import islice
from pathlib import Path
from types import TracebackType
from typing import NamedTuple, Self

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.entries import Entry, Exit, Stated
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.run import Header, Summary, summarise
from stillframe._core.evidence.store.blobs import MIN_BLOB_SIZE, BlobStore
from stillframe._core.evidence.store.bodies import BodyWriter
from stillframe._core.evidence.store.files import (
    FileLock,
    create_private_file,
    sync_path,
    write_all,
    write_atomically,
)
from stillframe._core.evidence.store.journal import Head, JournalWriter, encode_head, write_head
from stillframe._core.evidence.store.reader import StoredRun

COMMITTED_SUFFIX = ".ready"
"""Marks a folder of drafts whose runs must all be moved into the store, by whoever finds it."""

EventReading = Callable[[StoredRun], Iterable[Event]]
"""Gives a run's built-in events, and may do more with them on the way."""

# Room set aside at the start, so that a run on a full disk can still say how it ended.
_RESERVE_SIZE = 16384
# A file for each of many small events would cost more than they share.
_MIN_STATED_BLOB_SIZE = 1 << 18
# Beyond this many files, one sync of everything is quicker than one of each.
_MAX_FILE_SYNCS = 200


class WriteFailed(StillframeError):
    """The disk refused a write to the store."""

    def __init__(self, folder: Path, error: OSError) -> None:
        super().__init__(
            f"Cannot write to {folder}: {error.strerror}. What was stored until now is kept. "
            "Free some space, or choose another --store."
        )


class RunWriter:
    """Writes a run as it happens. Whatever stops the writer, all that was appended can be read.

    `Store.begin` makes one. Leaving its `with` block before `finish` aborts the run.
    """

    def __init__(self, draft: Path, folder: Path, blobs: BlobStore, header: Header) -> None:
        self.header = header
        self._folder = folder
        self._blobs = blobs
        self._bodies = BodyWriter(self._put_blob)
        self._journal_size = 0
        self._last_time = 0.0
        self._unsynced = deque([folder.parent])
        self._sync_error: OSError | None = None
        self._closed = threading.Event()
        with ExitStack() as resources:
            draft.mkdir(0o700)
            resources.enter_context(FileLock(draft))
            self._descriptor = create_private_file(draft / "journal")
            resources.callback(os.close, self._descriptor)
            self._journal = JournalWriter(self._write_or_roll_back, header)
            write_atomically(draft / "reserve", bytes(_RESERVE_SIZE), durable=False)
            write_head(draft, Head(header))
            draft.rename(folder)
            self._resources = resources.pop_all()
        self._sync_thread = threading.Thread(target=self._sync_each_second, daemon=True)
        self._sync_thread.start()

    def append(self, *entries: Entry) -> None:
        """Hand entries to the operating system, in one write."""
        try:
            if self._sync_error:
                raise self._sync_error
            if lock := self._try_lock_blobs(entries):
                with lock:
                    self._journal.append(*map(self._bodies.store, entries))
            else:
                self._journal.append(*[(entry, None) for entry in entries])
        except OSError as error:
            # It may know of blobs that no frame names, and `pack` deletes those.
            self._bodies = BodyWriter(self._put_blob)
            raise WriteFailed(self._folder, error) from None
        if entries:
            self._last_time = entries[-1].time

    def summarise(self, end: Exit, read: EventReading = StoredRun.built_in_events) -> Summary:
        """The summary that the run has if it ends now, in this way."""
        # The summary is sealed, so no config file or plug-in may have a say in it.
        events = read(self._open_run())
        return summarise(events, end, is_live=self.header.origin == "live")

    def finish(
        self,
        end: Exit,
        summary: Summary | None = None,
        read: EventReading = StoredRun.built_in_events,
    ) -> StoredRun:
        """End the run. Without a `summary`, the run is read once to make one."""
        self._bodies = BodyWriter(self._put_blob)  # This frees the last prompt.
        try:
            (self._folder / "reserve").unlink(missing_ok=True)
            # A full disk may be why the run was aborted, and its head must be written even so.
            with suppress(WriteFailed) if end.ending == "aborted" else nullcontext():
                self.append(end)
            self._sync()
            if summary is None:
                summary = self.summarise(end, read)
            write_head(self._folder, self._journal.final_head(summary))
            sync_path(self._folder)
        except OSError as error:
            raise WriteFailed(self._folder, error) from None
        finally:
            self._closed.set()
            self._sync_thread.join()
            self._resources.close()
        return self._open_run()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if self._closed.is_set():
            return
        end = Exit(time=self._last_time, ending="aborted", error=str(error or ""))
        if isinstance(error, KeyboardInterrupt):
            end = replace(end, ending="interrupted")
        with suppress(WriteFailed):
            self.finish(end)

    def _open_run(self) -> StoredRun:
        return StoredRun(self._folder, self._blobs, self.header)

    def _try_lock_blobs(self, entries: tuple[Entry, ...]) -> FileLock | None:
        """None if no body needs a blob, or if `pack` has the lock: an agent must not wait."""
        if any(len(entry.body) >= MIN_BLOB_SIZE for entry in entries):
            with suppress(BlockingIOError):
                return self._blobs.lock_shared(wait=False)
        return None

    def _put_blob(self, data: bytes) -> bytes:
        address = self._blobs.put(data)
        path = self._blobs.loose_path(address)
        self._unsynced.extend((path, path.parent))
        return address

    def _write_or_roll_back(self, data: bytes) -> None:
        try:
            write_all(self._descriptor, data)
        except OSError:
            os.ftruncate(self._descriptor, self._journal_size)
            raise
        self._journal_size += len(data)

    def _sync_each_second(self) -> None:
        while not self._closed.wait(1):
            try:
                self._sync()
            except OSError as error:
                self._sync_error = error

    def _sync(self) -> None:
        paths = set()
        with suppress(IndexError):  # Two threads drain the queue, so its length is no guide.
            while True:
                paths.add(self._unsynced.popleft())
        for path in paths:
            with suppress(FileNotFoundError):  # `pack` has moved it into a block, and synced that.
                sync_path(path)
        os.fsync(self._descriptor)


class CompleteRun(NamedTuple):
    """A run that has already ended, such as an imported one, ready to be stored."""

    header: Header
    entries: Iterable[Entry]
    summary: Summary


class RunBatch:
    """Runs that are written to a draft folder, and then enter the store together or not at all.

    Their blobs wait in the draft too: once in the store, a recorder might come to rely on them.
    """

    def __init__(self, folder: Path) -> None:
        self.runs_folder = folder / "runs"
        self._folder = folder
        self._blobs = BlobStore(folder)
        for path in folder, self.runs_folder, self._blobs.folder:
            path.mkdir(0o700)
        self._lock = FileLock(folder)

    def close(self) -> None:
        """Delete whatever was not committed."""
        shutil.rmtree(self._folder, ignore_errors=True)
        self._lock.close()

    def write(self, folder_name: str, run: CompleteRun) -> None:
        folder = self.runs_folder / folder_name
        folder.mkdir(0o700)
        with os.fdopen(create_private_file(folder / "journal"), "wb", buffering=1 << 17) as file:
            journal = JournalWriter(file.write, run.header)
            bodies = BodyWriter(self._blobs.put)
            for entry in run.entries:
                stays_whole = type(entry) is Stated and len(entry.body) < _MIN_STATED_BLOB_SIZE
                journal.append((entry, None) if stays_whole else bodies.store(entry))
        with os.fdopen(create_private_file(folder / "head"), "wb") as file:
            file.write(encode_head(journal.final_head(run.summary)))

    def sync(self) -> None:
        paths = list(islice(self._folder.rglob("*"), _MAX_FILE_SYNCS))
        if len(paths) == _MAX_FILE_SYNCS:
            os.sync()
        else:
            for path in paths:
                sync_path(path)

    def move_blobs(self, target: BlobStore) -> None:
        folders = set()
        for address, path in self._blobs.list_loose():
            destination = target.loose_path(address)
            if destination.parent not in folders:
                destination.parent.mkdir(0o700, exist_ok=True)
                folders.add(destination.parent)
            path.replace(destination)
        if folders:
            for folder in *folders, target.folder:
                sync_path(folder)

    def commit(self, runs_folder: Path) -> None:
        """Move the runs in. If this process dies after the first rename, the next finishes."""
        names = os.listdir(self.runs_folder)  # noqa: PTH208
        committed = self.runs_folder.rename(self._folder.with_suffix(COMMITTED_SUFFIX))
        try:
            finish_commit(committed, runs_folder)
        except OSError:
            for name in names:
                if not (committed / name).exists():
                    (runs_folder / name).rename(committed / name)
            committed.rename(self.runs_folder)
            raise


def finish_commit(committed: Path, runs_folder: Path) -> None:
    """Move the runs of a committed batch into the store."""
    for name in sorted(os.listdir(committed)):  # noqa: PTH208
        (committed / name).rename(runs_folder / name)
    sync_path(runs_folder)
    committed.rmdir()
