"""Replay's CPU beside recording's, with volatile values: `python -m bench.volatile`.

The agent has a chat of 30 steps with a scripted model. Each step adds a page of 100 KB, the time
and a UUID to the prompt. The CPU is that of stillframe's own process, without the agent's.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import threading
import uuid
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from urllib.request import Request, urlopen

from bench.measuring import HEADING, STILLFRAME, Row

STEPS = 30
PAGE_BYTES = 100_000
ROUNDS = 5


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant", "content": "click 7"}
        body = json.dumps({"model": "scripted", "choices": [{"message": message}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def make_page(step):
    generator = random.Random(step)
    lines = (
        f'[{number}] link "Item {generator.randrange(10**6)}" £{generator.uniform(1, 99):.2f} '
        f"/catalogue/{generator.randbytes(6).hex()}.html"
        for number in range(PAGE_BYTES // 50)
    )
    return "\n".join(lines)[:PAGE_BYTES]


def run_agent(cpu_path):
    messages = []
    for step in range(STEPS):
        text = f"It is {datetime.now().isoformat()}. Step {uuid.uuid4()}.\n{make_page(step)}"
        messages.append({"role": "user", "content": text})
        body = json.dumps({"model": "scripted", "messages": messages}).encode()
        headers = {"Content-Type": "application/json"}
        with urlopen(Request(os.environ["MODEL"] + "/v1/chat/completions", body, headers)) as reply:
            messages.append(json.load(reply)["choices"][0]["message"])
    Path(cpu_path).write_text(str(cpu_seconds(resource.RUSAGE_SELF)))


def cpu_seconds(who):
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def measure(folder, *words):
    before = cpu_seconds(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"STILLFRAME_STORE": f"{folder}/store"}
    done = subprocess.run([*STILLFRAME, *words], env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return cpu_seconds(resource.RUSAGE_CHILDREN) - before - float(Path(folder, "cpu").read_text())


def main():
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        tap = f"MODEL=http://127.0.0.1:{model.server_port}"
        rounds = []
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as folder:
                agent = [sys.executable, "-m", "bench.volatile", f"{folder}/cpu"]
                recording = measure(folder, "record", "--tap", tap, "--", *agent)
                replays = [measure(folder, "replay", "last", *it) for it in ([], ["--real-time"])]
                rounds.append((recording, *replays))
        model.shutdown()
    recording, replay, real_time = map(median, zip(*rounds, strict=True))
    rows = [
        Row("replay's CPU, a UUID a step", replay, recording, "s", "recording", at_most=1.5),
        Row("and a time, under `--real-time`", real_time, recording, "s", "recording", at_most=1.5),
    ]
    print(HEADING, *rows, sep="\n")
    return any(row.is_missed for row in rows)


if __name__ == "__main__":
    sys.exit(run_agent(sys.argv[1]) if sys.argv[1:] else main())
