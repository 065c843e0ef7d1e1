"""Does a changed agent ever pass a replay, or an unchanged one fail? Exits 1 if so.

Run `python -m bench.mutation [PART...]`. The part `unchanged` needs datefudge. The tables go to
stdout, and progress to stderr. docs/benchmarks.md has the method.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from bench.mutation_agents import STUDIED, read_source
from bench.mutation_operators import list_mutants
from bench.mutation_runs import Behaviour, Recording, open_recording, run_live

ZONES = "Asia/Tokyo", "America/Los_Angeles", "Pacific/Kiritimati", "Asia/Kathmandu", "Europe/Oslo"
COUNTED = "sends something else", "drives the browser otherwise"
NOT_COUNTED = "crashes or hangs", "only prints something else", "shows no change"


class Subject(NamedTuple):
    name: str
    source: str
    recording: Recording


class Study:
    def __init__(self, options, pool, out):
        self._options, self._pool, self._out = options, pool, out
        self._began = time.monotonic()

    def changed(self, subjects):
        """Prints the tables of the mutants, and gives the failures."""
        originals = dict(zip(subjects, self._pool.map(_observe_original, subjects), strict=True))
        queues = [
            [(it, mutant) for mutant in list_mutants(it.source, self._rng(it.name))]
            for it in subjects
        ]
        waiting = (pair for pair in chain(*zip_longest(*queues)) if pair)
        rows, running, counted = [], set(), 0
        while True:
            # No more are started than may be needed, so that a seed always gives the same ones.
            room = min(self._options.jobs, self._options.mutants - counted) - len(running)
            for _, (subject, mutant) in zip(range(room), waiting, strict=False):
                running.add(self._pool.submit(_try_mutant, subject, mutant, originals[subject]))
            if not running:
                break
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for row in (future.result() for future in done):
                rows.append(row)
                counted += row["live"] in COUNTED
                what = f"{row['operator']}, {row['live']}"
                self._log(row, f"{counted}/{self._options.mutants}", what)
        _print_mutants(rows)
        failures = [
            f"{row['agent']}, line {row['line']}: `{row['old']}` to `{row['new']}`: {_say(row)}"
            for row in rows
            if row["live"] in COUNTED and row["replay"] != "diverged"
        ]
        if counted < self._options.mutants:
            failures.append(f"Only {counted} mutants were shown to alter behaviour.")
        return failures

    def unchanged(self, subjects):
        rng = self._rng("unchanged")
        trials = [
            (subject, rng.randint(1, 400), rng.randrange(24), rng.choice(ZONES))
            for _ in range(self._options.replays)
            for subject in subjects
        ]
        rows = []
        with _busy_loop():
            for row in self._pool.map(lambda trial: _replay_elsewhere(*trial), trials):
                rows.append(row)
                self._log(
                    row, f"{len(rows)}/{len(trials)}", f"{row['days']} days on, {row['zone']}"
                )
        print("\n| unchanged agent | replays | as recorded | passed with a reservation | failed |")
        print("|---|---:|---:|---:|---:|")
        for name, group in _group(rows, "agent", [it.name for it in subjects], "all"):
            verdicts = Counter(row["replay"] for row in group)
            passed = verdicts["as recorded"], verdicts["passed with a reservation"]
            _print_row(name, len(group), *passed, len(group) - sum(passed))
        return [
            f"{row['agent']}, unchanged, {row['days']} days on in {row['zone']}: {_say(row)}"
            for row in rows
            if row["replay"] in ("diverged", "error")
        ]

    def _rng(self, purpose):
        return random.Random(f"{self._options.seed} {purpose}")

    def _log(self, row, progress, what):
        seconds = time.monotonic() - self._began
        print(
            f"{seconds:5.0f} s {progress} {row['agent']}, {what}: {row['replay']}", file=sys.stderr
        )
        print(json.dumps(row, ensure_ascii=False), file=self._out, flush=True)


def _observe_original(subject):
    """The controls. Without them, a mutant could differ or diverge for no reason of its own."""
    agent = STUDIED[subject.name]
    first, second = (run_live(agent, subject.source) for _ in range(2))
    if first.code != 0 or first != second:
        raise SystemExit(f"Two live runs of {subject.name} fail or differ:\n{first}\n{second}")
    verdict = _read_verdict(subject.recording.replay(subject.source))
    if verdict["replay"] in ("diverged", "error"):
        raise SystemExit(f"{subject.name} does not replay unchanged: {_say(verdict)}")
    return first


def _try_mutant(subject, mutant, original: Behaviour):
    live = run_live(STUDIED[subject.name], mutant.source)
    if live.code != 0:
        effect = "crashes or hangs"
    elif live.received != original.received:
        effect = "sends something else"
    elif mutant.drives_browser:
        effect = "drives the browser otherwise"
    else:
        effect = "shows no change" if live == original else "only prints something else"
    row = {"agent": subject.name, **mutant._asdict(), "live": effect}
    del row["source"]
    row["ends_otherwise_live"] = (live.code, live.stdout) != (original.code, original.stdout)
    return row | _read_verdict(subject.recording.replay(mutant.source))


def _replay_elsewhere(subject, days, hours, zone):
    # This shifts stillframe's own clock too. libfaketime 0.9.10 breaks Python's sleeps or locks.
    shift = "datefudge", f"+{24 * days + hours} hours"
    result = subject.recording.replay(subject.source, shift, {"TZ": zone})
    return {"agent": subject.name, "days": days, "zone": zone} | _read_verdict(result)


def _read_verdict(result):
    if "error" in result:
        return {"replay": "error", "why": result["error"], "exit_code": None}
    verdict = "as recorded" if result["as_recorded"] else "passed with a reservation"
    reasons = "divergences", "output_difference", "guessed", "unchecked", "uncaptured", "ran_from"
    why = json.dumps({key: result[key] for key in reasons if result[key]}, ensure_ascii=False)
    verdict = verdict if result["ok"] else "diverged"
    return {"replay": verdict, "why": why[:1000], "exit_code": result["exit_code"]}


def _say(row):
    return f"{row['replay']} {row['why']}"


@contextmanager
def _busy_loop():
    # It ends with its parent, even if that is killed.
    source = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
    with subprocess.Popen([sys.executable, "-c", source]) as process:
        try:
            yield
        finally:
            process.kill()


def _print_mutants(rows):
    counted = [row for row in rows if row["live"] in COUNTED]
    tables = {
        "run live, the mutant": _group(rows, "live", COUNTED + NOT_COUNTED),
        "counted, by agent": _group(counted, "agent", STUDIED, "all"),
        "counted, by change": _group(counted, "operator", sorted({r["operator"] for r in counted})),
    }
    for heading, groups in tables.items():
        baselines = "pass on the exit code in a replay | pass on a live run's exit code and output"
        print(f"\n| {heading} | mutants | pass `replay` | {baselines} |\n|---|---:|---:|---:|---:|")
        for name, group in groups:
            passing = sum(row["replay"] != "diverged" for row in group)
            exiting_alike = sum(row["exit_code"] == 0 for row in group)
            ending_alike = sum(not row["ends_otherwise_live"] for row in group)
            _print_row(name, len(group), passing, exiting_alike, ending_alike)
    shared = sum(row["is_shared"] for row in counted)
    print(f"\n{shared} of the {len(counted)} are in the lines that every agent starts with.")


def _group(rows, field, values, total=None):
    groups = [(value, [row for row in rows if row[field] == value]) for value in values]
    return [group for group in groups if group[1]] + ([(total, rows)] if total else [])


def _print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="changed, unchanged")
    parser.add_argument("--agent", action="append", choices=STUDIED, help="only this; repeatable")
    parser.add_argument("--mutants", type=int, default=208, help="how many must alter behaviour")
    parser.add_argument("--replays", type=int, default=100, help="of each unchanged agent")
    parser.add_argument("--jobs", type=int, default=4, help="how many run at once")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", default=os.devnull, help="add each result to this, as JSON Lines")
    options = parser.parse_args()
    options.parts = options.parts or ["changed", "unchanged"]
    if unknown := set(options.parts) - {"changed", "unchanged"}:
        parser.error(f"there is no part {min(unknown)}")
    if "unchanged" in options.parts and not shutil.which("datefudge"):
        parser.error("datefudge is not installed. On Debian: apt install datefudge")
    return options


def main():
    options = _parse_options()
    for name in [name for name in os.environ if name.startswith("STILLFRAME_")]:
        del os.environ[name]  # The study must not find the user's store, or other limits.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its folders are removed.
    with ExitStack() as stack:
        subjects = []
        for name in options.agent or STUDIED:
            print(f"Recording {name}", file=sys.stderr)
            source = read_source(STUDIED[name])
            recording = stack.enter_context(open_recording(STUDIED[name], source))
            subjects.append(Subject(name, source, recording))
        out = stack.enter_context(Path(options.out).open("a", encoding="utf-8"))
        pool = ThreadPoolExecutor(options.jobs)
        stack.callback(pool.shutdown, cancel_futures=True)
        study = Study(options, pool, out)
        failures = [line for part in options.parts for line in getattr(study, part)(subjects)]
        print("", *(f"- {failure}" for failure in failures), sep="\n")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
