"""Tells a replay where the agent's own Python code came from, so that it can say which ran."""

from __future__ import annotations

import atexit
import os
import sys

_OURS = ("stillframe", "_stillframe", "sitecustomize", "usercustomize")
_NOT_THE_AGENTS = (os.path.dirname(os.__file__) + os.sep, os.path.dirname(__file__) + os.sep)


def install(folder: str) -> None:
    path = os.path.join(folder, "code")
    if os.path.exists(path):  # Only a replay asks.
        atexit.register(_report, path)


def _report(path: str) -> None:
    try:
        places = [_find_place(name, module) for name, module in list(sys.modules.items())]
        with open(path, "ab", buffering=0) as report:
            report.write(b"".join(os.fsencode(place) + b"\n" for place in places if place))
    except OSError:  # The session is over.
        pass


def _find_place(name: str, module: object) -> str | None:
    """The file or folder of the program, or of a top-level module that is no library."""
    if type(module) is not type(sys):  # To look at a lazy module would load it.
        return None
    # By now Python has taken __file__ from a script.
    file = vars(module).get("__file__") or getattr(vars(module).get("__loader__"), "path", None)
    if name == "__main__":
        name = getattr(vars(module).get("__spec__"), "name", name).partition(".")[0]
    if not isinstance(file, str) or "." in name or name.startswith(_OURS):
        return None
    if "-packages" + os.sep in file:
        if not _has_source_here(name):
            return None
    elif file.startswith(_NOT_THE_AGENTS) or not os.path.isfile(file):
        return None
    is_package = os.path.basename(file) in ("__init__.py", "__main__.py")
    return os.path.abspath(os.path.dirname(file) if is_package else file)


def _has_source_here(name: str) -> bool:
    """If so, the installed module is a copy of the project, and may be an old one."""
    sources = f"{name}.py", f"{name}/__init__.py"
    return any(os.path.isfile(folder + source) for folder in ("", "src/") for source in sources)
