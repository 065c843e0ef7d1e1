"""A row of the table of targets, and a command's peak memory."""

import subprocess
import sys
from typing import NamedTuple

STILLFRAME = [sys.executable, "-m", "stillframe"]
# A child's peak starts at its parent's size, so a small process stands in between.
_PEAK = """import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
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


def stillframe(*words):
    """The lines that the command printed, and the peak MB of the largest of its processes."""
    command = [sys.executable, "-IS", "-c", _PEAK, *STILLFRAME, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"`{words[0]}` exited {done.returncode}:\n{done.stderr}")
    *printed, peak = done.stdout.splitlines()
    return printed, int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
