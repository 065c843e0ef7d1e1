"""A row of the table of targets, and the time and peak memory of a process."""

import subprocess
import sys
from typing import NamedTuple

STILLFRAME = [sys.executable, "-m", "stillframe"]
# A child's peak starts at its parent's size, so a small process stands in between.
_BETWEEN = """import os, resource, subprocess, sys, time
if sys.argv[1] == "True" and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
began = time.perf_counter()
code = subprocess.call(sys.argv[2:])
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)"""


class Row(NamedTuple):
    what: str
    ours: float
    theirs: float
    unit: str
    beside: str
    at_most: float | None = None
    at_least: float | None = None
    """The target for the ratio of ours to theirs. A row with neither only informs."""

    @property
    def is_missed(self):
        if min(self.ours, self.theirs) <= 0:  # Noise has swamped a difference of two times.
            return True
        if self.at_most:
            return not self.ours <= self.at_most * self.theirs
        return bool(self.at_least) and not self.ours >= self.at_least * self.theirs

    def __str__(self):
        figures = (f"{n:,.{0 if n >= 100 else 2}f} {self.unit}" for n in (self.ours, self.theirs))
        bound = self.at_most or self.at_least
        target = f"{'≤' if self.at_most else '≥'} {bound}×" if bound else ""
        result = "**missed**" if self.is_missed else "met" if bound else ""
        ratio = f"{self.ours / self.theirs:.2f}×" if min(self.ours, self.theirs) > 0 else "noise"
        return f"| {' | '.join([self.what, *figures, self.beside, ratio, target, result])} |"


HEADING = """\
| | stillframe | beside | which is | ratio | target | |
|---|---:|---:|---|---:|---:|---|"""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the largest of its processes."""
    printed: str


def megabytes(maxrss):
    return maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def measured(*command, one_core=False):
    words = [sys.executable, "-IS", "-c", _BETWEEN, *map(str, [one_core, *command])]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} exited {done.returncode}:\n{done.stderr}")
    printed, _, last = done.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, last.split())
    return Measured(seconds, megabytes(peak), printed)


def stillframe(*words, **options):
    return measured(*STILLFRAME, *words, **options)
