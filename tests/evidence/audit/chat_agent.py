"""Sends a message in a chat page and reports the reply. Its arguments: PAGE FAULT LOOK."""

import json
import os
import sys

from stillframe.agent import acting, cdp, seeing
from stillframe.agent.net import fetch_json

page, fault, look = sys.argv[1:]
MESSAGE = "When does the ferry leave"
LOOKS = {
    "tree": ("Accessibility.getFullAXTree", {}),
    "layout": ("DOMSnapshot.captureSnapshot", {"computedStyles": []}),
    "document": ("DOM.getDocument", {"depth": -1}),
    "html": ("Runtime.evaluate", {"expression": "document.documentElement.outerHTML"}),
}


def read(expression):
    return tab.call("Runtime.evaluate", expression=expression)["result"]["value"]


with cdp.connected(os.environ["CDP_URL"]) as browser, acting.own_tab(browser) as tab:
    tab.load(page)
    tab.call(LOOKS[look][0], **LOOKS[look][1])
    nodes = tab.call("Accessibility.getFullAXTree")["nodes"]
    field = next(n for n in nodes if n.get("role", {}).get("value") == "textbox")
    buttons = {str(element): element for element in seeing.see(nodes).elements}
    shown = read(f"document.body.{'textContent' if fault == 'unseen' else 'innerText'}")
    listing = "\n".join(buttons)
    prompt = {"messages": [{"role": "user", "content": f"{shown}\n\nElements:\n{listing}"}]}
    reply = fetch_json("model", os.environ["OPENAI_BASE_URL"], "/chat/completions", 60, prompt)
    chosen = json.loads(reply["choices"][0]["message"]["content"])["target"]
    for _ in range(1 + (fault == "twice")):
        tab.call("DOM.focus", backendNodeId=field["backendDOMNodeId"])
        tab.call("Input.insertText", text=MESSAGE)
        tab.click(buttons[f'button "{chosen}"'].node)
    last = read("document.querySelector('ul').innerText").split("\n")
    print("reply:", last[-2 if fault == "echo" else -1])
