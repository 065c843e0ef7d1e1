"""browser-use, with a prompt and a set of actions short enough for a very small model."""

import asyncio
import os
import sys

os.environ |= {"ANONYMIZED_TELEMETRY": "false", "BROWSER_USE_VERSION_CHECK": "false"}

from browser_use import Agent, Browser, ChatOpenAI, Tools


async def main():
    unwanted = Tools().registry.registry.actions.keys() - {"click", "navigate", "done"}
    agent = Agent(
        task="Open the category Travel.",
        llm=ChatOpenAI(model="local", temperature=0, max_completion_tokens=120),
        browser=Browser(cdp_url=os.environ["CDP_URL"]),
        tools=Tools(exclude_actions=list(unwanted)),
        initial_actions=[{"navigate": {"url": sys.argv[1], "new_tab": True}}],
        override_system_message='Answer like {"memory": "", "action": [{"click": {"index": 1}}]}',
        flash_mode=True,
        use_vision=False,
        use_judge=False,
        max_actions_per_step=1,
        llm_timeout=300,
        step_timeout=360,
    )
    history = await agent.run(max_steps=2)
    print(history.urls(), history.action_names())


asyncio.run(main())
