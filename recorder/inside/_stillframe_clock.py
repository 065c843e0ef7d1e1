"""Marks what a Python agent reads from its clocks, and hands that back in a replay."""

from __future__ import annotations

import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType, ModuleType
    from typing import Any

    from stillframe._core.recorder.inside import _stillframe_marks as marking
    from stillframe._core.recorder.inside._stillframe_imports import Patches
elif __package__:  # Around a block of code.
    from stillframe._core.recorder.inside import _stillframe_marks as marking
else:
    import _stillframe_marks as marking

# These schedule by the monotonic clock, and would set off their timeouts if it jumped.
_EVENT_LOOPS = ("anyio", "eventlet", "gevent", "tornado", "trio", "twisted")
_THREAD_WAITS = ("concurrent.futures", "multiprocessing", "queue", "threading")
# Monotonic readings are whole ticks from a round start. So the difference of two is the same to
# the last digit, in seconds or nanoseconds, however long the machine has been up.
_TICKS_PER_SECOND = 2**20
_STARTS_PER_SECOND = 2**9


def _sleeps(frame: FrameType) -> bool:
    """Whether it is in a function that sleeps, and so may poll until a deadline."""
    names = frame.f_code.co_names
    is_sleeper = any("sleep" in name or name == "wait_for_timeout" for name in names)
    return is_sleeper and not marking.is_standard(frame)


class _ClassMethod:
    """Stands in for a built-in class method. Like one, it is pickled by its name.

    `function` gets the class and the caller's frame before the arguments.
    """

    def __init__(self, function: Callable[..., Any], owner: Any = None) -> None:
        self.__name__ = self.__qualname__ = function.__name__
        self.__self__ = owner
        self._function = function
        self._bound: dict[type, _ClassMethod] = {}

    def __get__(self, _: object, owner: type) -> _ClassMethod:
        if self.__self__:
            return self
        if owner not in self._bound:
            self._bound[owner] = _ClassMethod(self._function, owner)
        return self._bound[owner]

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._function(self.__self__, sys._getframe().f_back, *arguments, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.__self__, self.__name__)


class ClockHook:
    """The `patch_…` methods each take the module of that name."""

    def __init__(self, marks: marking.Marks) -> None:
        self._marks = marks
        self._is_travelling = False
        self._monotonic_zero = int(marks.monotonic_start * _STARTS_PER_SECOND) / _STARTS_PER_SECOND

    def _mark(self, kind: str, frame: FrameType, value: float, zero: float) -> float:
        """Mark a reading, and return the recorded one if any. The run began at `zero`."""
        key, recorded = self._marks.take(kind, frame, lambda reading: reading - zero)
        if recorded:
            [value] = recorded
            self._marks.advance_to(value - zero)
        self._marks.write(key, value)
        return value

    def wall(self, frame: Any, was_always_marked: bool = False) -> float:
        """The first release marked `time.time`, and the others only in a function that sleeps."""
        marks = self._marks
        if self._is_travelling or not marks.is_agents(frame):
            return marking.real_time()
        now = marks.wall_start + marks.elapsed() if marks.is_replay else marking.real_time()
        if marks.is_legacy and not (was_always_marked or _sleeps(frame)):
            return now
        return self._mark("wall", frame, now, marks.wall_start)

    def monotonic(self, frame: Any) -> float:
        if not self._marks.is_agents(frame):
            return marking.real_monotonic()
        module = marking.module_of(frame)
        if module == "asyncio.base_events" and frame.f_code.co_name == "time":
            # A library gives the loop's time back to the loop, so it gets the loop's own clock.
            frame = frame.f_back
            is_marked = bool(frame) and not marking.is_standard(frame)
            is_marked = is_marked and not marking.is_ours(frame)
            if not (is_marked and (not marking.is_installed(frame) or _sleeps(frame))):
                return marking.real_monotonic() + self._marks.cut_seconds()
        elif marking.is_standard(frame) and module.startswith(_THREAD_WAITS):
            return marking.real_monotonic() + self._marks.cut_seconds()
        elif marking.is_standard(frame) or module.partition(".")[0] in _EVENT_LOOPS:
            return marking.real_monotonic()
        elapsed = round(self._marks.elapsed() * _TICKS_PER_SECOND) / _TICKS_PER_SECOND
        return self._monotonic_zero + self._mark("steady", frame, elapsed, 0.0)

    def patch_time(self, module: ModuleType) -> None:
        def replace(name: str, function: Callable[..., Any]) -> None:
            replacement = marking.BuiltinReplacement(getattr(module, name), function)
            self._marks.patch(module, name, replacement)

        def in_nanoseconds(read: Callable[[FrameType], float]) -> Callable[..., int]:
            return lambda frame: round(read(frame) * _TICKS_PER_SECOND) * 10**9 // _TICKS_PER_SECOND

        def defaulting_to_now(real: Callable[[float], Any]) -> Callable[..., Any]:
            return lambda frame, when=None: real(self.wall(frame) if when is None else when)

        def formatting_now(real: Callable[..., str], count: int) -> Callable[..., str]:
            """For a function whose last of `count` arguments is the local time by default."""

            def format_time(frame: FrameType, *arguments: Any) -> str:
                now = [localtime(self.wall(frame))] if len(arguments) == count - 1 else []
                return real(*arguments, *now)

            return format_time

        localtime = module.localtime
        replace("time", lambda frame: self.wall(frame, True))
        replace("time_ns", lambda frame: int(self.wall(frame, True) * 1e9))
        for name in "monotonic", "perf_counter":
            replace(name, self.monotonic)
            replace(f"{name}_ns", in_nanoseconds(self.monotonic))
        for name in "localtime", "gmtime", "ctime":
            replace(name, defaulting_to_now(getattr(module, name)))
        replace("strftime", formatting_now(module.strftime, 2))
        replace("asctime", formatting_now(module.asctime, 1))

    def patch_datetime(self, module: ModuleType) -> None:
        def now(cls: Any, frame: FrameType, tz: Any = None) -> Any:
            return cls.fromtimestamp(self.wall(frame), tz)

        def utcnow(cls: Any, frame: FrameType) -> Any:
            return cls.fromtimestamp(self.wall(frame), module.timezone.utc).replace(tzinfo=None)

        def today(cls: Any, frame: FrameType) -> Any:
            return cls.fromtimestamp(self.wall(frame, True))

        # A subclass would fail the type checks of compiled libraries, so change the type itself.
        for owner, function in (
            (module.datetime, now),
            (module.datetime, utcnow),
            (module.date, today),
        ):
            [names] = gc.get_referents(owner.__dict__)
            self._marks.patch(names, function.__name__, _ClassMethod(function))

    def patch_time_machine(self, module: ModuleType) -> None:
        """It rewrites the built-ins in C, and would crash on ours. Its time is the agent's own."""

        if getattr(module.__spec__, "_initializing", False):  # It has just looked ours up.
            del sys.modules[module.__name__]
            self._marks.without_patches(lambda: __import__("_time_machine"))
            module = sys.modules["_time_machine"]

        def wrap(name: str, is_travelling: bool) -> None:
            def call() -> None:
                self._marks.without_patches(real)
                self._is_travelling = is_travelling

            if hasattr(module, name):
                real = getattr(module, name)
                self._marks.patch(module, name, call)

        wrap("patch", True)
        wrap("patch_if_needed", True)  # Before version 2.17, which never undoes it.
        wrap("unpatch", False)

    def patch_threading(self, module: ModuleType) -> None:
        self._marks.patch(module, "_time", sys.modules["time"].monotonic)

    def patch_queue(self, module: ModuleType) -> None:
        self._marks.patch(module, "time", sys.modules["time"].monotonic)


def install(marks: marking.Marks, patch_modules: Callable[[Patches], None]) -> None:
    """`patch_modules` applies each patch to the module of that name."""
    hook = ClockHook(marks)
    patch_modules(
        {
            "time": hook.patch_time,
            "datetime": hook.patch_datetime,
            "threading": hook.patch_threading,
            "queue": hook.patch_queue,
            "_time_machine": hook.patch_time_machine,
        }
    )
