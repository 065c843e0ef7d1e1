"""Success rates with 95% confidence intervals, and a paired significance test."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import sqrt
from statistics import NormalDist
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

SIGNIFICANCE_LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL / 2)
# Above this, the normal approximation is as good as the exact test and far quicker.
_MAX_EXACT_CLUSTERS = 200
# A few runs often look alike by luck, or miss the rare run that goes all wrong. So their variance
# is averaged with that of this many worst-case clusters. Two are too few.
_WORST_CLUSTERS = 3

_Key = TypeVar("_Key")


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
    p_corrected: float
    """Corrected for the other tests of its family, if it has one. `differ` goes by this."""
    differ: bool
    """False where the data cannot tell them apart, which does not make them equal."""


def wilson_rate(successes: int, trials: int) -> Rate | None:
    """Wilson's score interval, for independent trials such as runs. None for no trials."""
    if not trials:
        return None
    rate = successes / trials
    return Rate(successes, trials, rate, *_wilson_bounds(rate, trials))


def clustered_rate(clusters: Iterable[tuple[int, int]]) -> Rate | None:
    """The rate of trials that come in clusters of (successes, trials), such as a task's attempts.

    Where each cluster is one trial this is `wilson_rate`, and otherwise `conservative_rate`.
    """
    sizes = Counter(cluster for cluster in clusters if cluster[1])
    if all(tried == 1 for _, tried in sizes):
        return wilson_rate(sizes[1, 1], sizes.total())
    return conservative_rate(sizes.elements())


def conservative_rate(clusters: Iterable[tuple[int, int]]) -> Rate | None:
    """A rate whose interval keeps its 95% with as few as three clusters of (successes, trials).

    This is Wilson's interval with a continuity correction, on the effective number of trials.
    bench/intervals.py measures how often it holds the true rate.
    """
    sizes = Counter(cluster for cluster in clusters if cluster[1])
    successes = sum(won * times for (won, _), times in sizes.items())
    trials = sum(tried * times for (_, tried), times in sizes.items())
    if not trials:
        return None
    rate = successes / trials
    # The worst case: all trials of a cluster go the same way.
    fewest = trials**2 / sum(tried**2 * times for (_, tried), times in sizes.items())
    if successes in (0, trials):  # Nothing shows how alike they are.
        # Below seven trials, Wilson's bound is tighter than the exact one.
        bound = min(_wilson_bounds(1, fewest)[0], SIGNIFICANCE_LEVEL ** (1 / fewest))
        return Rate(successes, trials, rate, *((bound, 1.0) if successes else (0.0, 1 - bound)))
    squares = sum((won - rate * tried) ** 2 * times for (won, tried), times in sizes.items())
    freedom = sizes.total() - 1
    # Each is a variance over rate * (1 - rate), and so one over a number of independent trials.
    robust = (freedom + 1) / max(freedom, 1) * squares / trials**2 / (rate * (1 - rate))
    seen = min(max(robust, 1 / trials), 1 / fewest)
    effective = (freedom + _WORST_CLUSTERS) / (freedom * seen + _WORST_CLUSTERS / fewest)
    low, _ = _wilson_bounds(max(rate - 0.5 / effective, 0), effective)
    _, high = _wilson_bounds(min(rate + 0.5 / effective, 1), effective)
    return Rate(successes, trials, rate, low, high)


def _wilson_bounds(rate: float, trials: float) -> tuple[float, float]:
    weight = _Z**2 / trials
    centre = (rate + weight / 2) / (1 + weight)
    margin = sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return (centre - margin if rate else 0.0), (centre + margin if rate < 1 else 1.0)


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
    return PairedTest(first, second, p, p, p < SIGNIFICANCE_LEVEL)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: the chance that any falls below a level by luck is at most that level."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(highest, 1.0)
    return adjusted


def correct_family(tests: Mapping[_Key, PairedTest | None]) -> dict[_Key, PairedTest]:
    """The tests that could be made, each corrected for their number."""
    made = {key: test for key, test in tests.items() if test}
    corrected = holm([test.p for test in made.values()])
    return {
        key: replace(test, p_corrected=p, differ=p < SIGNIFICANCE_LEVEL)
        for (key, test), p in zip(made.items(), corrected, strict=True)
    }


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
