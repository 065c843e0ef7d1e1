"""Marks: what a Python agent's clock read and when its timers fired, by the place in its code.

A mark's key is `PROCESS:KIND:SITE:COUNT`, such as `0:wall:agent.plan:3` for the third time that
`plan` read the clock. recorder/process/clock.py is the other end, and marks.cjs is Node's.
"""

from __future__ import annotations

import _struct
import os
import sys
import time
from _thread import _local, get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType, ModuleType
    from typing import Any

    from stillframe._core.recorder.inside._stillframe_imports import Patches

real_time, real_monotonic = time.time, time.monotonic
SESSION_THREAD = "stillframe session"

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_INSTALLED = "-packages" + os.sep
_MAX_MARKS_AT_SITE = 20_000  # A busy loop would make millions.
_MAX_MARKS = 500_000
# How far a mark may lie beyond the next recorded request. One that is further is not this call's:
# a loop has gone round more often than it did.
_MAX_LEAD_SECONDS = 1.0


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def is_installed(frame: FrameType) -> bool:
    return _INSTALLED in frame.f_code.co_filename


def is_ours(frame: FrameType) -> bool:
    return "_stillframe_" in module_of(frame)


def is_standard(frame: FrameType) -> bool:
    filename = frame.f_code.co_filename
    return filename.startswith((_STANDARD_LIBRARY, "<frozen")) and not is_installed(frame)


def _site_of(frame: FrameType) -> str:
    return f"{module_of(frame)}.{frame.f_code.co_name}".replace(" ", "_")


class Lane:
    """A thread, or one job of a thread pool. Each counts by itself, so that races shift no key."""

    def __init__(self, suffix: str = "", is_ours: bool = False) -> None:
        self.suffix = suffix
        self.is_ours = is_ours
        self.counts: dict[str, int] = {}

    def branch(self, function: Any) -> Lane:
        """The lane of a function that this one hands to another thread."""
        from binascii import crc32

        name = str(getattr(function, "__name__", type(function).__name__))
        count = self.counts[name] = self.counts.get(name, 0) + 1
        digest = crc32(f"{self.suffix}/{name}/{count}".encode(errors="replace"))
        return Lane(f"@{digest:08x}", self.is_ours)


class Marks:
    """`session` is the session's folder. The `patch_…` methods each take a standard module."""

    def __init__(self, session: str) -> None:
        self.session = session
        with open(os.path.join(session, "clock"), encoding="utf-8") as file:
            mode, _, wall_start, monotonic_start, _ = file.readline().split()
            self._recorded = dict(line.split(" ", 1) for line in file)
        self.is_replay = mode != "record"
        if not self.is_replay:
            self._recorded = {}
        self.is_legacy = mode == "legacy"
        """Whether the first release made the marks. It had no lanes, and marked fewer calls."""
        self.wall_start = float(wall_start)
        self.monotonic_start = float(monotonic_start)
        self.is_active = True
        self._skipped_seconds = 0.0
        self._patched: list[tuple[Any, str, Any]] = []
        self._marks_file = os.open(os.path.join(session, "marks"), os.O_WRONLY | os.O_APPEND)
        self._progress_file = os.open(os.path.join(session, "progress"), os.O_RDONLY)
        self._claim_process_number()
        os.register_at_fork(after_in_child=self._claim_process_number)

    def _claim_process_number(self) -> None:
        """Take the next free number, which keeps apart the marks of processes that share code."""
        self._process_number = 0
        self._room = _MAX_MARKS
        self._thread = _local()
        self._main_lane = self._thread.lane = Lane()
        while self.is_active:
            try:
                os.mkdir(os.path.join(self.session, f"process-{self._process_number}"))
                break
            except FileExistsError:
                self._process_number += 1
            except OSError:  # The run is over.
                self.is_active = False

    def close(self) -> None:
        """Undo every patch."""
        self.is_active = False
        for owner, name, value in reversed(self._patched):
            _assign(owner, name, value)
        os.close(self._marks_file)
        os.close(self._progress_file)

    # The replayed clock

    def elapsed(self) -> float:
        """The seconds since the run began. In a replay, the waits that were skipped count too."""
        if self.is_replay and self.is_active:
            self.advance_to(self._read_progress()[1])
        return real_monotonic() - self.monotonic_start + self._skipped_seconds

    def advance_to(self, elapsed: float) -> None:
        behind = elapsed - (real_monotonic() - self.monotonic_start)
        self._skipped_seconds = max(self._skipped_seconds, behind)

    def cut_seconds(self) -> float:
        """By how much this thread's waits were cut short. Its schedulers' clocks are ahead by that,
        since they look whether a timeout's time has really come.
        """
        return getattr(self._thread, "cut_seconds", 0.0)

    def note_cut(self, seconds: float) -> None:
        if seconds > 0 and not self.is_legacy:
            self._thread.cut_seconds = self.cut_seconds() + seconds

    def _read_progress(self) -> tuple[float, ...]:
        """The recorded times of the first request still to come, and of the last entry served."""
        try:
            return _struct.unpack("dd", os.pread(self._progress_file, 16, 0))
        except Exception:  # The agent has closed it, and may have opened another file there.
            self.is_active = False
            return float("inf"), 0.0

    # Keys

    def lane(self) -> Lane:
        lane: Lane | None = getattr(self._thread, "lane", None)
        if lane is None:
            thread = getattr(sys.modules.get("threading"), "_active", {}).get(get_ident())
            lane = getattr(thread, "_stillframe_lane", self._main_lane)
            if getattr(thread, "name", "") == SESSION_THREAD:  # Around a block of code.
                lane = Lane(is_ours=True)
            self._thread.lane = lane
        return lane

    def is_agents(self, frame: FrameType | None) -> bool:
        """Whether a call from this frame is the agent's, while the run lasts."""
        if not (frame and self.is_active) or self.lane().is_ours:
            return False
        return not module_of(frame).startswith("stillframe._core")

    def take(
        self, kind: str, frame: FrameType, time_of: Callable[..., float]
    ) -> tuple[str | None, list[float]]:
        """This call's key, or None if there are too many, and its recorded values if it has any.

        `time_of` takes those values, and gives the seconds into the run at which the call was made.
        """
        lane = self._main_lane if self.is_legacy else self.lane()
        site = f"{kind}:{_site_of(frame)}{lane.suffix}"
        count = lane.counts.get(site, 0) + 1
        if count > _MAX_MARKS_AT_SITE or self._room <= 0:
            return None, []
        key = f"{self._process_number}:{site}:{count}"
        values = [float(word) for word in self._recorded.get(key, "").split()]
        is_checked = values and not self.is_legacy
        if is_checked and time_of(*values) > self._read_progress()[0] + _MAX_LEAD_SECONDS:
            return f"{key}+{real_monotonic()}", []
        lane.counts[site] = count
        return key, values

    def is_shortened(self, frame: FrameType, seconds: float) -> bool:
        """Whether a wait is shorter than any that was recorded here. A recording notes that."""
        key = f"{self._process_number}:shortest:{_site_of(frame)}"
        if not self.is_replay:
            if seconds < 0.95 * float(self._recorded.get(key, "inf")):
                self._recorded[key] = str(seconds)
                self.write(key, seconds)
            return False
        if key in self._recorded:
            return seconds < 0.9 * float(self._recorded[key])
        return not (self.is_legacy or is_installed(frame) or is_standard(frame))

    def write(self, key: str | None, *values: float) -> None:
        if key and self.is_active:
            self._room -= 1
            line = f"{key} {' '.join(map(repr, values))}\n"
            try:
                os.write(self._marks_file, line.encode(errors="replace"))
            except OSError:  # The agent closed it, or the disk is full: the recorder reports that.
                self.is_active = False

    # Patches

    def patch(self, owner: Any, name: str, value: Any) -> None:
        """Replace an attribute, or an item of a dict, until `close`."""
        self._patched.append((owner, name, _look_up(owner, name)))
        _assign(owner, name, value)

    def without_patches(self, function: Callable[[], object]) -> None:
        current = [(owner, name, _look_up(owner, name)) for owner, name, _ in self._patched]
        for owner, name, value in reversed(self._patched):
            _assign(owner, name, value)
        try:
            function()
        finally:
            for owner, name, value in current:
                _assign(owner, name, value)

    def patch_imported_names(self) -> None:
        """Also replace what the agent's own modules took earlier, as by `from time import time`."""
        replaced = {
            id(previous): getattr(owner, name)
            for owner, name, previous in self._patched
            if isinstance(owner, type(sys))
        }
        for module_name, module in list(sys.modules.items()):
            names = getattr(module, "__dict__", {})
            file = str(names.get("__file__") or _STANDARD_LIBRARY)
            is_library = file.startswith(_STANDARD_LIBRARY) or _INSTALLED in file
            if not is_library and module_name.partition(".")[0] != "stillframe":
                for name, value in list(names.items()):
                    if id(value) in replaced:
                        self.patch(module, name, replaced[id(value)])

    def patch_threading(self, module: ModuleType) -> None:
        real = module.Thread.start

        def start(thread: Any) -> None:
            thread._stillframe_lane = self.lane().branch(getattr(thread, "_target", None) or thread)
            real(thread)

        self.patch(module.Thread, "start", start)

    def patch_thread_pool(self, module: ModuleType) -> None:
        """Which worker gets a job is chance, so the lane goes with the job."""
        real = module.ThreadPoolExecutor.submit

        def submit(pool: Any, function: Any, /, *arguments: Any, **options: Any) -> Any:
            def run_in_lane(*arguments: Any, **options: Any) -> Any:
                self._thread.lane = lane
                return function(*arguments, **options)

            lane = self.lane().branch(function)
            return real(pool, run_in_lane, *arguments, **options)

        self.patch(module.ThreadPoolExecutor, "submit", submit)


def _look_up(owner: Any, name: str) -> Any:
    """As it is stored, so that a class method stays one when it is put back."""
    if isinstance(owner, dict):
        return owner[name]
    return vars(owner).get(name) or getattr(owner, name)


def _assign(owner: Any, name: str, value: Any) -> None:
    if isinstance(owner, dict):  # That of a built-in type, which takes no attribute.
        owner[name] = value
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    else:
        setattr(owner, name, value)


class BuiltinReplacement:
    """Stands in for a built-in. Like one, it does not become a method when kept in a class.

    `function` gets the caller's frame before the arguments.
    """

    def __init__(self, real: Any, function: Callable[..., Any]) -> None:
        self.__name__ = self.__qualname__ = real.__name__
        self.__module__, self.__doc__ = real.__module__, real.__doc__
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        return self._function(sys._getframe().f_back, *arguments)

    def __reduce__(self) -> str:
        return str(self.__qualname__)


def install(session: str, patch_modules: Callable[[Patches], None]) -> Marks:
    """`patch_modules` applies each patch to the module of that name."""
    marks = Marks(session)
    patch_modules(
        {"threading": marks.patch_threading, "concurrent.futures.thread": marks.patch_thread_pool}
    )
    return marks
