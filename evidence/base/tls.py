"""The TLS trust store for upstream connections."""

import os
import ssl
from functools import cache
from pathlib import Path

CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


def upstream_context() -> ssl.SSLContext:
    """The system's certificates, and those that the usual variables name."""
    return _context_with(*filter(None, map(os.environ.get, CA_VARIABLES)))


@cache
def _context_with(*bundles: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for bundle in filter(lambda name: Path(name).is_file(), set(bundles)):
        context.load_verify_locations(bundle)
    return context
