"""The OpenAI Agents SDK, with Playwright MCP on stdio."""

import asyncio
import sys

from agents import Agent, Runner, set_default_openai_client
from agents.mcp import MCPServerStdio
from openai import AsyncOpenAI

set_default_openai_client(AsyncOpenAI(base_url="http://127.0.0.1:8080/v1", api_key="none"))
SERVER = {
    "command": "npx",
    "args": ["@playwright/mcp", "--headless", "--isolated", "--executable-path=/usr/bin/chromium"],
}


async def main():
    async with MCPServerStdio(params=SERVER, client_session_timeout_seconds=120) as server:
        agent = Agent(
            name="Browser", instructions="Use the browser.", model="scripted", mcp_servers=[server]
        )
        result = await Runner.run(agent, sys.argv[1])
        print(result.final_output)


asyncio.run(main())
