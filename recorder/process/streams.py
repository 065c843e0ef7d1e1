"""The agent's stdout and stderr: logged, and copied to our own as they come."""

import os
import select
import termios
import threading
import tty
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Literal, NamedTuple, Self

from stillframe._core.evidence.datamodel.entries import Output
from stillframe._core.recorder.log import EntryLog

_STDOUT, _STDERR = 1, 2
_STREAM_NAMES: dict[int, Literal["stdout", "stderr"]] = {_STDOUT: "stdout", _STDERR: "stderr"}
_MAX_BUFFERED_READS = 32  # A pseudo-terminal gives 4 KB at a time, and holds less than this many.


class OutputPosition(NamedTuple):
    """How far the agent has got in printing, on both streams together."""

    lines: int = 0
    prompt_end: str = "\n"
    """The last two bytes of an unfinished line, as Latin-1, or a newline if there is none."""
    time: float = 0.0
    """When it last printed, on the monotonic clock."""


class OutputTee:
    """`stdout` and `stderr` are the file descriptors to start the agent with.

    Those in `terminals` are terminals of the given size, whatever our own are.
    """

    def __init__(self, log: EntryLog, terminals: Mapping[int, tuple[int, int]] = {}) -> None:
        self.position = OutputPosition()
        self._log = log
        self._line_ends = {_STDOUT: b"", _STDERR: b""}
        self._observer: Callable[[bytes], None] | None = None
        self._observer_lock = threading.Lock()
        self._copy_lock = threading.Lock()
        stdout_source, self.stdout = _open_channel_like(_STDOUT, terminals.get(_STDOUT))
        stderr_source, self.stderr = _open_channel_like(_STDERR, terminals.get(_STDERR))
        self._target_by_source = {stdout_source: _STDOUT, stderr_source: _STDERR}
        self._ended_sources: set[int] = set()
        self._stop_reader, self._stop_writer = os.pipe()
        self._thread = threading.Thread(target=self._copy_until_stopped, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        # The end of the streams cannot be awaited: a daemon that the agent left may hold them.
        for descriptor in self.stdout, self.stderr, self._stop_writer:
            os.close(descriptor)
        self._thread.join()
        for descriptor in self._stop_reader, *self._target_by_source:
            os.close(descriptor)

    @contextmanager
    def observed_by(self, observer: Callable[[bytes], None]) -> Iterator[None]:
        """During the block, `observer` gets each piece of output before it is shown."""
        self._observer = observer
        try:
            yield
        finally:
            with self._observer_lock:
                self._observer = None

    def catch_up(self) -> OutputPosition:
        """Copy all that the agent has printed so far, so that none of it is seen later."""
        with self._copy_lock:
            for _ in range(_MAX_BUFFERED_READS):
                if not self._copy_what_is_ready():
                    break
            return self.position

    def _copy_until_stopped(self) -> None:
        while True:
            ready, _, _ = select.select([*self._target_by_source, self._stop_reader], [], [])
            if ready == [self._stop_reader]:
                return
            with self._copy_lock:
                self._copy_what_is_ready()
                while self._ended_sources:
                    # If it is our own reader that has gone, the agent now finds that out too.
                    source = self._ended_sources.pop()
                    del self._target_by_source[source]
                    os.close(source)

    def _copy_what_is_ready(self) -> bool:
        targets = self._target_by_source
        ready, _, _ = select.select(targets.keys() - self._ended_sources, [], [], 0)
        # Which stream was written first is not known. One in mid-line most likely went on with it.
        for source in sorted(ready, key=lambda s: (not self._line_ends[targets[s]], targets[s])):
            if not self._copy_once(source, targets[source]):
                self._ended_sources.add(source)
        return bool(ready)

    def _copy_once(self, source: int, target: int) -> bool:
        """Log and copy one read. Returns False when either end is closed."""
        try:
            data = os.read(source, 1 << 16)
            if data:
                self._log.add([Output(stream=_STREAM_NAMES[target], body=data)])
                self._advance(target, data)
                with self._observer_lock:
                    if self._observer:
                        self._observer(data)
            _write_all(target, data)
        except OSError:
            return False
        return bool(data)

    def _advance(self, target: int, data: bytes) -> None:
        # Each stream has its own last line, because the order between the two is not kept.
        self._line_ends[target] = (self._line_ends[target] + data[-2:])[-2:].rpartition(b"\n")[2]
        prompt_end = self._line_ends[_STDOUT] or self._line_ends[_STDERR] or b"\n"
        lines = self.position.lines + data.count(b"\n")
        self.position = OutputPosition(lines, prompt_end.decode("latin-1"), monotonic())


def _open_channel_like(descriptor: int, size: tuple[int, int] | None) -> tuple[int, int]:
    """The read and write ends of a pseudo-terminal if `descriptor` is a terminal, else of a pipe.

    The agent then buffers and colours its output as it would without us. With a `size`, it is a
    terminal in any case.
    """
    if size is None and not os.isatty(descriptor):
        return os.pipe()
    reader, writer = os.openpty()
    tty.setraw(writer)
    with suppress(OSError, termios.error):
        termios.tcsetwinsize(writer, size or termios.tcgetwinsize(descriptor))
    return reader, writer


def _write_all(descriptor: int, data: bytes) -> None:
    """Write everything, even to a descriptor that is non-blocking."""
    while data:
        select.select([], [descriptor], [])
        with suppress(BlockingIOError):
            written = os.write(descriptor, data)
            data = data[written:]
