"""A Python agent's clock, sleeps and random numbers. docs/replay.md gives the rules.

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

_wall, _monotonic, _sleep = time.time, time.monotonic, time.sleep
_forget_methods = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache
_LIBRARY = os.path.dirname(os.__file__) + os.sep
_MOST_MARKS = 20_000  # For each place in the code: a busy loop would make millions.
_TICK = 0.001
_SETTLE = 0.02  # For the agent to take in what arrived while it slept.


class _Replacement:
    """Stands in for a built-in. Like one, it does not become a method when kept in a class."""

    def __init__(self, real: Any, function: Callable[..., Any]) -> None:
        self.__name__ = self.__qualname__ = real.__name__
        self.__module__, self.__doc__ = real.__module__, real.__doc__
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        return self._function(sys._getframe().f_back, *arguments)

    def __reduce__(self) -> str:
        return str(self.__qualname__)


class Clock:
    def __init__(self, session: str) -> None:
        self._session = session
        with open(os.path.join(session, "clock")) as file:
            self._mode, self._seed, started, origin = file.readline().split()
            self._recorded = dict(line.rsplit(None, 1) for line in file)
        self._replaying = self._mode in ("replay", "strict")
        self._started, self._origin = float(started), float(origin)
        self._skipped = 0.0
        self._places: dict[CodeType, tuple[bool, bool]] = {}
        self._undo: list[tuple[Any, str, Any]] = []
        self._file = os.open(os.path.join(session, "marks"), os.O_WRONLY | os.O_APPEND)
        self._progress = os.open(os.path.join(session, "progress"), os.O_RDONLY)
        self._active = True
        self.begin_process()

    def begin_process(self) -> None:
        """Take the next number: several processes may run the same code."""
        self._process = 0
        self._counts: dict[str, int] = {}
        self._sleepers: list[float] = []
        while self._active:
            try:
                os.mkdir(os.path.join(self._session, f"process-{self._process}"))
                break
            except FileExistsError:
                self._process += 1
            except OSError:  # The run is over.
                self._active = False

    # Marks

    def _key(self, kind: str, frame: FrameType) -> str | None:
        place = f"{kind}:{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"
        count = self._counts[place] = self._counts.get(place, 0) + 1
        return f"{self._process}:{place}:{count}" if count <= _MOST_MARKS else None

    def _mark(self, key: str | None, value: object) -> None:
        if key and self._active:
            try:
                os.write(self._file, f"{key} {value}\n".encode())
            except OSError:  # The agent closed it, or the disk is full: the recorder reports that.
                self._active = False

    def _steers(self, frame: FrameType, *, own_code: bool) -> bool:
        """Whether a reading here is kept: in a function that sleeps, or in the agent's own code."""
        code = frame.f_code
        if code not in self._places:
            name = code.co_filename
            installed = "-packages" + os.sep in name
            standard = not installed and name.startswith((_LIBRARY, "<frozen"))
            sleeps = any("sleep" in n or n == "wait_for_timeout" for n in code.co_names)
            self._places[code] = sleeps and not standard, not installed and not standard
        sleeps, is_own = self._places[code]
        return self._active and (sleeps or (is_own and own_code))

    # Readings

    def _elapsed(self) -> float:
        return _monotonic() - self._origin + self._skipped

    def _advance_to(self, elapsed: float) -> None:
        self._skipped += max(0.0, elapsed - self._elapsed())

    def _reading(self, kind: str, frame: FrameType, value: float, zero: float) -> float:
        key = self._key(kind, frame)
        self._mark(key, value)
        if key in self._recorded:
            value = float(self._recorded[key])
            self._advance_to(value - zero)
        return value

    def wall(self, frame: FrameType | None, own_code: bool = True) -> float:
        now = self._started + self._elapsed() if self._replaying and self._active else _wall()
        if frame and self._steers(frame, own_code=own_code and self._mode != "strict"):
            return self._reading("wall", frame, now, self._started)
        return now

    def monotonic(self, frame: FrameType | None) -> float:
        """Libraries get the real one, so that a skipped sleep sets off none of their timeouts."""
        if frame and frame.f_code.co_name == "time" and "asyncio" in frame.f_code.co_filename:
            frame = frame.f_back
        if frame and self._steers(frame, own_code=True):
            return self._origin + self._reading("steady", frame, self._elapsed(), 0.0)
        return _monotonic()

    # Sleeps

    def _naps(self, frame: FrameType | None, seconds: float) -> Iterator[float]:
        """The real sleeps that stand for one of the agent's."""
        is_timed = self._active and isinstance(seconds, (int, float)) and seconds > 0
        key = self._key("sleep", frame) if frame and is_timed else None
        if key not in self._recorded:
            yield seconds
            self._mark(key, self._elapsed())
            return
        end, deadline = float(self._recorded[key]), _monotonic() + seconds
        self._sleepers.append(end)
        try:
            yield min(_TICK, seconds)
            while not self._may_end(end, seconds) and _monotonic() < deadline:
                yield _TICK
        finally:
            self._sleepers.remove(end)
        self._advance_to(end)

    def _may_end(self, end: float, seconds: float) -> bool:
        awaited, served, served_at = _struct.unpack("ddd", os.pread(self._progress, 24, 0))
        settled = served < end - seconds or _monotonic() > served_at + _SETTLE
        return bool(awaited >= end and settled and end <= min(self._sleepers))

    def sleep(self, frame: FrameType | None, seconds: float) -> None:
        for nap in self._naps(frame, seconds):
            _sleep(nap)

    # Putting it in place

    def _set(self, names: dict[str, Any], name: str, value: Any) -> None:
        self._undo.append((names, name, names[name]))
        names[name] = value

    def patch_time(self, module: ModuleType) -> None:
        def put(name: str, function: Callable[..., Any]) -> None:
            self._set(vars(module), name, _Replacement(getattr(module, name), function))

        def in_nanoseconds(read: Callable[[FrameType], float]) -> Callable[..., int]:
            return lambda frame: int(read(frame) * 1e9)

        def of_now(real: Callable[[float], Any]) -> Callable[..., Any]:
            return lambda _, when=None: real(self.wall(None) if when is None else when)

        put("sleep", self.sleep)
        clocks = {"time": self.wall, "monotonic": self.monotonic, "perf_counter": self.monotonic}
        for name, read in clocks.items():
            put(name, read)
            put(f"{name}_ns", in_nanoseconds(read))
        for name in ("localtime", "gmtime", "ctime") if self._replaying else ():
            put(name, of_now(getattr(module, name)))
        if self._replaying:
            strftime = module.strftime
            put("strftime", lambda _, form, when=None: strftime(form, when or time.localtime()))

    def patch_datetime(self, module: ModuleType) -> None:
        def now(cls: Any, tz: Any = None) -> Any:
            return cls.fromtimestamp(self.wall(sys._getframe().f_back, own_code=False), tz)

        def utcnow(cls: Any) -> Any:
            return cls.fromtimestamp(self.wall(None), module.timezone.utc).replace(tzinfo=None)

        # A subclass would fail the type checks of compiled libraries, so change the type itself.
        [names] = gc.get_referents(module.datetime.__dict__)
        self._set(names, "now", classmethod(now))
        self._set(names, "utcnow", classmethod(utcnow))
        _forget_methods()

    def patch_asyncio(self, module: ModuleType) -> None:
        real = module.sleep

        async def sleep(delay: float, result: Any = None, **options: Any) -> Any:
            for nap in self._naps(sys._getframe().f_back, delay):
                await real(nap, **options)  # Before Python 3.10 it takes `loop`.
            return result

        self._set(vars(module), "sleep", sleep)

    def patch_os(self, module: ModuleType) -> None:
        """The bytes of a UUID stay fresh. They are only noted, to know a piece of one again."""
        real = module.urandom

        def urandom(frame: FrameType | None, size: int) -> Any:
            drawn = real(size)
            if frame and "uuid" in str(frame.f_globals.get("__name__")):
                self._mark(self._key("drawn", frame), drawn.hex())
            return drawn

        self._set(vars(module), "urandom", _Replacement(real, urandom))

    def patch_random(self, module: ModuleType) -> None:
        def seed() -> None:
            if self._active:
                module.seed(f"{self._seed}/{self._process}")

        seed()
        os.register_at_fork(after_in_child=seed)  # `random` has just seeded itself afresh there.

    def remove(self) -> None:
        self._active = False
        self._recorded = {}
        for names, name, value in reversed(self._undo):
            names[name] = value
        _forget_methods()
        os.close(self._file)
        os.close(self._progress)


class _AfterImport:
    """Patches a module when the agent imports it, which it may never do."""

    def __init__(self, patches: dict[str, Callable[[ModuleType], None]]) -> None:
        self._patches = patches

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        patch = self._patches.pop(name, None)
        if patch is None:
            return None
        found = (finder.find_spec(name, path) for finder in sys.meta_path)
        spec: Any = next(filter(None, found), None)
        if spec and (spec.origin or "").startswith(_LIBRARY):
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: execute(module) or patch(module)
        return spec


def install(session: str, *, whole_process: bool = True) -> Clock:
    clock = Clock(session)
    patches: dict[str, Callable[[ModuleType], None]] = {
        "time": clock.patch_time,
        "os": clock.patch_os,
        "datetime": clock.patch_datetime,
        "asyncio": clock.patch_asyncio,
        "random": clock.patch_random,
    }
    os.register_at_fork(after_in_child=clock.begin_process)
    for name in [name for name in patches if name in sys.modules]:
        patches.pop(name)(sys.modules[name])
    if whole_process:
        sys.meta_path.insert(0, _AfterImport(patches))
    return clock
