"""A computer-use loop: the model sees only screenshots, and answers with points and keys."""

import asyncio
import base64
import json
import sys

from openai import AsyncOpenAI
from playwright.async_api import async_playwright

RULES = "Answer in JSON: an action (click, type or done), and its x and y, or its text."


async def look(page):
    url = "data:image/png;base64," + base64.b64encode(await page.screenshot()).decode()
    return {"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}


async def main():
    client = AsyncOpenAI(base_url="http://127.0.0.1:8080/v1", api_key="none")
    messages = [{"role": "system", "content": RULES}, {"role": "user", "content": sys.argv[1]}]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path="/usr/bin/chromium")
        page = await browser.new_page(viewport={"width": 640, "height": 400})
        await page.goto("http://127.0.0.1:8000/")
        for _ in range(8):
            messages.append(await look(page))
            reply = await client.chat.completions.create(model="scripted", messages=messages)
            answer = reply.choices[0].message.content
            messages.append({"role": "assistant", "content": answer})
            step = json.loads(answer)
            if step["action"] == "done":
                break
            if step["action"] == "click":
                await page.mouse.click(step["x"], step["y"])
            else:
                await page.keyboard.type(step["text"])
            await asyncio.sleep(0.5)
        await page.wait_for_url("**/account")
        print(await page.title())
        await browser.close()


asyncio.run(main())
