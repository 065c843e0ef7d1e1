"""browser-use, which starts a browser of its own."""

import asyncio
import sys

from browser_use import Agent, Browser, ChatOpenAI


async def main():
    agent = Agent(
        task=sys.argv[1],
        llm=ChatOpenAI(model="scripted", base_url="http://127.0.0.1:8080/v1", api_key="none"),
        browser=Browser(headless=True, executable_path="/usr/bin/chromium"),
    )
    history = await agent.run(max_steps=6)
    print(history.final_result())


asyncio.run(main())
