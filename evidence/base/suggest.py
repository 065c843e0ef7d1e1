"""Builds the commands that messages suggest, so that each works when it is pasted in a shell.

A message never spells out a command of ours by itself. tests/stillframe/cli/test_suggestions.py
checks that, and gives each call of `suggest` to the real parser.
"""

import os
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

_DEFAULT_STORE = ".stillframe"

StoreChoice = str | os.PathLike[str] | Literal[False] | None


def suggest(
    command: str,
    *arguments: object,
    agent: Sequence[str] = (),
    store: StoreChoice = None,
    **options: object,
) -> str:
    """`suggest("show", "my run", step=3)` gives `stillframe show 'my run' --step 3`.

    An option that is True is a flag, and one that is None or False is left out. `agent` is the
    command that follows `--`. `store` is the store that the command must use: by default that of
    this process, and False if it needs none.
    """
    flags: list[str] = []
    for name, value in (options | {"store": _store_to_name(store)}).items():
        if value is not None and value is not False:
            flags += ["--" + name.replace("_", "-"), *([] if value is True else [str(value)])]
    words = list(map(str, arguments))
    # After `--`, a word that begins with a dash is no option.
    if any(word.startswith("-") for word in words):
        rest = [*flags, "--", *words, *agent]
    else:
        rest = [*words, *flags, *(["--", *agent] if agent else [])]
    return shlex.join([*find_own_command(), command, *rest])


def suggest_help(command: str) -> str:
    """For a command whose arguments only the user knows."""
    return suggest(command, help=True, store=False)


def find_own_command() -> list[str]:
    """`stillframe`, unless a shell would not find this installation by that name."""
    script = Path(sysconfig.get_path("scripts"), "stillframe")
    on_path = shutil.which("stillframe")
    if not script.is_file():  # As after `pip install --user`.
        return ["stillframe"] if on_path else [sys.executable, "-m", "stillframe"]
    return ["stillframe" if on_path and script.samefile(on_path) else str(script)]


def _store_to_name(store: StoreChoice) -> str | None:
    # --store sets this variable too, so the user's shell may not have it.
    given = os.environ.get("STILLFRAME_STORE") or None
    if store is False:
        return None
    default = Path(given or _DEFAULT_STORE).expanduser().absolute()
    return given if store is None or Path(store).absolute() == default else os.fspath(store)
