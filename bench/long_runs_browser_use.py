"""The sizes of a real run: `python -m bench.long_runs_browser_use [FOLDER]`.

browser-use, with vision, reads the Python tutorial in Chromium for 30 steps. Its model is scripted.
A FOLDER keeps the store. Exits 1 if a target is missed.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from bench.corpus import MANUAL
from bench.long_runs import folder_size
from bench.measuring import HEADING, STILLFRAME, Row
from bench.storage import solid_size
from stillframe import Store
from tests.agents.catalogue import AGENTS
from tests.agents.workspace import open_workspace

STEPS = 30


def read_the_tutorial(prompt, site):
    """Opens one chapter after another, and scrolls down in each."""

    def step(action):
        notes = {"evaluation_previous_goal": "Fine.", "memory": "", "next_goal": "Read on."}
        return json.dumps({**notes, "action": [action]})

    chapters = sorted((MANUAL / "tutorial").glob("*.html"))
    for number in range(STEPS - 1):
        if number % 2:
            yield step({"scroll": {"down": True, "pages": 1}})
        else:
            yield step({"navigate": {"url": f"{site}/tutorial/{chapters[number // 2].name}"}})
    yield step({"done": {"text": "I have read it.", "success": True}})
    return json.dumps({"reasoning": "The chapters were opened.", "verdict": True})


def record(folder):
    [agent] = [it for it in AGENTS if it.name == "browser-use"]
    with open_workspace(replace(agent, plan=read_the_tutorial), folder) as workspace:
        workspace.site.files = {f"/{it.relative_to(MANUAL)}": it for it in MANUAL.rglob("*.*")}
        script = folder / workspace.script
        script.write_text(script.read_text().replace("max_steps=6", f"max_steps={STEPS + 1}"))
        command = workspace.command(f"Read the tutorial at {workspace.site.url}/index.html")
        run_command(folder, "record", "--name", "a", "--", *command, env=workspace.env)


def run_command(folder, *words, env=None):
    environment = os.environ | (env or {}) | {"STILLFRAME_STORE": str(folder / "store")}
    done = subprocess.run([*STILLFRAME, *words], cwd=folder, env=environment, capture_output=True)
    if done.returncode:
        sys.exit(f"{words[0]} exited {done.returncode}:\n{done.stderr.decode()}")


def rows(folder):
    record(folder)
    [run] = Store(folder / "store").runs()
    recorded = folder_size(folder / "store")
    traffic = sum(len(entry.body) for entry in run.entries()) / 1e6
    solid = solid_size(entry.body for entry in run.entries()) / 1e6
    what = f"the store of {run.summary.steps} steps and {traffic:.0f} MB of browser-use"
    yield Row(what, recorded, solid, "MB", "one solid zstd stream", 1.5)
    run_command(folder, "seal", "a")
    yield Row("the same, sealed", folder_size(folder / "store"), recorded, "MB", "as recorded", 1.1)


def main(kept=None):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(kept or temporary).absolute()
        folder.mkdir(exist_ok=True)
        table = list(rows(folder))
    print(HEADING, *table, sep="\n")
    sys.exit(any(row.is_missed for row in table))


if __name__ == "__main__":
    main(*sys.argv[1:])
