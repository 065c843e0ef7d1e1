"""An HTTPS proxy for agents with a hard-coded address. It opens the named hosts only."""

import asyncio
import os
import ssl
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.tls import CA_VARIABLES, upstream_context
from stillframe._core.evidence.run import Tap


class Authority:
    """A certificate authority for one run. Its key is never written to disk."""

    def __init__(self) -> None:
        try:
            import trustme
        except ImportError:
            raise BadInput("--proxy needs one more package: pip install trustme") from None
        self._ca = trustme.CA(organization_name="stillframe")

    def context(self, tap: Tap) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._ca.issue_cert(urlsplit(tap.url).hostname or "").configure_cert(context)
        return context

    def write_bundle(self, path: Path) -> dict[str, str]:
        """Write all that was trusted before, and this authority. Returns the variables to set."""
        before = map(ssl.DER_cert_to_PEM_cert, upstream_context().get_ca_certs(binary_form=True))
        path.write_text("".join(before) + self._ca.cert_pem.bytes().decode())
        return dict.fromkeys(CA_VARIABLES, str(path))


def proxy_variables(address: str, taps: Sequence[Tap]) -> dict[str, str]:
    hosts = [urlsplit(tap.url).hostname or "" for tap in taps]
    variables = dict.fromkeys(("HTTPS_PROXY", "https_proxy"), f"http://{address}")
    for name in filter(os.environ.__contains__, ("NO_PROXY", "no_proxy")):
        rules = [rule.strip() for rule in os.environ[name].split(",")]
        kept = (r for r in rules if not any(host.endswith(r.lstrip("*.")) for host in hosts))
        variables[name] = ",".join(kept)
    return variables


class Tunnels:
    """Answers CONNECT. A named host's tunnel ends at its tap; any other's is not looked into."""

    def __init__(self, taps: Sequence[Tap], allow: Callable[[str], bool]) -> None:
        self._taps = {_authority(tap.url): tap for tap in taps}
        self._allow = allow

    async def __call__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        errors = OSError, ValueError, EOFError, asyncio.LimitOverrunError, asyncio.CancelledError
        with closing(writer), suppress(*errors):
            method, target, _ = (await reader.readuntil(b"\r\n\r\n")).decode().split(maxsplit=2)
            host, port = _authority(f"//{target}")
            if tap := self._taps.get((host, port)) or self._taps.get((host, None)):
                host, port = _authority(f"//{tap.address}")
            if method != "CONNECT" or not (tap or self._allow(target)):
                writer.write(b"HTTP/1.1 403 Not in the recording\r\nContent-Length: 0\r\n\r\n")
                return
            far_reader, far_writer = await asyncio.open_connection(host, port)
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


def _authority(url: str) -> tuple[str, int | None]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
