"""Seeds a Python agent's `random`, so that a replay gets the same numbers. See docs/replay.md."""

from __future__ import annotations

import os
import sys
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType, ModuleType
    from typing import Any

    from stillframe._core.recorder.inside import _stillframe_draws as draws
    from stillframe._core.recorder.inside import _stillframe_marks as marking
    from stillframe._core.recorder.inside._stillframe_imports import Patches
elif __package__:  # Around a block of code.
    from stillframe._core.recorder.inside import _stillframe_draws as draws
    from stillframe._core.recorder.inside import _stillframe_marks as marking
else:
    import _stillframe_draws as draws
    import _stillframe_marks as marking

_MAX_SEEDED_REPORTS = 2000  # For each call site: a busy loop would draw millions.
_MIN_SEEDED_NUMBER = 1000  # A smaller one is in every text.


class RandomHook:
    def __init__(self, marks: marking.Marks, reporter: draws.DrawReporter) -> None:
        self._marks = marks
        self._reporter = reporter
        with open(os.path.join(marks.session, "seed")) as file:
            self._seed, streams = file.read().split()
        self._may_split = streams == "split"
        self._restore_state: Callable[[], None] | None = None
        self.begin_process()

    def begin_process(self) -> None:
        """Take the next free number, so that each process has random numbers of its own."""
        self._process_number = 0
        self._main_thread = get_ident()
        self._is_split = self._may_split
        self._streams: dict[str, Any] = {}
        self._counts: dict[str, int] = {}
        while self._marks.is_active:
            try:
                os.mkdir(os.path.join(self._marks.session, f"random-{self._process_number}"))
                break
            except FileExistsError:
                self._process_number += 1
            except OSError:  # The run is over.
                break

    def _stream_name(self, frame: FrameType | None) -> str:
        """Each library, and each function in another thread, has a stream of its own.

        How often those draw can depend on timing, and must not shift anyone else's numbers.
        """
        if frame is None or marking.is_installed(frame) or marking.is_standard(frame):
            return draws.module_of(frame).partition(".")[0] or "python"
        return "" if get_ident() == self._main_thread else draws.site_of(frame)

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
        if not frame or method not in draws.REPORTED_METHODS:
            return
        if not self._process_number and not self._stream_name(frame):
            return
        if (
            self._count(frame.f_code.co_name) > _MAX_SEEDED_REPORTS
            or draws.module_of(frame) == "random"
        ):
            return
        if type(result) is not int or result >= _MIN_SEEDED_NUMBER:
            self._reporter.report_result(frame, method, arguments, result)

    def patch_random(self, module: ModuleType) -> None:
        shared = module._inst

        def seed_process() -> None:
            if self._marks.is_active:
                shared.seed(f"{self._seed}/{self._process_number}")

        state = shared.getstate()
        self._restore_state = lambda: shared.setstate(state)
        seed_process()
        os.register_at_fork(after_in_child=seed_process)  # `random` has just seeded itself there.
        for name in module.__all__:
            if getattr(getattr(module, name), "__self__", None) is shared:
                self._patch_shared_function(module, name)
        self._patch_unseeded_generators(module.Random)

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
            if is_unseeded and self._marks.is_active:
                return real(self._next_seed(frame))
            self._is_split = False  # From here on the numbers are the agent's choice, and no draws.
            return real(*arguments, **options)

        function = take_over if name in ("seed", "getstate", "setstate") else draw
        self._marks.patch(module, name, draws.Wrapper("random", name, real, function))

    def _patch_unseeded_generators(self, generator_type: Any) -> None:
        real_seed, real_setstate = generator_type.seed, generator_type.setstate

        def watch(generator: Any, name: str) -> None:
            real = getattr(generator, name)

            def draw(frame: FrameType | None, /, *arguments: Any, **options: Any) -> Any:
                result = real(*arguments, **options)
                self._report_seeded(frame, name, arguments, result)
                return result

            setattr(generator, name, draws.Wrapper("random", name, real, draw))

        def unwatch(generator: Any) -> None:
            for name in draws.REPORTED_METHODS:
                if isinstance(vars(generator).get(name), draws.Wrapper):
                    delattr(generator, name)

        def seed(generator: Any, a: Any = None, version: int = 2) -> None:
            unwatch(generator)
            frame = sys._getframe().f_back
            while frame and draws.module_of(frame) == "random":
                frame = frame.f_back
            # The standard library makes temporary names in this way, which must stay unguessable.
            if a is None and frame and not marking.is_standard(frame) and self._marks.is_active:
                a = self._next_seed(frame)
                if type(generator) is generator_type:
                    for name in {*draws.REPORTED_METHODS} - {"_randbelow"}:
                        watch(generator, name)
            real_seed(generator, a, version)

        def setstate(generator: Any, state: Any) -> None:
            unwatch(generator)
            real_setstate(generator, state)

        self._marks.patch(generator_type, "seed", seed)
        self._marks.patch(generator_type, "setstate", setstate)

    def patch_numpy(self, module: ModuleType) -> None:
        """A generator that is given no seed takes one from this module's `randbits`."""

        def next_bits(frame: FrameType | None, count: int) -> int:
            generator = sys.modules["random"].Random(self._next_seed(frame))
            return int(generator.getrandbits(count))

        replacement = draws.Wrapper(module.__name__, "randbits", module.randbits, next_bits)
        self._marks.patch(module, "randbits", replacement)

    def restore(self) -> None:
        """Give `random` back the state that it had."""
        self._is_split = self._may_split = False
        if self._restore_state:
            self._restore_state()


def install(marks: marking.Marks, patch_modules: Callable[[Patches], None]) -> RandomHook:
    """`patch_modules` applies each patch to the module of that name."""
    hook = RandomHook(marks, draws.install(marks, patch_modules))
    os.register_at_fork(after_in_child=hook.begin_process)
    patch_modules({"random": hook.patch_random, "numpy.random.bit_generator": hook.patch_numpy})
    return hook
