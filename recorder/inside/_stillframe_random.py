"""Seeds a Python agent's insecure randomness, and reports what the agent draws.

Secure randomness stays fresh, and is only reported. recorder/draws/feed.py is the other end, and
describes the files. docs/replay.md gives the rules.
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

    from stillframe._core.recorder.inside._stillframe_imports import Patches

_real_getpid = os.getpid
_STANDARD_LIBRARY = (os.path.dirname(os.__file__) + os.sep, "<frozen")
_MAX_BYTES = 1024
# For each call site: a busy loop would draw millions.
_MAX_SECURE_REPORTS = 20_000
_MAX_SEEDED_REPORTS = 2000
_MIN_SEEDED_NUMBER = 1000  # A smaller one is in every text.
_WRITE_ATTEMPTS = 2000
_NUMBER_METHODS = ("getrandbits", "randint", "randrange", "_randbelow")
_REPORTED_METHODS = (*_NUMBER_METHODS, "random", "uniform", "choice", "choices", "sample")
_UUID_FUNCTIONS = ("uuid1", "uuid4", "uuid6", "uuid7", "uuid8")
# These make their ids in compiled code, or in a form that the random bytes do not show.
_ID_FUNCTIONS = {
    "fastuuid": ("uuid1", "uuid4", "uuid7"),
    "nanoid": ("generate",),
    "uuid6": ("uuid6", "uuid7", "uuid8"),
    "uuid_extensions.uuid7": ("uuid7",),
    "uuid_utils": ("uuid1", "uuid4", "uuid6", "uuid7"),
}
_MISSING = object()


class _Wrapper:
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


def _module_of(frame: FrameType | None) -> str:
    return str(frame.f_globals.get("__name__")) if frame else ""


def _is_installed(frame: FrameType) -> bool:
    return "-packages" + os.sep in frame.f_code.co_filename


def _is_standard(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_STANDARD_LIBRARY) and not _is_installed(frame)


def _site_of(frame: FrameType | None) -> str:
    """The nearest function outside the standard library."""
    while frame and _is_standard(frame):
        frame = frame.f_back
    return f"{_module_of(frame)}.{frame.f_code.co_name}" if frame else "python"


class DrawReporter:
    """Writes draws to the session's pipe."""

    def __init__(self, session: str) -> None:
        self.is_active = True
        self._path = os.path.join(session, "draws")
        self._counts_by_site: dict[str, int] = {}
        self._attempts = _WRITE_ATTEMPTS
        self._word_frames: dict[int, FrameType | None] = {}

    def report(self, kind: str, site: str, value: object, source: str = "") -> None:
        # A WebSocket's masks and keys are many, and none is part of a request.
        if "websocket" in site or site.startswith("wsproto."):
            return
        count = self._counts_by_site[site] = self._counts_by_site.get(site, 0) + 1
        if count <= _MAX_SECURE_REPORTS:
            self.write(kind, site, source, value)

    def write(self, *fields: object) -> None:
        line = "\t".join(map(str, fields))
        if not self.is_active or "\n" in line:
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
            self.report("float", _site_of(frame), repr(result), _signature(method, arguments))
        elif type(result) is int and method in _NUMBER_METHODS:
            if result.bit_length() <= 256:
                self.report("number", _site_of(frame), result, _signature(method, arguments))
        elif _is_letter(result):
            # The letters that one call of a function picks are a word.
            thread = get_ident()
            kind = "letter" if self._word_frames.get(thread) is frame else "first-letter"
            self._word_frames[thread] = frame
            self.report(kind, _site_of(frame), result, f"{_real_getpid()}/{thread}")
        elif type(result) is list and len(result) <= _MAX_BYTES and all(map(_is_letter, result)):
            self.report("word", _site_of(frame), "".join(result))


def _is_letter(value: object) -> bool:
    return type(value) is str and len(value) == 1


def _signature(method: str, arguments: tuple[Any, ...]) -> str:
    """Such as `randint(1,6)`. Draws from different ranges do not stand for each other."""
    bounds = (repr(it) for it in arguments if type(it) in (int, float) and abs(it) < 1e80)
    return f"{method.lstrip('_')}({','.join(bounds)})"


class AgentRandom:
    """`session` is the session's folder. The `patch_…` methods each take a module."""

    def __init__(self, session: str) -> None:
        self._session = session
        with open(os.path.join(session, "seed")) as file:
            self._seed, streams = file.read().split()
        self._may_split = streams == "split"
        self._reporter = DrawReporter(session)
        self._patched: list[tuple[Any, str, Any]] = []
        self._restore_state: Callable[[], None] | None = None
        self.begin_process()

    def begin_process(self) -> None:
        """Take the next free number, so that each process has random numbers of its own."""
        self._process_number = 0
        self._main_thread = get_ident()
        self._is_split = self._may_split
        self._streams: dict[str, Any] = {}
        self._counts: dict[str, int] = {}
        while self._reporter.is_active:
            try:
                os.mkdir(os.path.join(self._session, f"random-{self._process_number}"))
                break
            except FileExistsError:
                self._process_number += 1
            except OSError:  # The run is over.
                self._reporter.is_active = False
        self._reporter.write("process", "", "", "")

    def _patch(self, owner: Any, name: str, value: Any) -> None:
        self._patched.append((owner, name, vars(owner).get(name, _MISSING)))
        setattr(owner, name, value)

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

        self._patch(module, name, _Wrapper(module.__name__, name, real, call))

    def _watch_method(self, owner: type, name: str, on_result: Callable[..., None]) -> None:
        """`on_result` gets the caller's frame, the arguments from `self` on, and the result."""
        real = getattr(owner, name)

        def method(*arguments: Any, **options: Any) -> Any:
            result = real(*arguments, **options)
            on_result(sys._getframe().f_back, arguments, result)
            return result

        method.__name__, method.__doc__ = name, real.__doc__
        self._patch(owner, name, method)

    # Insecure randomness, which is seeded

    def _stream_name(self, frame: FrameType | None) -> str:
        """Each library, and each function in another thread, has a stream of its own.

        How often those draw can depend on timing, and must not shift anyone else's numbers.
        """
        if frame is None or _is_installed(frame) or _is_standard(frame):
            return _module_of(frame).partition(".")[0] or "python"
        return "" if get_ident() == self._main_thread else _site_of(frame)

    def _count(self, name: str) -> int:
        count = self._counts[name] = self._counts.get(name, 0) + 1
        return count

    def _next_seed(self, frame: FrameType | None) -> str:
        name = self._stream_name(frame)
        return f"{self._seed}/{self._process_number}/{name}/{self._count(f'seed {name}')}"

    def _report_seeded(
        self, frame: FrameType | None, method: str, arguments: tuple[Any, ...], result: Any
    ) -> None:
        """The agent's own numbers must repeat exactly. Any other's can shift in a race."""
        if not frame or method not in _REPORTED_METHODS:
            return
        if not self._process_number and not self._stream_name(frame):
            return
        if self._count(frame.f_code.co_name) > _MAX_SEEDED_REPORTS or _module_of(frame) == "random":
            return
        if type(result) is not int or result >= _MIN_SEEDED_NUMBER:
            self._reporter.report_result(frame, method, arguments, result)

    def patch_random(self, module: ModuleType) -> None:
        shared = module._inst

        def seed_process() -> None:
            if self._reporter.is_active:
                shared.seed(f"{self._seed}/{self._process_number}")

        state = shared.getstate()
        self._restore_state = lambda: shared.setstate(state)
        seed_process()
        os.register_at_fork(after_in_child=seed_process)  # `random` has just seeded itself there.
        for name in module.__all__:
            if getattr(getattr(module, name), "__self__", None) is shared:
                self._patch_shared_function(module, name)
        self._patch_unseeded_generators(module.Random)
        self._watch(module, "_urandom", self._report_bytes)
        for name in _REPORTED_METHODS:
            self._watch_secure_method(module.SystemRandom, name)

    def _patch_shared_function(self, module: ModuleType, name: str) -> None:
        real = getattr(module, name)

        def draw(frame: FrameType | None, /, *arguments: Any, **options: Any) -> Any:
            if not self._is_split:
                return real(*arguments, **options)
            function = real
            if stream := self._stream_name(frame):
                if stream not in self._streams:
                    seed = f"{self._seed}/{self._process_number}/{stream}"
                    self._streams.setdefault(stream, module.Random(seed))
                function = getattr(self._streams[stream], name)
            result = function(*arguments, **options)
            self._report_seeded(frame, name, arguments, result)
            return result

        def take_over(frame: FrameType | None, /, *arguments: Any, **options: Any) -> Any:
            is_unseeded = name == "seed" and (*arguments, options.get("a"))[0] is None
            if is_unseeded and self._reporter.is_active:
                return real(self._next_seed(frame))
            self._is_split = False  # From here on the numbers are the agent's choice, and no draws.
            return real(*arguments, **options)

        function = take_over if name in ("seed", "getstate", "setstate") else draw
        self._patch(module, name, _Wrapper("random", name, real, function))

    def _patch_unseeded_generators(self, generator_type: Any) -> None:
        real_seed, real_setstate = generator_type.seed, generator_type.setstate

        def watch(generator: Any, name: str) -> None:
            real = getattr(generator, name)

            def draw(frame: FrameType | None, /, *arguments: Any, **options: Any) -> Any:
                result = real(*arguments, **options)
                self._report_seeded(frame, name, arguments, result)
                return result

            setattr(generator, name, _Wrapper("random", name, real, draw))

        def unwatch(generator: Any) -> None:
            for name in _REPORTED_METHODS:
                if isinstance(vars(generator).get(name), _Wrapper):
                    delattr(generator, name)

        def seed(generator: Any, a: Any = None, version: int = 2) -> None:
            unwatch(generator)
            frame = sys._getframe().f_back
            while frame and _module_of(frame) == "random":
                frame = frame.f_back
            # The standard library makes temporary names in this way, which must stay unguessable.
            if a is None and frame and not _is_standard(frame) and self._reporter.is_active:
                a = self._next_seed(frame)
                if type(generator) is generator_type:
                    for name in {*_REPORTED_METHODS} - {"_randbelow"}:
                        watch(generator, name)
            real_seed(generator, a, version)

        def setstate(generator: Any, state: Any) -> None:
            unwatch(generator)
            real_setstate(generator, state)

        self._patch(generator_type, "seed", seed)
        self._patch(generator_type, "setstate", setstate)

    # Secure randomness, and what the system picks

    def _watch_secure_method(self, owner: type, name: str) -> None:
        def report(frame: FrameType | None, arguments: tuple[Any, ...], result: Any) -> None:
            if _module_of(frame) != "random":
                self._reporter.report_result(frame, name, arguments[1:], result)

        self._watch_method(owner, name, report)

    def _report_bytes(self, frame: FrameType | None, data: bytes) -> None:
        # What these two modules make of the bytes is reported in their place.
        module = _module_of(frame)
        is_raw = module != "random" or (frame and frame.f_code.co_name == "randbytes")
        if is_raw and module not in ("uuid", __name__) and len(data) <= _MAX_BYTES:
            self._reporter.report("bytes", _site_of(frame), data.hex())

    def patch_os(self, module: ModuleType) -> None:
        def report_pid(frame: FrameType | None, pid: int) -> None:
            is_own = frame and not _is_installed(frame) and not _is_standard(frame)
            if is_own and self._count("reported pid") == 1:
                self._reporter.report("number", "pid", pid, "pid")

        self._watch(module, "urandom", self._report_bytes)
        self._watch(module, "getpid", report_pid)

    def patch_secrets(self, module: ModuleType) -> None:
        """If it was imported before a block began, it holds methods that are not watched."""
        self._patch(module, "choice", module._sysrand.choice)
        self._patch(module, "randbits", module._sysrand.getrandbits)

    def patch_uuid(self, module: ModuleType) -> None:
        """The class is patched, since the agent may hold the functions already."""

        def report(frame: FrameType | None, uuid: Any) -> None:
            if frame and frame.f_code.co_name in _UUID_FUNCTIONS and _module_of(frame) == "uuid":
                self._reporter.report("uuid", _site_of(frame), uuid.hex)

        self._watch_method(module.UUID, "__init__", lambda frame, given, _: report(frame, given[0]))
        if hasattr(module.UUID, "_from_int"):  # Python 3.14
            real = module.UUID._from_int.__func__

            def from_int(cls: Any, value: int) -> Any:
                uuid = real(cls, value)
                report(sys._getframe().f_back, uuid)
                return uuid

            self._patch(module.UUID, "_from_int", classmethod(from_int))

    def patch_id_library(self, module: ModuleType) -> None:
        def report(frame: FrameType | None, value: Any) -> None:
            if module.__name__ == "nanoid":
                self._reporter.report("word", _site_of(frame), value)
            elif not isinstance(value, (bytes, int)):
                self._reporter.report("uuid", _site_of(frame), str(value).replace("-", ""))

        for name in _ID_FUNCTIONS[module.__name__]:
            self._watch(module, name, report)

    def patch_tempfile(self, module: ModuleType) -> None:
        def report_name(frame: FrameType | None, _: object, name: str) -> None:
            self._reporter.report("name", _site_of(frame), name)

        def report_folder(_: object, folder: str) -> None:
            if self._count(f"folder {folder}") == 1:
                self._reporter.write("folder", "tmp", "", folder)

        self._watch_method(module._RandomNameSequence, "__next__", report_name)
        self._watch(module, "gettempdir", report_folder)

    def patch_pytest(self, module: ModuleType) -> None:
        def report(_frame: object, _arguments: object, folder: object) -> None:
            self._reporter.write("folder", "pytest", "", folder)

        self._watch_method(module.TempPathFactory, "getbasetemp", report)
        # Around a block, the running test may have its folder already.
        frame: FrameType | None = sys._getframe()
        while frame and not (_module_of(frame) == "_pytest.runner" and "item" in frame.f_locals):
            frame = frame.f_back
        if frame and (path := getattr(frame.f_locals["item"], "funcargs", {}).get("tmp_path")):
            self._reporter.write("folder", "tmp_path", "", path)
        factory = frame and getattr(frame.f_locals["item"].config, "_tmp_path_factory", None)
        if folder := getattr(factory, "_basetemp", None):
            report(None, None, folder)

    def patch_socket(self, module: ModuleType) -> None:
        def report(frame: FrameType | None, arguments: tuple[Any, ...], _: object) -> None:
            listener, address = arguments
            if listener.family in (module.AF_INET, module.AF_INET6) and address[1] == 0:
                self._reporter.report("number", _site_of(frame), listener.getsockname()[1], "port")

        self._watch_method(module.socket, "bind", report)

    def uninstall(self) -> None:
        """Undo every patch, and give `random` back the state that it had."""
        self._reporter.is_active = self._is_split = self._may_split = False
        for owner, name, value in reversed(self._patched):
            if value is _MISSING:
                delattr(owner, name)
            else:
                setattr(owner, name, value)
        if self._restore_state:
            self._restore_state()


def install(session: str, patch_modules: Callable[[Patches], None]) -> AgentRandom:
    """`patch_modules` applies each of the patches to the module of that name."""
    hook = AgentRandom(session)
    os.register_at_fork(after_in_child=hook.begin_process)
    patch_modules(
        {
            "os": hook.patch_os,
            "random": hook.patch_random,
            "secrets": hook.patch_secrets,
            "socket": hook.patch_socket,
            "tempfile": hook.patch_tempfile,
            "uuid": hook.patch_uuid,
            "_pytest.tmpdir": hook.patch_pytest,
            **dict.fromkeys(_ID_FUNCTIONS, hook.patch_id_library),
        }
    )
    return hook
