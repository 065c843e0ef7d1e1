"""The agent's three standard streams, with its input either recorded or replayed.

docs/record.md says what each kind of input does.
"""

import fcntl
import os
import stat
import termios
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from subprocess import DEVNULL
from typing import NamedTuple

from stillframe._core.evidence.datamodel.entries import Facts
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.stdin import (
    PIECE_TOPIC,
    SOURCE_TOPIC,
    InputPiece,
    InputSource,
    read_pieces,
    read_source,
)
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.process.input import playback
from stillframe._core.recorder.process.input.file import record_file
from stillframe._core.recorder.process.input.pipe import CAN_RECORD_PIPES, record_pipe
from stillframe._core.recorder.process.input.terminal import record_terminal
from stillframe._core.recorder.process.streams import OutputTee

_STDIN = 0
_STUCK_SECONDS = 10


class Streams(NamedTuple):
    """What to give Popen. With no `stdin`, the agent inherits ours."""

    stdin: int | None
    stdout: int
    stderr: int


@contextmanager
def recorded_streams(log: EntryLog) -> Iterator[Streams]:
    """Give the agent our own input, and log what it reads and prints."""
    source = _describe_stdin()
    if source:
        log.add([Facts.of(SOURCE_TOPIC, source)])
    with OutputTee(log) as output, _record_input(source, log, output) as stdin:
        yield Streams(stdin, output.stdout, output.stderr)


@contextmanager
def replayed_streams(log: EntryLog, run: Run) -> Iterator[Streams]:
    """Give the agent the input of `run`. It is logged too, since a live replay makes a new run."""
    source = read_source(run)
    if source:
        log.add([Facts.of(SOURCE_TOPIC, source)])
    terminals = dict.fromkeys(source.terminal_outputs, source.size) if source else {}
    with OutputTee(log, terminals) as output, _replay_input(source, run, log, output) as stdin:
        yield Streams(stdin, output.stdout, output.stderr)


def _describe_stdin() -> InputSource | None:
    """None for input that cannot be recorded."""
    try:
        status = os.fstat(_STDIN)
    except OSError:
        return InputSource(kind="empty")
    # If stdin was closed, its number has gone to some file of ours, which no child inherits.
    is_closed = not os.get_inheritable(_STDIN)
    is_write_only = fcntl.fcntl(_STDIN, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
    if is_closed or is_write_only or os.path.samestat(status, os.stat(os.devnull)):  # noqa: PTH116
        return InputSource(kind="empty")
    if os.isatty(_STDIN):
        outputs = tuple(filter(os.isatty, (1, 2)))
        size = termios.tcgetwinsize(_STDIN)
        return InputSource(kind="terminal", size=size, terminal_outputs=outputs)
    if stat.S_ISREG(status.st_mode):
        return InputSource(kind="file")
    if CAN_RECORD_PIPES and (stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode)):
        return InputSource(kind="pipe")
    return None


def _record_input(
    source: InputSource | None, log: EntryLog, output: OutputTee
) -> AbstractContextManager[int | None]:
    if source is None:
        return nullcontext()
    match source.kind:
        case "empty":
            return nullcontext(DEVNULL)
        case "file":
            return record_file(_STDIN, log)
        case "pipe":
            return record_pipe(_STDIN, log, output)
        case "terminal":
            return record_terminal(_STDIN, log, output)


def _replay_input(
    source: InputSource | None, run: Run, log: EntryLog, output: OutputTee
) -> AbstractContextManager[int | None]:
    if source is None:
        return nullcontext()
    pieces = _log_pieces(run, log)
    pace = playback.Pace(output, _STUCK_SECONDS + 2 * (run.summary.seconds or 0))
    match source.kind:
        case "empty":
            return nullcontext(DEVNULL)
        case "file":
            return playback.replay_file(pieces)
        case "pipe":
            return playback.replay_pipe(pieces, pace)
        case "terminal":
            return playback.replay_terminal(pieces, pace, source.size)


def _log_pieces(run: Run, log: EntryLog) -> Iterator[InputPiece]:
    for piece in read_pieces(run):
        log.add([Facts.of(PIECE_TOPIC, piece)])
        yield piece
