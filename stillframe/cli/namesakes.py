"""The warning for a RUN that names both a stored run and a folder."""

import os
import shlex
from collections.abc import Mapping
from typing import Any

from stillframe.cli.output import say

# `verify` checks both, and the other commands take no folder as RUN.
_READERS = (
    *("audit", "diff", "export", "grep", "ls", "pages", "replay"),
    *("retest", "serve", "show", "table", "view", "why"),
)
_READERS_OF_ANY_FOLDER = ("audit", "diff", "export", "grep", "show", "view")
_RUN_PARAMETERS = ("reference", "references", "target", "run", "runs", "first", "second")


def warn_of_namesakes(command: str, arguments: Mapping[str, Any]) -> None:
    """The stored run wins, as scripts expect, but a reader must know which one they are shown."""
    if command not in _READERS or arguments.get("map") or arguments.get("passed"):
        return  # With those two options, the path wins.
    given = (arguments.get(parameter) or () for parameter in _RUN_PARAMETERS)
    names = (name for it in given for name in ([it] if isinstance(it, str) else it))
    for name in dict.fromkeys(names):
        if os.path.lexists(name.partition("/")[0]) and _is_shadowed(command, name):
            path = shlex.quote(f"./{name}")
            say(f"{name} is a stored run and a folder. For the folder, give {path} instead.")


def _is_shadowed(command: str, name: str) -> bool:
    from stillframe._core.evidence.lookup import find_bundle
    from stillframe._core.evidence.store import Store

    if not Store().lookup(name):
        return False
    is_folder = command in _READERS_OF_ANY_FOLDER and os.path.isdir(name)  # noqa: PTH112
    return is_folder or bool(find_bundle(name))
