"""A terminal on stdin. The agent gets a pseudo-terminal, whose modes are copied to the real one.

So the real terminal echoes, edits lines and sends signals just as the agent has asked, and is not
touched for an agent that asks nothing. We pass on what can then be read from it.
"""

import io
import os
import termios
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import Facts
from stillframe._core.evidence.stdin import PIECE_TOPIC, InputPiece
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.process.input.worker import (
    TICK_SECONDS,
    Waiter,
    count_unread,
    in_thread,
    is_readable,
)
from stillframe._core.recorder.process.streams import OutputPosition, OutputTee

Attributes = list[Any]
_INPUT_FLAGS, _OUTPUT_FLAGS, _LOCAL_FLAGS, _CONTROL_KEYS = 0, 1, 3, 6
_MAX_LINE = 4096
_MAX_ECHO = 1 << 16


class Mode(NamedTuple):
    is_raw: bool
    echoes: bool

    @classmethod
    def of(cls, terminal: int) -> "Mode":
        flags = termios.tcgetattr(terminal)[_LOCAL_FLAGS]
        return cls(is_raw=not flags & termios.ICANON, echoes=bool(flags & termios.ECHO))


class AgentTerminal:
    """The agent's pseudo-terminal. `reader` is the agent's end."""

    def __init__(self, size: tuple[int, int]) -> None:
        keyboard, self.reader = os.openpty()
        os.set_blocking(keyboard, False)
        self._keyboard = io.FileIO(keyboard, "r+")
        termios.tcsetwinsize(self.reader, size)

    def type(self, keys: bytes, waiter: Waiter) -> None:
        while keys:
            keys = keys[self._keyboard.write(keys) or 0 :]
            self.discard_echo()
            if keys:
                waiter.sleep()

    def end_key(self) -> bytes:
        return bytes(termios.tcgetattr(self.reader)[_CONTROL_KEYS][termios.VEOF])

    def discard_echo(self) -> None:
        self._keyboard.read(_MAX_ECHO)

    def hang_up(self) -> None:
        self._keyboard.close()

    def close(self) -> None:
        self.hang_up()
        os.close(self.reader)


@contextmanager
def record_terminal(source: int, log: EntryLog, output: OutputTee) -> Iterator[int]:
    with (
        closing(AgentTerminal(termios.tcgetwinsize(source))) as terminal,
        closing(_RealTerminal(source, terminal.reader)) as real,
        closing(_TypedLines(log)) as lines,
    ):

        def before_output(data: bytes) -> None:
            real.copy_modes()  # Echo must be off by the time that "Password:" is seen.
            lines.observe_output(data)

        def pass_keys(waiter: Waiter) -> None:
            try:
                while True:
                    _pass_next_keys(real, terminal, lines, output, waiter)
            except (OSError, termios.error):  # The real terminal is gone.
                terminal.hang_up()

        with output.observed_by(before_output), in_thread(pass_keys):
            yield terminal.reader


def _pass_next_keys(
    real: "_RealTerminal",
    terminal: AgentTerminal,
    lines: "_TypedLines",
    output: OutputTee,
    waiter: Waiter,
) -> None:
    """Pass on a line or some keys, if there are any, and wait until the agent has read them."""
    real.copy_modes()
    terminal.discard_echo()
    typed = real.read(waiter)
    if typed is None:
        return
    keys, mode = typed
    ends = not mode.is_raw and not keys.endswith(b"\n")
    # A newline that was printed before these keys must not be taken for the end of their echo.
    lines.add(keys, mode, output.catch_up(), ends=ends)
    terminal.type(keys + terminal.end_key() if ends else keys, waiter)
    try:
        while is_readable(terminal.reader):
            waiter.sleep(TICK_SECONDS / 4 if mode.is_raw else TICK_SECONDS)
            real.copy_modes()
    finally:
        lines.confirm(unread=count_unread(terminal.reader))


class _RealTerminal:
    """Our own terminal. It is neither read nor changed while this job is in the background."""

    def __init__(self, source: int, agents_terminal: int) -> None:
        try:  # With a descriptor of our own, a read cannot block when another reader is first.
            flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY
            self.descriptor = os.open(os.ttyname(source), flags)
        except OSError:
            self.descriptor = os.dup(source)
        self._agents = agents_terminal
        self._lock = threading.Lock()
        self._to_restore: Attributes | None = None
        if self._is_in_foreground():  # If not, its modes are those of the shell's line editor.
            _set_modes(agents_terminal, termios.tcgetattr(source))
        self._initial = termios.tcgetattr(agents_terminal)

    def copy_modes(self) -> None:
        with self._lock, suppress(OSError, termios.error):
            if not self._is_in_foreground():
                return
            termios.tcsetwinsize(self._agents, termios.tcgetwinsize(self.descriptor))
            wanted = termios.tcgetattr(self._agents)
            if wanted == self._initial:
                self._restore()
            else:
                self._to_restore = self._to_restore or termios.tcgetattr(self.descriptor)
                _set_modes(self.descriptor, wanted)

    def read(self, waiter: Waiter) -> tuple[bytes, Mode] | None:
        """The keys for the agent and their mode, or None after a moment. Ctrl-D gives no bytes."""
        if not waiter.until_readable(self.descriptor, TICK_SECONDS):
            return None
        mode = Mode.of(self._agents)
        # A pager that our output is piped to has set modes of its own, and the keys are for it.
        is_for_agent = self._is_in_foreground() and Mode.of(self.descriptor) == mode
        if not (is_for_agent and mode.is_raw):
            waiter.sleep()  # Whoever is already waiting for a line gets it.
        if is_for_agent and is_readable(self.descriptor):
            with self._lock, suppress(OSError):  # The mode must not change meanwhile.
                mode = Mode.of(self.descriptor)
                keys = os.read(self.descriptor, _MAX_LINE)
                return (keys, mode) if keys or not mode.is_raw else None
        return None

    def close(self) -> None:
        with suppress(OSError, termios.error):
            if self._is_in_foreground():  # If not, the shell has put its own modes back.
                self._restore()
        os.close(self.descriptor)

    def _restore(self) -> None:
        if self._to_restore:
            _set_modes(self.descriptor, self._to_restore)
            self._to_restore = None

    def _is_in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self.descriptor) == os.getpgrp()
        except OSError:  # It is not our controlling terminal, so job control does not apply.
            return True


def _set_modes(terminal: int, wanted: Attributes) -> None:
    """Set all but the properties of the line itself, such as its speed."""
    current = termios.tcgetattr(terminal)
    attributes = list(current)
    for field in _INPUT_FLAGS, _OUTPUT_FLAGS, _LOCAL_FLAGS, _CONTROL_KEYS:
        attributes[field] = wanted[field]
    if attributes != current:
        termios.tcsetattr(terminal, termios.TCSANOW, attributes)


class _TypedLines:
    """Logs what is typed, a line at a time, once the agent has read it.

    A line editor turns echo off, as a password prompt does, and prints each key itself. So keys
    are a secret unless they turn up in the output, in order, before the line ends there.
    """

    def __init__(self, log: EntryLog) -> None:
        self._log = log
        self._lock = threading.Lock()
        self._keys = b""
        self._mode = Mode(is_raw=False, echoes=True)
        self._piece = InputPiece()
        self._printed = b""
        self._is_read = True
        self._has_output_moved_on = False

    def add(self, keys: bytes, mode: Mode, position: OutputPosition, *, ends: bool) -> None:
        with self._lock:
            if mode != self._mode or self._is_whole():
                self._flush()
            if not self._keys:
                self._mode = mode
                self._piece = InputPiece(prompt_end=position.prompt_end, raw=mode.is_raw)
            waits = self._piece.waits
            if not waits or waits[-1][1] != position.lines:
                waits += ((len(self._keys), position.lines),)
            self._piece = replace(self._piece, waits=waits, ends=ends)
            self._keys += keys
            self._is_read = False

    def confirm(self, unread: int) -> None:
        """The agent has read the keys, or it has ended and left some of them."""
        with self._lock:
            self._keys = self._keys[: len(self._keys) - unread]
            self._is_read = True
            if not self._mode.is_raw or self._has_output_moved_on:
                self._flush()

    def observe_output(self, data: bytes) -> None:
        with self._lock:
            if not self._keys or self._has_output_moved_on:
                return
            if self._is_whole() and b"\n" in data:
                self._has_output_moved_on = True
                data = b"".join(data.split(b"\n")[: len(self._keys.splitlines())])
            self._printed = (self._printed + data)[-_MAX_ECHO:]
            if self._has_output_moved_on and self._is_read:
                self._flush()

    def close(self) -> None:
        with self._lock:
            self._flush()

    def _is_whole(self) -> bool:
        return self._keys.endswith((b"\r", b"\n"))

    def _flush(self) -> None:
        keys = self._keys.decode(errors="surrogateescape")
        text = keys.rstrip("\r\n")
        piece = replace(self._piece, text=text, line_end=keys[len(text) :])
        is_shown = self._mode.echoes
        if self._mode.is_raw and not is_shown:
            printed = iter(self._printed.decode(errors="surrogateescape"))
            is_shown = all(key in printed for key in piece.edited_text if key != "\n")
        if keys or piece.ends:
            self._log.add([Facts.of(PIECE_TOPIC, replace(piece, secret=not is_shown))])
        self._keys = self._printed = b""
        self._piece = InputPiece()
        self._has_output_moved_on = False
