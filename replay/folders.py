"""Which folder a stored command runs in, and which of the code that ran was from elsewhere."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from stillframe._core.recorder.provenance import find_script_files

_SOURCE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".rb")
_INSTALL_FOLDERS = {"site-packages", "dist-packages", "node_modules"}


def is_copy_of(folder: Path, command: Sequence[str]) -> bool:
    """Whether the current folder is another copy of the project that `command` ran in.

    It is if it has one of the project's files or modules that the command names. For a command
    that names none, such as `npm start`, it must have most of the names in the project's folder.
    """
    modules = [word.partition(".")[0] for flag, word in pairwise(command) if flag == "-m"]
    paths = [Path(name) for name in find_script_files(command, str(folder))]
    paths += (Path(module + suffix) for module in modules for suffix in ("", ".py"))
    paths = [path.relative_to(folder) if path.is_relative_to(folder) else path for path in paths]
    with suppress(OSError):
        if named := [path for path in paths if not path.is_absolute() and (folder / path).exists()]:
            return any(path.exists() for path in named)
        names = [path.name for path in folder.iterdir() if not path.name.startswith((".", "__"))]
        return 2 * sum(Path(name).exists() for name in names) > len(names)
    return False


def move_paths(command: Sequence[str], folder: Path) -> tuple[str, ...]:
    """The command with each absolute path of a script in `folder` led to its copy here."""

    def move(word: str) -> str:
        if Path(word).is_relative_to(folder):
            copy = Path.cwd() / Path(word).relative_to(folder)
            # The copy may lie inside the folder, and the word in the copy.
            is_here = Path(word).is_relative_to(Path.cwd()) and Path.cwd().is_relative_to(folder)
            if not is_here and find_script_files([str(copy)]):
                return str(copy)
        return word

    return tuple(map(move, command))


def find_code_elsewhere(
    command: Sequence[str], cwd: str | None, imported: Iterable[str]
) -> list[str]:
    """The folder that the agent ran in, and the code that it ran, where these are not here.

    `imported` is what the hooks saw loaded, other than libraries. An installed copy of the project
    is never here, wherever it lies.
    """
    scripts = (name for name in find_script_files(command, cwd) if name.endswith(_SOURCE_SUFFIXES))
    own_program = Path(sys.executable).with_name("stillframe")
    elsewhere = [Path(cwd).resolve()] if cwd else []
    for name in (*scripts, *imported):
        place = Path(os.path.realpath(Path(cwd or "", name)))
        is_here = place.is_relative_to(Path.cwd()) and _INSTALL_FOLDERS.isdisjoint(place.parts)
        if not is_here and place != own_program and not any(map(place.is_relative_to, elsewhere)):
            elsewhere.append(place)
    return list(map(str, elsewhere))
