"""The TLS trust store for upstream connections."""

import os
import ssl
from functools import cache
from pathlib import Path

CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


def upstream_context() -> ssl.SSLContext:
    """A shared context with the system's certificates, and those that the usual variables name."""
    return _shared_context(*_named_bundles())


def create_context() -> ssl.SSLContext:
    """The same, as a new context that the caller may change."""
    return _load_context(*_named_bundles())


def trusted_bundles() -> list[Path]:
    """The PEM files that those contexts load. Reading them is much quicker than loading them."""
    names = [ssl.get_default_verify_paths().cafile, *_named_bundles()]
    paths = dict.fromkeys(Path(name).resolve() for name in names if name)
    return [path for path in paths if path.is_file()]


def _named_bundles() -> list[str]:
    return [name for name in map(os.environ.get, CA_VARIABLES) if name]


def _load_context(*bundles: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for bundle in filter(lambda name: Path(name).is_file(), set(bundles)):
        context.load_verify_locations(bundle)
    return context


_shared_context = cache(_load_context)
