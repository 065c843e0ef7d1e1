"""Sends a message in a chat page and reports the reply. Its arguments: PAGE FAULT LOOK."""

import json
import os
import sys

import urllib3

from tests.fixtures.devtools import own_tab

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


with own_tab(os.environ["CDP_URL"]) as tab:
    tab.load(page)
    tab.call(LOOKS[look][0], **LOOKS[look][1])
    nodes = {f'{role} "{name}"': node for role, name, node in tab.see()}
    shown = read(f"document.body.{'textContent' if fault == 'unseen' else 'innerText'}")
    listing = "\n".join(it for it in nodes if it.startswith("button"))
    prompt = {"messages": [{"role": "user", "content": f"{shown}\n\nElements:\n{listing}"}]}
    url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    reply = urllib3.request("POST", url, json=prompt).json()
    chosen = json.loads(reply["choices"][0]["message"]["content"])["target"]
    for _ in range(1 + (fault == "twice")):
        tab.call("DOM.focus", backendNodeId=nodes['textbox "Message"'])
        tab.call("Input.insertText", text=MESSAGE)
        tab.click(nodes[f'button "{chosen}"'])
    last = read("document.querySelector('ul').innerText").split("\n")
    print("reply:", last[-2 if fault == "echo" else -1])
