"""Decides where each connection of the agent's goes: to a tap, straight on, or nowhere."""

import asyncio
import errno
import socket
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from stillframe._core.evidence.base.hosts import canonical_host, is_loopback
from stillframe._core.evidence.datamodel.capture import Capture
from stillframe._core.evidence.dialects.phone_home import is_phone_home_host
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.capture.collectors import may_be_collector
from stillframe._core.recorder.capture.launches import Launches
from stillframe._core.recorder.capture.messages import Connect, Reports
from stillframe._core.recorder.capture.own_servers import OwnServers, Visit
from stillframe._core.recorder.capture.plan import CapturePlan
from stillframe._core.recorder.capture.process_tree import Listener, find_listener, is_port_open
from stillframe._core.recorder.taps.outbound import find_proxy, open_socket
from stillframe._core.recorder.taps.upstream import ReplayBackend

# A replay skips the sleep in which the agent waited for a process that it had just started.
_START_UP_SECONDS = 3
_POLL_SECONDS = 0.01


class Unreachable(Exception):
    """The agent's attempt to connect is to fail with this code, such as ECONNREFUSED."""

    def __init__(self, code: str = "ECONNREFUSED") -> None:
        super().__init__(code)
        self.code = code


@dataclass(frozen=True)
class Route:
    """A connection that the gateway takes. With no tap, its bytes are only passed on."""

    destination: Connect
    tap: str | None = None
    tls_tap: str | None = None
    """The tap if the connection turns out to be TLS: one of --proxy, or else the same."""
    upstream: asyncio.Future[socket.socket] | None = None
    """The connection to the service, where it could be begun before the agent speaks."""
    is_own: bool = False
    """Whether the server is one of the agent's processes, which a replay starts again."""
    visit: Visit | None = None
    """If that is another process than the client's. With no `tap`, a request may yet get one."""


class Routes:
    def __init__(
        self,
        plan: CapturePlan,
        proxied_taps: Sequence[Tap],
        own_addresses: Collection[str],
        backend: ReplayBackend | None,
        launches: Launches,
        reports: Reports,
        agent_pid: Callable[[], int | None],
    ) -> None:
        self.unreachable: dict[str, str] = {}
        self.passed: dict[str, None] = {}  # This and the next are ordered sets of addresses.
        self.untapped: dict[str, None] = {}
        self._refused: dict[str, str] = {}
        """By address, the program that was refused, if it had no hook."""
        self.unhooked: dict[str, dict[str, None]] = {}
        """By program, the addresses that it reached past both the hooks and our proxy."""
        self._passed_hosts = set(plan.passed_hosts)
        self._ports_in_tree: set[int] = set()
        self._own_listeners: dict[int, Listener] = {}
        """By port, the servers that are a part of the agent."""
        self.own_servers = OwnServers(plan, reports, agent_pid)
        self.has_own_servers = False
        self._outside_ports: set[int] = set()
        self._plan = plan
        self._proxied_taps = proxied_taps
        self._own_addresses = own_addresses
        self._backend = backend
        self._launches = launches
        self._reports = reports
        self._agent_pid = agent_pid
        self._recorded_taps = {tap.name for tap in plan.recorded_taps}

    def refused_addresses(self) -> list[str]:
        """What a replay refused, but for polls of a port that one of its processes then opened."""
        opened = {f"127.0.0.1:{port}" for port in (*self._own_listeners, *self._ports_in_tree)}
        launched = {f"127.0.0.1:{port}" for port in list(self._launches.tap_by_port)}
        return [
            f"{address} from {program}, with no hook or proxy" if program else address
            for address, program in list(self._refused.items())
            if address not in opened and (program or address not in launched)
        ]

    def refuse(self, destination: Connect, unhooked_program: str = "") -> Unreachable:
        self._refused[destination.address] = unhooked_program
        return Unreachable()

    def choose_lookup(self, host: str) -> str:
        """How the agent is to look up a name. See `Lookup`."""
        recorded = self._plan.recorded
        if not self._plan.captures_all or is_loopback(host) or host == socket.gethostname().lower():
            return "real"
        if self._plan.is_passed(host):
            self._passed_hosts.add(host)
        elif recorded:
            if host in recorded.unreachable and not self._has_recorded_host(host):
                raise Unreachable("ENOTFOUND")
            return "placeholder"
        return "try" if _has_proxy(host, 443) else "real"

    async def choose(self, destination: Connect) -> Route | None:
        """None lets the agent connect by itself. Raises Unreachable."""
        route = await self._choose(destination)
        if route and route.tap and not is_phone_home_host(route.tap):
            self.own_servers.tap_users.add(destination.pid)
        return route

    async def _choose(self, destination: Connect) -> Route | None:
        if destination.address in self._own_addresses:
            return None
        is_from_service = self.own_servers.is_service(destination.pid)
        if not is_from_service and (listener := self._find_own_listener(destination)):
            return await self._visit(destination, listener)
        if is_from_service or self._plan.is_passed(destination.host, destination.port):
            if not is_from_service:
                self.passed[destination.address] = None
            has_proxy = _has_proxy(destination.host, destination.port)
            return Route(destination) if has_proxy and destination.can_redirect else None
        if not self._plan.captures_all:
            return await self._choose_among_named_taps(destination)
        if self._plan.recorded:
            return await self._choose_in_replay(destination)
        if not destination.can_redirect:
            await self._leave_untapped(destination)
            return None
        return await self._open_live(destination)

    async def choose_unhooked(self, destination: Connect, program: str) -> Route | None:
        """As `choose`, for a connection of which only the IP address is known."""
        recorded = self._plan.recorded
        if passed := await self._find_passed(destination):
            self.passed[passed.address] = None
            return None
        if destination.can_redirect and (recorded or destination.port in self._outside_ports):
            return await self.choose(destination)
        may_be_closed = destination.is_loopback and not (recorded or destination.can_redirect)
        if may_be_closed and not is_port_open(destination.port):
            # A firewall rule may still forward the port, so only an attempt can tell.
            probe = asyncio.ensure_future(open_socket(destination.host, destination.port))
            await self._await_connection(destination, probe)
            probe.result().close()
        listener = await self._await_listener(destination)
        if listener and not self._find_launch(destination):
            self._ports_in_tree.add(destination.port)
            return await self._visit(destination, listener)
        if destination.can_redirect:
            return await self.choose(destination)
        if not recorded:
            self.unhooked.setdefault(program, {})[destination.address] = None
        elif (tap := self._name_tap(destination)) in recorded.unreachable:
            raise Unreachable(recorded.unreachable[tap])
        else:
            raise self.refuse(destination, program)
        return None

    async def _find_passed(self, destination: Connect) -> Connect | None:
        """The host of --pass that has this IP address."""
        if self._plan.is_passed(destination.host, destination.port):
            return destination
        for host in list(self._passed_hosts):
            if self._plan.is_passed(host, destination.port):
                with suppress(OSError, UnicodeError):
                    found = await asyncio.get_running_loop().getaddrinfo(host, None)
                    if any(address[0] == destination.host for *_, address in found):
                        return Connect(host, destination.port)
        return None

    async def _choose_among_named_taps(self, destination: Connect) -> Route | None:
        tls_tap = self._find_proxied_tap(destination)
        if tls_tap and destination.can_redirect:
            return Route(destination, tls_tap=tls_tap)
        if self._backend and self._proxied_taps and destination.port == 443:
            raise self.refuse(destination)
        await self._leave_untapped(destination)
        return None

    async def _leave_untapped(self, destination: Connect) -> None:
        listener = await self._find_listener(destination)
        if not listener:
            self.untapped[destination.address] = None
        elif not self._find_launch(destination):
            await self._visit(destination, listener)

    async def _visit(self, destination: Connect, listener: Listener) -> Route | None:
        """For a server among the agent's processes. One in another process is listened in on."""
        visit = self._plan.captures_all and self.own_servers.begin_visit(destination, listener)
        if not visit:
            return None
        if not destination.can_redirect:
            self.own_servers.note_use(visit)
            return None
        host = destination.ip or destination.host
        upstream = asyncio.ensure_future(open_socket(host, destination.port))
        try:
            await upstream
        except OSError:  # It has ended, which the agent will find out by itself.
            return None
        return Route(destination, upstream=upstream, is_own=True, visit=visit)

    async def _open_live(self, destination: Connect) -> Route:
        upstream = None
        if not _has_proxy(destination.host, destination.port):
            host = destination.ip or destination.host
            upstream = asyncio.ensure_future(open_socket(host, destination.port))
            if destination.can_wait or destination.is_loopback:
                await self._await_connection(destination, upstream)
        # Only now, since a server that is starting may open its port at any moment.
        listener = None
        if not self._find_launch(destination) and destination.port not in self._outside_ports:
            listener = await self._find_listener(destination)
            if destination.is_loopback and not listener:
                self._outside_ports.add(destination.port)
        visit = None
        if listener and not self._find_launch(destination):
            visit = self.own_servers.begin_visit(destination, listener)
            if listener.has_hook or not destination.has_hook:
                return Route(destination, upstream=upstream, is_own=True, visit=visit)
            if visit:
                self.own_servers.note_tapped_program(visit)
        tap = self._name_tap(destination)
        tls_tap = self._find_proxied_tap(destination) or tap
        return Route(destination, tap, tls_tap, upstream, is_own=listener is not None, visit=visit)

    async def _await_connection(
        self, destination: Connect, upstream: asyncio.Future[socket.socket]
    ) -> None:
        tap = self._name_tap(destination)
        self.unreachable[tap] = "ETIMEDOUT"  # In case the agent gives up first.
        try:
            await upstream
        except OSError as error:
            is_lookup = isinstance(error, socket.gaierror)
            code = "ENOTFOUND" if is_lookup else errno.errorcode.get(error.errno or 0, "EIO")
            self.unreachable[tap] = code
            self.own_servers.awaited_ports.add(destination.port)
            raise Unreachable(code) from None
        self.unreachable.pop(tap, None)

    async def _choose_in_replay(self, destination: Connect) -> Route | None:
        assert self._plan.recorded and self._backend
        recorded = self._plan.recorded
        if destination.is_loopback:
            await self._await_launches()
        tls_tap = self._find_proxied_tap(destination)
        tap = self._name_tap(destination)
        is_awaited = recorded.own_servers.get(tap) and not self._find_own_tap(destination)
        listener = None
        if is_awaited or tap not in self._recorded_taps:
            listener = await self._await_listener(destination)
        tap = self._name_tap(destination)
        is_recorded = tap in self._recorded_taps or tap in recorded.launches
        is_recorded = is_recorded or destination.address in recorded.untrusted
        if listener and not self._find_launch(destination) and (is_awaited or not is_recorded):
            self._own_listeners[destination.port] = listener
            return await self._visit(destination, listener)
        if is_awaited:
            raise self.refuse(destination)
        is_live_launch = tap in recorded.launches and not self._backend.serves(tap)
        is_gone = tap in recorded.unreachable and self._backend.is_exhausted(tls_tap or tap)
        if is_gone and not is_live_launch:
            raise Unreachable(recorded.unreachable[tap])
        if not (is_recorded or tls_tap) and is_phone_home_host(tap):
            raise Unreachable
        # An exporter may flush at other times than it did. Any other request is still a miss.
        is_answerable = is_recorded or tls_tap or may_be_collector(destination)
        is_answerable = is_answerable and destination.address not in recorded.unrecorded
        if not (is_answerable and destination.can_redirect):
            raise self.refuse(destination)
        if not self._backend.serves(tap) and tap not in self._plan.redirects:
            return await self._open_live(destination)
        return Route(destination, tap, tls_tap or tap)

    async def _await_launches(self) -> None:
        """Wait until each program that was started through launch.py has asked what to do."""
        self._reports.update()
        expected = sum(started.is_wrapped for started in self._reports.started)
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_UP_SECONDS):
                while self._launches.count < expected:
                    await asyncio.sleep(_POLL_SECONDS)

    async def _await_listener(self, destination: Connect) -> Listener | None:
        """The agent's process that has the port. A replay gives it time to start."""
        recorded = self._plan.recorded or Capture()
        may_start = destination.is_loopback and recorded.has_own_servers
        may_start = may_start and self._name_tap(destination) not in recorded.unreachable
        deadline = asyncio.get_running_loop().time() + (_START_UP_SECONDS if may_start else 0)
        while not (listener := await self._find_listener(destination)):
            if asyncio.get_running_loop().time() >= deadline:
                break
            await asyncio.sleep(_POLL_SECONDS)
        return listener

    async def _find_listener(self, destination: Connect) -> Listener | None:
        """The agent's process that has the port. It is noted as a launch's, or as its own."""
        agent_pid = self._agent_pid()
        if not destination.is_loopback or agent_pid is None:
            return None
        listener = await asyncio.to_thread(find_listener, agent_pid, destination.port)
        if listener is None:
            return None
        taps = filter(None, map(self._launches.tap_by_pid.get, listener.lineage))
        if tap := next(taps, None):
            self._launches.tap_by_port[destination.port] = tap
            return listener
        self.has_own_servers = True
        # A server with a hook is a part of the agent. Any other, such as a model's, is tapped.
        if listener.has_hook:
            self._own_listeners[destination.port] = listener
        return listener

    def _find_own_listener(self, destination: Connect) -> Listener | None:
        is_untapped = destination.is_loopback and not self._find_own_tap(destination)
        return self._own_listeners.get(destination.port) if is_untapped else None

    def _find_own_tap(self, destination: Connect) -> str | None:
        taps = self.own_servers.tap_by_port
        return taps.get(destination.port) if destination.is_loopback else None

    def _find_launch(self, destination: Connect) -> str | None:
        return self._launches.tap_by_port.get(destination.port) if destination.is_loopback else None

    def _name_tap(self, destination: Connect) -> str:
        tap = self._find_launch(destination) or self._find_own_tap(destination)
        return tap or destination.address.removesuffix(":443")

    def _find_proxied_tap(self, destination: Connect) -> str | None:
        for tap in self._proxied_taps:
            url = urlsplit(f"//{tap.name}")
            is_same_host = canonical_host(url.hostname or "") == canonical_host(destination.host)
            if is_same_host and url.port in (None, destination.port):
                return tap.name
        return None

    def _has_recorded_host(self, host: str) -> bool:
        return any(name.partition(":")[0] == host for name in self._recorded_taps)


def _has_proxy(host: str, port: int) -> bool:
    return any(find_proxy(host, port, is_tls=is_tls) for is_tls in (True, False))
