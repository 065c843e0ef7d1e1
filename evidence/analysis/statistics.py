"""Success rates with 95% confidence intervals, and a paired significance test."""

from collections import Counter
from collections.abc import Iterable
from math import sqrt
from statistics import NormalDist

from msgspec import Struct

SIGNIFICANCE_LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL / 2)
# Above this, the normal approximation is as good as the exact test and far quicker.
_MAX_EXACT_CLUSTERS = 200


class Rate(Struct, frozen=True):
    """A success rate, with the bounds of its 95% confidence interval."""

    successes: int
    trials: int
    rate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.successes}/{self.trials} ({self.low:.0%} to {self.high:.0%})"


class PairedTest(Struct, frozen=True):
    only_first: int
    """Trials in which the first succeeded and the second did not."""
    only_second: int
    p: float
    differ: bool
    """False where the data cannot tell them apart, which does not make them equal."""


def wilson_rate(successes: int, trials: int) -> Rate | None:
    """Wilson's score interval, for independent trials such as runs. None for no trials."""
    return _wilson(successes, trials, trials) if trials else None


def clustered_rate(clusters: Iterable[tuple[int, int]]) -> Rate | None:
    """The rate of trials that come in clusters of (successes, trials), such as the steps of runs.

    This is Wilson's interval on the effective sample size, from the cluster-robust variance.
    """
    sizes = Counter(cluster for cluster in clusters if cluster[1])
    cluster_count = sizes.total()
    successes = sum(won * times for (won, _), times in sizes.items())
    trials = sum(tried * times for (_, tried), times in sizes.items())
    if not trials:
        return None
    # The worst case: all trials of a cluster go the same way.
    min_effective = trials**2 / sum(tried**2 * times for (_, tried), times in sizes.items())
    if cluster_count == 1 or successes in (0, trials):  # Nothing shows how alike they are.
        return _wilson(successes, trials, min_effective)
    rate = successes / trials
    squares = sum((won - rate * tried) ** 2 * times for (won, tried), times in sizes.items())
    variance = cluster_count / (cluster_count - 1) * squares / trials**2
    effective = rate * (1 - rate) / variance if variance else trials
    return _wilson(successes, trials, min(max(effective, min_effective), trials))


def _wilson(successes: int, trials: int, effective_trials: float) -> Rate:
    rate = successes / trials
    weight = _Z**2 / effective_trials
    centre = (rate + weight / 2) / (1 + weight)
    margin = sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    low = centre - margin if successes else 0.0
    high = centre + margin if rate < 1 else 1.0
    return Rate(successes, trials, rate, low, high)


def paired_test(clusters: Iterable[tuple[int, int]]) -> PairedTest:
    """A sign-flip permutation test of two models on the same trials.

    Each cluster is (trials that only the first won, trials that only the second won). With one
    trial in each cluster, this is McNemar's exact test.
    """
    first = second = 0
    leads: Counter[int] = Counter()
    for first_wins, second_wins in clusters:
        first += first_wins
        second += second_wins
        if first_wins != second_wins:
            leads[abs(first_wins - second_wins)] += 1
    p = min(1.0, _two_sided_p(abs(first - second), leads))
    return PairedTest(first, second, p, p < SIGNIFICANCE_LEVEL)


def _two_sided_p(lead: int, leads: Counter[int]) -> float:
    """The chance of a total lead this large, if each cluster's lead had a random sign."""
    if leads.total() > _MAX_EXACT_CLUSTERS:
        deviation = sqrt(sum(size**2 * times for size, times in leads.items()))
        return 2 * NormalDist(0, deviation).cdf(1 - lead)
    ways = Counter({0: 1})
    for size in leads.elements():
        before, ways = ways, Counter()
        for total, number in before.items():
            ways[total - size] += number
            ways[total + size] += number
    return sum(number for total, number in ways.items() if abs(total) >= lead) / ways.total()
