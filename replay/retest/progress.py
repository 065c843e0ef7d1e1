"""How far a model gets in a run before its first wrong step."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.analysis.statistics import Rate, conservative_rate
from stillframe._core.evidence.decisions.failures import UNANSWERED
from stillframe._core.replay.retest.score import StepScore


class Progress(Struct, frozen=True, kw_only=True):
    """A step that was not checked could be right or wrong, so each figure allows for both."""

    clean: Rate
    """Runs whose every step was checked and not wrong. The upper bound adds the undecided ones."""
    undecided: int
    """Runs with no wrong step, but with an error, or a step that was not askable or not scored."""
    steps: float
    """The mean number of steps in a run."""
    reached: float
    """The mean number of steps before the first that was wrong or not checked."""
    reached_at_most: float
    """The mean number of steps before the first that was wrong."""

    def describe_reach(self) -> str:
        least, most = f"{self.reached:.1f}", f"{self.reached_at_most:.1f}"
        return f"{least if least == most else f'{least} to {most}'} of {self.steps:.1f}"

    def describe_clean(self) -> str:
        return f"{self.clean}, {self.undecided} undecided" if self.undecided else str(self.clean)


class ProgressTotals:
    """Adds up one model's progress. Each repeat of a run is a trial, and the run is its cluster."""

    def __init__(self) -> None:
        self._clean: Counter[tuple[int, int]] = Counter()
        self._not_wrong: Counter[tuple[int, int]] = Counter()
        self._steps = self._reached = self._reached_at_most = 0

    def add_run(self, repeats: Sequence[Sequence[StepScore]]) -> None:
        trials = [verdicts for scores in repeats if (verdicts := _verdicts(scores))]
        for verdicts in trials:
            self._steps += len(verdicts)
            self._reached += len(list(takewhile(bool, verdicts)))
            self._reached_at_most += [*verdicts, False].index(False)
        self._clean[sum(map(all, trials)), len(trials)] += 1
        self._not_wrong[sum(False not in verdicts for verdicts in trials), len(trials)] += 1

    def build(self) -> Progress | None:
        clean = conservative_rate(self._clean.elements())
        not_wrong = conservative_rate(self._not_wrong.elements())
        if not clean or not not_wrong:
            return None
        return Progress(
            clean=replace(clean, high=max(clean.high, not_wrong.high)),
            undecided=not_wrong.successes - clean.successes,
            steps=self._steps / clean.trials,
            reached=self._reached / clean.trials,
            reached_at_most=self._reached_at_most / clean.trials,
        )


def _verdicts(scores: Iterable[StepScore]) -> list[bool | None]:
    """Whether each step was right or, where that is not known, agreed. None if it was not checked.

    A call that got no answer when recorded was no step on the agent's way.
    """
    return [
        score.agreed if score.right is None else score.right
        for score in scores
        if score.kind != UNANSWERED
    ]
