"""Playwright with screenshots, in a new tab of the user's browser: MODEL BROWSER SITE TASK."""

import base64
import json
import sys

from openai import OpenAI
from playwright.sync_api import sync_playwright

RULES = "Answer in JSON: a thought, an action (type, click or done), and its selector and text."

model, address, site, task = sys.argv[1:]
client = OpenAI(base_url=f"{model}/v1", api_key="none")
messages = [{"role": "system", "content": RULES}, {"role": "user", "content": task}]

with sync_playwright() as playwright:
    [context] = playwright.chromium.connect_over_cdp(address).contexts
    page = context.new_page()
    page.goto(site)
    for _ in range(35):
        page.wait_for_load_state("networkidle")
        picture = base64.b64encode(page.screenshot()).decode()
        seen = [
            {"type": "text", "text": f"{page.url}\n{page.locator('body').aria_snapshot()}"},
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{picture}"}},
        ]
        asked = [*messages, {"role": "user", "content": seen}]
        reply = client.chat.completions.create(model="scripted", messages=asked)
        messages.append({"role": "assistant", "content": reply.choices[0].message.content})
        step = json.loads(messages[-1]["content"])
        if step["action"] == "done":
            print(step["text"])
            break
        if step["action"] == "type":
            page.locator(step["selector"]).press_sequentially(step["text"])
        else:
            page.locator(step["selector"]).click()
    context.storage_state(path="state.json")
