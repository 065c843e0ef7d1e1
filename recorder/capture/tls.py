"""Opening TLS: a certificate authority for one run, and the agent's own checks of a service."""

import ssl
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.tls import (
    CA_VARIABLES,
    create_context,
    trusted_bundles,
    upstream_context,
)
from stillframe._core.recorder.capture.messages import TlsSettings


class CertificateAuthority:
    """Its key is never written to disk. Raises ImportError where trustme is not installed."""

    def __init__(self) -> None:
        import trustme

        self._ca = trustme.CA(organization_name="stillframe")
        self._contexts: dict[str, ssl.SSLContext] = {}
        self.pem = self._ca.cert_pem.bytes().decode()

    def server_context(self, host: str) -> ssl.SSLContext:
        """A TLS context with a certificate for the host."""
        if host not in self._contexts:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._ca.issue_cert(host).configure_cert(context)
            self._contexts[host] = context
        return self._contexts[host]

    def write_bundle(self, path: Path) -> dict[str, str]:
        """Write the trust store with this authority added. Returns the variables that name it."""
        trusted = [bundle.read_bytes() for bundle in trusted_bundles()]
        try:
            path.write_bytes(b"\n".join([*trusted, self.pem.encode()]))
        except OSError as error:
            raise BadInput(
                f"Cannot write {path}: {error.strerror}. Free some space, or set TMPDIR."
            ) from None
        return dict.fromkeys((*CA_VARIABLES, "AWS_CA_BUNDLE", "GIT_SSL_CAINFO"), str(path))


def is_client_hello(data: bytes) -> bool:
    return data.startswith(b"\x16\x03")


def demands_http2(client_hello: bytes) -> bool:
    """Whether ALPN offers HTTP/2 alone, as gRPC does."""
    return b"\x02h2" in client_hello and b"http/1.1" not in client_hello


def read_server_name(client_hello: bytes) -> str | None:
    """The SNI of a ClientHello, found by starting a handshake that is never finished."""
    names: list[str | None] = []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = lambda _socket, name, _context: names.append(name)
    incoming = ssl.MemoryBIO()
    incoming.write(client_hello)
    with suppress(ssl.SSLError):
        context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
    return names[0] if names else None


@lru_cache(32)
def client_context(settings: TlsSettings) -> ssl.SSLContext:
    """A context that trusts what we do and what the agent does, or checks as little as it does."""
    if not settings.verifies:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return context
    if not settings.authority_paths and not settings.authorities:
        return upstream_context()
    context = create_context()
    for path in map(Path, settings.authority_paths):
        with suppress(OSError):  # The agent may have removed it since.
            if path.is_dir():
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(cafile=path)
    for pem in settings.authorities:
        with suppress(ssl.SSLError, TypeError):
            context.load_verify_locations(cadata=pem)
    return context
