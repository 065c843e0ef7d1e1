"""The session's end of the hooks for randomness. Draws are kept in memory only.

The hooks write to `draws`, a named pipe in the session's folder, so no draw reaches a disk. Each
line has a draw's kind, site, source and value, between tabs.

A line of the kind `process` announces a hook, and one of the kind `folder` names a folder that
can differ from run to run. `sequence` names the main program or task that draws at a site from now
on, if it is the agent's own code, and `concurrent` says that there are threads or tasks.
renderings.py has the other kinds.
"""

import os
import select
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_BATCH_MILLISECONDS = 2


class Draw(NamedTuple):
    kind: str
    site: str
    """The function that drew it."""
    ordinal: int
    """How many of this kind were drawn there before."""
    source: str
    """For a number, its range or meaning: `randint(1,6)`, `port`."""
    value: str


class DrawFeed:
    def __init__(self, folder: Path) -> None:
        self.is_hooked = False
        """Whether any process has announced itself."""
        self.folders = {"session": str(folder)}
        """By role, such as `tmp`."""
        self.is_concurrent = False
        self.sequence_by_site: dict[str, str] = {}
        """Empty for a site whose draws a race or a library may reorder."""
        self._draws: list[Draw] = []
        self._counts: Counter[tuple[str, str]] = Counter()
        self._open_words: dict[str, Draw] = {}
        """By thread, the word to which more letters may come."""
        self._unfinished_line = b""
        self._lock = threading.Lock()
        os.mkfifo(folder / "draws", 0o600)
        self._pipe = os.open(folder / "draws", os.O_RDWR | os.O_NONBLOCK)
        self._stop_reader, self._stop_writer = os.pipe()
        self._thread = threading.Thread(target=self._keep_draining, daemon=True)
        self._thread.start()

    def close(self) -> None:
        os.write(self._stop_writer, b"\n")  # Closing it is not enough if a block has forked.
        self._thread.join()
        self._drain()
        for descriptor in self._pipe, self._stop_reader, self._stop_writer:
            os.close(descriptor)

    def read(self, start: int) -> list[Draw]:
        """The draws from this position on. They include all that a request so far can hold.

        A word that is still growing is given as far as it goes, and again when it is longer.
        """
        with self._lock:
            if self._thread.is_alive():  # A miss may be explained after the feed is closed.
                self._drain()
            self._draws += (word for word in self._open_words.values() if word.kind == "word")
            for thread, word in self._open_words.items():
                self._open_words[thread] = word._replace(kind="given")
            return self._draws[start:]

    def count_ordered(self) -> dict[str, dict[str, int]]:
        """By site and kind, how many draws were made in an order that is the code's own."""
        self.read(len(self._draws))
        counts: dict[str, dict[str, int]] = {}
        with self._lock:
            for (kind, site), count in self._counts.items():
                if self.sequence_by_site.get(site):
                    counts.setdefault(site, {})[kind] = count
        return counts

    def _keep_draining(self) -> None:
        """A hook waits while the pipe is full."""
        either, stop = select.poll(), select.poll()
        either.register(self._pipe, select.POLLIN)
        for poll in either, stop:
            poll.register(self._stop_reader, select.POLLIN)
        while either.poll() and not stop.poll(_BATCH_MILLISECONDS):
            with self._lock:
                self._drain()

    def _drain(self) -> None:
        with suppress(BlockingIOError):
            data = self._unfinished_line + os.read(self._pipe, 1 << 20)
            *lines, self._unfinished_line = data.split(b"\n")
            for line in lines:
                with suppress(ValueError):
                    self._add(line.decode())

    def _add(self, line: str) -> None:
        kind, site, source, value = line.split("\t", 3)
        if kind == "process":
            self.is_hooked = True
        elif kind == "concurrent":
            self.is_concurrent = True
        elif kind == "sequence":
            if self.sequence_by_site.setdefault(site, value) != value:
                self.sequence_by_site[site] = ""
        elif kind == "folder":
            self.folders.setdefault(site, value)
        elif kind == "letter" and (word := self._open_words.get(source)):
            self._open_words[source] = word._replace(kind="word", value=word.value + value)
        elif kind in ("letter", "first-letter"):
            if (word := self._open_words.get(source)) and word.kind == "word":
                self._draws.append(word)
            self._open_words[source] = self._number("word", site, "", value)
        else:
            self._draws.append(self._number(kind, site, source, value))

    def _number(self, kind: str, site: str, source: str, value: str) -> Draw:
        self._counts[kind, site] += 1
        return Draw(kind, site, self._counts[kind, site] - 1, source, value)
