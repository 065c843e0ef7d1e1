"""Types for a plug-in that reads one more browser protocol. See docs/plugins.md.

Offer a BrowserDialect under the entry point group `stillframe.browser_dialects`.
"""

from stillframe._core.evidence.base.jsonrpc import Envelope
from stillframe._core.evidence.base.tool_kinds import ToolKinds
from stillframe._core.evidence.dialects.browser_dialect import BrowserDialect, BrowserReader
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.errors import UnreadableTraffic
from stillframe._core.evidence.dialects.exchanges import Exchange

__all__ = [
    "BrowserDialect",
    "BrowserReader",
    "Call",
    "Envelope",
    "Exchange",
    "ToolKinds",
    "UnreadableTraffic",
]
