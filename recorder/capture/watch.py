"""The connection watch: sees the connections that pass by both the hooks and our proxy."""

import asyncio
import errno
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Collection, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base.hosts import format_address
from stillframe._core.recorder.capture import process_tree, seccomp
from stillframe._core.recorder.capture.messages import Connect, ConnectUnix, Reports
from stillframe._core.recorder.capture.routes import Route, Routes, Unreachable
from stillframe._core.recorder.capture.stray_browsers import BROWSER_NAME
from stillframe._core.recorder.capture.unix_sockets import UnixSockets
from stillframe._core.recorder.process.run import Process

# Its input ends if we are killed outright.
_HEIR_SCRIPT = 'read _; exec "$0" -I -S "$@"'
_UCRED = struct.Struct("iII")
_TCP_CLOSE = b"\7"  # The state of a socket that has not begun to connect.


class ConnectionWatch:
    """It runs on the session's loop, but for `start_agent`. `spawn` runs a task there.

    `open_port` gives the loopback port at which the gateway takes one connection for a route.
    """

    def __init__(
        self,
        routes: Routes,
        unix_sockets: UnixSockets,
        reports: Reports,
        own_addresses: Collection[str],
        spawn: Callable[[Coroutine[Any, Any, None]], None],
        open_port: Callable[[Route], int],
    ) -> None:
        self.is_on = False
        self.has_dropped_privileges = False
        self.hidden_programs: dict[str, None] = {}
        """Those that connected to an address that we may not read, as an ordered set."""
        self._routes = routes
        self._unix_sockets = unix_sockets
        self._reports = reports
        self._own_addresses = set(own_addresses)
        self._spawn = spawn
        self._open_port = open_port
        self._granted_addresses: set[tuple[str, int]] = set()
        self._granted_ports: set[tuple[int, int, bool]] = set()
        """Each is a process, a port, and whether that is on loopback."""
        self._unanswered: set[seccomp.ConnectCall] = set()

    def start_agent(
        self,
        start: Callable[[], Process],
        loop: asyncio.AbstractEventLoop,
        may_need_privileges: Callable[[], bool],
    ) -> Process:
        """Call `start` so that the processes it starts are watched, where the system allows."""
        setting = os.environ.get("STILLFRAME_SECCOMP")
        if setting == "off":
            return start()
        with ExitStack() as stack:
            thread = ThreadPoolExecutor(1)  # A filter stays on its thread for good.
            stack.callback(thread.shutdown, wait=False)
            listener = thread.submit(seccomp.install_filter).result()
            is_root = os.geteuid() == 0
            if listener is None and (is_root or setting == "on" or not may_need_privileges()):
                thread.submit(seccomp.drop_privileges).result()
                listener = thread.submit(seccomp.install_filter).result()
                self.has_dropped_privileges = listener is not None and not is_root
            if listener is None:
                return start()
            # If this fails, the agent must not start: none of its connections would be answered.
            handover = ExitStack()
            handover.enter_context(_hand_on_at_exit(listener))
            self.is_on = True
            loop.call_soon_threadsafe(self._spawn, self._serve(listener, handover))
            agent = thread.submit(start).result()
            # To an agent that asked for PR_SET_PDEATHSIG, the thread's end is its parent's death.
            thread.submit(os.waitid, os.P_PID, agent.pid, os.WEXITED | os.WNOWAIT)
            return agent

    def grant(self, destination: Connect, hook: socket.socket) -> None:
        """A hook was told to connect by itself. If it has no IP address yet, go by its process."""
        if ip := destination.numeric_ip:
            self._granted_addresses.add((ip, destination.port))
        elif self.is_on:
            credentials = hook.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _UCRED.size)
            pid, _, _ = _UCRED.unpack(credentials)
            self._granted_ports.add((pid, destination.port, destination.is_loopback))

    @contextmanager
    def expecting(self, listener: socket.socket) -> Iterator[None]:
        """During the block, a listener of the gateway's may be connected to."""
        address = format_address(*listener.getsockname())
        self._own_addresses.add(address)
        try:
            yield
        finally:
            self._own_addresses.discard(address)

    async def _serve(self, listener: int, handover: ExitStack) -> None:
        loop = asyncio.get_running_loop()
        with handover:
            loop.add_reader(listener, self._receive, listener)
            try:
                await asyncio.Future()
            finally:
                loop.remove_reader(listener)
                while self._unanswered:
                    seccomp.answer(listener, self._unanswered.pop(), errno.ECONNREFUSED)

    def _receive(self, listener: int) -> None:
        call = seccomp.receive(listener)
        if call is None:
            if seccomp.is_unused(listener):
                asyncio.get_running_loop().remove_reader(listener)
            return
        destination: Connect | ConnectUnix | None = None
        try:
            destination = self._find_unknown_destination(call) or self._find_unix_socket(call)
        finally:
            if destination:
                self._unanswered.add(call)
                self._spawn(self._decide(listener, call, destination))
            else:
                seccomp.answer(listener, call)

    def _find_unknown_destination(self, call: seccomp.ConnectCall) -> Connect | None:
        """None for a connection that the session has accounted for, or cannot."""
        try:
            address = call.read_tcp_address()
        except (OSError, OverflowError) as error:
            if isinstance(error, PermissionError) and not self._is_service(call.thread):
                self.hidden_programs[process_tree.read_name(call.thread)] = None
            return None
        if address is None:
            return None
        destination = Connect(*address, can_redirect=False, has_hook=False)
        if destination.address in self._own_addresses or address in self._granted_addresses:
            return None
        if self._is_service(call.thread):
            return None
        if destination.is_loopback and process_tree.has_own_network(call.thread):
            return None
        for pid in process_tree.read_lineage(call.thread)[:1]:
            if (pid, destination.port, destination.is_loopback) in self._granted_ports:
                return None
        return destination

    def _find_unix_socket(self, call: seccomp.ConnectCall) -> ConnectUnix | None:
        path = call.read_unix_path()
        if not path or self._unix_sockets.is_ours(path) or self._is_service(call.thread):
            return None
        return ConnectUnix(path)

    def _is_service(self, thread: int) -> bool:
        self._reports.update()
        return not self._reports.service_pids.isdisjoint(process_tree.read_lineage(thread))

    async def _decide(
        self, listener: int, call: seccomp.ConnectCall, destination: Connect | ConnectUnix
    ) -> None:
        code: int | None = errno.EIO
        try:
            if isinstance(destination, ConnectUnix):
                await self._unix_sockets.check(destination.path)
                code = None
            else:
                code = await self._connect(call, destination)
        except Unreachable as unreachable:
            code = getattr(errno, unreachable.code, errno.EHOSTUNREACH)
        finally:
            if call in self._unanswered:
                self._unanswered.remove(call)
                seccomp.answer(listener, call, code)

    async def _connect(self, call: seccomp.ConnectCall, destination: Connect) -> int | None:
        """The errno of connecting the caller to the gateway. None lets it connect by itself."""
        program = process_tree.read_name(call.thread)
        lineage = process_tree.read_lineage(call.thread)
        destination = replace(destination, pid=next(iter(lineage), 0))
        # A remote IP address can name no tap: in a replay, the same host may have another.
        # A browser that is no service would start again in a replay, and make other requests.
        may_tap = lineage and destination.is_loopback and not BROWSER_NAME.search(program)
        sock = call.copy_socket(lineage[0]) if may_tap else None
        if sock is None:
            await self._routes.choose_unhooked(destination, program)
            return None
        with sock:
            if sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) != _TCP_CLOSE:
                return None  # It only asks how its earlier call has turned out.
            destination = replace(destination, can_redirect=True)
            route = await self._routes.choose_unhooked(destination, program)
            return _connect_to_loopback(sock, self._open_port(route)) if route else None


def _connect_to_loopback(sock: socket.socket, port: int) -> int:
    """It does not wait, even for a blocking socket, since the port is ours and listens."""
    if sock.family == socket.AF_INET:
        return sock.connect_ex(("127.0.0.1", port))
    with suppress(OSError):
        sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, False)
    return sock.connect_ex(("::ffff:127.0.0.1", port))


@contextmanager
def _hand_on_at_exit(listener: int) -> Iterator[None]:
    """Close the listener. If processes outlive the block, or us, another answers for them."""
    with ExitStack() as stack:
        stack.callback(os.close, listener)
        heir = subprocess.Popen(
            ["/bin/sh", "-c", _HEIR_SCRIPT, sys.executable, seccomp.__file__, str(listener)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener],
            cwd="/",
            start_new_session=True,
        )
        try:
            yield
        finally:
            if seccomp.is_unused(listener):
                heir.kill()
            heir.communicate(b"\n")
