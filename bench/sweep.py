"""Retests SmolLM2 in three sizes and two quantisations, and publishes that as examples/sweep.

python -m bench.sweep

It also writes the plot, and the table and root in docs/experiments.md. Then run `./dev sums`.
The first time, it downloads 4.4 GB, and keeps 13 GB in the cache with what it makes of that.
"""

import json
import re
import shutil
import subprocess
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

from bench.measuring import STILLFRAME
from stillframe import launchers
from stillframe.experiments.scripted_models import BASELINES, serve_script
from stillframe.launchers.cache import cache_path, create_once

ROOT = Path(__file__).parents[1]
ROUNDS = {"books": 4, "decoys": 8}
QUANTISATIONS = "Q8_0", "Q4_0"
# The pages would make it many times larger.
POLICY = r"""
kinds = ["prompt", "response", "note", "entry"]
patterns = ['^(/\S+)/[^/]+\.gguf$']
"""


def stillframe(folder, *arguments):
    command = [*STILLFRAME, *map(str, arguments), "--json"]
    return json.loads(subprocess.check_output(command, cwd=folder))


def quantised(size, quantisation):
    def write(out):
        command = ["llama-quantize", launchers.ensure_small_model(size), out, quantisation]
        subprocess.run(command, check=True, capture_output=True)

    return create_once(cache_path(f"SmolLM2-{size}-{quantisation}.gguf"), write)


def record_and_retest(folder):
    """Gives the names of the stored retests."""
    # This script is always right on these tasks, so to agree with it is to be right.
    recorder = "--model", "closest-name", "--no-baselines"
    for name, rounds in ROUNDS.items():
        [arm] = stillframe(folder, "experiment", name, "--repeat", rounds, *recorder)["arms"]
        assert arm["passed_first_try"] == rounds
    servers = [partial(serve_script, name) for name in BASELINES] + [
        partial(launchers.start_llama_server, quantised(*model))
        for model in product(launchers.MODEL_SIZES, QUANTISATIONS)
    ]
    names = []
    for server in servers:  # One at a time, so that each has the machine to itself.
        with server() as url:
            options = "--model", url, "--jobs", 1, "--no-noise"
            [row] = stillframe(folder, "retest", *ROUNDS, *options)["models"]
        print(f"{row['model']}: {row['agreed']} of {row['decisions']}", flush=True)
        assert not row["errors"]
        names += row["stored"]
    return names


def publish(folder, names):
    bundle, page = ROOT / "examples/sweep", ROOT / "docs/experiments.md"
    (folder / "policy.toml").write_text(POLICY, "utf-8")
    root = stillframe(folder, "publish", *names, "--policy", "policy.toml", "--out", "sweep")[
        "root"
    ]
    stillframe(folder, "table", "sweep", "--out", "table", "--store", "empty")
    shutil.rmtree(bundle, ignore_errors=True)
    shutil.copytree(folder / "sweep", bundle)
    shutil.copy(folder / "table/plot.svg", ROOT / "docs/pictures/sweep.svg")
    table = (folder / "table/table.md").read_text("utf-8").partition("\n\n")[0]
    text = re.sub(r"(?m)^\| Model \|.*(\n\|.*)*", lambda _: table, page.read_text("utf-8"))
    page.write_text(re.sub(r"(?<=examples/sweep --expect )\w+", root, text), "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        publish(Path(scratch), record_and_retest(scratch))
