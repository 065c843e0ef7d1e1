"""95% confidence intervals for the report's rates.

This is a frozen copy of part of `analysis/statistics.py`. The intervals are printed in published
reports, so any change to them, however small, would make those bundles fail to verify. With this
copy, that module is free to improve. Keep the order of the arithmetic too: it decides the rounding.
"""

from collections import Counter
from collections.abc import Iterable
from math import sqrt
from typing import NamedTuple

_Z = 1.9599639845400536
"""The 97.5th percentile of the standard normal distribution."""


class RateInterval(NamedTuple):
    successes: int
    trials: int
    rate: float
    low: float
    high: float


def wilson_interval(successes: int, trials: int) -> RateInterval | None:
    """The Wilson score interval for independent trials, or None if there are none."""
    return _wilson_interval(successes, trials, trials) if trials else None


def clustered_interval(clusters: Iterable[tuple[int, int]]) -> RateInterval | None:
    """The interval for trials that come in clusters, each given as (successes, trials).

    It is Wilson's, on the effective sample size: the number of independent trials that would vary
    as much as these do.
    """
    counts = Counter(cluster for cluster in clusters if cluster[1])
    cluster_count = counts.total()
    successes = sum(passed * repeats for (passed, _), repeats in counts.items())
    trials = sum(size * repeats for (_, size), repeats in counts.items())
    if not trials:
        return None
    # The worst case: all the trials of a cluster go the same way.
    min_effective = trials**2 / sum(size**2 * repeats for (_, size), repeats in counts.items())
    if cluster_count == 1 or successes in (0, trials):  # Nothing shows how correlated they are.
        return _wilson_interval(successes, trials, min_effective)
    rate = successes / trials
    squares = sum(
        (passed - rate * size) ** 2 * repeats for (passed, size), repeats in counts.items()
    )
    variance = cluster_count / (cluster_count - 1) * squares / trials**2
    effective = rate * (1 - rate) / variance if variance else trials
    return _wilson_interval(successes, trials, min(max(effective, min_effective), trials))


def _wilson_interval(successes: int, trials: int, effective_trials: float) -> RateInterval:
    rate = successes / trials
    shrinkage = _Z**2 / effective_trials
    centre = (rate + shrinkage / 2) / (1 + shrinkage)
    margin = sqrt(shrinkage * rate * (1 - rate) + shrinkage**2 / 4) / (1 + shrinkage)
    low = centre - margin if successes else 0.0
    high = centre + margin if rate < 1 else 1.0
    return RateInterval(successes, trials, rate, low, high)
