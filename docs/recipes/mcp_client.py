"""An MCP client that drives Playwright MCP over stdio. Its arguments: SITE SERVER_COMMAND..."""

import asyncio
import re
import sys

from choosing import GOALS, choose
from mcp import Client, StdioServerParameters


async def main(site, command, *arguments):
    async with Client(StdioServerParameters(command=command, args=list(arguments))) as browser:

        async def call(tool, **given):
            return (await browser.call_tool(tool, given)).content[0].text

        await call("browser_navigate", url=site)
        for goal in GOALS:
            links = dict(re.findall(r'link "(.+?)" \[ref=(\w+)\]', await call("browser_snapshot")))
            name = choose(goal, links)
            await call("browser_click", element=name, target=links[name])
        print(await call("browser_snapshot"))


asyncio.run(main(*sys.argv[1:]))
