"""A small, seeded share of each part of bench/faults.py."""

import os
import re
import subprocess
import sys

import pytest

from tests.fixtures.needs import ROOT

SCALES = {"kills": 0.012, "writes": 0.04, "damage": 0.03, "crowd": 0, "fuzz": 0.02, "limits": 1}


@pytest.mark.parametrize("part", SCALES)
def test_no_fault_loses_data_or_goes_unexplained(part, samples):
    command = [sys.executable, "-m", "bench.faults", "--scale", str(SCALES[part]), part]
    env = os.environ | {"SAMPLES": str(samples)}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = done.stdout.splitlines()[2:]
    assert rows
    assert all(re.search(r"\| [1-9].* \| 0 \|$", row) for row in rows), done.stdout
