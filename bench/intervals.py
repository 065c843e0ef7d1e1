"""How often a retest's 95% interval holds the true rate, by simulation.

python -m bench.intervals [DRAWS]
"""

import random
import sys
from itertools import product
from math import sqrt
from statistics import fmean
from typing import NamedTuple

from stillframe._core.evidence.analysis.statistics import conservative_rate

RUNS = 3, 4, 6, 8, 12, 50
RATES = 0.5, 0.7, 0.8, 0.9, 0.95, 0.98
STEPS = (1, 1), (2, 2), (5, 5), (20, 20), (1, 10), (2, 40)
CORRELATIONS = 0, 0.1, 0.3, 0.6, 0.9, None


class Study(NamedTuple):
    runs: int
    rate: float
    steps: tuple[int, int]
    """The shortest and the longest run."""
    correlation: float | None
    """Between the steps of a run. None puts half of all failures in runs that go all wrong."""


class Result(NamedTuple):
    coverage: float
    width: float


def draw_run(study, chance):
    if study.correlation is None:
        hopeless = (1 - study.rate) / 2
        rate = 0 if chance.random() < hopeless else study.rate / (1 - hopeless)
    elif study.correlation:
        size = 1 / study.correlation - 1
        rate = chance.betavariate(study.rate * size, (1 - study.rate) * size)
    else:
        rate = study.rate
    steps = chance.randint(*study.steps)
    return sum(chance.random() < rate for _ in range(steps)), steps


def uncorrected_bounds(runs):
    """Wilson's interval on the number of trials that the cluster-robust variance implies."""
    trials = sum(tried for _, tried in runs)
    rate = sum(won for won, _ in runs) / trials
    effective = trials**2 / sum(tried**2 for _, tried in runs)
    if 0 < rate < 1:
        squares = sum((won - rate * tried) ** 2 for won, tried in runs)
        variance = len(runs) / (len(runs) - 1) * squares / trials**2
        effective = min(max(rate * (1 - rate) / (variance or 1e-12), effective), trials)
    weight = 1.959964**2 / effective
    margin = sqrt(weight * rate * (1 - rate) + weight**2 / 4)
    return tuple((rate + weight / 2 + side * margin) / (1 + weight) for side in (-1, 1))


def our_bounds(runs):
    rate = conservative_rate(runs)
    return rate.low, rate.high


def measure(study, draws):
    """The result of the uncorrected interval and of ours, on the same draws."""
    chance = random.Random(repr(study))
    samples = [[draw_run(study, chance) for _ in range(study.runs)] for _ in range(draws)]
    results = []
    for method in uncorrected_bounds, our_bounds:
        bounds = [method(runs) for runs in samples]
        coverage = fmean(low <= study.rate <= high for low, high in bounds)
        results.append(Result(coverage, fmean(high - low for low, high in bounds)))
    return results


def describe(results):
    coverages = [result.coverage for result in results]
    under = sum(coverage < 0.95 for coverage in coverages)
    width = fmean(result.width for result in results)
    return f"{fmean(coverages):.1%} | {min(coverages):.1%} | {under} | {width * 100:.0f}"


def main(draws):
    print("| runs | uncorrected: mean | worst | cases under 95% | width ", end="")
    print("| ours: mean | worst | cases under 95% | width |\n" + "|---:" * 9 + "|")
    for runs in RUNS:
        studies = (Study(runs, *case) for case in product(RATES, STEPS, CORRELATIONS))
        by_method = zip(*(measure(study, draws) for study in studies), strict=True)
        print(f"| {runs} | {' | '.join(map(describe, by_method))} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
