"""The servers that one of the agent's processes runs for another.

Such a server is left alone until it is called as a model or a browser. From then on it is tapped,
and is a service: what it does by itself is no part of the run. Any other use of it is a gap.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from stillframe._core.evidence.dialects.models.base.registry import model_dialects
from stillframe._core.recorder.capture.collectors import may_be_collector
from stillframe._core.recorder.capture.messages import Connect, Reports
from stillframe._core.recorder.capture.plan import CapturePlan
from stillframe._core.recorder.capture.process_tree import Listener, find_ancestors

_REQUEST_PATH = re.compile(rb"(\S+) (?:http://[^/ ]*)?([^? ]*)")
_DEVTOOLS_PATH = re.compile(r"/json/(version|list|new)/?|/devtools/(browser|page)/.*")
_NEW_SESSION_PATHS = ("/session", "/wd/hub/session")
_READINESS_PATH = re.compile(r"/(health\w*(/\w+)?|ready\w*|ping|status|docs)?")


class Visit(NamedTuple):
    """One connection to such a server."""

    destination: Connect
    listener: Listener
    is_to_parent: bool
    """Whether the server is in a process that started the client, and so is the agent itself."""


class OwnServers:
    def __init__(
        self, plan: CapturePlan, reports: Reports, agent_pid: Callable[[], int | None]
    ) -> None:
        self.tap_by_port: dict[int, str] = {}
        self.was_awaited: dict[str, bool] = {}
        """See `Capture.own_servers`."""
        self.awaited_ports: set[int] = set()
        self.tap_users: set[int] = set()
        """The processes that have used a tap."""
        self._plan = plan
        self._reports = reports
        self._agent_pid = agent_pid
        self._services: set[int] = set()
        self._tapped_programs: set[int] = set()
        # These two are by port and client.
        self._uncompared: dict[tuple[int, int], Visit] = {}
        self._readiness_checks: dict[tuple[int, int], Visit] = {}

    def is_service(self, pid: int) -> bool:
        return bool(self._services) and not self._services.isdisjoint(find_ancestors(pid))

    def begin_visit(self, destination: Connect, listener: Listener) -> Visit | None:
        """None for a connection that is nothing but a program's own plumbing."""
        client, server = destination.pid, listener.lineage[0]
        if client == server or client in self._tapped_programs or may_be_collector(destination):
            return None
        recorded = self._plan.recorded
        has_hook = destination.has_hook or listener.has_hook
        if recorded and not (has_hook or recorded.own_servers) and client in listener.lineage:
            return None  # It may be a tapped program's worker. If not, the recording has the gap.
        is_to_parent = server == self._agent_pid() or server in find_ancestors(client)
        return Visit(destination, listener, is_to_parent)

    def note_tapped_program(self, visit: Visit) -> None:
        """A server with no hook is tapped from the start. It may have workers, as Ollama has."""
        self.tap_by_port.setdefault(visit.destination.port, visit.destination.address)
        if not visit.is_to_parent:
            self._tapped_programs.add(visit.listener.lineage[0])

    def note_use(self, visit: Visit) -> None:
        if not visit.is_to_parent:
            self._uncompared[visit.destination.port, visit.destination.pid] = visit

    def choose_tap(self, visit: Visit, request: bytes) -> str | None:
        """The tap for an HTTP request and the rest of its connection. None passes it on."""
        port = visit.destination.port
        if port in self.tap_by_port:
            return self.tap_by_port[port]
        if _is_for_model_or_browser(request):
            if tap := self._name_tap(visit):
                self._start_tapping(visit, tap)
                return tap
            self._uncompared[port, visit.destination.pid] = visit
        elif not _is_readiness_check(request):
            self.note_use(visit)
        elif not visit.is_to_parent:
            self._readiness_checks[port, visit.destination.pid] = visit
        self.awaited_ports.add(port)
        return None

    def gaps(self) -> Iterator[str]:
        checks = self._readiness_checks.items()
        visits = self._uncompared | {k: v for k, v in checks if k[0] not in self.tap_by_port}
        servers = {
            visit.destination.address: visit.listener.name
            for visit in visits.values()
            if visit.destination.pid not in self._tapped_programs
        }
        for address, program in servers.items():
            yield (
                f"{address} is served by another of the agent's processes ({program}), so its "
                "traffic is neither recorded nor compared. To record it, start it before the run."
            )

    def _name_tap(self, visit: Visit) -> str | None:
        # A replay would miss the recorded calls of a server that passes requests on.
        server = visit.listener.lineage[0]
        if visit.is_to_parent or any(server in find_ancestors(pid) for pid in self.tap_users):
            return None
        address, recorded = visit.destination.address, self._plan.recorded
        if not recorded or address in recorded.own_servers:
            return address
        # Its port may be a new one in each run.
        return next((tap for tap in recorded.own_servers if tap not in self.was_awaited), None)

    def _start_tapping(self, visit: Visit, tap: str) -> None:
        port, server = visit.destination.port, visit.listener.lineage[0]
        self.tap_by_port[port] = tap
        self.was_awaited[tap] = port in self.awaited_ports
        if not self._plan.recorded:
            self._services.add(server)
            self._reports.service_pids.add(server)


def needs_body(request: bytes) -> bool:
    """Whether the path alone does not tell what a request is for."""
    return any(_find_required_keys(request))


def _is_for_model_or_browser(request: bytes) -> bool:
    if _DEVTOOLS_PATH.fullmatch(_read_request_line(request)[1]):
        return True
    options = _find_required_keys(request)
    return any(all(f'"{key}"'.encode() in request for key in keys) for keys in options)


def _find_required_keys(request: bytes) -> Iterator[list[str]]:
    """For each API that has this path, what the body must hold. Any site may have /messages."""
    method, path = _read_request_line(request)
    if method == "POST":
        if path in _NEW_SESSION_PATHS:
            yield ["capabilities"]
        for route, _ in model_dialects(plugins=False).match(path):
            yield list(route.required_keys)


def _is_readiness_check(request: bytes) -> bool:
    method, path = _read_request_line(request)
    is_known = _READINESS_PATH.fullmatch(path) or model_dialects(plugins=False).is_housekeeping(
        path
    )
    return method in ("GET", "HEAD") and bool(is_known)


def _read_request_line(request: bytes) -> tuple[str, str]:
    line = _REQUEST_PATH.match(request)
    return (line[1].decode("latin-1"), line[2].decode("latin-1")) if line else ("", "")
