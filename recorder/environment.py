"""The agent's environment: the addresses, files and variables that lead it to a session."""

import os
import secrets
import socket
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from ssl import SSLContext
from typing import NamedTuple, Self

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.process.hooks import AgentHooks
from stillframe._core.recorder.taps.config import agent_url
from stillframe._core.recorder.taps.proxy import CertificateAuthority, proxy_variables

BACKLOG = 1024
_LOOPBACK = "127.0.0.1"


class TapListener(NamedTuple):
    tap: Tap
    socket: socket.socket
    tls: SSLContext | None
    """Set for a proxied tap, which the agent reaches over HTTPS."""


class AgentEnvironment:
    """A temporary folder and a listening socket for each tap. A `Session` serves the sockets.

    It is made first because a run's header, and a replay's matcher, need the taps' addresses.
    """

    def __init__(self, taps: Sequence[Tap]) -> None:
        _ = BODY.value  # A bad setting is refused now, and not at the first connection.
        authority = CertificateAuthority() if any(tap.proxied for tap in taps) else None
        with ExitStack() as stack:
            folder = tempfile.TemporaryDirectory(prefix="stillframe-", ignore_cleanup_errors=True)
            self.folder = Path(stack.enter_context(folder))
            self.hooks = stack.enter_context(closing(AgentHooks(self.folder)))

            self.listeners = [_open_tap(tap, authority, stack) for tap in taps]
            self.taps = tuple(listener.tap for listener in self.listeners)
            self.proxied_taps = [tap for tap in self.taps if tap.proxied]
            self.urls = {tap.name: agent_url(tap) for tap in self.taps if not tap.proxied}
            """What the agent is given in place of each service's URL, by tap name."""

            self.pipe_socket = _listen_for_pipes(self.folder, stack)
            self.control_socket = _listen_on_loopback(stack)
            self.control_path = f"/{secrets.token_hex(16)}"
            control_address = _address_of(self.control_socket)
            own_addresses = [*(tap.address for tap in self.taps), control_address]
            self._variables = self.urls | _no_proxy_for_loopback()
            self._variables["STILLFRAME_URL"] = f"http://{control_address}{self.control_path}"

            self.proxy_socket: socket.socket | None = None
            if authority:
                self.proxy_socket = _listen_on_loopback(stack)
                proxy_address = _address_of(self.proxy_socket)
                own_addresses.append(proxy_address)
                self._variables |= proxy_variables(proxy_address, self.proxied_taps)
                self._variables |= authority.write_bundle(self.folder / "trusted.pem")

            self.hooks.write_taps(own_addresses, self.proxied_taps)
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def variables(self) -> dict[str, str]:
        """All the environment variables to start the agent with."""
        return os.environ | self._variables | self.hooks.variables()


def _open_tap(tap: Tap, authority: CertificateAuthority | None, stack: ExitStack) -> TapListener:
    listener = _listen_on_loopback(stack)
    tls = authority.server_context(tap) if authority and tap.proxied else None
    return TapListener(replace(tap, address=_address_of(listener)), listener, tls)


def _listen_on_loopback(stack: ExitStack) -> socket.socket:
    # asyncio sets TCP_NODELAY only on sockets that were made with IPPROTO_TCP.
    listener = stack.enter_context(socket.socket(proto=socket.IPPROTO_TCP))
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    listener.bind((_LOOPBACK, 0))
    listener.listen(BACKLOG)
    return listener


def _listen_for_pipes(folder: Path, stack: ExitStack) -> socket.socket:
    listener = stack.enter_context(socket.socket(socket.AF_UNIX))
    try:
        listener.bind(str(folder / "pipes"))
    except OSError as error:
        raise BadInput(
            f"Cannot make a socket in {folder.parent}: {error}. Set TMPDIR to a local "
            "folder with a short path."
        ) from None
    listener.listen()
    listener.setblocking(False)
    return listener


def _address_of(listener: socket.socket) -> str:
    return f"{_LOOPBACK}:{listener.getsockname()[1]}"


def _no_proxy_for_loopback() -> dict[str, str]:
    """The variables that keep the user's own HTTP proxy from coming between agent and tap."""
    if not (os.environ.get("HTTP_PROXY") or os.environ.get("http_proxy")):
        return {}
    exempt = os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or _LOOPBACK
    return dict.fromkeys(("NO_PROXY", "no_proxy"), f"{exempt},{_LOOPBACK}")
