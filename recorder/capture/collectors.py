"""Addresses that may be an OpenTelemetry collector's, as far as is known before a request."""

import os
import re
from contextlib import suppress
from urllib.parse import urlsplit

from stillframe._core.evidence.base.hosts import canonical_host
from stillframe._core.recorder.capture.messages import Connect

_DEFAULT_PORTS = (4317, 4318)  # For gRPC, and for HTTP.
_VARIABLE = re.compile(r"OTEL_EXPORTER_OTLP_(\w+_)?ENDPOINT")


def may_be_collector(destination: Connect) -> bool:
    address = canonical_host(destination.host), destination.port
    for endpoint in (value for name, value in os.environ.items() if _VARIABLE.fullmatch(name)):
        with suppress(ValueError):
            url = urlsplit(endpoint if "//" in endpoint else f"//{endpoint}")
            port = url.port or (80 if url.scheme == "http" else 443)
            if (canonical_host(url.hostname or ""), port) == address:
                return True
    return destination.port in _DEFAULT_PORTS
