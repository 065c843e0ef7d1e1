"""The table of targets for speed, size and memory. Exits 1 if one is missed.

Needs `mitmdump` on PATH, from an environment that also has vcrpy.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import cache
from pathlib import Path

from bench import storage, taps
from bench.measuring import HEADING

OF_TAPS = {"recording": taps.recording, "replay": taps.replay, "growth": taps.growth}
OF_STORE = {"size": storage.size, "memory": storage.memory, "listing": storage.listing}
PARTS = OF_TAPS | OF_STORE
MAKE_CORPUS = [sys.executable, Path(__file__).resolve().with_name("corpus.py")]


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, help="by default, corpus.py makes one")
    parser.add_argument("--only", action="append", choices=PARTS, help="a part to run")
    parser.add_argument("--scale", type=float, default=1.0, help="below 1, a quick trial")
    asked = parser.parse_args()
    asked.only = asked.only or list(PARTS)
    if asked.corpus and not asked.corpus.is_file():
        parser.error(f"there is no file {asked.corpus}")
    if {"recording", "replay"} & set(asked.only) and not shutil.which("mitmdump"):
        parser.error("mitmdump is not on PATH. docs/benchmarks.md says how to get it")
    return asked


def main():
    asked, is_missed = arguments(), False
    given = asked.corpus and asked.corpus.resolve()
    for name in [name for name in os.environ if name.startswith("STILLFRAME_")]:
        del os.environ[name]  # The parts must not find the user's store, or other limits.

    def scaled(count):
        return max(1, round(count * asked.scale))

    @cache
    def corpus():
        if not given:
            subprocess.run([*MAKE_CORPUS, "corpus.jsonl", str(scaled(10))], check=True)
        return given or Path("corpus.jsonl")

    print(HEADING)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), taps.service() as url:
        for name in asked.only:
            began = time.monotonic()
            for row in PARTS[name](url if name in OF_TAPS else corpus, scaled):
                print(row, flush=True)
                is_missed |= row.is_missed
            print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    sys.exit(is_missed)


if __name__ == "__main__":
    main()
