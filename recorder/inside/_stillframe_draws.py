"""Reports what a Python agent draws securely, or has the system pick. It all stays fresh.

recorder/draws/feed.py is the other end. docs/replay.md gives the rules.
"""

from __future__ import annotations

import os
import sys
from _thread import get_ident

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

_real_getpid = os.getpid
_MAX_BYTES = 256  # More is a payload or a key, and no id.
# For each call site: a busy loop would draw millions.
_MAX_SECURE_REPORTS = 20_000
_WRITE_ATTEMPTS = 2000
_NUMBER_METHODS = ("getrandbits", "randint", "randrange", "_randbelow")
REPORTED_METHODS = (*_NUMBER_METHODS, "random", "uniform", "choice", "choices", "sample")
_UUID_FUNCTIONS = ("uuid1", "uuid4", "uuid6", "uuid7", "uuid8")
# These make their ids in compiled code, or in a form that the random bytes do not show.
_ID_FUNCTIONS = {
    "fastuuid": ("uuid1", "uuid4", "uuid7"),
    "nanoid": ("generate",),
    "uuid6": ("uuid6", "uuid7", "uuid8"),
    "uuid_extensions.uuid7": ("uuid7",),
    "uuid_utils": ("uuid1", "uuid4", "uuid6", "uuid7"),
}
# These call the agent's code when they are told to. Any other library may do so in a race.
_PLAIN_CALLERS = ("_frozen_importlib", "click", "contextlib", "functools", "importlib", "typer")
_CO_COROUTINE = 0x80


class Wrapper:
    """Gives `function` its caller's frame. Like a built-in, it is no method if kept in a class."""

    def __init__(self, module: str, name: str, real: Any, function: Callable[..., Any]) -> None:
        self.__module__, self.__doc__ = module, real.__doc__
        self.__name__ = self.__qualname__ = name
        self.__wrapped__, self._function = real, function

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self._function(sys._getframe().f_back, *arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> str:
        return str(self.__qualname__)


def module_of(frame: FrameType | None) -> str:
    return marking.module_of(frame) if frame else ""


def site_of(frame: FrameType | None) -> str:
    """The nearest function outside the standard library."""
    while frame and marking.is_standard(frame):
        frame = frame.f_back
    return f"{module_of(frame)}.{frame.f_code.co_name}" if frame else "python"


def _find_sequence(frame: FrameType | None) -> str:
    """The main program or the task whose own code is drawing. Empty for a library or a thread."""
    while frame and (marking.is_ours(frame) or marking.is_standard(frame)):
        frame = frame.f_back
    while frame:
        if frame.f_code.co_name == "pytest_pyfunc_call":
            return "test"
        if marking.is_installed(frame) or marking.is_standard(frame):
            if module_of(frame).partition(".")[0] not in _PLAIN_CALLERS:
                break
        elif frame.f_code.co_flags & _CO_COROUTINE:
            try:
                task = sys.modules["asyncio"].current_task()
                return f"{_real_getpid()}/{id(task)}/{hash(task.get_name())}"
            except (KeyError, AttributeError, RuntimeError):  # Another kind of loop.
                break
        elif frame.f_code.co_name == "<module>" and module_of(frame) == "__main__":
            return str(_real_getpid())
        frame = frame.f_back
    return ""


class DrawReporter:
    """Writes draws to the session's pipe."""

    def __init__(self, marks: marking.Marks) -> None:
        self._marks = marks
        self._path = os.path.join(marks.session, "draws")
        self._counts_by_site: dict[str, int] = {}
        self._sequence_by_site: dict[str, str] = {}
        self._attempts = _WRITE_ATTEMPTS
        self._word_frames: dict[int, FrameType | None] = {}

    def report(self, kind: str, site: str, value: object, source: str = "") -> None:
        # A WebSocket's masks and keys are many, and none is part of a request.
        if "websocket" in site or site.startswith("wsproto."):
            return
        count = self._counts_by_site[site] = self._counts_by_site.get(site, 0) + 1
        if count > _MAX_SECURE_REPORTS:
            return
        sequence = _find_sequence(sys._getframe())
        if self._sequence_by_site.get(site) != sequence:
            self._sequence_by_site[site] = sequence
            self.write("sequence", site, "", sequence)
        self.write(kind, site, source, value)

    def write(self, *fields: object) -> None:
        line = "\t".join(map(str, fields))
        if not self._marks.is_active or "\n" in line:
            return
        try:
            # Opened each time, as the agent may close any descriptor and use its number again.
            # Opened for reading too, so that no SIGPIPE comes when the session is gone.
            pipe = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)
        except OSError:
            return
        try:
            self._write_when_free(pipe, f"{line}\n".encode(errors="replace"))
        finally:
            os.close(pipe)

    def _write_when_free(self, pipe: int, line: bytes) -> None:
        for _ in range(self._attempts):
            try:
                os.write(pipe, line)
            except BlockingIOError:
                __import__("select").select([], [], [], 0.001 if self._attempts > 1 else 0)
            except OSError:
                return
            else:
                self._attempts = _WRITE_ATTEMPTS
                return
        self._attempts = 1  # Nobody reads, so do not wait again.

    def report_result(
        self, frame: FrameType | None, method: str, arguments: tuple[Any, ...], result: Any
    ) -> None:
        """Report what a method of a random generator returned."""
        if type(result) is float:
            self.report("float", site_of(frame), repr(result), _signature(method, arguments))
        elif type(result) is int and method in _NUMBER_METHODS:
            if result.bit_length() <= 256:
                self.report("number", site_of(frame), result, _signature(method, arguments))
        elif _is_letter(result):
            # The letters that one call of a function picks are a word.
            thread = get_ident()
            kind = "letter" if self._word_frames.get(thread) is frame else "first-letter"
            self._word_frames[thread] = frame
            self.report(kind, site_of(frame), result, f"{_real_getpid()}/{thread}")
        elif type(result) is list and len(result) <= _MAX_BYTES and all(map(_is_letter, result)):
            self.report("word", site_of(frame), "".join(result))


def _is_letter(value: object) -> bool:
    return type(value) is str and len(value) == 1


def _signature(method: str, arguments: tuple[Any, ...]) -> str:
    """Such as `randint(1,6)`. Draws from different ranges do not stand for each other."""
    bounds = (repr(it) for it in arguments if type(it) in (int, float) and abs(it) < 1e80)
    return f"{method.lstrip('_')}({','.join(bounds)})"


class DrawWatcher:
    """The `patch_…` methods each take a module."""

    def __init__(self, marks: marking.Marks, reporter: DrawReporter) -> None:
        self._marks = marks
        self._reporter = reporter
        self._reported: set[object] = set()

    def _is_first(self, value: object) -> bool:
        is_first = value not in self._reported
        self._reported.add(value)
        return is_first

    def _watch(
        self, module: ModuleType, name: str, on_result: Callable[[FrameType | None, Any], None]
    ) -> None:
        """Show `on_result` what a function of a module returns."""
        real = getattr(module, name, None)
        if real is None:
            return

        def call(frame: FrameType | None, /, *arguments: Any, **options: Any) -> Any:
            result = real(*arguments, **options)
            on_result(frame, result)
            return result

        self._marks.patch(module, name, Wrapper(module.__name__, name, real, call))

    def _watch_method(self, owner: type, name: str, on_result: Callable[..., None]) -> None:
        """`on_result` gets the caller's frame, the arguments from `self` on, and the result."""
        real = getattr(owner, name)

        def method(*arguments: Any, **options: Any) -> Any:
            result = real(*arguments, **options)
            on_result(sys._getframe().f_back, arguments, result)
            return result

        method.__name__, method.__doc__ = name, real.__doc__
        self._marks.patch(owner, name, method)

    def patch_random(self, module: ModuleType) -> None:
        self._watch(module, "_urandom", self._report_bytes)
        for name in REPORTED_METHODS:
            self._watch_secure_method(module.SystemRandom, name)

    def _watch_secure_method(self, owner: type, name: str) -> None:
        def report(frame: FrameType | None, arguments: tuple[Any, ...], result: Any) -> None:
            if module_of(frame) != "random":
                self._reporter.report_result(frame, name, arguments[1:], result)

        self._watch_method(owner, name, report)

    def _report_bytes(self, frame: FrameType | None, data: bytes) -> None:
        # What these two modules make of the bytes is reported in their place.
        module = module_of(frame)
        is_raw = module != "random" or (frame and frame.f_code.co_name == "randbytes")
        if is_raw and module not in ("uuid", __name__) and len(data) <= _MAX_BYTES:
            self._reporter.report("bytes", site_of(frame), data.hex())

    def patch_os(self, module: ModuleType) -> None:
        def report_pid(frame: FrameType | None, pid: int) -> None:
            is_own = frame and not marking.is_installed(frame) and not marking.is_standard(frame)
            if is_own and self._is_first(pid):
                self._reporter.report("number", "pid", pid, "pid")

        self._watch(module, "urandom", self._report_bytes)
        self._watch(module, "getpid", report_pid)

    def patch_secrets(self, module: ModuleType) -> None:
        """If it was imported before a block began, it holds methods that are not watched."""
        self._marks.patch(module, "choice", module._sysrand.choice)
        self._marks.patch(module, "randbits", module._sysrand.getrandbits)

    def patch_uuid(self, module: ModuleType) -> None:
        """The class is patched, since the agent may hold the functions already."""

        def report(frame: FrameType | None, uuid: Any) -> None:
            if frame and frame.f_code.co_name in _UUID_FUNCTIONS and module_of(frame) == "uuid":
                self._reporter.report("uuid", site_of(frame), uuid.hex)

        self._watch_method(module.UUID, "__init__", lambda frame, given, _: report(frame, given[0]))
        if hasattr(module.UUID, "_from_int"):  # Python 3.14
            real = module.UUID._from_int.__func__

            def from_int(cls: Any, value: int) -> Any:
                uuid = real(cls, value)
                report(sys._getframe().f_back, uuid)
                return uuid

            self._marks.patch(module.UUID, "_from_int", classmethod(from_int))

    def patch_id_library(self, module: ModuleType) -> None:
        def report(frame: FrameType | None, value: Any) -> None:
            if module.__name__ == "nanoid":
                self._reporter.report("word", site_of(frame), value)
            elif not isinstance(value, (bytes, int)):
                self._reporter.report("uuid", site_of(frame), str(value).replace("-", ""))

        for name in _ID_FUNCTIONS[module.__name__]:
            self._watch(module, name, report)

    def patch_tempfile(self, module: ModuleType) -> None:
        def report_name(frame: FrameType | None, _: object, name: str) -> None:
            self._reporter.report("name", site_of(frame), name)

        def report_folder(_: object, folder: str) -> None:
            if self._is_first(folder):
                self._reporter.write("folder", "tmp", "", folder)

        self._watch_method(module._RandomNameSequence, "__next__", report_name)
        self._watch(module, "gettempdir", report_folder)

    def patch_pytest(self, module: ModuleType) -> None:
        def report(_frame: object, _arguments: object, folder: object) -> None:
            self._reporter.write("folder", "pytest", "", folder)

        self._watch_method(module.TempPathFactory, "getbasetemp", report)
        # Around a block, the running test may have its folder already.
        frame: FrameType | None = sys._getframe()
        while frame and not (module_of(frame) == "_pytest.runner" and "item" in frame.f_locals):
            frame = frame.f_back
        if frame and (path := getattr(frame.f_locals["item"], "funcargs", {}).get("tmp_path")):
            self._reporter.write("folder", "tmp_path", "", path)
        factory = frame and getattr(frame.f_locals["item"].config, "_tmp_path_factory", None)
        if folder := getattr(factory, "_basetemp", None):
            report(None, None, folder)

    def _report_concurrency(self, *_: object) -> None:
        if not self._marks.lane().is_ours and self._is_first("concurrent"):
            self._reporter.write("concurrent", "", "", "")

    def patch_threading(self, module: ModuleType) -> None:
        self._watch_method(module.Thread, "start", self._report_concurrency)

    def patch_asyncio(self, module: ModuleType) -> None:
        self._watch_method(module.BaseEventLoop, "create_task", self._report_concurrency)

    def patch_socket(self, module: ModuleType) -> None:
        def report(frame: FrameType | None, arguments: tuple[Any, ...], _: object) -> None:
            listener, address = arguments
            if listener.family in (module.AF_INET, module.AF_INET6) and address[1] == 0:
                self._reporter.report("number", site_of(frame), listener.getsockname()[1], "port")

        self._watch_method(module.socket, "bind", report)


def install(marks: marking.Marks, patch_modules: Callable[[Patches], None]) -> DrawReporter:
    """`patch_modules` applies each patch to the module of that name."""
    reporter = DrawReporter(marks)
    reporter.write("process", "", "", "")
    hook = DrawWatcher(marks, reporter)
    patch_modules(
        {
            "os": hook.patch_os,
            "random": hook.patch_random,
            "secrets": hook.patch_secrets,
            "socket": hook.patch_socket,
            "tempfile": hook.patch_tempfile,
            "threading": hook.patch_threading,
            "uuid": hook.patch_uuid,
            "asyncio.base_events": hook.patch_asyncio,
            "_pytest.tmpdir": hook.patch_pytest,
            **dict.fromkeys(_ID_FUNCTIONS, hook.patch_id_library),
        }
    )
    return reporter
