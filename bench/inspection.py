"""The time that the recorder's look at the page adds to an effect: `python -m bench.inspection`.

One agent clicks and types on a page of 15,000 elements, through a tap and past it, by turns. The
difference so includes the tap's own cost.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter
from urllib.request import urlopen

from websockets.sync.client import connect

from stillframe import launchers

ROUNDS = 100
PAGE = """document.body.innerHTML = '<input type=password style="width: 200px; height: 40px">'
    + '<p>A line with <a href=#>a <b>link</b></a></p>'.repeat(5000)"""
PRESS = {"x": 50, "y": 30, "button": "left", "clickCount": 1}
EFFECTS = {
    "a click": [
        ("Input.dispatchMouseEvent", PRESS | {"type": kind})
        for kind in ("mousePressed", "mouseReleased")
    ],
    "a text, at once": [("Input.insertText", {"text": "some words"})],
    "one key": [
        ("Input.dispatchKeyEvent", {"type": kind, "key": "a", "text": "a"})
        for kind in ("keyDown", "keyUp")
    ],
}
ids = itertools.count(1)


def call(socket, method, params):
    socket.send(json.dumps({"id": next(ids), "method": method, "params": params}))
    return next(message for message in map(json.loads, socket) if "id" in message)["result"]


def open_tab(url):
    tabs = json.load(urlopen(f"{url}/json/list"))
    address = next(tab["webSocketDebuggerUrl"] for tab in tabs if tab["type"] == "page")
    return connect(address, proxy=None)


def milliseconds(socket, commands):
    began = perf_counter()
    for command in commands:
        call(socket, *command)
    return 1000 * (perf_counter() - began)


def run_agent(direct_url):
    with open_tab(direct_url) as direct, open_tab(os.environ["CDP_URL"]) as tapped:
        call(direct, "Runtime.evaluate", {"expression": PAGE})
        print("| effect | direct | recorded | added |\n|---|---:|---:|---:|")
        for name, commands in EFFECTS.items():
            times = [[milliseconds(it, commands) for it in (direct, tapped)] for _ in range(ROUNDS)]
            bare, recorded = map(median, zip(*times, strict=True))
            print(f"| {name} | {bare:.1f} ms | {recorded:.1f} ms | {recorded - bare:.1f} ms |")


def main():
    with launchers.start_chromium() as url, tempfile.TemporaryDirectory() as folder:
        agent = [sys.executable, Path(__file__).resolve(), url]
        command = [
            sys.executable,
            "-m",
            "stillframe",
            "record",
            "--tap",
            f"CDP_URL={url}",
            "--",
            *agent,
        ]
        subprocess.run(command, cwd=folder, check=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        run_agent(sys.argv[1])
    else:
        main()
