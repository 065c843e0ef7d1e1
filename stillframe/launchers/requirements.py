"""Finds the programs and packages that the launchers need, or says how to install them."""

from pathlib import Path

from stillframe._core.evidence.base import optional, programs
from stillframe.agent.errors import BadUsage
from stillframe.launchers.cache import cache_path

MODEL_SIZES = ("135M", "360M", "1.7B")
DEFAULT_SIZE = MODEL_SIZES[0]


class NotInstalled(BadUsage):
    """A program or package is not installed. The message says how to get it."""


class Program(programs.Program):
    """A program that a launcher starts, or that an agent may need."""

    error = NotInstalled


CHROMIUM = Program(
    "Chromium",
    "frozen sites, the reference agent and the live demo",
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
    "STILLFRAME_CHROMIUM",
)
FIREFOX = Program(
    "Firefox",
    "the reference agent over WebDriver BiDi",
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
    "STILLFRAME_FIREFOX",
)
NPM = Program(
    "npm",
    "the practice blog of the experiments",
    ("npm",),
    {"Debian": "sudo apt install npm", "macOS": "brew install node", "Termux": "pkg install npm"},
    "STILLFRAME_NPM",
)
LLAMA_SERVER = Program(
    "llama-server",
    "serving a local model with llama.cpp",
    ("llama-server",),
    {
        "conda-forge": "conda install -c conda-forge llama.cpp",
        "macOS": "brew install llama.cpp",
        "Termux": "pkg install llama-cpp",
    },
    "STILLFRAME_LLAMA_SERVER",
)
CHROMEDRIVER = Program(
    "chromedriver",
    "agents that drive Chromium with Selenium",
    ("chromedriver",),
    {
        "Debian": "sudo apt install chromium-driver",
        "Termux": "pkg install x11-repo && pkg install chromium",
    },
)
GECKODRIVER = Program(
    "geckodriver",
    "agents that drive Firefox with Selenium",
    ("geckodriver",),
    {
        "conda-forge": "conda install -c conda-forge geckodriver",
        "macOS": "brew install geckodriver",
    },
)
NODE = Program(
    "Node",
    "agents and MCP servers in JavaScript",
    ("node", "nodejs"),
    {
        "Debian": "sudo apt install nodejs",
        "macOS": "brew install node",
        "Termux": "pkg install nodejs",
    },
)
PROGRAMS = CHROMIUM, CHROMEDRIVER, FIREFOX, GECKODRIVER, LLAMA_SERVER, NODE, NPM


def model_cache_path(size: str = DEFAULT_SIZE) -> Path:
    """Where the small model is kept, whether or not it is there yet."""
    return cache_path(f"SmolLM2-{size}-Instruct.gguf")


def require_small_model(size: str = DEFAULT_SIZE) -> None:
    """Raise unless the small model is in the cache or can be put there."""
    if not model_cache_path(size).is_file() and not optional.LIVE.is_installed():
        raise NotInstalled(optional.LIVE.hint())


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
