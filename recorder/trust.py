"""Whose certificates a live service may have."""

import os
import ssl
from functools import cache
from pathlib import Path

CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


def trust() -> ssl.SSLContext:
    """The trust settings that stillframe was started with."""
    return _trusting(*filter(None, map(os.environ.get, CA_VARIABLES)))


@cache
def _trusting(*bundles: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for bundle in filter(lambda name: Path(name).is_file(), set(bundles)):
        context.load_verify_locations(bundle)
    return context
