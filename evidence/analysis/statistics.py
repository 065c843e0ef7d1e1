"""Rates with 95% intervals, and whether two of them differ. Memory does not follow the data."""

from collections import Counter
from collections.abc import Iterable
from math import sqrt
from statistics import NormalDist

from msgspec import Struct

LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)
# With more clusters that differ, the normal curve is as good as counting and far quicker.
_MOST_COUNTED = 200


class Rate(Struct, frozen=True):
    successes: int
    trials: int
    rate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.successes}/{self.trials} ({self.low:.0%} to {self.high:.0%})"


class Paired(Struct, frozen=True):
    only_first: int
    """Trials in which the first succeeded and the second did not."""
    only_second: int
    p: float
    differ: bool
    """False where the data cannot tell them apart, which does not make them equal."""


def wilson(successes: int, trials: int) -> Rate | None:
    """For independent trials, such as runs. None where there are none."""
    return _wilson(successes, trials, trials) if trials else None


def clustered(clusters: Iterable[tuple[int, int]]) -> Rate | None:
    """For trials that come in groups, such as the steps of runs: each (successes, trials).

    Wilson's interval, on the number of independent trials that would vary as much as these do.
    """
    sizes = Counter(cluster for cluster in clusters if cluster[1])
    groups = sizes.total()
    successes = sum(won * times for (won, _), times in sizes.items())
    trials = sum(tried * times for (_, tried), times in sizes.items())
    if not trials:
        return None
    # The worst case: all trials of a group go the same way.
    fewest = trials**2 / sum(tried**2 * times for (_, tried), times in sizes.items())
    if groups == 1 or successes in (0, trials):  # Nothing shows how alike they are.
        return _wilson(successes, trials, fewest)
    rate = successes / trials
    squares = sum((won - rate * tried) ** 2 * times for (won, tried), times in sizes.items())
    variance = groups / (groups - 1) * squares / trials**2
    effective = rate * (1 - rate) / variance if variance else trials
    return _wilson(successes, trials, min(max(effective, fewest), trials))


def _wilson(successes: int, trials: int, effective: float) -> Rate:
    rate, pull = successes / trials, _Z**2 / effective
    middle = (rate + pull / 2) / (1 + pull)
    half = sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    low, high = middle - half if successes else 0.0, middle + half if rate < 1 else 1.0
    return Rate(successes, trials, rate, low, high)


def paired(clusters: Iterable[tuple[int, int]]) -> Paired:
    """Compare two on the same trials. Each cluster is (only the first won, only the second won).

    If the two were alike, each cluster's lead would be as likely to go the other way. `p` is the
    share of those ways with a total lead this large. With one trial a cluster, it is McNemar's.
    """
    first = second = 0
    leads: Counter[int] = Counter()
    for one, other in clusters:
        first, second = first + one, second + other
        leads[abs(one - other)] += one != other
    p = min(1.0, _chance_of_lead(abs(first - second), leads))
    return Paired(first, second, p, p < LEVEL)


def _chance_of_lead(lead: int, leads: Counter[int]) -> float:
    if leads.total() > _MOST_COUNTED:
        deviation = sqrt(sum(size**2 * times for size, times in leads.items()))
        return 2 * NormalDist(0, deviation).cdf(1 - lead)
    ways = Counter({0: 1})
    for size in leads.elements():
        before, ways = ways, Counter()
        for total, number in before.items():
            ways[total - size] += number
            ways[total + size] += number
    return sum(number for total, number in ways.items() if abs(total) >= lead) / ways.total()
