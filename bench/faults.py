"""Kills, failing writes, damage, crowds, fuzzing and limits. Exits 1 if stillframe fails a trial.

Run `python -m bench.faults [--scale 0.1] [--seed 0] [PART...]`. With SAMPLES set to a folder, the
small files in it that can be imported are fuzzed too. The peers need `mitmdump` on PATH.
"""

import argparse
import os
import random
import sys
import tempfile
from pathlib import Path

from bench.faults_damage import crowd, damage
from bench.faults_fuzz import fuzz
from bench.faults_limits import limits
from bench.faults_peers import peers
from bench.faults_stopping import kills, writes

PARTS = {part.__name__: part for part in (kills, writes, damage, crowd, fuzz, limits, peers)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    failed = False
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    for name in [name for name in os.environ if name.startswith("STILLFRAME_")]:
        del os.environ[name]  # The trials must not find the user's store, or other limits.
    print("| trial | outcomes | failures |\n|---|---|---:|")
    for name in options.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            tempfile.tempdir = os.environ["TMPDIR"] = folder  # Killed commands leave things there.
            for tally in PARTS[name](Path(folder), options.scale, random.Random(options.seed)):
                outcomes = ", ".join(f"{n:,} {what}" for what, n in tally.outcomes.most_common())
                failures = "" if name == "peers" else len(tally.failures)
                print(f"| {tally.name} | {outcomes} | {failures} |", flush=True)
                print(*tally.failures, sep="\n", end="", file=sys.stderr)
                failed |= bool(tally.failures)
            tempfile.tempdir = os.environ["TMPDIR"] = str(Path(folder).parent)
    sys.exit(failed)


if __name__ == "__main__":
    main()
