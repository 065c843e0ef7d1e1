"""browser-use with vision, in a new tab of the user's browser: MODEL BROWSER SITE TASK."""

import asyncio
import sys

from browser_use import Agent, Browser, ChatOpenAI


async def main(model, browser, site, task):
    agent = Agent(
        task=task,
        llm=ChatOpenAI(model="scripted", base_url=f"{model}/v1", api_key="none"),
        browser=Browser(cdp_url=browser),
        initial_actions=[{"navigate": {"url": site, "new_tab": True}}],
        use_vision=True,
        message_compaction=False,
    )
    history = await agent.run(max_steps=35)
    print(history.final_result())


asyncio.run(main(*sys.argv[1:]))
