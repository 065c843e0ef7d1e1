"""Finds the parts, or says how to install them."""

import os
import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from stillframe.agent.errors import BadUsage
from stillframe.launchers.cache import cached


class MissingPart(BadUsage):
    """A part is not installed. The message says how to get it."""


@dataclass(frozen=True)
class Program:
    title: str
    variable: str
    names: tuple[str, ...]
    installs: dict[str, str]

    def find(self) -> str:
        if chosen := os.environ.get(self.variable):
            if path := shutil.which(Path(chosen).expanduser()):
                return str(Path(path).absolute())
            raise MissingPart(
                f"{self.variable} is {chosen!r}, which is not a program. "
                f"Set it to the path of {self.title}, or unset it."
            )
        for name in self.names:
            if path := shutil.which(Path(name).expanduser()):
                return str(Path(path).absolute())
        ways = "".join(f"\n  {system:<12} {how}" for system, how in self.installs.items())
        raise MissingPart(
            f"{self.title} was not found. Set {self.variable} to its path, or install it:{ways}"
        )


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


def cached_model(size: str = "135M") -> Path:
    """Where the small model is kept, whether or not it is there yet."""
    return cached(f"SmolLM2-{size}-Instruct.gguf")


def require_model(size: str = "135M") -> None:
    """Raise unless the small model is in the cache or can be put there."""
    packages = ("gguf", "huggingface_hub", "numpy")
    if not cached_model(size).is_file() and not all(map(find_spec, packages)):
        raise MissingPart(
            'The small model needs the `live` extra. In a clone, run: pip install ".[live]"'
        )


def missing(
    *,
    browser: bool = True,
    server: bool = True,
    model: bool = True,
    firefox: bool = False,
    npm: bool = False,
) -> list[str]:
    """How to install each wanted part that is not here. Starts and downloads nothing."""
    hints = []
    for wanted, require in (
        (browser, CHROMIUM.find),
        (server, LLAMA_SERVER.find),
        (model, require_model),
        (firefox, FIREFOX.find),
        (npm, NPM.find),
    ):
        try:
            if wanted:
                require()
        except MissingPart as error:
            hints.append(str(error))
    return hints
