"""Writing a run, so that whatever stops the writer, all that it was given can be read."""

import os
import threading
from collections import deque
from contextlib import ExitStack, closing, suppress
from hashlib import sha256
from pathlib import Path
from types import TracebackType
from typing import Self

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.entries import Entry, Exit
from stillframe._core.evidence.datamodel.steps import numbered
from stillframe._core.evidence.dialects import read_events
from stillframe._core.evidence.run import Header, Summary, summarise
from stillframe._core.evidence.store import blobs, files, frames
from stillframe._core.evidence.store.head import Head, write_head
from stillframe._core.evidence.store.reader import StoredRun

# Room set aside at the start, so that a run on a full disk can still say how it ended.
_RESERVE = 16384


class WriteFailed(StillframeError):
    def __init__(self, folder: Path, error: OSError) -> None:
        super().__init__(
            f"Cannot write to {folder}: {error.strerror}. What was stored until now is kept. "
            "Free some space, or choose another --store."
        )


class RunWriter:
    """Made by `Store.begin`. A `with` block that is left before `finish` aborts the run."""

    def __init__(self, draft: Path, folder: Path, store: blobs.Blobs, header: Header) -> None:
        self.header = header
        self._folder = folder
        self._blobs = store
        self._frames, self._last, self._size, self._time = 0, b"", 0, 0.0
        self._unsynced = deque([folder.parent])
        self._sync_error: OSError | None = None
        self._closed = threading.Event()
        with ExitStack() as held:
            draft.mkdir(0o700)
            held.enter_context(closing(files.Lock(draft)))
            self._journal = files.create(draft / "journal")
            held.callback(os.close, self._journal)
            self._write([(header, None)], files.signature("journal"))
            files.replace(draft / "reserve", bytes(_RESERVE), durable=False)
            write_head(draft, Head(header))
            draft.rename(folder)
            self._held = held.pop_all()
        self._syncer = threading.Thread(target=self._sync_each_second, daemon=True)
        self._syncer.start()

    def append(self, *entries: Entry) -> None:
        """Hand entries to the operating system, in one write."""
        try:
            if self._sync_error:
                raise self._sync_error
            if lock := self._lock_for(entries):
                with closing(lock):
                    self._write([self._without_body(entry) for entry in entries])
            else:
                self._write([(entry, None) for entry in entries])
        except OSError as error:
            raise WriteFailed(self._folder, error) from None
        self._time = entries[-1].time if entries else self._time

    def finish(self, end: Exit, summary: Summary | None = None) -> StoredRun:
        """End the run. Without a `summary`, it is read once to make one."""
        try:
            (self._folder / "reserve").unlink(missing_ok=True)
            with suppress(*[WriteFailed] if end.ending == "aborted" else []):
                self.append(end)
            self._sync()
            # Not `events()`, which reads the user's config: a mistake there must not cost a run.
            if not summary:
                events = numbered(read_events(self._read().read()))
                summary = summarise(events, end, is_live=self.header.origin == "live")
            write_head(self._folder, Head(self.header, summary, self._frames - 1, self._last))
            files.sync(self._folder)
        except OSError as error:
            raise WriteFailed(self._folder, error) from None
        finally:
            self._closed.set()
            self._syncer.join()
            self._held.close()
        return self._read()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if self._closed.is_set():
            return
        end = Exit(time=self._time, ending="aborted", error=str(error or ""))
        if isinstance(error, KeyboardInterrupt):
            end = replace(end, ending="interrupted")
        with suppress(WriteFailed):
            self.finish(end)

    def _read(self) -> StoredRun:
        return StoredRun(self._folder, self._blobs, self.header)

    def _lock_for(self, entries: tuple[Entry, ...]) -> files.Lock | None:
        """None if no body needs a blob, or if blobs are being swept: an agent must not wait."""
        for entry in entries:
            if len(entry.body) >= blobs.SMALLEST:
                with suppress(BlockingIOError):
                    return self._blobs.adding(wait=False)
                break
        return None

    def _without_body(self, entry: Entry) -> tuple[Entry, bytes | None]:
        if len(entry.body) < blobs.SMALLEST:
            return entry, None
        address = self._blobs.put(entry.body)
        path = self._blobs.path(address)
        self._unsynced += path, path.parent
        return replace(entry, body=b""), address

    def _write(
        self, contents: list[tuple[Entry | Header, bytes | None]], lead: bytes = b""
    ) -> None:
        pieces, last = [lead], self._last
        for number, (content, address) in enumerate(contents, self._frames):
            payload = frames.pack((number, last, content, address))
            pieces.append(frames.frame(payload))
            last = sha256(payload).digest()
        data = b"".join(pieces)
        try:
            files.write_all(self._journal, data)
        except OSError:
            os.ftruncate(self._journal, self._size)
            raise
        self._frames += len(contents)
        self._last = last
        self._size += len(data)

    def _sync_each_second(self) -> None:
        while not self._closed.wait(1):
            try:
                self._sync()
            except OSError as error:
                self._sync_error = error

    def _sync(self) -> None:
        paths = set()
        with suppress(IndexError):
            while True:
                paths.add(self._unsynced.popleft())
        for path in paths:
            with suppress(FileNotFoundError):  # `pack` has moved it into a block, and synced that.
                files.sync(path)
        os.fsync(self._journal)
