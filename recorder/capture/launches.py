"""The browsers, drivers and MCP servers that the agent starts, through inside/launch.py."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.launched import ServiceArguments
from stillframe._core.recorder.capture.messages import Launch
from stillframe._core.recorder.capture.plan import CapturePlan
from stillframe._core.recorder.capture.programs import has_hook, is_common_tool
from stillframe._core.recorder.capture.shell_line import read_shell_line
from stillframe._core.recorder.draws.feed import DrawFeed
from stillframe._core.recorder.taps.upstream import ReplayBackend

LAUNCHED_BROWSER_TAP = "chromium"
"""The name of the tap on a browser that the agent launches over a pipe."""

_OWNED_BROWSER_PREFIX = "(browser of) "

BROWSER_PATTERN = r"--remote-debugging-p|(chrome|gecko|edge|safari)driver\b|selenium-manager"
"""A hook asks about each command that has this. It is a pattern for both Python and JavaScript."""

_DRIVER = re.compile(r"(chrome|gecko|msedge|safari)driver")
_DEFAULT_PORTS = {"chromedriver": 9515, "geckodriver": 4444, "firefox": 9222}
_RUNNERS = {
    "bunx",
    "dlx",
    "docker",
    "env",
    "exec",
    "npm",
    "npx",
    "pipx",
    "pnpm",
    "run",
    "uv",
    "uvx",
}
_RUNNERS |= {"bash", "sh"}


class LaunchAnswer(Struct, frozen=True, kw_only=True):
    action: Literal["run", "run service", "tap stdio", "tap pipe", "stand in", "refuse"]
    """`run` leaves the program a part of the agent. A service leaves the session."""
    tap: str = ""
    flags: Sequence[str] = ()
    """To add to the command."""
    shares_browser: bool = False
    """Whether an MCP server is to start its browser through us, for the sake of the pages."""
    stdout: str = ""
    stderr: str = ""
    files: dict[str, str] = {}
    """With `stdout` and `stderr`, what a stand-in writes to say that it is listening."""
    redirections: str = ""
    is_background: bool = False
    """This and `redirections` are from the shell's line that a stand-in takes the place of."""


class Launches:
    """Names each service by its role and its order of starting, since a port is no identity."""

    def __init__(self, plan: CapturePlan, backend: ReplayBackend | None, draws: DrawFeed) -> None:
        self.tap_by_port: dict[int, str] = {}
        self.tap_by_pid: dict[int, str] = {}
        self.programs: dict[str, None] = {}  # An ordered set.
        self.services: list[list[str]] = []
        """The commands that were taken for services."""
        self.arguments: list[tuple[ServiceArguments, int]] = []
        """Those of each tapped service, with the number of draws that came before it."""
        self.refused: list[str] = []
        self.count = 0
        self._plan = plan
        self._backend = backend
        self._draws = draws
        self._counts_by_role = Counter[str]()

    def answer(self, launch: Launch, browser_flags: Sequence[str]) -> LaunchAnswer:
        self.count += 1
        answer = self._decide(launch, browser_flags)
        if answer.action != "run":
            self.services.append(launch.command)
            self.programs[Path(launch.command[0]).name] = None
        if answer.tap and self._plan.captures_all:
            arguments = ServiceArguments(
                tap=answer.tap,
                kind="mcp" if answer.action == "tap stdio" else "browser",
                words=tuple(read_shell_line(launch.command).words[1:]),
            )
            self.arguments.append((arguments, len(self._draws.read(0))))
        return answer

    def _decide(self, launch: Launch, browser_flags: Sequence[str]) -> LaunchAnswer:
        line = read_shell_line(launch.command)
        words = line.words
        if is_common_tool(words[0]):
            return LaunchAnswer(action="run")
        if "--remote-debugging-pipe" in words:
            return LaunchAnswer(action="tap pipe", tap=LAUNCHED_BROWSER_TAP, flags=browser_flags)
        if launch.is_jsonrpc and not _is_our_wrapper(words):
            return LaunchAnswer(action="tap stdio", tap=_name_server(words))
        if Path(words[0]).name == "selenium-manager":
            # It finds or downloads a driver. It has its own trust store, so no tap could open that.
            offline = [flag for flag in ("--offline", "--avoid-stats") if flag not in words]
            return LaunchAnswer(action="run service", flags=offline if self._backend else ())
        role = _find_role(words)
        if role is None:
            return LaunchAnswer(action="run")

        self._counts_by_role[role] += 1
        tap = f"{role}-{self._counts_by_role[role]}"
        recorded = self._plan.recorded
        if recorded and tap not in recorded.launches:
            self.refused.append(Path(words[0]).name)
            return LaunchAnswer(action="refuse")
        self.tap_by_pid[launch.pid] = tap
        port = _find_port(role, words)
        if port:
            self.tap_by_port[port] = tap
        if self._backend and self._backend.serves(tap):
            answer = self._stand_in(self._backend, role, tap, port, words)
            return replace(answer, redirections=line.redirections, is_background=line.is_background)
        flags = browser_flags if role == "chromium" and words == launch.command else ()
        return LaunchAnswer(action="run service", tap=tap, flags=flags)

    def _stand_in(
        self, backend: ReplayBackend, role: str, tap: str, port: int, words: list[str]
    ) -> LaunchAnswer:
        """The recorded ports lead to the tap too, since the recorded replies name them."""
        urls = [recorded.url for recorded in self._plan.recorded_taps if recorded.name == tap]
        recorded_ports = [urlsplit(url).port or 0 for url in urls]
        self.tap_by_port |= dict.fromkeys(recorded_ports, tap)
        port = port or next(iter(recorded_ports), 0)
        if role == "firefox":
            banner = f"WebDriver BiDi listening on ws://127.0.0.1:{port}\n"
            return LaunchAnswer(action="stand in", tap=tap, stderr=banner)
        if role == "geckodriver":
            banner = f"0\tgeckodriver\tINFO\tListening on 127.0.0.1:{port}\n"
            return LaunchAnswer(action="stand in", tap=tap, stdout=banner)
        if role != "chromium":
            banner = f"ChromeDriver was started successfully on port {port}.\n"
            return LaunchAnswer(action="stand in", tap=tap, stdout=banner)
        path = backend.find_target(tap, "/devtools/browser/") or "/devtools/browser/"
        banner = f"\nDevTools listening on ws://127.0.0.1:{port}{path}\n"
        profile = _find_option(words, "--user-data-dir")
        files = {f"{profile}/DevToolsActivePort": f"{port}\n{path}"} if profile else {}
        return LaunchAnswer(action="stand in", tap=tap, stderr=banner, files=files)


def name_owned_browser(owner: str) -> str:
    """The tap, with no log, on a browser that the MCP server of another tap has started."""
    return _OWNED_BROWSER_PREFIX + owner


def find_browser_owner(tap_name: str) -> str | None:
    owner = tap_name.removeprefix(_OWNED_BROWSER_PREFIX)
    return owner if owner != tap_name else None


def _is_our_wrapper(words: list[str]) -> bool:
    """`stillframe mcp` makes its own tap, under the name that the user gave."""
    names = [Path(word).name for word in words]
    return ("stillframe", "mcp") in zip(names, names[1:], strict=False)  # noqa: RUF007


def _name_server(words: list[str]) -> str:
    """A stdio server's script, module or package, without a version."""
    for word in words:
        name = Path(word).name
        if not (word.startswith("-") or "=" in word or has_hook(word) or name in _RUNNERS):
            name = word if word.startswith("@") else name
            return re.sub(r"(?<=.)@.*", "", name.partition("\n")[0])[:60] or "mcp"
    return "mcp"


def _find_role(words: list[str]) -> str | None:
    """The kind of browser or driver that a command starts on a port."""
    if any(map(has_hook, words)) or {"--version", "--help"} & set(words):
        return None
    if driver := _DRIVER.match(Path(words[0]).name):
        return driver[0]
    if not any(word.startswith("--remote-debugging-port") for word in words[1:]):
        return None
    return "firefox" if "firefox" in words[0].lower() else "chromium"


def _find_port(role: str, words: list[str]) -> int:
    """0 if the program is to pick one."""
    flag = "--port" if role.endswith("driver") else "--remote-debugging-port"
    value = _find_option(words, flag) or ""
    return int(value) if value.isdecimal() else _DEFAULT_PORTS.get(role, 0)


def _find_option(words: list[str], flag: str) -> str | None:
    """The last value of an option, given as --flag=VALUE or as --flag VALUE."""
    value = None
    for word, following in zip(words, [*words[1:], None], strict=True):
        if word == flag:
            value = following
        elif word.startswith(f"{flag}="):
            value = word.partition("=")[2]
    return value
