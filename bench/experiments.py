"""Every experiment on SmolLM2-135M, beside its baselines: the results in docs/experiments.md.

python -m bench.experiments [NAME...]
"""

import json
import subprocess
import sys
import tempfile

from bench.measuring import STILLFRAME

ROUNDS = {
    "books": 12,
    "five-fields": 10,
    "decoys": 10,
    "stars": 10,
    "relay": 3,
    "comment": 5,
    "tabs": 3,
    "traps": 1,
    "control": 1,
}


def conduct(name):
    command = [*STILLFRAME, "experiment", name, "--repeat", str(ROUNDS[name]), "--json"]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def main(names):
    print("| NAME | arm | model | runs | passed | first try | refusals | tokens | time | checks |")
    print("|---|---|---|---:|---:|---:|---:|---:|---:|---|")
    for name in names:
        result = conduct(name)
        for arm in result["arms"] + result["baselines"]:
            counts = (arm[key] for key in ("run_count", "passed", "passed_first_try", "refusals"))
            checks = ", ".join(f"{check['name']} {check['passed']}" for check in arm["checks"])
            tokens, seconds = arm["median_input_tokens"], arm["median_seconds"]
            cells = f"`{name}`", arm["arm"] or "", arm["model"], *counts
            cells += f"{tokens:,.0f}" if tokens else "", f"{seconds:.1f} s", checks
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
        for ratio in result["ratios"]:
            print("{of} over {to}, {figure}: {ratio:.2f}".format(**ratio), file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:] or ROUNDS)
