"""What the manual takes for granted: a clone, two models, a browser, an agent and its logs."""

import json
import os
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from stillframe.experiments.sites import TASK
from stillframe.experiments.sites.server import json_response, serve
from tests.docs.reader import Reader
from tests.fixtures.agent import ScriptedModel, named_candidate
from tests.fixtures.cli import Cli
from tests.fixtures.needs import ROOT

AGENT = """
import os, re, subprocess

def find_price():
    command = "stillframe", "agent", {TASK!r}, "--start", {SITE!r}
    env = dict(OPENAI_BASE_URL={OPENAI_BASE_URL!r}, CDP_URL={CDP_URL!r}) | os.environ
    return re.search("price: (.*)", subprocess.check_output(command, encoding="utf-8", env=env))[1]

if __name__ == "__main__":
    print("price:", find_price())
"""
LOG = [
    {"ts": 1700000000, "run_id": "a", "type": "llm", "answer": "Travel"},
    {"ts": 1700000001, "run_id": "a", "type": "end", "status": "done"},
]
WRITTEN = {
    "agent.jsonl": "".join(f"{json.dumps(record)}\n" for record in LOG),
    "results.csv": "task,success\nbooks,yes\nrelay,no\n",
}


class NamedModel(ScriptedModel):
    def __init__(self, name):
        super().__init__()
        self.name, self.default = name, named_candidate

    def __call__(self, request):
        if request.method == "GET" and request.path == "/v1/models":
            return json_response({"data": [{"id": self.name}]})
        return super().__call__(request)


@pytest.fixture(scope="session")
def new_reader(tmp_path_factory, chromium, site):
    def new_reader():
        folder = tmp_path_factory.mktemp("reader") / "clone"
        shutil.copytree(ROOT / "examples", folder / "examples")
        for name, text in WRITTEN.items():
            (folder / name).write_text(text, "utf-8")
        env = Cli(folder).env
        env.pop("CI", None)  # A reader is no CI, where the pytest plugin would not record.
        env |= {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "TERM": "xterm",
            "MY_KEY": "a-key-for-the-scripted-model",
        }
        parts = {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{first}/v1",
            "CDP_URL": chromium,
            "SITE": site,
            "TASK": TASK,
        }
        (folder / "agent.py").write_text(AGENT.format(**parts), "utf-8")
        addresses = {
            "127.0.0.1:8080": f"127.0.0.1:{first}",
            "127.0.0.1:8081": f"127.0.0.1:{second}",
            "127.0.0.1:9222": urlsplit(chromium).netloc,
        }
        return Reader(folder, env, addresses, parts)

    with serve(NamedModel("smol")) as first, serve(NamedModel("smol-q2")) as second:
        yield new_reader
