"""The result of a retest, and how it is added up from the scores of single steps."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Literal

from msgspec import Struct

from stillframe._core.evidence.analysis.statistics import (
    PairedTest,
    Rate,
    clustered_rate,
    conservative_rate,
    correct_family,
    paired_test,
)
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.decisions.failures import (
    AGREED,
    DIFFERED,
    ERROR,
    FAILURES,
    FREE_TEXT,
    NOT_COMPARED,
    UNANSWERED,
    UNREADABLE,
)
from stillframe._core.replay.retest.cases import NOT_ASKABLE
from stillframe._core.replay.retest.progress import Progress, ProgressTotals
from stillframe._core.replay.retest.score import StepScore

_MAX_EXAMPLES = 20


class ModelInfo(Struct, frozen=True, kw_only=True):
    """What a report says about a model. A stored retest has it under these field names."""

    model: str
    """Its label, with the name of its variant."""
    url: str = ""
    device: str | None = None
    variant: str | None = None
    named: bool = True
    """False for the recorded model, where it was asked for the noise floor alone."""


class Example(Struct, frozen=True):
    """A step at which a model failed or gave an error, or that could not be compared."""

    run: str
    step: int
    kind: str
    detail: str


class FinalAnswers(Struct, frozen=True):
    """How a model did at the steps where the recording gave its final answer."""

    agreed: int = 0
    differed: int = 0
    not_compared: int = 0


class Score(Struct, frozen=True, kw_only=True):
    """How one model did over all the runs: a row of the report."""

    model: str
    url: str
    device: str | None
    variant: str | None
    decisions: int
    """Answers asked for at scored steps: agreed, differed, not compared, and errors."""
    agreed: int
    errors: int
    agreement: Rate | None
    """Of the decisions that were compared."""
    right: Rate | None
    """Of the answers at steps where the right one is known."""
    right_by: list[str]
    progress: Progress | None = None
    """How far it gets before its first wrong step, and the share of runs with none."""
    wavered: Rate | None
    """How often a repeat differed from this model's own first answer."""
    failures: dict[str, int]
    """How often each kind of failure came, the commonest first."""
    unscored: int = 0
    """Answers that were neither scored nor errors, for whatever reason."""
    free_text: int
    """Steps before the last, where the recording has a remark and the model gave another."""
    unanswered: int
    """Steps that had no answer when recorded, and so nothing to agree with."""
    unreadable: int = 0
    """Steps whose recorded answer fails against itself. They are not asked, and in no score."""
    not_compared: int = 0
    """Answers that differ only in wording, or in a value that the recording hides."""
    final_answers: FinalAnswers = FinalAnswers()
    by_distance: int = 0
    """Answers whose coordinates were compared by distance, for lack of a recorded box."""
    judge: str | None = None
    model_labelled: int = 0
    """Answers on which the judge gave a verdict."""
    not_askable: dict[str, int] = {}
    """Why prompts were not sent, and how many for each reason. They are in no score."""
    lost: dict[str, int]
    """What the model's dialect could not express, and in how many prompts."""
    input_tokens: int | None
    output_tokens: int | None
    seconds: float | None
    """The mean time of an answer."""
    tokens: float | None = None
    """The mean tokens of an answer, in and out."""
    examples: list[Example]
    """The first few failures and errors. The stored retest has every one."""
    against_noise: PairedTest | None
    """A paired test of the recorded model, asked again (first), and this model (second)."""
    stored: list[str] = []
    """Its name in the store, for each repeat."""


class Comparison(Struct, frozen=True):
    """A paired test of two models, on the steps that both answered."""

    first: str
    second: str
    agreed: PairedTest
    right: PairedTest | None


class Retest(Struct, frozen=True, kw_only=True):
    """The report of a retest."""

    run_count: int
    models: list[Score]
    noise_floor: Rate | None
    """How often the recorded model, asked again, differed from its own recording."""
    comparisons: list[Comparison]
    resumed: int = 0
    """Answers that an earlier, unfinished try had already got."""
    resumable: bool = False
    """Some errors are transient. The same command asks again for those alone."""
    skipped: list[str] = []
    """Runs that hold no prompt."""

    @property
    def measured_nothing(self) -> bool:
        """Whether there were only errors and steps that are not askable, for every model."""
        return all(not row.agreement and (row.errors or row.seconds is None) for row in self.models)

    def under(self, least: float) -> list[Score]:
        """The models that agreed in less than this share. Errors count against them.

        So do answers that were not compared.
        """
        return [
            row for row in self.models if not row.decisions or row.agreed / row.decisions < least
        ]


_Measure = Literal["agreed", "right", "wavered"]
"""A yes-or-no field of `StepScore`."""
_ScoresByTrial = dict[tuple[int, int], StepScore]
"""One model's scores for one run, by (repeat, step)."""


class _ClusteredCounts:
    """Pairs of counts for clustered statistics: (successes, trials), or each of two sides' wins.

    A cluster is a run. A single run has no others to vary from, so there it is a step.
    """

    def __init__(self) -> None:
        self._by_run: Counter[tuple[int, int]] = Counter()
        self._by_step: Counter[tuple[int, int]] = Counter()

    def add_run(self, trials: Iterable[tuple[int, bool, bool]]) -> None:
        """Add one run's trials: the step of each, and what it adds to the two counts."""
        by_step: dict[int, tuple[int, int]] = {}
        for step, adds_to_first, adds_to_second in trials:
            first, second = by_step.get(step, (0, 0))
            by_step[step] = first + adds_to_first, second + adds_to_second
        if by_step:
            self._by_step.update(by_step.values())
            firsts, seconds = zip(*by_step.values(), strict=True)
            self._by_run[sum(firsts), sum(seconds)] += 1

    def rate(self, run_count: int) -> Rate | None:
        estimate = conservative_rate if run_count > 1 else clustered_rate
        return estimate(self._clusters(run_count))

    def paired_test(self, run_count: int) -> PairedTest | None:
        return paired_test(self._clusters(run_count)) if self._by_run else None

    def _clusters(self, run_count: int) -> Iterable[tuple[int, int]]:
        return (self._by_run if run_count > 1 else self._by_step).elements()


class _ModelTotals:
    """What is added up for one model."""

    def __init__(self) -> None:
        self._kinds: Counter[str] = Counter()
        self._not_askable: Counter[str] = Counter()
        self._final_answers: Counter[str | None] = Counter()
        self._by_distance = self._model_labelled = 0
        self._judge: str | None = None
        self._lost: Counter[str] = Counter()
        self._right_by: set[str] = set()
        self._usage = Totals()
        self._seconds = 0.0
        self._answer_tokens = self._counted_answers = 0
        self._progress = ProgressTotals()
        self._examples: list[Example] = []
        self._rates: dict[_Measure, _ClusteredCounts] = defaultdict(_ClusteredCounts)
        self.against_noise = _ClusteredCounts()

    def add_run(
        self, run: str, repeats: Sequence[Sequence[StepScore]], floor: _ScoresByTrial
    ) -> None:
        self._progress.add_run(repeats)
        scores = _by_trial(repeats)
        for score in scores.values():
            self._add_score(run, score)
        for measure in ("agreed", "right", "wavered"):
            self._rates[measure].add_run(_successes(scores, measure))
        others = {trial: score for trial, score in scores.items() if not score.floor}
        self.against_noise.add_run(_wins(floor, others, "agreed"))

    def _add_score(self, run: str, score: StepScore) -> None:
        if score.kind == NOT_ASKABLE:
            self._not_askable[score.detail] += 1
            return
        self._kinds[score.kind] += 1
        self._final_answers[score.answer] += 1
        self._by_distance += score.by_distance
        self._model_labelled += score.is_model_labelled
        self._judge = self._judge or score.judge
        self._lost.update(score.lost)
        if score.right_by:
            self._right_by.add(score.right_by)
        timed_responses = 0 if score.seconds is None else 1
        self._usage.add(Totals(timed_responses, 0, 0, score.input_tokens, score.output_tokens))
        self._seconds += score.seconds or 0
        if score.kind != ERROR and score.input_tokens and score.output_tokens is not None:
            self._answer_tokens += score.input_tokens + score.output_tokens
            self._counted_answers += 1
        is_example = score.agreed is False or score.kind in (ERROR, NOT_COMPARED, UNREADABLE)
        if is_example and len(self._examples) < _MAX_EXAMPLES:
            self._examples.append(Example(run, score.step, score.kind, score.detail))

    def build(self, info: ModelInfo, run_count: int, against_noise: PairedTest | None) -> Score:
        kinds = self._kinds
        agreement = self._rates["agreed"].rate(run_count)
        return Score(
            model=info.model,
            url=info.url,
            device=info.device,
            variant=info.variant,
            decisions=kinds.total() - kinds[FREE_TEXT] - kinds[UNANSWERED] - kinds[UNREADABLE],
            agreed=agreement.successes if agreement else 0,
            errors=kinds[ERROR],
            agreement=agreement,
            right=self._rates["right"].rate(run_count),
            right_by=sorted(self._right_by),
            progress=self._progress.build(),
            wavered=self._rates["wavered"].rate(run_count),
            failures={kind: times for kind, times in kinds.most_common() if kind in FAILURES},
            unscored=kinds.total() - kinds[ERROR] - (agreement.trials if agreement else 0),
            free_text=kinds[FREE_TEXT],
            unanswered=kinds[UNANSWERED],
            unreadable=kinds[UNREADABLE],
            not_compared=kinds[NOT_COMPARED],
            final_answers=FinalAnswers(
                *(self._final_answers[kind] for kind in (AGREED, DIFFERED, NOT_COMPARED))
            ),
            by_distance=self._by_distance,
            judge=self._judge,
            model_labelled=self._model_labelled,
            not_askable=dict(self._not_askable.most_common()),
            lost=dict(self._lost),
            input_tokens=self._usage.input_tokens,
            output_tokens=self._usage.output_tokens,
            seconds=self._seconds / self._usage.responses if self._usage.responses else None,
            tokens=self._answer_tokens / self._counted_answers if self._counted_answers else None,
            examples=self._examples,
            against_noise=against_noise,
        )


class RetestReportBuilder:
    """Adds up scores a run at a time, so memory grows with the number of models and not of runs."""

    def __init__(self, models: Iterable[ModelInfo] = ()) -> None:
        """`models` fixes the order of the rows, where not every run has every model."""
        self._run_count = 0
        self._noise_floor = _ClusteredCounts()
        self._totals: dict[ModelInfo, _ModelTotals] = defaultdict(
            _ModelTotals, {info: _ModelTotals() for info in models if info.named}
        )
        self._wins: dict[tuple[_Measure, ModelInfo, ModelInfo], _ClusteredCounts] = defaultdict(
            _ClusteredCounts
        )

    def add_run(self, run: str, scores: Mapping[ModelInfo, Sequence[Sequence[StepScore]]]) -> None:
        """Add one run's scores, which are by model, then by repeat, then by step."""
        self._run_count += 1
        by_model = {info: _by_trial(repeats) for info, repeats in scores.items()}
        floor = {
            trial: score
            for trials in by_model.values()
            for trial, score in trials.items()
            if score.floor
        }
        self._noise_floor.add_run(
            (step, not agreed, True) for step, agreed, _ in _successes(floor, "agreed")
        )
        named = [info for info in by_model if info.named]
        for info in named:
            self._totals[info].add_run(run, scores[info], floor)
        for first, second in combinations(named, 2):
            for measure in ("agreed", "right"):
                wins = _wins(by_model[first], by_model[second], measure)
                self._wins[measure, first, second].add_run(wins)

    def build(self) -> Retest:
        run_count = self._run_count
        agreed, right = self._compare_pairs("agreed"), self._compare_pairs("right")
        noise = correct_family(
            {info: it.against_noise.paired_test(run_count) for info, it in self._totals.items()}
        )
        return Retest(
            run_count=run_count,
            models=[
                it.build(info, run_count, noise.get(info)) for info, it in self._totals.items()
            ],
            noise_floor=self._noise_floor.rate(run_count),
            comparisons=[
                Comparison(first.model, second.model, test, right.get((first, second)))
                for (first, second), test in agreed.items()
            ],
        )

    def _compare_pairs(self, measure: _Measure) -> dict[tuple[ModelInfo, ModelInfo], PairedTest]:
        return correct_family(
            {
                (first, second): self._wins[measure, first, second].paired_test(self._run_count)
                for first, second in combinations(self._totals, 2)
            }
        )


def _by_trial(repeats: Sequence[Sequence[StepScore]]) -> _ScoresByTrial:
    return {
        (repeat, score.step): score for repeat, scores in enumerate(repeats) for score in scores
    }


def _successes(scores: _ScoresByTrial, measure: _Measure) -> Iterator[tuple[int, bool, bool]]:
    """For each trial where the measure is known: its step, the measure, and one trial."""
    for score in scores.values():
        value = getattr(score, measure)
        if value is not None:
            yield score.step, value, True


def _wins(
    first: _ScoresByTrial, second: _ScoresByTrial, measure: _Measure
) -> Iterator[tuple[int, bool, bool]]:
    """For each trial known on both sides: its step, and whether the first or the second won."""
    for trial in first.keys() & second.keys():
        first_value = getattr(first[trial], measure)
        second_value = getattr(second[trial], measure)
        if first_value is not None and second_value is not None:
            yield first[trial].step, first_value > second_value, second_value > first_value
