"""The table of `retest --finish`: each model's outcomes, and a paired test for each two models."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

from msgspec import Struct

from stillframe._core.evidence.analysis.statistics import (
    PairedTest,
    Rate,
    clustered_rate,
    correct_family,
    paired_test,
)
from stillframe._core.replay.finish.attempt import FinishAttempt


class FinishScore(Struct, frozen=True, kw_only=True):
    """One model's row."""

    model: str
    stored: str
    """The series that holds its runs."""
    attempts: int
    passed: int
    failed: int
    off_recording: int
    unfinished: int
    rate: Rate | None
    """Of the attempts that passed or failed. Attempts at one task are not taken as independent."""
    filled: int
    """How many of its attempts fetched from the live site."""


class FinishComparison(Struct, frozen=True, kw_only=True):
    first: str
    second: str
    paired: int
    """The attempts for which both have a verdict. Only these are tested."""
    left_out: int
    passed: PairedTest | None


class FinishReport(Struct, frozen=True, kw_only=True):
    """What came of letting models finish recorded tasks."""

    tasks: int
    models: list[FinishScore]
    comparisons: list[FinishComparison]
    attempts: list[FinishAttempt]
    notes: list[str]

    @property
    def measured_nothing(self) -> bool:
        return all(attempt.outcome == "unfinished" for attempt in self.attempts)

    def under(self, share: float) -> list[FinishScore]:
        """The models that passed less than this share of all their attempts."""
        return [row for row in self.models if row.passed / row.attempts < share]


def build_report(
    attempts: Sequence[FinishAttempt], series_by_model: Mapping[str, str], notes: Sequence[str] = ()
) -> FinishReport:
    by_model = {
        model: [attempt for attempt in attempts if attempt.model == model]
        for model in series_by_model
    }
    pairs = {pair: _pair_up(*map(by_model.__getitem__, pair)) for pair in combinations(by_model, 2)}
    tests = correct_family({pair: _test(verdicts) for pair, verdicts in pairs.items()})
    comparisons = [
        FinishComparison(
            first=first,
            second=second,
            paired=len(verdicts),
            left_out=len(by_model[first]) - len(verdicts),
            passed=tests.get((first, second)),
        )
        for (first, second), verdicts in pairs.items()
    ]
    return FinishReport(
        tasks=len({attempt.task_id for attempt in attempts}),
        models=[_score(model, series_by_model[model], own) for model, own in by_model.items()],
        comparisons=comparisons,
        attempts=list(attempts),
        notes=list(notes),
    )


def _score(model: str, series: str, attempts: Sequence[FinishAttempt]) -> FinishScore:
    outcomes = Counter(attempt.outcome for attempt in attempts)
    passes = Counter(attempt.task_id for attempt in attempts if attempt.outcome == "passed")
    verdicts = Counter(attempt.task_id for attempt in attempts if _has_verdict(attempt))
    return FinishScore(
        model=model,
        stored=series,
        attempts=len(attempts),
        passed=outcomes["passed"],
        failed=outcomes["failed"],
        off_recording=outcomes["off the recording"],
        unfinished=outcomes["unfinished"],
        rate=clustered_rate((passes[task], number) for task, number in verdicts.items()),
        filled=sum(bool(attempt.filled) for attempt in attempts),
    )


def _pair_up(
    first: Sequence[FinishAttempt], second: Sequence[FinishAttempt]
) -> list[tuple[FinishAttempt, FinishAttempt]]:
    """Each model's attempts are in the same order: by run, and then by repeat."""
    pairs = zip(first, second, strict=True)
    return [pair for pair in pairs if all(map(_has_verdict, pair))]


def _test(pairs: Sequence[tuple[FinishAttempt, FinishAttempt]]) -> PairedTest | None:
    wins: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for first, second in pairs:
        if first.outcome != second.outcome:
            wins[first.task_id][second.outcome == "passed"] += 1
    return paired_test((one, other) for one, other in wins.values()) if pairs else None


def _has_verdict(attempt: FinishAttempt) -> bool:
    return attempt.outcome in ("passed", "failed")
