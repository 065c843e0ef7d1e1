"""Giving an agent the recorded input, each piece once the agent has come to the same point.

Input that comes early can be lost: `getpass` discards it, and so does Node's `readline` when it
has asked no question.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from time import monotonic

from stillframe._core.evidence.stdin import InputPiece
from stillframe._core.recorder.process.input.pipe import AgentPipe
from stillframe._core.recorder.process.input.terminal import AgentTerminal, Mode
from stillframe._core.recorder.process.input.worker import (
    TICK_SECONDS,
    Waiter,
    in_thread,
    is_readable,
)
from stillframe._core.recorder.process.streams import OutputTee

# How long an agent that prints less than it did may be silent before it gets its input anyway.
# An agent whose output has changed must not crawl, so each timeout halves it.
_MAX_SILENCE_SECONDS = 2.0
_MIN_SILENCE_SECONDS = 0.05


@contextmanager
def replay_file(pieces: Iterable[InputPiece]) -> Iterator[int]:
    with tempfile.TemporaryFile() as file:
        file.writelines(piece.data for piece in pieces)
        file.seek(0)
        yield file.fileno()


@contextmanager
def replay_pipe(pieces: Iterable[InputPiece], pace: "Pace") -> Iterator[int]:
    def feed(waiter: Waiter) -> None:
        for piece in pieces:
            for data in pace.release(piece, waiter):
                pipe.give(data, waiter)
            if piece.ends:
                break
        else:
            pace.wait_until_stuck(waiter)
        pipe.end()

    with closing(AgentPipe()) as pipe, in_thread(feed):
        yield pipe.reader


@contextmanager
def replay_terminal(
    pieces: Iterable[InputPiece], pace: "Pace", size: tuple[int, int]
) -> Iterator[int]:
    def type_and_wait(keys: bytes, waiter: Waiter) -> None:
        terminal.type(keys, waiter)
        waiter.sleep(TICK_SECONDS / 4)
        while is_readable(terminal.reader):
            waiter.sleep()

    def feed(waiter: Waiter) -> None:
        for piece in pieces:
            for keys in pace.release(piece, waiter, terminal.reader):
                type_and_wait(keys, waiter)
            if piece.ends:
                type_and_wait(terminal.end_key(), waiter)
        pace.wait_until_stuck(waiter)
        terminal.hang_up()

    with closing(AgentTerminal(size)) as terminal, in_thread(feed):
        yield terminal.reader


class Pace:
    """Judges by the agent's output whether it is ready for more input.

    An agent that has been silent for `stuck_seconds` is taken to wait for input in any case.
    """

    def __init__(self, output: OutputTee, stuck_seconds: float) -> None:
        self._output = output
        self._stuck_seconds = stuck_seconds
        self._max_silence = _MAX_SILENCE_SECONDS

    def release(
        self, piece: InputPiece, waiter: Waiter, terminal: int | None = None
    ) -> Iterator[bytes]:
        """The parts of a piece, each when it is due."""
        data = piece.data
        lines_by_offset = dict(piece.waits)
        for start, end in pairwise([*sorted({0, *lines_by_offset}), None]):
            assert start is not None
            if start in lines_by_offset:
                prompt_end = "" if start else piece.prompt_end
                self._wait(piece, lines_by_offset[start], prompt_end, terminal, waiter)
            yield data[start:end]

    def wait_until_stuck(self, waiter: Waiter) -> None:
        """The recorded input stayed open. Only an agent that wants more of it gets its end."""
        started = monotonic()
        while self._silence(started) < self._stuck_seconds:
            waiter.sleep(1)

    def _wait(
        self, piece: InputPiece, lines: int, prompt_end: str, terminal: int | None, waiter: Waiter
    ) -> None:
        started = monotonic()
        while (silence := self._silence(started)) < self._stuck_seconds:
            position = self._output.position
            is_at_prompt = position.prompt_end.endswith(prompt_end)
            if terminal is None or _can_take(Mode.of(terminal), piece):
                if position.lines >= lines and is_at_prompt:
                    return
                # A line editor that shows no prompt may await a live model, and would drop a line.
                shows_prompt = is_at_prompt or position.prompt_end != "\n"
                may_go_early = shows_prompt or not piece.raw or position.lines > lines
                if may_go_early and silence > self._max_silence:
                    self._max_silence = max(self._max_silence / 2, _MIN_SILENCE_SECONDS)
                    return
            waiter.sleep(TICK_SECONDS / 4)

    def _silence(self, since: float) -> float:
        return monotonic() - max(since, self._output.position.time)


def _can_take(mode: Mode, piece: InputPiece) -> bool:
    if piece.secret and mode.echoes:
        return False
    return mode.is_raw or not piece.raw
