"""Patches a Python agent's clock and sleeps. docs/replay.md gives the rules.

A recording marks each clock reading that can steer the agent, and when each sleep ended. A replay
hands the readings back, and ends each of those sleeps as soon as the traffic recorded before its
end has passed. A sleep that never ended, such as a watchdog's, has no mark and runs in real time.
"""

from __future__ import annotations

import _struct
import gc
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType, FrameType, ModuleType
    from typing import Any

    from stillframe._core.recorder.inside._stillframe_imports import Patches

_real_time, _real_monotonic, _real_sleep = time.time, time.monotonic, time.sleep
_clear_type_cache = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_MAX_MARKS = 20_000  # For each call site: a busy loop would make millions.
_POLL_SECONDS = 0.001
_SETTLE_SECONDS = 0.02  # For the agent to take in what arrived while it slept.


class _BuiltinReplacement:
    """Stands in for a built-in. Like one, it does not become a method when kept in a class."""

    def __init__(self, real: Any, function: Callable[..., Any]) -> None:
        self.__name__ = self.__qualname__ = real.__name__
        self.__module__, self.__doc__ = real.__module__, real.__doc__
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        return self._function(sys._getframe().f_back, *arguments)

    def __reduce__(self) -> str:
        return str(self.__qualname__)


def _classify(code: CodeType) -> tuple[bool, bool]:
    """Whether a function sleeps, and whether it is the agent's own and not a library's."""
    is_installed = "-packages" + os.sep in code.co_filename
    if not is_installed and code.co_filename.startswith((_STANDARD_LIBRARY, "<frozen")):
        return False, False
    sleeps = any("sleep" in name or name == "wait_for_timeout" for name in code.co_names)
    return sleeps, not is_installed


class AgentClock:
    """`session` is the session's folder. The `patch_…` methods each take a standard module."""

    def __init__(self, session: str) -> None:
        self._session = session
        with open(os.path.join(session, "clock")) as file:
            self._mode, self._seed, wall_start, monotonic_start = file.readline().split()
            self._recorded_marks = dict(line.rsplit(None, 1) for line in file)
        self._replaying = self._mode in ("replay", "strict")
        self._wall_start = float(wall_start)
        self._monotonic_start = float(monotonic_start)
        self._skipped_seconds = 0.0
        self._code_traits: dict[CodeType, tuple[bool, bool]] = {}
        self._patched: list[tuple[Any, str, Any]] = []
        self._marks_file = os.open(os.path.join(session, "marks"), os.O_WRONLY | os.O_APPEND)
        self._progress_file = os.open(os.path.join(session, "progress"), os.O_RDONLY)
        self._active = True
        self.claim_process_number()

    def claim_process_number(self) -> None:
        """Take the next free number, which keeps apart the marks of processes that share code."""
        self._process_number = 0
        self._counts_by_site: dict[str, int] = {}
        self._sleep_ends: list[float] = []
        while self._active:
            try:
                os.mkdir(os.path.join(self._session, f"process-{self._process_number}"))
                break
            except FileExistsError:
                self._process_number += 1
            except OSError:  # The run is over.
                self._active = False

    # Marks

    def _next_key(self, kind: str, frame: FrameType) -> str | None:
        """The key of this call site's next mark, or None if it has too many. Keys are stored."""
        site = f"{kind}:{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"
        count = self._counts_by_site[site] = self._counts_by_site.get(site, 0) + 1
        return f"{self._process_number}:{site}:{count}" if count <= _MAX_MARKS else None

    def _write_mark(self, key: str | None, value: object) -> None:
        if key and self._active:
            try:
                os.write(self._marks_file, f"{key} {value}\n".encode())
            except OSError:  # The agent closed it, or the disk is full: the recorder reports that.
                self._active = False

    def _is_marked(self, frame: FrameType, *, own_code: bool) -> bool:
        """Whether to mark a reading here: in a function that sleeps, or else the agent's own."""
        code = frame.f_code
        if code not in self._code_traits:
            self._code_traits[code] = _classify(code)
        sleeps, is_own = self._code_traits[code]
        return self._active and (sleeps or (is_own and own_code))

    # Readings

    def _elapsed(self) -> float:
        return _real_monotonic() - self._monotonic_start + self._skipped_seconds

    def _advance_to(self, elapsed: float) -> None:
        self._skipped_seconds += max(0.0, elapsed - self._elapsed())

    def _mark_or_replay(self, kind: str, frame: FrameType, value: float, zero: float) -> float:
        """Mark a reading, and return the recorded one if any. The clock began at `zero`."""
        key = self._next_key(kind, frame)
        self._write_mark(key, value)
        if key in self._recorded_marks:
            value = float(self._recorded_marks[key])
            self._advance_to(value - zero)
        return value

    def wall(self, frame: FrameType | None, own_code: bool = True) -> float:
        now = (
            self._wall_start + self._elapsed() if self._replaying and self._active else _real_time()
        )
        if frame and self._is_marked(frame, own_code=own_code and self._mode != "strict"):
            return self._mark_or_replay("wall", frame, now, self._wall_start)
        return now

    def monotonic(self, frame: FrameType | None) -> float:
        """Libraries get the real one, so that a skipped sleep sets off none of their timeouts."""
        if frame and frame.f_code.co_name == "time" and "asyncio" in frame.f_code.co_filename:
            frame = frame.f_back
        if frame and self._is_marked(frame, own_code=True):
            return self._monotonic_start + self._mark_or_replay(
                "steady", frame, self._elapsed(), 0.0
            )
        return _real_monotonic()

    # Sleeps

    def _plan_sleep(self, frame: FrameType | None, seconds: float) -> Iterator[float]:
        """Yield the lengths of the real sleeps to make for one sleep of the agent's."""
        is_timed = self._active and isinstance(seconds, (int, float)) and seconds > 0
        key = self._next_key("sleep", frame) if frame and is_timed else None
        if key not in self._recorded_marks:
            yield seconds
            self._write_mark(key, self._elapsed())
            return
        end = float(self._recorded_marks[key])
        deadline = _real_monotonic() + seconds
        self._sleep_ends.append(end)
        try:
            yield min(_POLL_SECONDS, seconds)
            while not self._may_wake(end, seconds) and _real_monotonic() < deadline:
                yield _POLL_SECONDS
        finally:
            self._sleep_ends.remove(end)
        self._advance_to(end)

    def _may_wake(self, end: float, seconds: float) -> bool:
        """Whether the replay has come as far as the recorded end of a sleep."""
        progress = os.pread(self._progress_file, 24, 0)
        next_request_time, last_served_time, updated_at = _struct.unpack("ddd", progress)
        nothing_came_meanwhile = last_served_time < end - seconds
        has_settled = nothing_came_meanwhile or _real_monotonic() > updated_at + _SETTLE_SECONDS
        return bool(next_request_time >= end and has_settled and end <= min(self._sleep_ends))

    def sleep(self, frame: FrameType | None, seconds: float) -> None:
        for interval in self._plan_sleep(frame, seconds):
            _real_sleep(interval)

    # Patches

    def _patch(self, names: dict[str, Any], name: str, value: Any) -> None:
        self._patched.append((names, name, names[name]))
        names[name] = value

    def patch_time(self, module: ModuleType) -> None:
        def replace(name: str, function: Callable[..., Any]) -> None:
            self._patch(vars(module), name, _BuiltinReplacement(getattr(module, name), function))

        def in_nanoseconds(read: Callable[[FrameType], float]) -> Callable[..., int]:
            return lambda frame: int(read(frame) * 1e9)

        def defaulting_to_now(real: Callable[[float], Any]) -> Callable[..., Any]:
            return lambda _, when=None: real(self.wall(None) if when is None else when)

        replace("sleep", self.sleep)
        clocks = {"time": self.wall, "monotonic": self.monotonic, "perf_counter": self.monotonic}
        for name, read in clocks.items():
            replace(name, read)
            replace(f"{name}_ns", in_nanoseconds(read))
        if not self._replaying:
            return
        for name in "localtime", "gmtime", "ctime":
            replace(name, defaulting_to_now(getattr(module, name)))
        strftime = module.strftime
        replace(
            "strftime", lambda _, pattern, when=None: strftime(pattern, when or time.localtime())
        )

    def patch_datetime(self, module: ModuleType) -> None:
        def now(cls: Any, tz: Any = None) -> Any:
            return cls.fromtimestamp(self.wall(sys._getframe().f_back, own_code=False), tz)

        def utcnow(cls: Any) -> Any:
            return cls.fromtimestamp(self.wall(None), module.timezone.utc).replace(tzinfo=None)

        # A subclass would fail the type checks of compiled libraries, so change the type itself.
        [names] = gc.get_referents(module.datetime.__dict__)
        self._patch(names, "now", classmethod(now))
        self._patch(names, "utcnow", classmethod(utcnow))
        _clear_type_cache()

    def patch_asyncio(self, module: ModuleType) -> None:
        real = module.sleep

        async def sleep(delay: float, result: Any = None, **options: Any) -> Any:
            for interval in self._plan_sleep(sys._getframe().f_back, delay):
                await real(interval, **options)  # Before Python 3.10 it takes `loop`.
            return result

        self._patch(vars(module), "sleep", sleep)

    def uninstall(self) -> None:
        """Undo every patch."""
        self._active = False
        self._recorded_marks = {}
        for names, name, value in reversed(self._patched):
            names[name] = value
        _clear_type_cache()
        os.close(self._marks_file)
        os.close(self._progress_file)


def install(session: str, patch_modules: Callable[[Patches], None]) -> AgentClock:
    """Make the clock. `patch_modules` applies each of its patches to the module of that name."""
    clock = AgentClock(session)
    os.register_at_fork(after_in_child=clock.claim_process_number)
    patch_modules(
        {
            "time": clock.patch_time,
            "datetime": clock.patch_datetime,
            "asyncio": clock.patch_asyncio,
        }
    )
    return clock
