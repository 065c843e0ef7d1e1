"""Finds the parts, or says how to install them."""

import os
import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from stillframe.agent.errors import BadUsage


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


def cached_model() -> Path:
    """Where the small model is kept, whether or not it is there yet."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "stillframe" / "SmolLM2-135M-Instruct.gguf"


def require_model() -> None:
    """Raise unless the small model is in the cache or can be put there."""
    packages = ("gguf", "huggingface_hub", "numpy")
    if not cached_model().is_file() and not all(map(find_spec, packages)):
        raise MissingPart(
            'The small model needs the `live` extra. In a clone, run: pip install ".[live]"'
        )


def missing(*, browser: bool = True, server: bool = True, model: bool = True) -> list[str]:
    """How to install each wanted part that is not here. Starts and downloads nothing."""
    hints = []
    for wanted, require in (
        (browser, CHROMIUM.find),
        (server, LLAMA_SERVER.find),
        (model, require_model),
    ):
        try:
            if wanted:
                require()
        except MissingPart as error:
            hints.append(str(error))
    return hints
