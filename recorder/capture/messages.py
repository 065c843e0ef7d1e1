"""What the hooks in recorder/inside say to their session, as one line of JSON each.

A question goes over the Unix socket `gateway`, and is answered there. A report is appended to the
file `reports`, which is possible where a hook cannot wait.
"""

from ipaddress import ip_address
from pathlib import Path

import msgspec
from msgspec import Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.hosts import canonical_host, format_address, is_loopback
from stillframe._core.evidence.base.log import logger


class Connect(Struct, tag_field="ask", tag="connect"):
    """The answer has an `error` to raise, a loopback `port` to connect to instead, or neither."""

    host: str
    port: int
    ip: str | None = None
    """What the agent's own lookup of the host gave."""
    can_wait: bool = True
    """False if an event loop is blocked until the answer comes."""
    can_redirect: bool = True
    has_hook: bool = True
    """False for a connection that only the watch saw."""
    pid: int = 0
    """The process that connects. It is not known for a client of our proxy."""

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.ip or self.host)

    @property
    def numeric_ip(self) -> str | None:
        """None if the host has not been looked up yet."""
        try:
            return str(ip_address((self.ip or self.host).removeprefix("::ffff:")))
        except ValueError:
            return None

    @property
    def address(self) -> str:
        """HOST:PORT, spelt in one way."""
        return format_address(canonical_host(self.host), self.port)


class ConnectUnix(Struct, tag_field="ask", tag="unix"):
    """The answer has an `error` to raise, or is empty."""

    path: str
    """Absolute, or @NAME for an abstract socket."""


class Lookup(Struct, tag_field="ask", tag="lookup"):
    """The answer has an `error`, or says how to `lookup`: `real`, `placeholder`, or `try` both."""

    host: str


class Launch(Struct, tag_field="ask", tag="launch"):
    """launch.py is about to become this program. The answer is a `LaunchAnswer`."""

    command: list[str]
    pid: int
    is_jsonrpc: bool
    """Whether the first line on its stdin is a JSON-RPC message."""
    owner: str = ""
    """For an MCP server's browser, the tap of that server."""


class Started(Struct, tag_field="report", tag="started"):
    command: list[str]
    is_wrapped: bool = False
    """Whether a `Launch` will follow."""
    has_own_proxy: bool = False
    """Whether the agent gave it proxy variables, in place of ours."""


class LeftSession(Struct, tag_field="report", tag="left"):
    """A process is about to become a service. What it and its children do is no part of the run."""

    pid: int


class Unresolved(Struct, tag_field="report", tag="unresolved"):
    host: str


class TlsSettings(Struct, frozen=True, tag_field="report", tag="tls"):
    """How the agent is about to check a host's certificate."""

    host: str = ""
    verifies: bool = True
    authority_paths: tuple[str, ...] = ()
    authorities: tuple[str, ...] = ()
    """In PEM."""
    has_certificate: bool = False
    """Whether it has a client certificate, which a tap could not present."""


Question = Connect | ConnectUnix | Lookup | Launch
_Report = Started | LeftSession | Unresolved | TlsSettings


def parse_question(line: bytes) -> Question:
    question: Question = msgspec.convert(jsontext.parse(line), Question)
    return question


class Reports:
    """The reports so far. Call `update` before reading them."""

    def __init__(self, path: Path) -> None:
        self.started: list[Started] = []
        self.service_pids: set[int] = set()
        self.unresolved_hosts: list[str] = []
        self.tls_by_host: dict[str, TlsSettings] = {}
        self._path = path
        self._offset = 0

    def update(self) -> None:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            *lines, _unfinished = file.read().split(b"\n")
        for line in lines:
            self._offset += len(line) + 1
            try:
                report = msgspec.convert(jsontext.parse(line), _Report)
            except ValueError:
                logger.debug("A hook's report cannot be read", exc_info=True)
                continue
            if isinstance(report, Started):
                self.started.append(report)
            elif isinstance(report, LeftSession):
                self.service_pids.add(report.pid)
            elif isinstance(report, Unresolved):
                self.unresolved_hosts.append(report.host)
            else:
                self.tls_by_host[report.host] = report
