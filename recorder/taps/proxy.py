"""An HTTPS proxy for agents with a hard-coded address. It decrypts the named hosts only."""

import asyncio
import os
import ssl
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.tls import CA_VARIABLES, upstream_context
from stillframe._core.evidence.run import Tap


class CertificateAuthority:
    """A certificate authority for one run. Its key is never written to disk."""

    def __init__(self) -> None:
        try:
            import trustme
        except ImportError:
            raise BadInput("--proxy needs one more package: pip install trustme") from None
        self._ca = trustme.CA(organization_name="stillframe")

    def server_context(self, tap: Tap) -> ssl.SSLContext:
        """A TLS context with a new certificate for the tap's host."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._ca.issue_cert(urlsplit(tap.url).hostname or "").configure_cert(context)
        return context

    def write_bundle(self, path: Path) -> dict[str, str]:
        """Write the trust store with this authority added. Returns the variables that name it."""
        trusted = map(ssl.DER_cert_to_PEM_cert, upstream_context().get_ca_certs(binary_form=True))
        path.write_text("".join(trusted) + self._ca.cert_pem.bytes().decode())
        return dict.fromkeys(CA_VARIABLES, str(path))


def proxy_variables(address: str, taps: Sequence[Tap]) -> dict[str, str]:
    """HTTPS_PROXY, and NO_PROXY without the rules that would exempt a tapped host."""
    hosts = [urlsplit(tap.url).hostname or "" for tap in taps]

    def exempts_a_tap(rule: str) -> bool:
        return any(host.endswith(rule.lstrip("*.")) for host in hosts)

    variables = dict.fromkeys(("HTTPS_PROXY", "https_proxy"), f"http://{address}")
    for name in "NO_PROXY", "no_proxy":
        if name in os.environ:
            rules = [rule.strip() for rule in os.environ[name].split(",")]
            variables[name] = ",".join(rule for rule in rules if not exempts_a_tap(rule))
    return variables


class ConnectProxy:
    """Answers CONNECT. A tapped host's tunnel ends at its tap, and any other is passed blind.

    `admit_untapped` is given each other HOST:PORT, and says whether to open its tunnel.
    """

    def __init__(self, taps: Sequence[Tap], admit_untapped: Callable[[str], bool]) -> None:
        self._taps = {_split_authority(tap.url): tap for tap in taps}
        self._admit_untapped = admit_untapped

    def accept(self) -> asyncio.Protocol:
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._serve)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The session cancels this as it ends, and asyncio would print that as an error.
        with closing(writer), suppress(asyncio.CancelledError):
            try:
                await self._tunnel(reader, writer)
            except (OSError, ValueError, EOFError, asyncio.LimitOverrunError):
                logger.debug("A tunnel of the proxy failed", exc_info=True)

    async def _tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(maxsplit=2)
        host, port = _split_authority(f"//{target}")
        tap = self._taps.get((host, port)) or self._taps.get((host, None))
        if tap:
            host, port = _split_authority(f"//{tap.address}")
        if method != "CONNECT" or not (tap or self._admit_untapped(target)):
            writer.write(b"HTTP/1.1 403 Not in the recording\r\nContent-Length: 0\r\n\r\n")
            return
        upstream_reader, upstream_writer = await asyncio.open_connection(host, port)
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(_copy(reader, upstream_writer), _copy(upstream_reader, writer))


def _split_authority(url: str) -> tuple[str, int | None]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
