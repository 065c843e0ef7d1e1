"""Playwright for Python, with a model that reads the page's ARIA snapshot."""

import json
import sys

from openai import OpenAI
from playwright.sync_api import sync_playwright

RULES = "Answer in JSON: an action (fill, click or done), and its role, name and text."

client = OpenAI(base_url="http://127.0.0.1:8080/v1", api_key="none")
messages = [{"role": "system", "content": RULES}, {"role": "user", "content": sys.argv[1]}]

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
    page = browser.new_page()
    page.goto("http://127.0.0.1:8000/")
    for _ in range(6):
        messages.append({"role": "user", "content": page.locator("body").aria_snapshot()})
        reply = client.chat.completions.create(model="scripted", messages=messages)
        answer = reply.choices[0].message.content
        messages.append({"role": "assistant", "content": answer})
        step = json.loads(answer)
        if step["action"] == "done":
            print(step["text"])
            break
        element = page.get_by_role(step["role"], name=step["name"])
        if step["action"] == "fill":
            element.fill(step["text"])
        else:
            element.click()
            page.wait_for_load_state()
    browser.close()
