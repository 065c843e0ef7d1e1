"""A pipe or a socket on stdin. Only what the agent reads is taken out of it.

The agent's own pipe gets a copy of the next bytes. It holds one page, so it becomes writable just
when the agent has read them all. They are then taken from the source, and logged.
"""

import ctypes
import fcntl
import io
import os
import socket
import stat
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.process.input.transcript import Transcript
from stillframe._core.recorder.process.input.worker import (
    Waiter,
    count_unread,
    in_thread,
    is_readable,
)
from stillframe._core.recorder.process.streams import OutputTee

CAN_RECORD_PIPES = hasattr(fcntl, "F_SETPIPE_SZ")
"""Only Linux can copy from a pipe without emptying it."""

_SPLICE_F_NONBLOCK = 2
_SMALLEST_PIPE = 4096


class AgentPipe:
    """A pipe to the agent, in which it can be seen how much has been read."""

    def __init__(self) -> None:
        self.reader, writer = os.pipe()
        self._writer = io.FileIO(writer, "w")
        self.capacity = _SMALLEST_PIPE
        if CAN_RECORD_PIPES:
            self.capacity = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1)

    def give(self, data: bytes, waiter: Waiter) -> None:
        """Write, and wait until the agent has read it."""
        for offset in range(0, len(data), self.capacity):
            self._writer.write(data[offset : offset + self.capacity])
            waiter.until_writable(self._writer.fileno())
            while count_unread(self.reader):  # The pipe holds more: the agent may have enlarged it.
                waiter.sleep(0.002)

    def end(self) -> None:
        self._writer.close()

    def close(self) -> None:
        self.end()
        os.close(self.reader)


@contextmanager
def record_pipe(source: int, log: EntryLog, output: OutputTee) -> Iterator[int]:
    transcript = Transcript(log)

    def copy(waiter: Waiter) -> None:
        while True:
            has_paused = not is_readable(source)
            if has_paused:
                transcript.flush_lines()
                waiter.until_readable(source)
            position = output.position if has_paused else None
            data = peeker.peek(pipe.capacity)
            if data == b"":
                transcript.flush(ends=True)
                pipe.end()
                return
            if data:
                try:
                    pipe.give(data, waiter)
                finally:
                    read = data[: len(data) - count_unread(pipe.reader)]
                    transcript.add(read, position)
                    peeker.discard(len(read))

    with closing(AgentPipe()) as pipe, closing(_Peeker(source)) as peeker, in_thread(copy):
        yield pipe.reader
    transcript.flush()


class _Peeker:
    def __init__(self, source: int) -> None:
        self._source = source
        self._cleanup = ExitStack()
        self._socket = None
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._copy_reader, self._copy_writer = os.pipe()
        self._cleanup.callback(os.close, self._copy_reader)
        self._cleanup.callback(os.close, self._copy_writer)
        if stat.S_ISSOCK(os.fstat(source).st_mode):
            self._socket = self._cleanup.enter_context(socket.socket(fileno=os.dup(source)))

    def peek(self, size: int) -> bytes | None:
        """The next bytes, which are empty at the end. None if another reader has taken them."""
        try:
            if self._socket:
                return self._socket.recv(size, socket.MSG_PEEK | socket.MSG_DONTWAIT)
            copied = self._libc.tee(
                self._source, self._copy_writer, ctypes.c_size_t(size), _SPLICE_F_NONBLOCK
            )
            if copied < 0:
                raise OSError(ctypes.get_errno(), "tee")
            return os.read(self._copy_reader, copied)
        except (BlockingIOError, InterruptedError):
            return None
        except OSError:
            return b""

    def discard(self, size: int) -> None:
        """Take bytes out of the source. This never blocks, even if another reader was first."""
        with suppress(OSError):
            if size and self._socket:
                self._socket.recv(size, socket.MSG_DONTWAIT)
            elif size:
                moved = os.splice(self._source, self._copy_writer, size, flags=_SPLICE_F_NONBLOCK)
                os.read(self._copy_reader, moved)

    def close(self) -> None:
        self._cleanup.close()
