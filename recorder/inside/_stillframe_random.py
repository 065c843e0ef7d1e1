"""Seeds a Python agent's `random`, and reports the bytes of its UUIDs. See docs/replay.md."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

    from stillframe._core.recorder.inside._stillframe_imports import Patches


class AgentRandom:
    def __init__(self, session: str) -> None:
        self._session = session
        with open(os.path.join(session, "clock")) as file:
            self._seed = file.readline().split()[1]
        self._undo: list[Callable[[], None]] = []
        self._active = True
        self._count = 0
        self.claim_process_number()

    def claim_process_number(self) -> None:
        self._process_number = 0
        while self._active:
            try:
                os.mkdir(os.path.join(self._session, f"random-{self._process_number}"))
                break
            except FileExistsError:
                self._process_number += 1
            except OSError:  # The run is over.
                self._active = False

    def patch_os(self, module: ModuleType) -> None:
        real = module.urandom

        def urandom(size: int) -> Any:
            data = real(size)
            if self._active and "uuid" in str(sys._getframe(1).f_globals.get("__name__")):
                self._count += 1
                with open(os.path.join(self._session, "marks"), "a") as marks:
                    key = f"{self._process_number}:drawn:uuid.uuid4:{self._count}"
                    marks.write(f"{key} {data.hex()}\n")
            return data

        vars(module)["urandom"] = urandom
        self._undo.append(lambda: vars(module).update(urandom=real))

    def patch_random(self, module: ModuleType) -> None:
        def seed() -> None:
            if self._active:
                module.seed(f"{self._seed}/{self._process_number}")

        state = module.getstate()
        self._undo.append(lambda: module.setstate(state))
        seed()
        os.register_at_fork(after_in_child=seed)  # `random` has just seeded itself afresh there.

    def uninstall(self) -> None:
        self._active = False
        for undo in reversed(self._undo):
            undo()


def install(session: str, patch_modules: Callable[[Patches], None]) -> AgentRandom:
    hook = AgentRandom(session)
    os.register_at_fork(after_in_child=hook.claim_process_number)
    patch_modules({"os": hook.patch_os, "random": hook.patch_random})
    return hook
