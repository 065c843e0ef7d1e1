"""Finds the programs and packages that the launchers need, or says how to install them."""

import os
import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from stillframe.agent.errors import BadUsage
from stillframe.launchers.cache import cache_path

MODEL_SIZES = ("135M", "360M", "1.7B")
DEFAULT_SIZE = MODEL_SIZES[0]


class NotInstalled(BadUsage):
    """A program or package is not installed. The message says how to get it."""


@dataclass(frozen=True)
class Program:
    """An external program, and where to look for it."""

    title: str
    variable: str
    """The environment variable with which the user can give its path."""
    names: tuple[str, ...]
    install_commands: dict[str, str]
    """By operating system or package manager."""

    def find(self) -> str:
        """Its absolute path. Raises NotInstalled."""
        if chosen := os.environ.get(self.variable):
            if path := _which(chosen):
                return path
            raise NotInstalled(
                f"{self.variable} is {chosen!r}, which is not a program. "
                f"Set it to the path of {self.title}, or unset it."
            )
        for name in self.names:
            if path := _which(name):
                return path
        hints = "".join(
            f"\n  {system:<12} {command}" for system, command in self.install_commands.items()
        )
        raise NotInstalled(
            f"{self.title} was not found. Set {self.variable} to its path, or install it:{hints}"
        )


def _which(name: str) -> str | None:
    path = shutil.which(Path(name).expanduser())
    return str(Path(path).absolute()) if path else None


CHROMIUM = Program(
    "Chromium",
    "STILLFRAME_CHROMIUM",
    (
        "chromium",
        "chromium-browser",
        "google-chrome",
        "google-chrome-stable",
        "chrome",
        *(
            f"{folder}/{app}.app/Contents/MacOS/{app}"
            for app in ("Chromium", "Google Chrome")
            for folder in ("/Applications", "~/Applications")
        ),
    ),
    {
        "Debian": "sudo apt install chromium",
        "macOS": "brew install --cask google-chrome",
        "Termux": "pkg install x11-repo && pkg install chromium",
    },
)
FIREFOX = Program(
    "Firefox",
    "STILLFRAME_FIREFOX",
    (
        "firefox-esr",
        "firefox",
        "/Applications/Firefox.app/Contents/MacOS/firefox",
        "~/Applications/Firefox.app/Contents/MacOS/firefox",
    ),
    {
        "Debian": "sudo apt install firefox-esr",
        "macOS": "brew install --cask firefox",
        "Termux": "pkg install x11-repo && pkg install firefox",
    },
)
NPM = Program(
    "npm",
    "STILLFRAME_NPM",
    ("npm",),
    {"Debian": "sudo apt install npm", "macOS": "brew install node", "Termux": "pkg install npm"},
)
LLAMA_SERVER = Program(
    "llama-server",
    "STILLFRAME_LLAMA_SERVER",
    ("llama-server",),
    {
        "conda-forge": "conda install -c conda-forge llama.cpp",
        "macOS": "brew install llama.cpp",
        "Termux": "pkg install llama-cpp",
    },
)


def model_cache_path(size: str = DEFAULT_SIZE) -> Path:
    """Where the small model is kept, whether or not it is there yet."""
    return cache_path(f"SmolLM2-{size}-Instruct.gguf")


def require_small_model(size: str = DEFAULT_SIZE) -> None:
    """Raise unless the small model is in the cache or can be put there."""
    packages = ("gguf", "huggingface_hub", "numpy")
    if not model_cache_path(size).is_file() and not all(map(find_spec, packages)):
        raise NotInstalled(
            'The small model needs the `live` extra. In a clone, run: pip install ".[live]"'
        )


def find_missing(
    *,
    browser: bool = True,
    server: bool = True,
    model: bool = True,
    firefox: bool = False,
    npm: bool = False,
) -> list[str]:
    """How to install each wanted thing that is missing. Starts and downloads nothing."""
    hints = []
    for wanted, require in (
        (browser, CHROMIUM.find),
        (server, LLAMA_SERVER.find),
        (model, require_small_model),
        (firefox, FIREFOX.find),
        (npm, NPM.find),
    ):
        try:
            if wanted:
                require()
        except NotInstalled as error:
            hints.append(str(error))
    return hints
