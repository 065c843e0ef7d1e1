"""Sends a Python agent's connections to the session's gateway. See docs/capture.md."""

from __future__ import annotations

import errno
import os
import sys
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

    from stillframe._core.recorder.inside._stillframe_imports import Patches
    from stillframe._core.recorder.inside._stillframe_session import SessionClient

_SOCK_STREAM = 1  # Importing `socket` for it would slow every start.
_LOOPBACK = "127.0.0.1"


def _to_text(host: Any) -> str:
    return host.decode("idna") if isinstance(host, (bytes, bytearray)) else str(host)


def _is_name(host: Any) -> bool:
    """Whether a host has to be looked up, as neither an IP address nor `localhost` has."""
    text = _to_text(host or "")
    return text not in ("", "localhost") and ":" not in text and bool(text.strip("0123456789."))


def _to_error(code: str) -> OSError:
    import socket

    if code == "ENOTFOUND":
        return socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    number = getattr(errno, code)
    return OSError(number, os.strerror(number))


class NetworkHook:
    """The `patch_…` methods each take the module of that name."""

    def __init__(self, session: SessionClient) -> None:
        self._session = session
        self._name_by_ip: dict[str, str] = {}
        self._placeholders: dict[str, str] = {}
        self._connecting_threads: set[int] = set()
        self._tls_by_host: dict[str, dict[str, Any]] = {}

    def _route(
        self, host: Any, port: int, timeout: float | None, can_redirect: bool = True
    ) -> int | None:
        """The loopback port to connect to instead, or None. Raises what connecting would have.

        A `timeout` of 0 is a non-blocking socket's, which cannot wait for a remote host.
        """
        ip = _to_text(host) or _LOOPBACK
        if f"{ip}:{port}" in self._session.settings.get("own_addresses", ()):
            return None
        answer = self._session.ask(
            timeout or None,
            ask="connect",
            host=self._name_by_ip.get(ip, ip),
            port=port,
            ip=None if ip in self._placeholders.values() else ip,
            can_wait=timeout != 0,
            can_redirect=can_redirect,
            pid=os.getpid(),
        )
        if answer.get("error"):
            raise _to_error(answer["error"])
        return answer.get("port")

    def _check_unix(self, address: Any) -> None:
        """Raises if a replay refuses the socket."""
        path = os.fsdecode(bytes(address) if isinstance(address, bytearray) else address)
        # Asking is itself a connection to a socket in that folder.
        if not path or path.startswith(self._session.folder + os.sep):
            return
        path = path.replace("\0", "@") if path[0] == "\0" else os.path.abspath(path)
        if error := self._session.ask(ask="unix", path=path).get("error"):
            raise _to_error(error)

    def _look_up(self, real: Callable[..., Any], host: Any, *rest: Any, **options: Any) -> Any:
        """A replay asks no name server, and only a company's proxy may know some names."""
        if not _is_name(host):
            return real(host, *rest, **options)
        name = _to_text(host).lower()
        answer = self._session.ask(ask="lookup", host=name)
        if answer.get("error"):
            raise _to_error(answer["error"])
        if answer.get("lookup") != "placeholder":
            try:
                return real(host, *rest, **options)
            except OSError:
                if answer.get("lookup") != "try":
                    self._session.report(report="unresolved", host=name)
                    raise
        # 198.18.0.0/15 is reserved for tests, and leads nowhere.
        high, low = divmod(len(self._placeholders) + 1, 256)
        ip = self._placeholders.setdefault(name, f"198.18.{high}.{low}")
        return real(ip, *rest, **options)

    def patch_socket(self, module: ModuleType) -> None:
        real_connect, real_connect_ex = module.socket.connect, module.socket.connect_ex
        real_getaddrinfo, real_gethostbyname = module.getaddrinfo, module.gethostbyname

        def connect_by(real: Callable[..., Any], sock: Any, address: Any) -> Any:
            is_ip = sock.family in (module.AF_INET, module.AF_INET6)
            if is_ip and sock.type == _SOCK_STREAM and isinstance(address, tuple):
                port = self._route(address[0], address[1], sock.gettimeout())
                if port:
                    prefix = "::ffff:" if sock.family == module.AF_INET6 else ""
                    address = prefix + _LOOPBACK, port
            self._connecting_threads.add(get_ident())
            try:
                return self._session.connect(real, sock, address)
            finally:
                self._connecting_threads.discard(get_ident())

        def connect(sock: Any, address: Any) -> None:
            connect_by(real_connect, sock, address)

        def connect_ex(sock: Any, address: Any) -> Any:
            try:
                return connect_by(real_connect_ex, sock, address)
            except module.gaierror:
                raise
            except OSError as error:
                return error.errno or errno.EAGAIN

        def getaddrinfo(host: Any, *rest: Any, **options: Any) -> Any:
            found = self._look_up(real_getaddrinfo, host, *rest, **options)
            if _is_name(host):
                self._name_by_ip.update((info[4][0], _to_text(host)) for info in found)
            return found

        def gethostbyname(host: Any) -> Any:
            ip = self._look_up(real_gethostbyname, host)
            if _is_name(host):
                self._name_by_ip[ip] = _to_text(host)
            return ip

        module.socket.connect, module.socket.connect_ex = connect, connect_ex
        vars(module).update(getaddrinfo=getaddrinfo, gethostbyname=gethostbyname)

    def patch_ssl(self, module: ModuleType) -> None:
        """Trust the run's authority, and have the service checked as the agent would check it."""
        context_type = module.SSLContext

        def after(name: str, observe: Callable[..., None]) -> None:
            real = getattr(context_type, name)

            def method(context: Any, *arguments: Any, **options: Any) -> Any:
                result = real(context, *arguments, **options)
                observe(_tls_settings(context), *arguments, **options)
                return result

            setattr(context_type, name, method)

        def before_wrapping(name: str, hostname_position: int) -> None:
            real = getattr(context_type, name)

            def method(context: Any, *arguments: Any, **options: Any) -> Any:
                if context.protocol != module.PROTOCOL_TLS_SERVER:
                    given = arguments[hostname_position:] or [options.get("server_hostname")]
                    self._prepare_tls(context, _to_text(given[0] or ""), load_authority)
                return real(context, *arguments, **options)

            setattr(context_type, name, method)

        load_authority = context_type.load_verify_locations
        after("load_verify_locations", _note_authorities)
        after("load_cert_chain", lambda settings, *_, **__: settings.update(has_certificate=True))
        before_wrapping("wrap_socket", 4)
        before_wrapping("wrap_bio", 3)

    def _prepare_tls(self, context: Any, host: str, load_authority: Callable[..., None]) -> None:
        authority = self._session.settings.get("authority")
        if not authority:
            return
        if not vars(context).get("_stillframe_trusts_us"):
            load_authority(context, cadata=authority)
            context._stillframe_trusts_us = True
        settings = dict(_tls_settings(context), verifies=bool(context.verify_mode))
        if self._tls_by_host.get(host) != settings:
            self._tls_by_host[host] = settings
            self._session.report(report="tls", host=host.lower(), **settings)

    def patch_uvloop(self, module: ModuleType) -> None:
        """uvloop looks up and connects in C, past the socket module."""
        import socket

        real_create_connection = module.Loop.create_connection
        real_create_unix_connection = module.Loop.create_unix_connection

        async def create_connection(
            loop: Any, factory: Any, host: Any = None, port: Any = None, **options: Any
        ) -> Any:
            tap_port = None
            if host and port:
                tap_port = await loop.run_in_executor(None, self._route, host, int(port), None)
            if not tap_port:
                return await real_create_connection(loop, factory, host, port, **options)
            if options.get("ssl") and options.get("server_hostname") is None:
                options["server_hostname"] = host
            options.pop("family", None)
            return await real_create_connection(loop, factory, _LOOPBACK, tap_port, **options)

        async def create_unix_connection(
            loop: Any, factory: Any, path: Any = None, **options: Any
        ) -> Any:
            if path:
                self._check_unix(path)
            return await real_create_unix_connection(loop, factory, path, **options)

        async def getaddrinfo(loop: Any, host: Any, port: Any, **options: Any) -> Any:
            return await loop.run_in_executor(
                None, lambda: socket.getaddrinfo(host, port, **options)
            )

        module.Loop.create_connection, module.Loop.getaddrinfo = create_connection, getaddrinfo
        module.Loop.create_unix_connection = create_unix_connection

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """A socket class that is not the standard one, as gevent's, can be seen but not moved."""
        if event != "socket.connect" or arguments[0].type != _SOCK_STREAM:
            return
        address = arguments[1]
        is_ip = isinstance(address, tuple) and len(address) > 1
        if isinstance(address, (str, bytes, bytearray)):
            self._check_unix(address)
        elif is_ip and get_ident() not in self._connecting_threads:
            self._route(address[0], address[1], None, can_redirect=False)


def _tls_settings(context: Any) -> dict[str, Any]:
    settings: dict[str, Any] = vars(context).setdefault("_stillframe_settings", {})
    return settings


def _note_authorities(
    settings: dict[str, Any], cafile: Any = None, capath: Any = None, cadata: Any = None
) -> None:
    paths = [os.path.abspath(os.fsdecode(path)) for path in (cafile, capath) if path]
    settings["authority_paths"] = [*settings.get("authority_paths", ()), *paths]
    if isinstance(cadata, str):
        settings["authorities"] = [*settings.get("authorities", ()), cadata]


def install(session: SessionClient, patch_modules: Callable[[Patches], None]) -> None:
    hook = NetworkHook(session)
    patch_modules({"socket": hook.patch_socket, "ssl": hook.patch_ssl, "uvloop": hook.patch_uvloop})
    sys.addaudithook(hook.audit)
