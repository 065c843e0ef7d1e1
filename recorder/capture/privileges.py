"""Guesses whether an agent needs to gain privileges, which a user's seccomp filter forbids."""

import os
import re
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from stillframe._core.recorder.capture.programs import find_run_files
from stillframe._core.recorder.provenance import find_script_files

_SNAP_BROWSERS = ("/snap/bin/chromium", "/snap/bin/firefox")
# With any of these settings, Chromium may have to fall back on its setuid sandbox.
_NO_USER_NAMESPACES = {
    "/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1",
    "/proc/sys/kernel/unprivileged_userns_clone": "0",
    "/proc/sys/user/max_user_namespaces": "0",
}
_PROGRAM_IN_SOURCE = re.compile(r"\b(?:sudo|doas|pkexec)\b|(?<![\w/:])\.?/\w[\w./-]*")


def find_privileged(commands: Iterable[Sequence[str]]) -> list[str]:
    """The names of the programs in these commands that are setuid or the like, or snaps."""
    files = (file for command in set(map(tuple, commands)) for file in find_run_files(command))
    return sorted({file.name for file in files if _gains_privileges(file)})


def may_need_privileges(command: Sequence[str]) -> bool:
    """For an agent that has not run yet: by its command, and by the scripts that this names."""
    sources = (Path(name).read_text(errors="replace") for name in find_script_files(command))
    named = _PROGRAM_IN_SOURCE.findall(" ".join((*command, *sources)))
    return bool(find_privileged([command, *([program] for program in named)]))


def may_browser_need_them() -> bool:
    for path, value in _NO_USER_NAMESPACES.items():
        with suppress(OSError):
            if Path(path).read_text().strip() == value:
                return True
    return any(map(os.path.exists, _SNAP_BROWSERS))


def _gains_privileges(program: Path) -> bool:
    with suppress(OSError, AttributeError):  # Only Linux has getxattr.
        is_setuid = program.stat().st_mode & (stat.S_ISUID | stat.S_ISGID)
        is_snap = program.resolve().name == "snap"
        return bool(is_setuid or is_snap or os.getxattr(program, "security.capability"))
    return False
