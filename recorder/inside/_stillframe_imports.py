"""Applies patches to modules: at once if they are imported, or else when they are."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

    Patches = dict[str, Callable[[ModuleType], None]]

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def patch_imported(patches: Patches) -> None:
    """Patch the modules that are imported already, and remove their patches from the dict."""
    for name in list(patches):
        if name in sys.modules:
            patches.pop(name)(sys.modules[name])


def patch_on_import(patches: Patches) -> None:
    """Also patch each other module when the agent imports it, which it may never do."""
    patch_imported(patches)
    sys.meta_path.insert(0, _ImportHook(patches))


class _ImportHook:
    def __init__(self, patches: Patches) -> None:
        self._patches = patches

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        patch = self._patches.pop(name, None)
        if patch is None:
            return None
        try:
            specs = (finder.find_spec(name, path) for finder in sys.meta_path)
            spec: Any = next(filter(None, specs), None)
        finally:
            self._patches[name] = patch  # The agent may only be asking whether it is installed.
        # The agent may have a module of its own with a standard name.
        origin = (spec and spec.origin) or ""
        is_library = origin.startswith(_STANDARD_LIBRARY) or f"-packages{os.sep}" in origin
        if spec and (name == "uvloop" or is_library):
            execute = spec.loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                if self._patches.pop(name, None):
                    patch(module)

            spec.loader.exec_module = execute_and_patch
        return spec
