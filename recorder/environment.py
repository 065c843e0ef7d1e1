"""The agent's environment: the addresses, files and variables that lead it to a session."""

import os
import secrets
import socket
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple, Self

from msgspec.structs import replace

from stillframe._core.evidence.base import optional
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.capture.launches import BROWSER_PATTERN
from stillframe._core.recorder.capture.plan import CapturePlan
from stillframe._core.recorder.capture.tls import CertificateAuthority
from stillframe._core.recorder.process.hooks import AgentHooks
from stillframe._core.recorder.taps.config import agent_url
from stillframe._core.recorder.taps.outbound import OWN_PROXY_USER, basic_authorization

BACKLOG = 1024
_LOOPBACK = "127.0.0.1"
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


class TapListener(NamedTuple):
    tap: Tap
    socket: socket.socket


class AgentEnvironment:
    """A temporary folder and the listening sockets of one run. A `Session` serves the sockets.

    It is made first because a run's header, and a replay's matcher, need the taps' addresses.
    `browser_flags` are added to each Chromium that the agent starts.
    """

    def __init__(
        self,
        taps: Sequence[Tap],
        plan: CapturePlan | None = None,
        browser_flags: Sequence[str] = (),
    ) -> None:
        _ = BODY.value  # A bad setting is refused now, and not at the first connection.
        self.plan = plan or CapturePlan()
        self.browser_flags = browser_flags
        self.has_pages = False
        """Whether pages are captured or served, so that an MCP server's browser is needed too."""
        self.proxied_taps = [tap for tap in taps if tap.proxied]
        has_proxy = self.plan.captures_all or bool(self.proxied_taps)
        self.authority = _create_authority(bool(self.proxied_taps)) if has_proxy else None
        with ExitStack() as stack:
            folder = tempfile.TemporaryDirectory(prefix="stillframe-", ignore_cleanup_errors=True)
            self.folder = Path(stack.enter_context(folder))
            timer_socket = _listen_in_folder(self.folder / "timers", stack)
            self.hooks = stack.enter_context(closing(AgentHooks(self.folder, timer_socket)))

            self.listeners = [_open_tap(tap, stack) for tap in taps if not tap.proxied]
            listening = {listener.tap.name: listener.tap for listener in self.listeners}
            self.taps = tuple(tap if tap.proxied else listening[tap.name] for tap in taps)
            self.urls = {name: agent_url(tap) for name, tap in listening.items()}
            """What the agent is given in place of each service's URL, by tap name."""

            self.pipe_socket = _listen_in_folder(self.folder / "pipes", stack)
            self.gateway_socket = _listen_in_folder(self.folder / "gateway", stack)
            self.control_socket = stack.enter_context(listen_on_loopback())
            self.control_path = f"/{secrets.token_hex(16)}"
            self.proxy_socket = stack.enter_context(listen_on_loopback()) if has_proxy else None
            sockets = [listener.socket for listener in self.listeners]
            sockets += filter(None, (self.control_socket, self.proxy_socket))
            self.own_addresses = [_address_of(listener) for listener in sockets]

            self._proxy_url = ""
            if self.proxy_socket:
                login = f"{OWN_PROXY_USER}:{secrets.token_hex(16)}"
                self._proxy_url = f"http://{login}@{_address_of(self.proxy_socket)}"
            self.proxy_authorization = basic_authorization(self._proxy_url) or ""
            self._proxy_variables = self._choose_proxy_variables()
            self._session_variables = self._choose_session_variables()
            self._write_hook_settings()
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def variables(self) -> dict[str, str]:
        """All the environment variables to start the agent with."""
        ours = self.urls | self._proxy_variables | self._session_variables
        ours |= {name: value or "" for name, value in self.hooks.locale_variables.items()}
        variables = os.environ | ours | self.hooks.variables()
        return {name: value for name, value in variables.items() if value or name not in ours}

    def _choose_session_variables(self) -> dict[str, str]:
        variables = {
            "STILLFRAME_SESSION": str(self.folder),
            "STILLFRAME_URL": f"http://{_address_of(self.control_socket)}{self.control_path}",
        }
        if self.authority:
            variables |= self.authority.write_bundle(self.folder / "trusted.pem")
        return variables

    def _choose_proxy_variables(self) -> dict[str, str]:
        """An empty value unsets the user's."""
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
        if self.plan.captures_all:
            # The agent's traffic must all come to us. We obey the user's proxy on the way out.
            variables = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), self._proxy_url)
            variables |= {"ALL_PROXY": "", "NO_PROXY": ""}
        elif self._proxy_url:
            hosts = [tap.name.partition(":")[0] for tap in self.proxied_taps]
            rules = [rule.strip() for rule in exempt.split(",")]
            rules = [r for r in rules if not any(host.endswith(r.lstrip("*.")) for host in hosts)]
            if _LOOPBACK not in hosts:
                rules.append(_LOOPBACK)
            variables = {"HTTPS_PROXY": self._proxy_url, "NO_PROXY": ",".join(rules)}
        elif exempt != "*" and any(map(os.environ.get, _in_both_cases(_PROXY_VARIABLES))):
            # The user's proxy must not come between the agent and a tap.
            variables = {"NO_PROXY": f"{exempt},{_LOOPBACK}".lstrip(",")}
        else:
            variables = {}
        return variables | {name.lower(): value for name, value in variables.items()}

    def _write_hook_settings(self) -> None:
        ours = self.urls | self._proxy_variables | self._session_variables
        listening = [listener.tap for listener in self.listeners]
        self.hooks.write_settings(
            captures_all=self.plan.captures_all,
            own_addresses=self.own_addresses,
            authority=self.authority and self.authority.pem,
            browser_pattern=BROWSER_PATTERN,
            replayed_programs=self.plan.recorded.programs if self.plan.recorded else (),
            variables=self._session_variables,
            proxy_variables=self._proxy_variables,
            replaced_variables={name: (ours[name], os.environ.get(name)) for name in ours},
            service_urls={agent_url(tap): tap.url for tap in listening},
        )


def listen_on_loopback() -> socket.socket:
    # asyncio sets TCP_NODELAY only on sockets that were made with IPPROTO_TCP.
    listener = socket.socket(proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    listener.bind((_LOOPBACK, 0))
    listener.listen(BACKLOG)
    listener.setblocking(False)
    return listener


def _create_authority(is_required: bool) -> CertificateAuthority | None:
    try:
        return CertificateAuthority()
    except ImportError:
        if is_required:
            raise BadInput(optional.TRUSTME.hint()) from None
        return None


def _open_tap(tap: Tap, stack: ExitStack) -> TapListener:
    listener = stack.enter_context(listen_on_loopback())
    return TapListener(replace(tap, address=_address_of(listener)), listener)


def _listen_in_folder(path: Path, stack: ExitStack) -> socket.socket:
    listener = stack.enter_context(socket.socket(socket.AF_UNIX))
    try:
        listener.bind(str(path))
    except OSError as error:
        raise BadInput(
            f"Cannot make a socket in {path.parents[1]}: {error}. Set TMPDIR to a local "
            "folder with a short path."
        ) from None
    listener.listen(BACKLOG)
    listener.setblocking(False)
    return listener


def _address_of(listener: socket.socket) -> str:
    return f"{_LOOPBACK}:{listener.getsockname()[1]}"


def _in_both_cases(names: Sequence[str]) -> list[str]:
    return [*names, *map(str.lower, names)]
