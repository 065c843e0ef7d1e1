"""The tutorial's agent. It uses Playwright and the openai library, and nothing of stillframe."""

import json
import os
import re
import sys

from openai import OpenAI
from playwright.sync_api import sync_playwright


def choose(client, goal, links):
    """Ask the model which link leads to the goal."""
    listing = "\n".join(f'link "{name}"' for name in links)
    fields = {"action": {"enum": ["click"]}, "target": {"enum": links}}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    reply = client.chat.completions.create(
        model="local",
        messages=[{"role": "user", "content": f'Elements:\n{listing}\n\nGoal: open "{goal}"'}],
        response_format={"type": "json_schema", "json_schema": {"name": "click", "schema": schema}},
        temperature=0,
    )
    return json.loads(reply.choices[0].message.content)["target"]


def find_price(book="The Slow Ferry North"):
    with OpenAI(api_key="none") as client, sync_playwright() as playwright:
        page = playwright.chromium.connect_over_cdp(os.environ["CDP_URL"]).new_page()
        page.goto(os.environ["SITE"])
        for goal in "Travel", book:
            links = [name for name in page.get_by_role("link").all_inner_texts() if name]
            page.get_by_role("link", name=choose(client, goal, links), exact=True).first.click()
            page.wait_for_load_state()
        return re.search(r"£[\d.]+", page.inner_text("main"))[0]


if __name__ == "__main__":
    print("price:", find_price(*sys.argv[1:]))
