"""Taps on pipes: an MCP server's stdio, and Chromium's --remote-debugging-pipe.

inside/pipe.py stands in for the program, and hands us a socket for each side.
"""

import asyncio
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress

from stillframe._core.evidence.datamodel.entries import (
    PIPE,
    SWITCHING_PROTOCOLS,
    Reply,
    Request,
    Traffic,
)
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.lines import Connect, Line, StandIn
from stillframe._core.recorder.relay import Relay
from stillframe._core.recorder.wire.codec import Codec, Delimited
from stillframe._core.recorder.wire.peer import Deliver, Peer


class _Program(Peer):
    """A line to the real program."""

    def send(self, entries: Sequence[Traffic]) -> None:
        if isinstance(entries[0], Request):
            self._deliver([Reply(status=SWITCHING_PROTOCOLS)])
        else:
            super().send(entries)


async def serve_pipes(
    listener: socket.socket,
    stand_in: StandIn | None,
    relay: Callable[[Tap, Codec, Connect], Relay],
) -> None:
    loop = asyncio.get_running_loop()
    while True:
        connection, _ = await loop.sock_accept(listener)
        with suppress(OSError, ValueError):
            await _tap(connection, stand_in, relay)


async def _tap(
    connection: socket.socket,
    stand_in: StandIn | None,
    relay: Callable[[Tap, Codec, Connect], Relay],
) -> None:
    loop = asyncio.get_running_loop()
    connection.settimeout(5)  # The greeting follows the connection at once.
    greeting, [descriptor], _, _ = socket.recv_fds(connection, 1024, 1)
    delimiter, tap = greeting[:1], Tap(name=greeting[1:].decode(), url="")
    far = socket.socket(fileno=descriptor)
    programs: list[_Program] = []

    def connect(tap: Tap, deliver: Deliver) -> Line:
        if stand_in and stand_in.serves(tap.name):
            far.close()
            return stand_in.connect(tap, deliver)
        programs.append(_Program(Delimited("service", delimiter), deliver))
        return programs[0]

    near = relay(tap, Delimited("agent", delimiter), connect)
    connection.sendall(b"L" if programs else b"R")
    near.from_agent([Request(method=PIPE, target="/")])
    await loop.connect_accepted_socket(lambda: near.agent, connection)
    if programs:
        await loop.connect_accepted_socket(lambda: programs[0], far)
