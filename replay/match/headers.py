"""Which request headers are compared: all but those in this table. docs/diverged.md sums it up."""

import re
from fnmatch import translate
from functools import lru_cache

from stillframe._core.evidence.datamodel.entries import Headers
from stillframe._core.redact.capture.credentials import is_credential_header

_GLOBS_BY_REASON = {
    "transport": """
        host connection keep-alive proxy-* te trailer transfer-encoding upgrade http2-settings
        upgrade-insecure-requests expect content-length content-encoding priority via forwarded
        x-forwarded-* x-real-ip cache-control pragma origin sec-websocket-key sec-websocket-version
        sec-websocket-extensions
    """,
    "client": """
        *user-agent accept-encoding accept-charset sec-ch-* sec-fetch-*
        x-stainless-* x-fern-* x-goog-api-client x-ms-useragent *sdk-version *sdk-name
        *sdk-language x-client-version x-client-info x-title http-referer *retry-count
        *retry-attempt amz-sdk-request x-server-timeout x-playwright-* x-litellm-*
        mcp-protocol-version mcp-method mcp-name mcp-param-*
    """,
    # The account that goes with a key, which a client takes from the machine's environment.
    "credential": "openai-organization openai-project x-goog-user-project",
    "signature": """
        date x-date x-amz-date x-ms-date x-goog-date x-amz-content-sha256 x-goog-content-sha256
        x-ms-content-sha256 x-amz-checksum-* x-amz-sdk-checksum-algorithm x-amz-trailer
        x-amz-decoded-content-length content-md5 digest content-digest repr-digest signature
        signature-input dpop
    """,
    "id": """
        request-id x-request-id x-requestid *client-request-id x-ms-request-id *correlation-id
        *correlationid *trace-id *traceid *span-id *invocation-id traceparent tracestate baggage b3
        x-b3-* x-datadog-* sentry-trace newrelic x-cloud-trace-context request-context
        langsmith-trace *idempotency-key
    """,
}
_UNCOMPARED = re.compile("|".join(map(translate, " ".join(_GLOBS_BY_REASON.values()).split())))
_ID = re.compile("|".join(map(translate, _GLOBS_BY_REASON["id"].split())))
# What a library sends where the agent chose nothing.
_DEFAULTS = {("accept", "*/*"), ("accept-language", "*")}
_NEEDLESS_PARAMETER = re.compile(r'(?i); *(?:boundary=(?:"[^"]*"|[^;]*)|charset="?utf-?8"?)')


@lru_cache(1024)
def is_compared(name: str) -> bool:
    """Whether a header, named in lower case, is part of a request's key."""
    return not _UNCOMPARED.match(name) and not is_credential_header(name)


@lru_cache(1024)
def is_id(name: str) -> bool:
    """Whether a header, named in lower case, only tells one request from another."""
    return bool(_ID.match(name))


def chosen_headers(headers: Headers) -> dict[str, str]:
    """The headers that an agent chooses, sorted by their names in lower case."""
    values: dict[str, list[str]] = {}
    for name, value in headers:
        name, value = name.lower(), value.strip()
        if not is_compared(name) or (name, value) in _DEFAULTS:
            continue
        if name == "content-type":
            value = _NEEDLESS_PARAMETER.sub("", value)
        elif name in ("accept", "sec-websocket-protocol"):  # Libraries join lists differently.
            value = re.sub(r", *", ", ", value)
        if name == "sec-websocket-protocol":  # A browser has no other place for a key.
            value = re.sub(r"(?<=api-key\.)[^,]+", "", value)
        values.setdefault(name, []).append(value)
    return {name: ", ".join(values[name]) for name in sorted(values)}
