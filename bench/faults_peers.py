"""The same kills and damage for mitmproxy and vcrpy. The Python of `mitmdump` needs both."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

from bench.faults_damage import corrupt
from bench.faults_scene import Tally, agent, seen_by_agent, service

WITH_VCR = r"""
import sys, urllib.request, vcr
with vcr.use_cassette("vcrpy"), open("seen", "ab", 0) as seen:
    for number in range(int(sys.argv[2])):
        seen.write(urllib.request.urlopen(f"{sys.argv[1]}/{number}").read() + b"\n")
"""
# For each file, the calls that can be read from it, and whether reading it raised an error.
READ = """
import json, sys
from mitmproxy.io import FlowReader
from vcr.cassette import Cassette
def mitmproxy(path):
    for flow in FlowReader(open(path, "rb")).stream():
        yield flow.request.url, flow.request.headers, flow.response.headers, flow.response.content
def vcrpy(path):
    for request, response in Cassette.load(path=path).data:
        yield request.uri, request.headers, response["headers"], response["body"]["string"]
for path in sys.argv[2:]:
    calls, failed = [], False
    try:
        for call in globals()[sys.argv[1]](path):
            calls.append(repr(call))
    except Exception:
        failed = True
    print(json.dumps([calls, failed]))
"""
CALLS = 100


def _python():
    return Path(shutil.which("mitmdump")).resolve().with_name("python")


def _read(peer, paths):
    printed = subprocess.check_output([_python(), "-c", READ, peer, *paths])
    return list(map(json.loads, printed.splitlines()))


def _wait(condition, process):
    while not (result := condition()) and process.poll() is None:
        time.sleep(0.002)
    return result


def mitmproxy(url, calls, killed_at=None):
    words = ["mitmdump", "--mode", f"reverse:{url}@127.0.0.1:0", "-w", "mitmproxy"]
    words += ["--set", "confdir=settings", "--flow-detail", "0"]
    env, log = os.environ | {"PYTHONUNBUFFERED": "1"}, Path("log")
    with log.open("w") as sink, subprocess.Popen(words, stdout=sink, env=env) as proxy:
        try:
            port = _wait(lambda: re.search(r"listening at \S+:(\d+)", log.read_text()), proxy)[1]
            with subprocess.Popen(agent(calls), env={"API": f"http://127.0.0.1:{port}"}) as client:
                if killed_at:
                    _wait(lambda: len(seen_by_agent()) >= killed_at, client)
                    proxy.kill()
        finally:
            proxy.terminate()


def vcrpy(url, calls, killed_at=None):
    env = os.environ | {"no_proxy": "127.0.0.1"}
    with subprocess.Popen([_python(), "-c", WITH_VCR, url, str(calls)], env=env) as client:
        if killed_at:
            _wait(lambda: len(seen_by_agent()) >= killed_at, client)
            client.kill()


def _record(peer, *arguments):
    for name in "seen", peer.__name__:
        Path(name).unlink(missing_ok=True)
    peer(*arguments)
    return _read(peer.__name__, [peer.__name__])[0][0]


def peers(work, scale, rng):
    if not shutil.which("mitmdump"):
        print("mitmdump is not on PATH, so the peers are left out.", file=sys.stderr)
        return
    with service() as url, chdir(work):
        for peer in mitmproxy, vcrpy:
            name = peer.__name__
            tally = Tally(f"{name}: `kill -9` while it records")
            for _ in range(math.ceil(20 * scale)):
                kept = len(_record(peer, url, CALLS, rng.randrange(1, CALLS - 20)))
                is_whole = kept >= len(seen_by_agent())
                tally.outcomes["nothing lost" if is_whole else "lost replies that were seen"] += 1
            yield tally
            whole, content = _record(peer, url, 4), Path(name).read_bytes()
            paths = [Path(f"corrupt{number}") for number in range(math.ceil(2000 * scale))]
            for path in paths:
                path.write_bytes(corrupt(content, rng))
            tally = Tally(f"{name}: a flipped bit or a cut file")
            for calls, failed in _read(name, paths):
                outcome = "harmless" if calls == whole else "changed silently"
                tally.outcomes["reported" if failed else outcome] += 1
            yield tally
