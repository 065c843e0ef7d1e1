"""The thread that feeds the agent, and the waits that end when the agent does."""

import fcntl
import os
import select
import signal
import struct
import termios
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

TICK_SECONDS = 0.02


class AgentEnded(Exception):
    """Raised in the thread by any wait, once the agent has ended."""


class Waiter:
    def __init__(self, stop_reader: int) -> None:
        self._stop_reader = stop_reader

    def sleep(self, seconds: float = TICK_SECONDS) -> None:
        self._select([], [], seconds)

    def until_readable(self, descriptor: int, timeout: float | None = None) -> bool:
        return self._select([descriptor], [], timeout)

    def until_writable(self, descriptor: int) -> None:
        self._select([], [descriptor], None)

    def _select(self, readers: list[int], writers: list[int], timeout: float | None) -> bool:
        readable, writable, _ = select.select([self._stop_reader, *readers], writers, [], timeout)
        if self._stop_reader in readable:
            raise AgentEnded
        return bool(readable or writable)


@contextmanager
def in_thread(work: Callable[[Waiter], None]) -> Iterator[None]:
    """Run `work` in another thread, for the length of the block at most."""
    stop_reader, stop_writer = os.pipe()

    def run() -> None:
        # If the job moves to the background during a read, the read fails and nothing is stopped.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN, signal.SIGTTOU])
        with suppress(AgentEnded):
            work(Waiter(stop_reader))

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        os.write(stop_writer, b"\0")
        thread.join()
        os.close(stop_reader)
        os.close(stop_writer)


def is_readable(descriptor: int) -> bool:
    return bool(select.select([descriptor], [], [], 0)[0])


def count_unread(descriptor: int) -> int:
    [count] = struct.unpack("i", fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)))
    return int(count)
