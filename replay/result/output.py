"""Compares what a replayed agent printed with what it printed when it was recorded.

Each stream is compared by itself, line by line. Log lines may come in another order, as threads
race to write them. All other lines must keep theirs.
"""

import re
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from hashlib import sha256
from typing import IO, Literal, NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.entries import (
    Chunk,
    Entry,
    Message,
    Output,
    Reply,
)
from stillframe._core.evidence.run import Run
from stillframe._core.replay.differences import Difference, find_differences
from stillframe._core.replay.options import ReplayOptions
from stillframe._core.replay.result.holes import Holes
from stillframe._core.replay.result.noise import NoiseFilter, Shape
from stillframe._core.replay.result.spelling import Speller
from stillframe._core.replay.result.terminal import read_lines

Stream = Literal["stdout", "stderr"]

_STREAMS: tuple[Stream, ...] = ("stdout", "stderr")
_MAX_WAITING_LINES = 200
"""How many log lines may be out of order at once."""
_MAX_SUSPECTS = 16  # Each costs a search of the traffic. The last are kept: an answer comes last.
_MASK = re.compile("REDACTED_*")  # It is as long as the credential.


class PrintedOutput:
    """Keeps the agent's output in unnamed files, so that its size does not matter."""

    def __init__(self) -> None:
        self._files: dict[Stream, IO[bytes]] = {}

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def observe(self, entries: Sequence[Entry]) -> None:
        try:
            for entry in entries:
                if isinstance(entry, Output):
                    if entry.stream not in self._files:
                        self._files[entry.stream] = tempfile.TemporaryFile()  # noqa: SIM115
                    self._files[entry.stream].write(entry.body)
                    self._files[entry.stream].flush()
        except OSError as error:
            raise StillframeError(
                f"Cannot keep the agent's output, to compare it: {error.strerror}. "
                "Set TMPDIR to a folder with room."
            ) from None

    def is_empty(self) -> bool:
        return not self._files

    def chunks(self, stream: Stream) -> Iterator[bytes]:
        if file := self._files.get(stream):
            file.seek(0)
            yield from iter(partial(file.read, 1 << 16), b"")


@dataclass
class OutputComparison:
    difference: Difference | None = None
    """The first one on stdout, or else on stderr. Its path is the stream's name."""
    guessed: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


def compare_output(
    run: Run,
    printed: PrintedOutput,
    noise: NoiseFilter,
    speller: Speller,
    options: ReplayOptions,
) -> OutputComparison:
    comparison = OutputComparison()
    holes = Holes(run)
    for stream in _STREAMS:
        is_same = _digest(_recorded_chunks(run, stream)) == _digest(printed.chunks(stream))
        if is_same and run.header.origin != "publish":
            continue
        comparer = _StreamComparer(run, stream, holes, noise, speller, options)
        difference = comparer.compare(printed.chunks(stream))
        if difference and stream == "stderr" and _has_stood_in_programs(run):
            lenient = _StreamComparer(run, stream, holes, noise, speller, options)
            if missing := lenient.describe_missing(printed.chunks(stream)):
                comparer, difference = lenient, None
                comparison.unchecked.append(missing)
        comparison.difference = comparison.difference or difference
        comparison.guessed += comparer.describe_guesses()
        comparison.unchecked += comparer.describe_hidden()
    return comparison


def _has_stood_in_programs(run: Run) -> bool:
    """Whether the agent started a server or a browser, which may have written to its stderr."""
    if (capture := run.capture()) and capture.programs:
        return True
    # Only a tap on a pipe, such as that of `stillframe mcp`, has no address.
    addressed = {tap.name for tap in (*run.header.taps, *run.automatic_taps())}
    return any(request.tap not in addressed for request in run.request_heads())


def _recorded_chunks(run: Run, stream: Stream) -> Iterator[bytes]:
    return (entry.body for entry in run.entries_of(Output) if entry.stream == stream)


def _digest(chunks: Iterable[bytes]) -> bytes:
    digest = sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()


class _Line:
    """Lines that are equal as they stand, as most are, are never looked into."""

    def __init__(self, number: int, text: str, to_shapes: Callable[[str], list[Shape]]) -> None:
        self.number = number
        self.text = text
        self._to_shapes = to_shapes

    @cached_property
    def shapes(self) -> list[Shape]:
        return self._to_shapes(self.text)


class _Pair(NamedTuple):
    recorded: _Line | None
    now: _Line | None

    @property
    def number(self) -> int:
        return next(line.number for line in self if line)


class _StreamComparer:
    def __init__(
        self,
        run: Run,
        stream: Stream,
        holes: Holes,
        noise: NoiseFilter,
        speller: Speller,
        options: ReplayOptions,
    ) -> None:
        self._run = run
        self._stream = stream
        self._holes = holes
        self._noise = noise
        self._speller = speller
        self._strict = options.strict
        self._volatile = [re.compile(pattern) for pattern in options.volatile]
        self._suspects: deque[tuple[str, _Pair]] = deque(maxlen=_MAX_SUSPECTS)
        """Values that were let differ, and that are part of an answer if a service sent them."""
        self._guess_count = 0
        self._first_guess = ""
        self._lines_with_holes = 0
        self._hidden_from: int | None = None

    def compare(self, chunks: Iterable[bytes]) -> Difference | None:
        pair = self._find_unequal(self._read_recorded(), self._read_now(chunks))
        pairs = [found for found in (self._find_answer_among_suspects(), pair) if found]
        if not pairs:
            return None
        pair = min(pairs, key=lambda found: found.number)
        recorded = pair.recorded.text if pair.recorded else None
        now = self._speller.spellings(pair.now.text)[-1] if pair.now else None
        excerpts = find_differences([recorded] if recorded else [], [now] if now else [])
        excerpt = excerpts[0] if excerpts else Difference("", recorded, now)
        return replace(excerpt, path=self._stream, line=pair.number)

    def describe_missing(self, chunks: Iterable[bytes]) -> str | None:
        """If all that differs is that recorded lines are missing, a sentence that says so."""
        now = self._read_now(chunks)
        new = next(now, None)
        first, missing_count = "", 0
        for old in self._read_recorded():
            if new and self._accept(old, new):
                new = next(now, None)
            else:
                first, missing_count = first or old.text, missing_count + 1
        if new or not missing_count:
            return None
        return (
            f"{self._stream} lacks {count(missing_count, 'recorded line')}, perhaps from a server "
            f"or browser that a replay does not start. The first is {first[:60]!r}."
        )

    def describe_guesses(self) -> Iterator[str]:
        if self._guess_count:
            values = count(self._guess_count, "id, path or duration", "ids, paths or durations")
            yield f"On {self._stream}, {values} differed, first {self._first_guess}."

    def describe_hidden(self) -> Iterator[str]:
        if self._lines_with_holes:
            lines = count(self._lines_with_holes, "line")
            yield f"What the bundle hides in {lines} of {self._stream} was not compared."
        if self._hidden_from:
            yield (
                f"From line {self._hidden_from} on, {self._stream} was not compared, since the "
                "bundle may hide whole lines there."
            )

    def _read_recorded(self) -> Iterator[_Line]:
        for number, text in read_lines(_recorded_chunks(self._run, self._stream)):
            if self._holes.may_hide_lines(text):
                self._hidden_from = number
                return
            self._lines_with_holes += self._holes.occur_in(text)
            yield _Line(number, text, lambda line: [self._shape(line)])

    def _read_now(self, chunks: Iterable[bytes]) -> Iterator[_Line]:
        def to_shapes(text: str) -> list[Shape]:
            return [self._shape(it) for it in dict.fromkeys(self._speller.spellings(text))]

        return (_Line(number, text, to_shapes) for number, text in read_lines(chunks))

    def _shape(self, text: str) -> Shape:
        text = _MASK.sub("REDACTED", text)
        for pattern in self._volatile:
            text = pattern.sub(lambda match: match[0] and "\0volatile\0", text)
        if self._run.header.origin == "publish" and text.startswith(("{", "[")):
            value = jsontext.try_loads(text)  # A bundle keeps JSON, and not how it was spelled.
            text = text if value is None else jsontext.dumps(value)
        return self._noise.shape(text)

    def _find_unequal(self, recorded: Iterator[_Line], now: Iterator[_Line]) -> _Pair | None:
        """The first lines that differ. A log line with no equal yet waits for one."""
        waiting_old: list[_Line] = []
        waiting_new: list[_Line] = []
        old, new = next(recorded, None), next(now, None)
        while (old or new) and len(waiting_old) + len(waiting_new) < _MAX_WAITING_LINES:
            if old and new and self._accept(old, new):
                old, new = next(recorded, None), next(now, None)
                continue
            is_old_log = old and old.shapes[0].is_log
            is_new_log = new and new.shapes[0].is_log
            if old and is_old_log:
                self._pair_or_wait(old, waiting_old, waiting_new, self._accept)
                old = next(recorded, None)
            if new and is_new_log:
                self._pair_or_wait(new, waiting_new, waiting_old, lambda a, b: self._accept(b, a))
                new = next(now, None)
            if not is_old_log and not is_new_log:
                break
        if self._hidden_from and not old:
            return None
        if waiting_old or waiting_new:
            logs = _Pair(next(iter(waiting_old), None), next(iter(waiting_new), None))
            # A log line that is missing must not stand in front of an answer that has changed.
            if all(logs) or not (old or new) or any(x and x.shapes[0].is_log for x in (old, new)):
                return logs
        return _Pair(old, new) if old or new else None

    @staticmethod
    def _pair_or_wait(
        line: _Line, own: list[_Line], others: list[_Line], accept: Callable[[_Line, _Line], bool]
    ) -> None:
        if other := next((other for other in others if accept(line, other)), None):
            others.remove(other)
        else:
            own.append(line)

    def _accept(self, old: _Line, new: _Line) -> bool:
        """Whether two lines count as equal. If so, this notes what was guessed."""
        if old.text == new.text:
            return True
        [recorded] = old.shapes
        shapes = [shape for shape in new.shapes if self._holes.fit(recorded.text, shape.text)]
        if not shapes:
            return False
        if self._holes.occur_in(recorded.text):
            return True
        changed = min(
            (
                [
                    (a, b)
                    for a, b in zip(recorded.values, s.values, strict=False)
                    if a.text != b.text
                ]
                for s in shapes
            ),
            key=len,
        )
        may_measure = recorded.is_log or not self._noise.has_same_clock
        guesses = [(was, now) for was, now in changed if was.kind != "duration" or not may_measure]
        if guesses and self._strict:
            return False
        for was, now in guesses:
            if was.kind == "duration" or not self._differs_by_draw(was.text, now.text):
                self._guess_count += 1
                self._first_guess = self._first_guess or f"{now.text} for {was.text}"
        if not recorded.is_log:
            self._suspects += ((was.sought, _Pair(old, new)) for was, _ in changed)
        return True

    def _differs_by_draw(self, recorded: str, now: str) -> bool:
        """Whether the new value is a draw, after a beginning that the two have in common."""
        starts = (start for start in range(len(now)) if recorded.startswith(now[:start]))
        return any(self._speller.is_drawn(now[start:]) for start in starts)

    def _find_answer_among_suspects(self) -> _Pair | None:
        if not self._suspects:
            return None
        suspects = [(sought.encode(), pair) for sought, pair in self._suspects]
        for entry in self._run.skim(Message, Reply, Chunk):
            is_message = isinstance(entry, Message) and entry.by == "service"
            if is_message or isinstance(entry, Reply | Chunk):
                for sought, pair in suspects:
                    if sought in entry.body:
                        return pair
        return None
