"""Time and memory of `stillframe import` on JSON Lines, beside the json module on the same file.

Run `python -m bench.importing [MB]`. It needs six times that size free in the temporary folder.
"""

import json
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench.measuring import measured, stillframe

PARSE = "import json, sys\nfor line in open(sys.argv[1], encoding='utf-8'): json.loads(line)"
EVENTS = """
time = "ts"
[run]
by = "run"
passed = "success"
[[event]]
kind = "snapshot"
when = { type = "page" }
url = "url"
text = "text"
[[event]]
kind = "response"
when = { type = "llm" }
text = "text"
input_tokens = "usage.input_tokens"
output_tokens = "usage.output_tokens"
[[event]]
kind = "effect"
when = { type = "action" }
action = "name"
"""
RESULTS = '[run]\neach = true\npassed = { field = "type", equals = "action" }'
RUNS = 100


class PageSize(NamedTuple):
    links: int
    words: int


def step_records(rng: random.Random, words: list[str], page: PageSize) -> list[dict[str, object]]:
    """A page, an answer and an action."""

    def text(length: int) -> str:
        return " ".join(rng.choices(words, k=length))

    elements = [{"id": f"a{n}", "role": "link", "name": text(3)} for n in range(page.links)]
    usage = {"input_tokens": rng.randrange(9000), "output_tokens": rng.randrange(200)}
    url = f"https://shop.example/{rng.choice(words)}"
    return [
        {"type": "page", "url": url, "text": text(page.words), "elements": elements},
        {"type": "llm", "text": text(10 + page.links), "usage": usage},
        {"type": "action", "name": "click", "target": "a1", "success": rng.random() < 0.9},
    ]


def write_log(path: Path, megabytes: float, page: PageSize) -> int:
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]
    # More text than a compressor's window holds, so that repeating it flatters nothing.
    steps = range(8_000_000 // (300 + 70 * page.links + 7 * page.words))
    pool = [json.dumps(record)[1:] for _ in steps for record in step_records(rng, words, page)]
    total = megabytes * 1e6
    size = lines = 0
    with path.open("w") as file:
        while size < total:
            start = f'{{"run": "r{int(RUNS * size / total)}", "ts": {1.77e9 + lines / 8}, '
            size += file.write(f"{start}{pool[lines % len(pool)]}\n")
            lines += 1
        file.flush()
        os.fsync(file.fileno())
    return lines


def main(megabytes: float) -> None:
    cases = [
        (f"{RUNS} runs", megabytes / 4, PageSize(30, 90), EVENTS),
        (f"{RUNS} runs", megabytes, PageSize(30, 90), EVENTS),
        (f"{RUNS} runs, pages of plain text", megabytes / 4, PageSize(0, 3000), EVENTS),
        (f"{RUNS} runs, short lines", megabytes / 20, PageSize(0, 0), EVENTS),
        ("a run a line", megabytes / 200, PageSize(30, 90), RESULTS),
    ]
    print("| log | MB | lines | `json`, s | `import`, s | ratio | peak memory, MB |")
    print("|---|" + "---:|" * 6)
    with tempfile.TemporaryDirectory() as folder:
        log, map, store = (Path(folder, name) for name in ("log.jsonl", "map.toml", "store"))
        for name, size, page, text in cases:
            lines = write_log(log, size, page)
            map.write_text(text)
            peer = measured(sys.executable, "-c", PARSE, log).seconds
            own, peak, _ = stillframe("import", log, "--map", map, "--store", store)
            shutil.rmtree(store)
            figures = f"{size:,.0f} | {lines:,} | {peer:.2f} | {own:.1f} | {own / peer:.1f}"
            print(f"| {name} | {figures} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1000)
