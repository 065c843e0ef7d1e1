"""What each command costs on a run whose prompts repeat all its pages: `python -m bench.long_runs`.

A time is CPU seconds, and leaves out the agent's. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from bench.long_runs_traffic import PAGE_BYTES, PICTURE_BYTES
from bench.measuring import HEADING, Row, megabytes
from bench.taps import WRITING, mitmdump, running

TRAFFIC = Path(__file__).resolve().with_name("long_runs_traffic.py")
SHORT, MIDDLE, LONG = 30, 100, 300
READERS = {
    "show": ("show", "a"),
    "grep": ("grep", "no such words", "a"),
    "diff": ("diff", "a", "a"),
    "audit": ("audit", "a"),
    "HTML": ("export", "a", "--as", "html", "--out", "a.html"),
    "seal": ("seal", "a"),
    "publish": ("publish", "a", "--out", "bundle"),
    "verify": ("verify", "./bundle"),
}
_NO_MATCH_OR_A_FINDING = {"grep": 1, "audit": 1}
_WITH_USAGE = """import atexit, json, resource, runpy
def write_usage():
    with open("usage", "w") as file:
        both = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        json.dump([(it.ru_utime + it.ru_stime, it.ru_maxrss) for it in both], file)
atexit.register(write_usage)
runpy.run_module("stillframe", run_name="__main__")"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run_command(python, *words):
    done = subprocess.run([python, "-P", "-c", _WITH_USAGE, *words], capture_output=True)
    if done.returncode not in (0, _NO_MATCH_OR_A_FINDING.get(words[0])):
        sys.exit(f"{words[0]} exited {done.returncode}:\n{done.stderr.decode()}")
    own, children = json.loads(Path("usage").read_text())
    counted = [own] if words[0] in ("record", "replay") else [own, children]
    seconds, peaks = zip(*counted, strict=True)
    return Cost(sum(seconds), megabytes(max(peaks)))


def folder_size(name):
    return sum(path.stat().st_size for path in Path(name).rglob("*") if path.is_file()) / 1e6


def agent_command(steps):
    return [sys.executable, str(TRAFFIC), "agent", str(steps)]


def service_urls(url):
    return {"MODEL_URL": f"{url}/v1", "CDP_URL": f"{url.replace('http', 'ws')}/cdp"}


def measure_run(python, url, steps):
    """The cost of each command by its name, and the sizes in megabytes."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        taps = [f"--tap={name}={value}" for name, value in service_urls(url).items()]
        record = "record", "--name", "a", *taps, "--", *agent_command(steps)
        costs = {"record": run_command(python, *record)}
        sizes = {"recorded": folder_size(".stillframe")}
        sizes["traffic"] = int(Path("traffic").read_text()) / 1e6
        for name, words in {"replay": ("replay", "a"), **READERS}.items():
            costs[name] = run_command(python, *words)
        return costs, sizes | {
            "sealed": folder_size(".stillframe"),
            "bundle": folder_size("bundle"),
        }


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def sha256sum_seconds(size):
    """Its time does not depend on the bytes, so it is given zeros through a pipe."""
    with subprocess.Popen(["head", "-c", str(size), "/dev/zero"], stdout=subprocess.PIPE) as zeros:
        before = children_seconds()
        subprocess.run(["sha256sum"], stdin=zeros.stdout, capture_output=True, check=True)
        return children_seconds() - before


def mitmdump_seconds(url, steps):
    with mitmdump(url, *WRITING) as address:
        subprocess.run(agent_command(steps), env=os.environ | service_urls(address), check=True)
        before = children_seconds()
    Path("flows").unlink()
    return children_seconds() - before


def size_rows(steps, sizes):
    new_text, new = (steps * size / 1e6 for size in (PAGE_BYTES, PAGE_BYTES + PICTURE_BYTES))
    yield Row(f"the store of {steps} steps", sizes["recorded"], new, "MB", "the new content", 1.2)
    yield Row("the same, sealed", sizes["sealed"], sizes["recorded"], "MB", "as recorded", 1.1)
    yield Row("its bundle", sizes["bundle"], new_text, "MB", "the new text", 4)


def rows(url, earlier_python):
    runs = {steps: measure_run(sys.executable, url, steps) for steps in (SHORT, MIDDLE, LONG)}
    (short, _), (middle, _), (long, long_sizes) = runs.values()
    yield from size_rows(LONG, long_sizes)
    for steps, (costs, sizes) in runs.items():
        hashing = sha256sum_seconds(round(sizes["traffic"] * 1e6))
        beside = f"`sha256sum` on {sizes['traffic']:,.0f} MB"
        for name in "record", "replay":
            yield Row(f"`{name}`, {steps} steps", costs[name].seconds, hashing, "s", beside, 1)
    peer = mitmdump_seconds(url, MIDDLE)
    yield Row(f"`record`, {MIDDLE} steps", middle["record"].seconds, peer, "s", "mitmdump", 1)
    for name in READERS:
        times = long[name].seconds, short[name].seconds
        yield Row(f"`{name}`, {LONG} steps", *times, "s", f"{SHORT} steps", 12)
    for name, cost in long.items():
        yield Row(f"memory of `{name}`, {LONG} steps", cost.megabytes, 300, "MB", "a bound", 1)
    if earlier_python:
        earlier, _ = measure_run(earlier_python, url, MIDDLE)
        for name in READERS:
            times = middle[name].seconds, earlier[name].seconds
            target = None if times[0] < 1 else 0.1
            yield Row(f"`{name}`, {MIDDLE} steps", *times, "s", "the earlier release", target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", metavar="PYTHON", help="has another release, to compare with")
    options = parser.parse_args()
    if not shutil.which("mitmdump"):
        sys.exit("mitmdump is not on the PATH. See docs/benchmarks.md.")
    earlier_python = options.earlier and Path(options.earlier).absolute()
    os.environ.pop("STILLFRAME_STORE", None)
    missed = False
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        running([sys.executable, TRAFFIC, "serve"], r"//(.+)\n") as url,
    ):
        print(HEADING)
        for row in rows(url, earlier_python):
            print(row, flush=True)
            missed |= row.is_missed
    sys.exit(missed)


if __name__ == "__main__":
    main()
