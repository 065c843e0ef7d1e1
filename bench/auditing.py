"""Time of `stillframe audit` on 2,000 runs, beside the csv and json modules on the same files.

Run `python -m bench.auditing`.
"""

import csv
import json
import random
import sys
import tempfile
from pathlib import Path

from bench.measuring import measured, stillframe

RUNS = 2000
ACTIONS = 20
READ_TABLE = "import csv, sys\nfor row in csv.DictReader(open(sys.argv[1])): pass"
READ_FOLDER = (
    "import json, pathlib, sys\n"
    "for path in pathlib.Path(sys.argv[1]).rglob('*.json'): json.loads(path.read_text())"
)


def make_results(actions: int) -> list[dict[str, object]]:
    """Results with the sizes of Online-Mind2Web's published ones."""
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]

    def text(length: int) -> str:
        return " ".join(rng.choices(words, k=length))

    results = []
    for _ in range(RUNS):
        result: dict[str, object] = {
            "task_id": f"{rng.getrandbits(128):032x}",
            "task": text(20),
            "final_result_response": text(150),
            "result_status": "success" if rng.random() < 0.9 else "failure",
        }
        if actions:
            points = [(rng.randrange(1280), rng.randrange(720)) for _ in range(actions)]
            result["action_history"] = [f"Click at {point}" for point in points]
            result["thoughts"] = [text(30) for _ in points]
        results.append(result)
    return results


def write_table(path: Path) -> Path:
    results = make_results(actions=0)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(results[0]))
        writer.writeheader()
        writer.writerows(results)
    return path


def write_folders(root: Path, actions: int) -> Path:
    for result in make_results(actions):
        folder = root / str(result["task_id"])
        folder.mkdir(parents=True)
        (folder / "result.json").write_text(json.dumps(result, indent=4))
    return root


def main() -> None:
    print(f"| {RUNS:,} runs | parsing alone, s | `audit`, s | peak memory, MB |")
    print("|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases = [
            ("a table", write_table(folder / "t.csv"), READ_TABLE, ["--passed", "result_status"]),
            ("folders, with answers only", write_folders(folder / "a", 0), READ_FOLDER, []),
            (
                f"folders, with {ACTIONS} steps each",
                write_folders(folder / "b", ACTIONS),
                READ_FOLDER,
                [],
            ),
        ]
        for title, path, peer_code, options in cases:
            peer = measured(sys.executable, "-c", peer_code, path).seconds
            own, peak, _ = stillframe("audit", path, *options)
            print(f"| {title} | {peer:.2f} | {own:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
