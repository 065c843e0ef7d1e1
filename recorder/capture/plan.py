"""The plan of a session's capture: what is known before the agent starts."""

import os
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.hosts import canonical_host
from stillframe._core.evidence.datamodel.capture import Capture
from stillframe._core.evidence.run import Run, Tap


class CapturePlan(Struct, frozen=True, kw_only=True):
    """The default is for a block of code: only named taps count, and all else stays live."""

    captures_all: bool = False
    passed: tuple[str, ...] = ()
    recorded: Capture | None = None
    """In a replay of a run that captured all."""
    recorded_taps: tuple[Tap, ...] = ()
    """That run's automatic taps."""
    redirects: dict[str, str] = {}
    """By tap, a URL to lead to in place of the address that the agent asks for."""

    @property
    def passed_hosts(self) -> list[str]:
        return [urlsplit(f"//{rule}").hostname or "" for rule in self._host_rules]

    @property
    def _host_rules(self) -> list[str]:
        return [rule for rule in self.passed if not rule.startswith(("/", "@"))]

    def is_passed(self, host: str, port: int | None = None) -> bool:
        """Whether --pass names the host, or a domain above it. With no port, on any port."""
        host = canonical_host(host)
        for rule in map(urlsplit, (f"//{rule}" for rule in self._host_rules)):
            domain = canonical_host(rule.hostname or "")
            is_same_port = None in (port, rule.port) or port == rule.port
            if is_same_port and (host == domain or host.endswith(f".{domain}")):
                return True
        return False

    def is_socket_passed(self, name: str) -> bool:
        """Whether --pass names a Unix socket, or a folder above it."""
        return any(f"{name}/".startswith(f"{rule}/") for rule in self.passed)


def plan_recording(passed: str | Sequence[str]) -> CapturePlan:
    rules = [passed] if isinstance(passed, str) else passed
    return CapturePlan(captures_all=True, passed=tuple(map(_parse_rule, rules)))


def plan_replay(run: Run) -> CapturePlan:
    capture = run.capture()
    if capture is None:
        return CapturePlan()
    return CapturePlan(
        captures_all=True,
        passed=capture.passed,
        recorded=capture,
        recorded_taps=tuple(run.automatic_taps()),
    )


def _parse_rule(text: str) -> str:
    if text.startswith("@"):
        return text
    if text.startswith(("/", "./", "../")):
        return os.path.realpath(text)
    rule = text.strip().lower().rpartition("://")[2].rstrip("/").removeprefix("*").lstrip(".")
    match = re.fullmatch(r"([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?", rule)
    if not match or int(match[2] or 0) > 65535:
        raise BadInput(
            f"--pass {text} is no host. Give one such as example.com, or 127.0.0.1:5432, "
            "or the full path of a Unix socket."
        )
    return rule
