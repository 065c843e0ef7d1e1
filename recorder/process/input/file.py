"""A regular file on stdin. The agent gets it as it is, and the part that it read is logged."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.process.input.transcript import PIECE_SIZE, Transcript
from stillframe._core.recorder.process.input.worker import is_readable

_IN_ACCESS = 1


@contextmanager
def record_file(source: int, log: EntryLog) -> Iterator[int]:
    start = os.lseek(source, 0, os.SEEK_CUR)
    with _watch_reads(source) as was_read:
        yield source
        end = os.lseek(source, 0, os.SEEK_CUR)
        if end <= start and was_read():  # It went back, or it opened /dev/stdin anew.
            start, end = 0, os.fstat(source).st_size
    transcript = Transcript(log)
    for offset in range(start, end, PIECE_SIZE):
        transcript.add(os.pread(source, min(PIECE_SIZE, end - offset), offset))
        if transcript.is_full:
            return
    transcript.flush(ends=True)


@contextmanager
def _watch_reads(source: int) -> Iterator[Callable[[], bool]]:
    """Yield a function that says whether the file has been read. Only Linux can tell."""
    watcher = -1
    if sys.platform in ("linux", "android"):
        libc = ctypes.CDLL(None)
        watcher = libc.inotify_init1(os.O_CLOEXEC)
        libc.inotify_add_watch(watcher, b"/proc/self/fd/%d" % source, _IN_ACCESS)
    try:
        yield lambda: watcher >= 0 and is_readable(watcher)
    finally:
        with suppress(OSError):
            os.close(watcher)
