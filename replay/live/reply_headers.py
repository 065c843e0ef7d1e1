"""A recorded reply's headers, as a frozen browser needs them today."""

import re
from email.utils import parsedate_to_datetime

from stillframe._core.evidence.datamodel.entries import Headers

_EXPIRES = re.compile(r"(?i);\s*expires=([^;]*)")
_MAX_AGE = re.compile(r"(?i);\s*max-age=")


def adapt_headers(headers: Headers, recorded_at: float) -> Headers:
    """`recorded_at` is in seconds since the epoch."""
    return tuple((name, _adapt(name.lower(), value, recorded_at)) for name, value in headers)


def _adapt(name: str, value: str, recorded_at: float) -> str:
    if name == "access-control-allow-credentials" and value == "REDACTED":
        return "true"  # The first release masked it, and it has no other valid value.
    if name == "set-cookie" and (expires := _EXPIRES.search(value)) and not _MAX_AGE.search(value):
        # The browser's cookie jar has the real clock. Max-Age outranks Expires.
        try:
            seconds = parsedate_to_datetime(expires[1]).timestamp() - recorded_at
        except ValueError:
            return value
        return f"{value}; Max-Age={max(0, round(seconds))}"
    return value
