"""Taps on pipes: an MCP server's stdio, and Chromium's --remote-debugging-pipe.

inside/launch.py is started in place of the program, and connects to the session's Unix socket. It
sends the message delimiter and the tap's name, with a socket to the program's side attached. We
answer with one byte, which says whether to start the program. See docs/relay.md.
"""

import asyncio
import socket
from collections.abc import Callable, Sequence

from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.entries import (
    PIPE,
    SWITCHING_PROTOCOLS,
    Reply,
    Request,
    Traffic,
)
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.taps.relay import Relay
from stillframe._core.recorder.taps.upstream import Connector, ReplayBackend, Upstream
from stillframe._core.recorder.taps.wire.codec import Codec, PipeCodec
from stillframe._core.recorder.taps.wire.peer import Deliver, Peer

RelayFactory = Callable[[Tap, Codec, Connector], Relay]

_LIVE, _REPLAYED = b"L", b"R"


class _ProgramUpstream(Peer):
    """The real program. A pipe has no handshake, so the opening request is answered here."""

    def send(self, entries: Sequence[Traffic]) -> None:
        if isinstance(entries[0], Request):
            self._deliver([Reply(status=SWITCHING_PROTOCOLS)])
        else:
            super().send(entries)


async def serve_pipes(
    listener: socket.socket, backend: ReplayBackend | None, create_relay: RelayFactory
) -> None:
    loop = asyncio.get_running_loop()
    while True:
        connection, _ = await loop.sock_accept(listener)
        try:
            await _tap_pipe(connection, backend, create_relay)
        except (OSError, ValueError):
            logger.debug("A pipe could not be tapped", exc_info=True)


async def _tap_pipe(
    agent_socket: socket.socket, backend: ReplayBackend | None, create_relay: RelayFactory
) -> None:
    agent_socket.settimeout(5)  # The greeting follows the connection at once.
    greeting, [descriptor], _, _ = socket.recv_fds(agent_socket, 1024, 1)
    delimiter = greeting[:1]
    tap = Tap(name=greeting[1:].decode(), url="")
    program_socket = socket.socket(fileno=descriptor)
    program: _ProgramUpstream | None = None

    def connect(tap: Tap, deliver: Deliver) -> Upstream:
        nonlocal program
        if backend and backend.serves(tap.name):
            program_socket.close()
            return backend.connect(tap, deliver)
        program = _ProgramUpstream(PipeCodec("service", delimiter), deliver)
        return program

    relay = create_relay(tap, PipeCodec("agent", delimiter), connect)
    agent_socket.sendall(_LIVE if program else _REPLAYED)
    relay.receive_from_agent([Request(method=PIPE, target="/")])
    await _adopt_socket(agent_socket, relay.agent)
    if program:
        await _adopt_socket(program_socket, program)


async def _adopt_socket(connected: socket.socket, peer: Peer) -> None:
    await asyncio.get_running_loop().connect_accepted_socket(lambda: peer, connected)
