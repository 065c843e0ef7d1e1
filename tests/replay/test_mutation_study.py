"""A small, seeded share of bench/mutation.py."""

import json
import random
import re
import subprocess
import sys

import pytest

from bench.mutation_agents import STUDIED, read_source
from bench.mutation_operators import list_mutants
from stillframe import launchers
from tests.fixtures.libraries import installed, program
from tests.fixtures.needs import ROOT, lacking


@pytest.mark.e2e
@pytest.mark.parametrize(("agent", "mutants"), [("ollama", 6), ("puppeteer", 2)])
def test_no_mutant_passes_and_no_unchanged_agent_fails(agent, mutants, tmp_path):
    program("datefudge")
    installed(STUDIED[agent].runtime)
    for hint in launchers.find_missing(browser=agent != "ollama", server=False, model=False):
        lacking(hint)
    out = tmp_path / "results.jsonl"
    flags = f"--agent={agent}", f"--mutants={mutants}", "--replays=2", "--jobs=2", f"--out={out}"
    command = [sys.executable, "-m", "bench.mutation", *flags]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"| all | {mutants} | 0 |" in done.stdout
    rows = map(json.loads, out.read_text().splitlines())
    assert [row["replay"] for row in rows if "zone" in row] == ["as recorded"] * 2


@pytest.mark.parametrize("agent", STUDIED)
def test_every_mutant_keeps_the_agents_hosts_and_browser(agent):
    def places(source):
        return set(re.findall(r'//[\w.]+:\d+|/usr/bin/\w+|"LOCAL"|"openai/', source))

    source = read_source(STUDIED[agent])
    mutants = list_mutants(source, random.Random(0))
    assert len(mutants) >= 20
    assert all(places(mutant.source) <= places(source) for mutant in mutants)
