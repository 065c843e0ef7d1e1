"""WebDriver BiDi, in the Firefox at BIDI_URL."""

import itertools
import json
import os
import sys

from choosing import GOALS, choose
from websockets.sync.client import connect

ids = itertools.count(1)
loaded = []


def receive():
    message = json.loads(firefox.recv())
    if message.get("method") == "browsingContext.load":
        loaded.append(message["params"]["url"])
    return message


def call(method, **params):
    firefox.send(json.dumps({"id": next(ids), "method": method, "params": params}))
    return next(message for message in iter(receive, None) if "id" in message)["result"]


def evaluate(expression):
    done = call("script.evaluate", expression=expression, target=tab, awaitPromise=False)
    return done["result"]["value"]


with connect(os.environ["BIDI_URL"], proxy=None) as firefox:
    call("session.new", capabilities={})
    tab = {"context": call("browsingContext.create", type="tab")["context"]}
    call("browsingContext.navigate", **tab, url=sys.argv[1], wait="complete")
    call("session.subscribe", events=["browsingContext.load"], contexts=[tab["context"]])
    for goal in GOALS:
        name = choose(
            goal, evaluate("[...document.links].map(a => a.innerText).join('|')").split("|")
        )
        locator = {"type": "accessibility", "value": {"role": "link", "name": name}}
        link = call("browsingContext.locateNodes", **tab, locator=locator)["nodes"][0]
        origin = {"type": "element", "element": {"sharedId": link["sharedId"]}}
        actions = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        actions += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        loaded.clear()
        call(
            "input.performActions",
            **tab,
            actions=[{"type": "pointer", "id": "m", "actions": actions}],
        )
        while not loaded:
            receive()
    print(evaluate("document.querySelector('main').innerText"))
    call("session.end")
