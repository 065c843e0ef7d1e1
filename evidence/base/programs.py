"""Finds an external program, or says how to install it on this system."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from stillframe._core.evidence.base.errors import BadInput

_CONDAS = "conda", "mamba", "micromamba"


@dataclass(frozen=True)
class Program:
    """An external program, and where to look for it."""

    title: str
    purpose: str
    names: tuple[str, ...]
    install_commands: dict[str, str]
    """By operating system or package manager."""
    variable: str = ""
    """The environment variable with which the user can give its path."""

    error: ClassVar[type[Exception]] = BadInput

    def chosen_path(self) -> str | None:
        return os.environ.get(self.variable) or None

    def locate(self) -> str | None:
        """Its absolute path, if it is there."""
        chosen = self.chosen_path()
        paths = (shutil.which(Path(it).expanduser()) for it in ([chosen] if chosen else self.names))
        return next((str(Path(path).absolute()) for path in paths if path), None)

    def find(self) -> str:
        """Its absolute path. The error says how to install it."""
        if path := self.locate():
            return path
        problem = "" if self.chosen_path() else f"{self.title} was not found. "
        raise self.error(problem + self.advice())

    def install_command(self) -> str | None:
        """For a package manager that this system has."""
        commands = self.install_commands
        if hasattr(sys, "getandroidapilevel") or "TERMUX_VERSION" in os.environ:
            return commands.get("Termux")
        if "Debian" in commands and shutil.which("apt"):
            # A container has no lists of packages yet, and often no sudo.
            command = f"sudo apt update && {commands['Debian']}"
            return command if os.geteuid() else command.replace("sudo ", "")
        if "macOS" in commands and sys.platform == "darwin" and shutil.which("brew"):
            return commands["macOS"]
        conda = next(filter(shutil.which, _CONDAS), None)
        # With no active environment, the program would not be on the PATH afterwards.
        if "conda-forge" in commands and conda and os.environ.get("CONDA_PREFIX"):
            return commands["conda-forge"].replace("conda", conda, 1)
        return None

    def advice(self) -> str:
        """What to do if it is not found."""
        if chosen := self.chosen_path():
            return (
                f"{self.variable} is {chosen!r}, which is not a program. "
                f"Set it to the path of {self.title}, or unset it."
            )
        install = f"Set {self.variable} to its path, or install" if self.variable else "Install"
        if command := self.install_command():
            return f"{install} it with: {command}"
        rows = (f"\n  {system:<12} {command}" for system, command in self.install_commands.items())
        return f"{install} it:{''.join(rows)}"


SSH_KEYGEN = Program(
    "ssh-keygen",
    "signing bundles and checking their signatures",
    ("ssh-keygen",),
    {
        "Debian": "sudo apt install openssh-client",
        "macOS": "brew install openssh",
        "Termux": "pkg install openssh",
    },
)
