"""WebDriver BiDi, on a WebSocket."""

import re
from typing import Any

from stillframe._core.evidence.base.tool_kinds import ToolKinds
from stillframe._core.evidence.dialects.browser_dialect import (
    BrowserReader,
    BuiltInBrowserDialect,
    VersionProbe,
)


def _create_reader(tools: ToolKinds) -> BrowserReader:
    from stillframe._core.evidence.dialects.browsers.bidi.reader import BidiReader

    return BidiReader(tools)


def _error_fields(method: str, session: Any, message: str) -> dict[str, Any] | None:
    # BiDi's modules begin with a small letter, and CDP's domains with a capital.
    if method[:1].islower() and "." in method:
        return {"type": "error", "error": "unknown error", "message": message}
    return None


BIDI = BuiltInBrowserDialect(
    name="bidi",
    reader=_create_reader,
    variables=("BIDI_URL",),
    version_probe=VersionProbe(
        paths=re.compile(r"^/(session)?$"),
        version=re.compile(rb'"browserName":"([^"]+)".*?"browserVersion":"([^"]+)"'),
    ),
    error_fields=_error_fields,
)
