"""Marks when a Python agent's sleeps and timeouts fired. In a replay, the session fires them.

A waiting timer holds a connection to the session, which closes it when the timer's turn has come.
One that did not fire when recorded runs in real time, and asks only then. replay/order/timers.py
is the other end. A wait that cannot be cut short is a *lapse*: it is only reported.
"""

from __future__ import annotations

import _socket
import os
import select
import sys
from _thread import allocate_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

    from stillframe._core.recorder.inside import _stillframe_marks as marking
    from stillframe._core.recorder.inside._stillframe_imports import Patches
elif __package__:  # Around a block of code.
    from stillframe._core.recorder.inside import _stillframe_marks as marking
else:
    import _stillframe_marks as marking

_MIN_SECONDS = 0.004  # A shorter wait costs less than asking about it.
_FOR_EVER = 1e9
_MAX_LINES = 200  # Each takes a descriptor here, and one in the session.
# A timeout can fire while the agent is still taking in an answer, which would have cancelled it.
# Its lead says for how long before it fired an answer may have come too late.
_LEAD_SECONDS = 0.002
_LEAD_SECONDS_IF_BUSY = 0.25


def _is_timed(seconds: Any) -> bool:
    return isinstance(seconds, (int, float)) and _MIN_SECONDS <= seconds < float("inf")


def _find_caller(frame: Any) -> Any:
    """The frame that asked the standard library to wait, or else that of the task or thread."""
    while frame.f_back and frame.f_code.co_name != "_run":
        is_anyio = marking.module_of(frame).startswith("anyio")
        if not (is_anyio or marking.is_ours(frame) or marking.is_standard(frame)):
            break
        frame = frame.f_back
    return frame


def _open_line(marks: marking.Marks, key: str, seconds_left: float) -> Any:
    """A connection that tells the session of a wait. None if the session is over."""
    try:
        line = _socket.socket(_socket.AF_UNIX)
    except OSError:
        return None
    try:
        line.settimeout(None)
        line.connect(os.path.join(marks.session, "timers"))
        line.sendall(f"{key} {seconds_left}\n".encode())
    except OSError:
        line.close()
        return None
    return line


class _Timer:
    """One wait of the agent's. `kind` is sleep, timeout or lapse."""

    open_lines = 0

    def __init__(self, marks: marking.Marks, kind: str, frame: Any, *lengths: float) -> None:
        """`lengths` are its seconds by each clock that the caller may have used."""
        self.marks = marks
        self._kind = kind
        self._seconds = lengths[0]
        self.deadline = marking.real_monotonic() + self._seconds
        self._key, values = marks.take(kind, frame, lambda end, seconds, _: end - seconds)
        self._end = None
        # Another length means that the mark is another wait's. The first release kept none.
        if values and (marks.is_legacy or any(_is_about(values[1], each) for each in lengths)):
            self._end, self._seconds = values[0], values[1] or self._seconds
        is_shortened = kind != "lapse" and marks.is_shortened(frame, max(lengths))
        self._is_shortened = is_shortened and self._end is None
        self.line: Any = None

    def ask(self, *, is_overdue: bool = False) -> bool:
        """Open `line`, which ends when it is time to fire. False if the session has no say yet."""
        marks = self.marks
        if self._end is not None:
            key = self._key
        elif self._is_shortened:
            key = f"!:{self._kind}:{self._seconds}"
        else:
            key = "-" if is_overdue and not marks.is_legacy else None
        if key and marks.is_replay and _Timer.open_lines < _MAX_LINES:
            self.line = _open_line(marks, key, self.deadline - marking.real_monotonic())
            _Timer.open_lines += bool(self.line)
        return bool(self.line)

    def wait(self) -> None:
        try:
            self.line.recv(1)
        except OSError:
            pass
        finally:
            self.hang_up()

    def hang_up(self) -> None:
        line, self.line = self.line, None
        if line:
            _Timer.open_lines -= 1
            line.close()

    def note_fired(self, *, is_busy: bool = False) -> None:
        marks = self.marks
        if self._end is not None:
            marks.advance_to(self._end)
        elif not marks.is_replay:
            is_late = marking.real_monotonic() > self.deadline + _LEAD_SECONDS
            lead = _LEAD_SECONDS_IF_BUSY if is_busy or is_late else _LEAD_SECONDS
            lead = min(lead, self._seconds) if self._kind == "timeout" else 0
            marks.write(self._key, round(marks.elapsed(), 6), round(self._seconds, 6), lead)


def _is_about(recorded: float, seconds: float) -> bool:
    return abs(recorded - seconds) <= 0.05 + recorded / 10


class _ConditionWaiter:
    """Stands among a Condition's waiters, of which `notify` calls only `release`."""

    def __init__(self, timer: _Timer) -> None:
        self.is_notified = False
        self._timer = timer
        self._lock = allocate_lock()
        self._lock.acquire()

    def release(self) -> None:
        self.is_notified = True
        self._lock.release()
        try:
            self._timer.line.shutdown(_socket.SHUT_RDWR)
        except (AttributeError, OSError):  # It has no line, or no longer.
            return

    def wait(self, seconds: float) -> None:
        timer = self._timer
        if not timer.ask() and not self._lock.acquire(True, seconds):
            timer.ask(is_overdue=True)
        if timer.line and not self.is_notified:
            timer.wait()
        timer.hang_up()


class _LoopTimer:
    """In a replay, an event loop's timer handle. `start_real` sets a real timer for a callback."""

    _source_traceback = None  # asyncio's call_later reads it.

    def __init__(
        self, loop: Any, timer: _Timer, when: float, run: Callable[[], None], start_real: Any
    ) -> None:
        self._loop, self._timer, self._when, self._run = loop, timer, when, run
        self._is_cancelled = False
        self._real = None if self._ask() else start_real(self._on_overdue)

    def when(self) -> float:
        return self._when

    def cancelled(self) -> bool:
        return self._is_cancelled

    def cancel(self) -> None:
        self._is_cancelled = True
        self._hang_up()
        if self._real:
            self._real.cancel()

    def _ask(self, *, is_overdue: bool = False) -> bool:
        if self._timer.ask(is_overdue=is_overdue):
            self._loop.add_reader(self._timer.line.fileno(), self._fire)
        return bool(self._timer.line)

    def _hang_up(self) -> None:
        if self._timer.line and not self._loop.is_closed():
            self._loop.remove_reader(self._timer.line.fileno())
        self._timer.hang_up()

    def _on_overdue(self) -> None:
        if not self._ask(is_overdue=True):
            self._fire()

    def _fire(self) -> None:
        self._hang_up()
        self._timer.note_fired()
        self._timer.marks.note_cut(self._when - self._loop.time() + _MIN_SECONDS)
        self._run()


class TimerHook:
    """The `patch_…` methods each take the module of that name."""

    def __init__(self, marks: marking.Marks) -> None:
        self._marks = marks

    def _start(self, kind: str, frame: Any, *lengths: Any) -> _Timer | None:
        """None for a wait that is left alone."""
        if not (frame and _is_timed(lengths[0])):
            return None
        caller = _find_caller(frame)
        return (
            _Timer(self._marks, kind, caller, *lengths) if self._marks.is_agents(caller) else None
        )

    def _note_lapse(self, frame: Any, seconds: Any) -> None:
        if timer := self._start("lapse", frame, seconds):
            timer.ask()
            timer.hang_up()
            timer.note_fired()

    def patch_time(self, module: ModuleType) -> None:
        real = module.sleep

        def sleep(frame: Any, seconds: Any) -> None:
            polls_process = frame and marking.module_of(frame) == "subprocess"
            timer = None if polls_process else self._start("sleep", frame, seconds)
            if not (timer and timer.ask()):
                real(seconds)
            if timer:
                if timer.line or timer.ask(is_overdue=True):
                    timer.wait()
                timer.note_fired()

        self._marks.patch(module, "sleep", marking.BuiltinReplacement(real, sleep))

    def patch_threading(self, module: ModuleType) -> None:
        """Events, futures, queues, semaphores and `Timer` all wait on a Condition."""
        real_wait, real_join = module.Condition.wait, module.Thread.join

        def wait(condition: Any, timeout: Any = None) -> Any:
            is_green = "gevent" in sys.modules or "eventlet" in sys.modules
            timer = None if is_green else self._start("timeout", sys._getframe().f_back, timeout)
            if timer and self._marks.is_replay and condition._is_owned():
                is_notified = self._wait_in_replay(condition, timer, timeout)
            else:
                is_notified = real_wait(condition, timeout)
            if timer and not is_notified:
                timer.note_fired()
            return is_notified

        def join(thread: Any, timeout: Any = None) -> None:
            real_join(thread, timeout)
            if timeout and thread.is_alive():
                self._note_lapse(sys._getframe().f_back, timeout)

        self._marks.patch(module.Condition, "wait", wait)
        self._marks.patch(module.Thread, "join", join)

    def _wait_in_replay(self, condition: Any, timer: _Timer, seconds: float) -> bool:
        waiter = _ConditionWaiter(timer)
        condition._waiters.append(waiter)
        state = condition._release_save()
        try:
            waiter.wait(seconds)
        finally:
            condition._acquire_restore(state)
            if not waiter.is_notified:
                condition._waiters.remove(waiter)
        if not waiter.is_notified:
            self._marks.note_cut(timer.deadline - marking.real_monotonic())
        return waiter.is_notified

    def _call_at(
        self, loop: Any, when: float, seconds: float, frame: Any, start_real: Any, *call: Any
    ) -> Any:
        """`call` is the callback, its arguments and its context. None if it is left alone."""
        callback, arguments, context = call
        asked_by = frame.f_back if frame.f_code.co_name == "call_later" else frame
        is_sleep = bool(asked_by) and asked_by.f_code.co_name == "sleep"
        marks = self._marks
        by_replayed_clock = when - marks.monotonic_start - marks.elapsed()
        timer = self._start("sleep" if is_sleep else "timeout", frame, seconds, by_replayed_clock)
        if timer is None:
            return None
        if context is None:
            context = sys.modules["contextvars"].copy_context()

        def run() -> None:
            context.run(callback, *arguments)

        def mark_and_run() -> None:
            timer.note_fired(is_busy=bool(getattr(loop, "_ready", None)))
            run()

        if marks.is_replay:
            return _LoopTimer(loop, timer, when, run, start_real)
        return start_real(mark_and_run)

    def patch_asyncio(self, module: ModuleType) -> None:
        real = module.BaseEventLoop.call_at

        def call_at(
            loop: Any, when: Any, callback: Any, *arguments: Any, context: Any = None
        ) -> Any:
            def start_real(function: Any) -> Any:
                return real(loop, when, function)

            handle = None
            if isinstance(when, (int, float)) and not loop.is_closed():
                seconds = when - loop.time()
                call = callback, arguments, context
                handle = self._call_at(loop, when, seconds, sys._getframe(1), start_real, *call)
            return handle or real(loop, when, callback, *arguments, context=context)

        self._marks.patch(module.BaseEventLoop, "call_at", call_at)

    def patch_uvloop(self, module: ModuleType) -> None:
        real = module.Loop.call_later

        def call_later(
            loop: Any, seconds: Any, callback: Any, *arguments: Any, context: Any = None
        ) -> Any:
            def start_real(function: Any) -> Any:
                return real(loop, seconds, function)

            handle = None
            if _is_timed(seconds) and not loop.is_closed():
                when = loop.time() + seconds
                call = callback, arguments, context
                handle = self._call_at(loop, when, seconds, sys._getframe(1), start_real, *call)
            return handle or real(loop, seconds, callback, *arguments, context=context)

        real_time = module.Loop.time
        self._marks.patch(module.Loop, "call_later", call_later)
        self._marks.patch(
            module.Loop, "time", lambda loop: real_time(loop) + self._marks.cut_seconds()
        )

    def patch_queue(self, module: ModuleType) -> None:
        hook = self

        class SimpleQueue(module.SimpleQueue):  # type: ignore[misc, name-defined]
            def get(self, block: bool = True, timeout: Any = None) -> Any:
                try:
                    return super().get(block, timeout)
                except module.Empty:
                    hook._note_lapse(sys._getframe().f_back, block and timeout)
                    raise

        self._marks.patch(module, "SimpleQueue", SimpleQueue)

    def patch_select(self, module: ModuleType) -> None:
        real = module.select

        def select(frame: Any, *arguments: Any) -> Any:
            ready = real(*arguments)
            if len(arguments) > 3 and not any(ready):
                self._note_lapse(frame, arguments[3])
            return ready

        self._marks.patch(module, "select", marking.BuiltinReplacement(real, select))

    def _tell_if_shortened(self, frame: Any, seconds: float) -> Any:
        """While the line that this returns is open, an answer that was slower is held back."""
        if not (frame and _is_timed(seconds)):
            return None
        marks, caller = self._marks, _find_caller(frame)
        if not (marks.is_agents(caller) and marks.is_shortened(caller, seconds)):
            return None
        return seconds < _FOR_EVER and _open_line(marks, f"!:lapse:{seconds}", seconds + 1)

    def _watch_reads(self, socket_type: Any, *names: str) -> None:
        def watching(real: Any) -> Any:
            def read(sock: Any, *arguments: Any, **options: Any) -> Any:
                frame, seconds = sys._getframe().f_back, sock.gettimeout()
                line = self._tell_if_shortened(frame, _FOR_EVER if seconds is None else seconds)
                try:
                    return real(sock, *arguments, **options)
                except _socket.timeout:
                    self._note_lapse(frame, seconds)
                    raise
                finally:
                    if line:
                        line.close()

            return read

        for name in names:
            self._marks.patch(socket_type, name, watching(getattr(socket_type, name)))

    def patch_socket(self, module: ModuleType) -> None:
        self._watch_reads(module.socket, "recv", "recv_into")

    def patch_ssl(self, module: ModuleType) -> None:
        self._watch_reads(module.SSLSocket, "read")


def install(marks: marking.Marks, patch_modules: Callable[[Patches], None]) -> None:
    """`patch_modules` applies each patch to the module of that name."""
    hook = TimerHook(marks)
    hook.patch_select(select)
    patch_modules(
        {
            "time": hook.patch_time,
            "threading": hook.patch_threading,
            "asyncio": hook.patch_asyncio,
            "uvloop": hook.patch_uvloop,
            "queue": hook.patch_queue,
            "socket": hook.patch_socket,
            "ssl": hook.patch_ssl,
        }
    )
