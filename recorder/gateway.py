"""The gateway: answers the hooks, takes the connections that they send it, and reports on both."""

import asyncio
import shlex
import socket
import ssl
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.capture import TAP_TOPIC, Capture
from stillframe._core.evidence.datamodel.entries import Facts
from stillframe._core.evidence.datamodel.launched import LaunchedServices
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.capture import privileges, proxy, tls
from stillframe._core.recorder.capture.arguments import describe_services
from stillframe._core.recorder.capture.collectors import may_be_collector
from stillframe._core.recorder.capture.connection import ONLY_HTTP2, CapturedConnection
from stillframe._core.recorder.capture.launches import LaunchAnswer, Launches, name_owned_browser
from stillframe._core.recorder.capture.messages import (
    Connect,
    ConnectUnix,
    Launch,
    Lookup,
    Reports,
    Started,
    TlsSettings,
    parse_question,
)
from stillframe._core.recorder.capture.own_servers import Visit
from stillframe._core.recorder.capture.programs import find_unhooked, is_delegating
from stillframe._core.recorder.capture.routes import Route, Routes, Unreachable
from stillframe._core.recorder.capture.stray_browsers import explain_stray_browser
from stillframe._core.recorder.capture.unix_sockets import UnixSockets
from stillframe._core.recorder.capture.watch import ConnectionWatch
from stillframe._core.recorder.environment import AgentEnvironment, listen_on_loopback
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.process.run import Process
from stillframe._core.recorder.taps.upstream import Connector, ReplayBackend

_ACCEPT_SECONDS = 30
_MAX_LISTED_ADDRESSES = 5
_POLL_SECONDS = 0.02


class CaptureReport(NamedTuple):
    capture: Capture
    taps: list[Tap]
    """The automatic taps that were used."""
    gaps: list[str]
    """What the agent did that no tap saw, each with the way to mend it."""
    refusals: list[str]
    """What a replay did not let the agent do."""


class Gateway:
    """It runs on the session's loop. `accept` gives the protocol for a connection to a tap."""

    def __init__(
        self,
        environment: AgentEnvironment,
        log: EntryLog,
        backend: ReplayBackend | None,
        accept: Callable[[Tap, Connector], asyncio.Protocol],
    ) -> None:
        self._environment = environment
        self._plan = environment.plan
        self._log = log
        self._backend = backend
        self._accept = accept
        self._reports = Reports(environment.folder / "reports")
        self._launches = Launches(self._plan, backend, environment.hooks.draws)
        self._routes = Routes(
            self._plan,
            environment.proxied_taps,
            environment.own_addresses,
            backend,
            self._launches,
            self._reports,
            environment.hooks.read_agent_pid,
        )
        self._unix = UnixSockets(self._plan, environment.folder, environment.hooks.read_agent_pid)
        self._watch = ConnectionWatch(
            self._routes,
            self._unix,
            self._reports,
            environment.own_addresses,
            self._spawn,
            self._open_port,
        )
        self._taps: dict[Tap, None] = {}  # This and the next are ordered sets.
        self._stray_browsers: dict[str, None] = {}
        self._unrecorded: dict[str, str] = {}
        """By address, why its traffic could not be recorded."""
        self._untrusted = dict.fromkeys(
            self._plan.recorded.untrusted if self._plan.recorded else ()
        )
        self._tasks: set[asyncio.Task[None]] = set()  # The loop itself holds tasks only weakly.

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._spawn(self._listen(self._environment.gateway_socket, self._serve_hook))
        if self._environment.proxy_socket:
            self._spawn(self._listen(self._environment.proxy_socket, self._serve_proxy_client))

    def start_agent(self, command: Sequence[str], start: Callable[[], Process]) -> Process:
        """Call `start`, which starts the agent's `command`. This is not called on the loop."""
        if not self._plan.captures_all:
            return start()
        may_need_privileges = partial(self._may_need_privileges, command)
        return self._watch.start_agent(start, self._loop, may_need_privileges)

    def _may_need_privileges(self, command: Sequence[str]) -> bool:
        recorded = self._plan.recorded
        if not recorded:
            return privileges.may_need_privileges(command) or privileges.may_browser_need_them()
        taps = (tap.name for tap in (*self._plan.recorded_taps, *self._environment.taps))
        may_start_browser = bool(recorded.programs) and any(map(self.is_live, taps))
        return recorded.needs_privileges or (
            may_start_browser and privileges.may_browser_need_them()
        )

    def report(self, command: Sequence[str]) -> CaptureReport:
        """Call this once the loop has stopped serving. `command` is the agent's own."""
        self._reports.update()
        unresolved = dict.fromkeys(self._reports.unresolved_hosts, "ENOTFOUND")
        commands = [started.command for started in self._started(command)]
        capture = Capture(
            passed=self._plan.passed,
            unreachable=unresolved | self._routes.unreachable | self._unix.unreachable,
            unrecorded=(*self._unrecorded, *self._unix.unrecorded),
            untrusted=tuple(self._untrusted),
            launches=tuple(self._launches.tap_by_pid.values()),
            programs=tuple(self._launches.programs),
            has_own_servers=self._routes.has_own_servers,
            own_servers=self._routes.own_servers.was_awaited,
            needs_privileges=bool(privileges.find_privileged(commands)),
        )
        return CaptureReport(capture, list(self._taps), list(self._gaps(command)), self.refusals())

    def describe_services(self, folder: str) -> LaunchedServices:
        """The arguments of the agent's services, unmasked. `folder` is where the agent runs."""
        environment = self._environment
        places = {tap.name: tap.address for tap in environment.taps} | {"work": folder}
        return describe_services(self._launches.arguments, environment.hooks.draws, places)

    def refusals(self) -> list[str]:
        return [
            *(f"connected to {address}" for address in self._routes.refused_addresses()),
            *(f"connected to the Unix socket {name}" for name in list(self._unix.refused)),
            *(f"started {program}" for program in self._launches.refused),
        ]

    def _gaps(self, command: Sequence[str]) -> Iterator[str]:
        for address, reason in self._unrecorded.items():
            launch = self._launches.tap_by_port.get(int(address.rpartition(":")[2]))
            flag = f"--pass {shlex.quote(address)}"
            advice = "" if launch else f" To leave it live, record with {flag}."
            yield (
                f"{launch or address} {reason}, so its traffic was not recorded, and a replay "
                f"refuses it.{advice}"
            )
        for name in self._unix.unrecorded:
            yield (
                f"{name} is the Unix socket of a program that the agent did not start, so its "
                f"traffic was not recorded, and a replay refuses it. To leave it live, record "
                f"with --pass {shlex.quote(name)}."
            )
        for address in (*self._routes.passed, *self._unix.passed):
            yield f"{address} is left alone by --pass, so it is live in a replay too."
        yield from self._routes.own_servers.gaps()
        for address in self._routes.untapped:
            yield f"The agent reached {address}, which no tap saw, so no replay can answer it."
        for program, addresses in self._routes.unhooked.items():
            listed = list(addresses)[:_MAX_LISTED_ADDRESSES]
            more = " and more" if len(addresses) > len(listed) else ""
            yield (
                f"{program} connected to {', '.join(listed)}{more} with no hook or proxy, so that "
                f"traffic was not recorded, and a replay refuses it. To leave it live, record "
                f"with --pass {shlex.quote(listed[0])}."
            )
        yield from map(explain_stray_browser, self._stray_browsers)
        for program in self._watch.hidden_programs:
            yield f"{program} made a connection whose address the system does not let us read."
        if self._watch.has_dropped_privileges:
            yield from self._explain_dropped_privileges(command)
        yield from self._guess_gaps(command)

    def _explain_dropped_privileges(self, command: Sequence[str]) -> Iterator[str]:
        # A replay starts no service, or else has kept the privileges that one may need.
        started = self._started(command) if self._plan.recorded else self._reports.started
        if programs := privileges.find_privileged(each.command for each in started):
            yield (
                f"{', '.join(programs)} could not gain privileges, since connections were being "
                "watched. Run again with STILLFRAME_SECCOMP=off."
            )

    def _started(self, command: Sequence[str]) -> list[Started]:
        """The commands of the agent's processes, as far as the hooks saw them."""
        started = Started(list(command)), *self._reports.started
        return [each for each in started if each.command not in self._launches.services]

    def _guess_gaps(self, command: Sequence[str]) -> Iterator[str]:
        programs = dict.fromkeys(
            name
            for started in self._started(command)
            for name in find_unhooked(
                started.command, has_proxy=self._plan.captures_all and not started.has_own_proxy
            )
            if not self._watch.is_on or is_delegating(name)
        )
        if programs and command:
            yield (
                f"The agent started {', '.join(programs)}, which no hook reaches. Its connections "
                "may be neither recorded nor refused."
            )

    # These are for the connections.

    def is_live(self, tap: str | None) -> bool:
        return not (tap and self._backend and self._backend.serves(tap))

    def find_tls_contexts(
        self, route: Route, host: str
    ) -> tuple[ssl.SSLContext, ssl.SSLContext] | None:
        self._reports.update()
        known = self._reports.tls_by_host
        settings = known.get(host.lower()) or known.get("") or TlsSettings()
        authority = self._environment.authority
        # A program that has refused our certificate once can still succeed when it tries again.
        was_refused = route.destination.address in self._unrecorded
        # One that only the watch saw has ignored our variables, and may not trust us either.
        may_refuse = was_refused or not route.destination.has_hook
        if not authority or settings.has_certificate or may_refuse:
            return None
        # Our own bundle adds nothing to what we trust, and is slow to load.
        folder = str(self._environment.folder)
        paths = tuple(path for path in settings.authority_paths if not path.startswith(folder))
        settings = replace(settings, host="", authority_paths=paths)
        return authority.server_context(host), tls.client_context(settings)

    def distrust(self, route: Route, host: str) -> tuple[ssl.SSLContext, ssl.SSLContext]:
        self._untrusted[route.destination.address] = None
        # An agent that accepts this certificate checks none, so neither need we.
        unknown_certificate = tls.CertificateAuthority().server_context(host)
        return unknown_certificate, tls.client_context(TlsSettings(verifies=False))

    def was_untrusted(self, route: Route) -> bool:
        return self._backend is not None and route.destination.address in self._untrusted

    def open_tap(self, name: str, url: str, connect_live: Connector) -> asyncio.Protocol:
        tap = Tap(name=name, url=url, proxied=True)
        is_named = any(named.name == name for named in self._environment.taps)
        if not is_named and tap not in self._taps:
            self._taps[tap] = None
            self._log.add([Facts.of(TAP_TOPIC, tap)])
        return self._accept(replace(tap, url=self._plan.redirects.get(name, url)), connect_live)

    def choose_own_tap(self, visit: Visit, request: bytes) -> str | None:
        return self._routes.own_servers.choose_tap(visit, request)

    def note_unrecorded(self, route: Route, tap: str | None, reason: str) -> None:
        destination = route.destination
        if reason == ONLY_HTTP2 and may_be_collector(destination):
            return  # Telemetry by gRPC is no part of the run. A replay hangs up on it.
        if not self.is_live(tap):
            self._routes.refuse(destination)
        elif route.visit:
            self._routes.own_servers.note_use(route.visit)
        elif tap and not route.is_own:
            self._unrecorded.setdefault(destination.address, reason)
        elif route.tls_tap and not tap:  # It was not TLS, which is all that --proxy takes.
            self._routes.untapped[destination.address] = None

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        async def log_failure() -> None:
            try:
                await work
            except (OSError, ValueError):
                logger.debug("A connection of the gateway failed", exc_info=True)

        task = asyncio.create_task(log_failure())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())  # It may be cancelled before it begins.

    async def _listen(
        self, listener: socket.socket, serve: Callable[[socket.socket], Coroutine[Any, Any, None]]
    ) -> None:
        while True:
            connection, _ = await asyncio.get_running_loop().sock_accept(listener)
            self._spawn(serve(connection))

    async def _serve_hook(self, hook: socket.socket) -> None:
        loop = asyncio.get_running_loop()

        async def answer(value: object) -> None:
            await loop.sock_sendall(hook, jsontext.dumps(value).encode())

        with hook:
            line = b""
            while not line.endswith(b"\n") and (more := await loop.sock_recv(hook, 1 << 16)):
                line += more
            try:
                match parse_question(line):
                    case Connect() as destination:
                        await answer(await self._answer_connect(destination, hook))
                    case ConnectUnix(path):
                        await self._unix.check(path)
                        await answer({})
                    case Lookup(host):
                        await answer({"lookup": self._routes.choose_lookup(host)})
                    case Launch() as launch:
                        launched = self._answer_launch(launch)
                        await answer(launched)
                        if launched.action == "stand in":
                            await self._wait_until_quit(launched.tap)
            except Unreachable as unreachable:
                await answer({"error": unreachable.code})
            except Exception:  # With no answer, the hook would connect by itself, unseen.
                logger.debug("The gateway failed to answer a hook", exc_info=True)
                await answer({"error": "EIO"})

    def _answer_launch(self, launch: Launch) -> LaunchAnswer:
        own_servers = self._routes.own_servers
        environment = self._environment
        flags = environment.browser_flags
        if launch.owner:
            return LaunchAnswer(
                action="tap pipe", tap=name_owned_browser(launch.owner), flags=flags
            )
        if own_servers.is_service(launch.pid):
            return LaunchAnswer(action="run service")
        launched = self._launches.answer(launch, flags)
        if launched.tap:
            own_servers.tap_users.add(launch.pid)
        is_server = launched.action == "tap stdio"
        return replace(launched, shares_browser=is_server and environment.has_pages)

    async def _answer_connect(self, destination: Connect, hook: socket.socket) -> dict[str, int]:
        route = await self._routes.choose(destination)
        if route is None:
            self._watch.grant(destination, hook)
            return {}
        return {"port": self._open_port(route)}

    def _open_port(self, route: Route) -> int:
        """A port for this one connection, so that there is none for an outsider to use."""
        listener = listen_on_loopback()
        self._spawn(self._accept_once(listener, route))
        port: int = listener.getsockname()[1]
        return port

    async def _accept_once(self, listener: socket.socket, route: Route) -> None:
        with listener, self._watch.expecting(listener):
            async with asyncio.timeout(_ACCEPT_SECONDS):
                agent_socket, _ = await asyncio.get_running_loop().sock_accept(listener)
        await CapturedConnection(route, agent_socket, self).serve()

    async def _wait_until_quit(self, tap: str) -> None:
        assert self._backend
        while not self._backend.has_quit(tap):
            await asyncio.sleep(_POLL_SECONDS)

    async def _choose_for_proxy(self, request: proxy.ProxyRequest) -> Route:
        destination = request.destination
        if request.browser:
            self._stray_browsers[request.browser] = None
            # It would refuse our certificate, and it makes other requests of its own in each run.
            if not self._plan.is_passed(destination.host, destination.port):
                if self._backend:
                    raise Unreachable
                return Route(destination)
        return await self._routes.choose(destination) or Route(destination)

    async def _serve_proxy_client(self, client: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        route = None
        try:
            request = await proxy.read_proxy_request(client, self._environment.proxy_authorization)
            if request:
                with suppress(Unreachable):
                    route = await self._choose_for_proxy(request)
                # A plain request gets no error page, which curl would take for the service's.
                if not request.data:
                    reply = proxy.TUNNEL_OPENED if route else proxy.UNREACHABLE
                    await loop.sock_sendall(client, reply)
        finally:
            if not route:
                client.close()
        if request and route:
            await CapturedConnection(route, client, self).serve(request.data)
