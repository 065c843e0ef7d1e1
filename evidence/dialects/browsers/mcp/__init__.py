"""The Model Context Protocol (MCP), over a pipe or over streamable HTTP."""

from stillframe._core.evidence.base.tool_kinds import ToolKinds
from stillframe._core.evidence.dialects.browser_dialect import BrowserDialect, BrowserReader


def _create_reader(tools: ToolKinds) -> BrowserReader:
    from stillframe._core.evidence.dialects.browsers.mcp.reader import McpReader

    return McpReader(tools)


MCP = BrowserDialect(name="mcp", reader=_create_reader, variables=("MCP_URL",))
