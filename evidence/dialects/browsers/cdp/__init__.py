"""The Chrome DevTools Protocol (CDP), on a WebSocket or a pipe, and its HTTP endpoints."""

import re
from typing import Any

from stillframe._core.evidence.base.tool_kinds import ToolKinds
from stillframe._core.evidence.dialects.browser_dialect import (
    BrowserReader,
    BuiltInBrowserDialect,
    VersionProbe,
)


def _create_reader(tools: ToolKinds) -> BrowserReader:
    from stillframe._core.evidence.dialects.browsers.cdp.reader import CdpReader

    return CdpReader(tools)


def _error_fields(method: str, session: Any, message: str) -> dict[str, Any] | None:
    return {"sessionId": session} if session else None


CDP = BuiltInBrowserDialect(
    name="cdp",
    reader=_create_reader,
    variables=("CDP_URL",),
    credential_fields=("headersText", "cookieLine"),
    version_probe=VersionProbe(
        paths=re.compile(r"^/$|/json/version|/devtools/"),
        version=re.compile(rb'"(?:product|Browser)": ?"(\w+/[\d.]+)"'),
        browser_paths=re.compile(r"/devtools/"),
        query=("/json/version", "Browser"),
    ),
    error_fields=_error_fields,
)
