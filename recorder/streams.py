"""The agent's stdout and stderr: logged, and passed on as they come."""

import os
import select
import termios
import threading
import tty
from contextlib import suppress
from typing import Literal, Self

from stillframe._core.evidence.datamodel.entries import Output
from stillframe._core.recorder.log import Log

_NAMES: dict[int, Literal["stdout", "stderr"]] = {1: "stdout", 2: "stderr"}


def _like(descriptor: int) -> tuple[int, int]:
    """A terminal for a terminal and a pipe for all else, so that the agent buffers as it would."""
    if not os.isatty(descriptor):
        return os.pipe()
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    with suppress(OSError, termios.error):
        termios.tcsetwinsize(theirs, termios.tcgetwinsize(descriptor))
    return ours, theirs


def _write(descriptor: int, data: bytes) -> None:
    while data:
        select.select([], [descriptor], [])
        with suppress(BlockingIOError):
            data = data[os.write(descriptor, data) :]


class Streams:
    def __init__(self, log: Log) -> None:
        self._log = log
        (out, self.stdout), (err, self.stderr) = _like(1), _like(2)
        self._sources = {out: 1, err: 2}
        self._stopped, self._stop = os.pipe()
        self._thread = threading.Thread(target=self._copy, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        # The end of the streams cannot be awaited: a daemon that the agent left may hold them.
        for descriptor in self.stdout, self.stderr, self._stop:
            os.close(descriptor)
        self._thread.join()
        for descriptor in self._stopped, *self._sources:
            os.close(descriptor)

    def _copy(self) -> None:
        while True:
            ready, _, _ = select.select([*self._sources, self._stopped], [], [])
            if ready == [self._stopped]:
                return
            for source in filter(self._sources.__contains__, ready):
                if not self._pass_on(source, self._sources[source]):
                    # If it is our own reader that has gone, the agent now finds that out too.
                    del self._sources[source]
                    os.close(source)

    def _pass_on(self, source: int, target: int) -> bool:
        try:
            data = os.read(source, 1 << 16)
            if data:
                self._log.add([Output(stream=_NAMES[target], body=data)])
            _write(target, data)
        except OSError:
            return False
        return bool(data)
