"""pydantic-ai, with chrome-devtools-mcp on stdio."""

import sys

from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

server = StdioTransport(
    command="npx",
    args=["chrome-devtools-mcp", "--headless", "--isolated", "--executablePath=/usr/bin/chromium"],
    env={
        "CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS": "1",
        "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1",
    },
)
provider = OpenAIProvider(base_url="http://127.0.0.1:8080/v1", api_key="none")
agent = Agent(
    OpenAIChatModel("scripted", provider=provider), toolsets=[MCPToolset(server, init_timeout=120)]
)
print(agent.run_sync(sys.argv[1]).output)
