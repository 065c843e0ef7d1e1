"""Adding up marks, a run at a time. Memory follows the number of models, not of runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from msgspec import Struct

from stillframe._core.evidence.analysis.statistics import Paired, Rate, clustered, paired
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.decisions.failures import ERROR, FAILURES, FREE_TEXT, UNANSWERED
from stillframe._core.replay.retest.marks import Mark

_EXAMPLES = 20


class About(Struct, frozen=True, kw_only=True):
    model: str
    """The column's label."""
    url: str = ""
    device: str | None = None
    variant: str | None = None
    named: bool = True
    """False for the recorded model, where it was asked for the noise floor alone."""


class Example(Struct, frozen=True):
    run: str
    step: int
    kind: str
    detail: str


class Score(Struct, frozen=True, kw_only=True):
    model: str
    url: str
    device: str | None
    variant: str | None
    decisions: int
    """Answers asked for at scored steps: those that agreed, those that did not, and errors."""
    agreed: int
    errors: int
    agreement: Rate | None
    """Of the decisions that are not errors."""
    right: Rate | None
    """Of the answers at steps where the right one is known."""
    right_by: list[str]
    wavered: Rate | None
    """How often a repeat differed from this model's own first answer."""
    failures: dict[str, int]
    """The commonest first."""
    free_text: int
    unanswered: int
    """Steps that had no answer when recorded, and so nothing to agree with."""
    lost: dict[str, int]
    input_tokens: int | None
    output_tokens: int | None
    seconds: float | None
    """The mean for one answer."""
    examples: list[Example]
    """The first few failures and errors. The stored retest has every one."""
    against_noise: Paired | None
    """The recorded model asked again is the first, and this is the second."""
    stored: list[str] = []
    """Its name in the store, for each repeat."""


class Comparison(Struct, frozen=True):
    first: str
    second: str
    agreed: Paired
    right: Paired | None


class Retest(Struct, frozen=True, kw_only=True):
    run_count: int
    models: list[Score]
    noise_floor: Rate | None
    """How often the recorded model, asked again, differed from its own recording."""
    comparisons: list[Comparison]
    resumed: int = 0
    """Answers that an earlier, unfinished try had already got."""
    resumable: bool = False
    """Some errors may pass. The same command asks again for those alone."""
    skipped: list[str] = []
    """Runs that hold no prompt."""

    def under(self, least: float) -> list[Score]:
        """The models that agreed in less than this share. Here an error counts against them."""
        return [r for r in self.models if not r.decisions or r.agreed / r.decisions < least]


class _Clusters:
    """Pairs of counts, by run. A single run has no others to vary from, so there it is by step."""

    def __init__(self) -> None:
        self._by_run: Counter[tuple[int, int]] = Counter()
        self._by_step: Counter[tuple[int, int]] = Counter()

    def add(self, trials: Iterable[tuple[int, bool, bool]]) -> None:
        """One run's trials: the step, and what each adds to the two counts."""
        steps: dict[int, tuple[int, int]] = {}
        for step, one, other in trials:
            first, second = steps.get(step, (0, 0))
            steps[step] = first + one, second + other
        if steps:
            self._by_step.update(steps.values())
            self._by_run[sum(a for a, _ in steps.values()), sum(b for _, b in steps.values())] += 1

    def _counted(self, runs: int) -> Iterable[tuple[int, int]]:
        return (self._by_run if runs > 1 else self._by_step).elements()

    def rate(self, runs: int) -> Rate | None:
        return clustered(self._counted(runs))

    def comparison(self, runs: int) -> Paired | None:
        return paired(self._counted(runs)) if self._by_run else None


class _Sums:
    def __init__(self) -> None:
        self.kinds: Counter[str] = Counter()
        self.lost: Counter[str] = Counter()
        self.right_by: set[str] = set()
        self.totals = Totals()
        self.seconds = 0.0
        self.examples: list[Example] = []

    def add(self, run: str, mark: Mark) -> None:
        self.kinds[mark.kind] += 1
        self.lost.update(mark.lost)
        self.right_by |= {mark.right_by} if mark.right_by else set()
        is_timed = mark.seconds is not None
        self.totals.add(Totals(is_timed, 0, 0, mark.input_tokens, mark.output_tokens))
        self.seconds += mark.seconds or 0
        if (mark.agreed is False or mark.kind == ERROR) and len(self.examples) < _EXAMPLES:
            self.examples.append(Example(run, mark.step, mark.kind, mark.detail))


Marks = Sequence[Sequence[Mark]]
"""One column's marks for one run, by repeat and then by step."""


class Tally:
    def __init__(self) -> None:
        self._runs = 0
        self._sums: dict[About, _Sums] = defaultdict(_Sums)
        self._clusters: dict[tuple[object, ...], _Clusters] = defaultdict(_Clusters)

    def add(self, run: str, columns: Mapping[About, Marks]) -> None:
        self._runs += 1
        marked = {
            about: {(repeat, m.step): m for repeat, marks in enumerate(repeats) for m in marks}
            for about, repeats in columns.items()
        }
        floor = {key: m for marks in marked.values() for key, m in marks.items() if m.floor}
        again = ((m.step, m.agreed is False, True) for m in floor.values() if m.agreed is not None)
        self._clusters["noise",].add(again)
        named = {about: marks for about, marks in marked.items() if about.named}
        for about, marks in named.items():
            for mark in marks.values():
                self._sums[about].add(run, mark)
            for what in ("agreed", "right", "wavered"):
                known = ((m.step, getattr(m, what)) for m in marks.values())
                self._clusters[what, about].add((s, it, True) for s, it in known if it is not None)
            others = {key: mark for key, mark in marks.items() if not mark.floor}
            self._clusters["noise", about].add(_pairs(floor, others, "agreed"))
        for one, other in combinations(named, 2):
            for what in ("agreed", "right"):
                self._clusters[what, one, other].add(_pairs(named[one], named[other], what))

    def report(self) -> Retest:
        comparisons = [
            Comparison(one.model, other.model, agreed, self._compared("right", one, other))
            for one, other in combinations(self._sums, 2)
            if (agreed := self._compared("agreed", one, other))
        ]
        rows = [self._row(about, sums) for about, sums in self._sums.items()]
        return Retest(
            run_count=self._runs,
            models=rows,
            noise_floor=self._rate("noise"),
            comparisons=comparisons,
        )

    def _rate(self, *key: object) -> Rate | None:
        return self._clusters[key].rate(self._runs)

    def _compared(self, *key: object) -> Paired | None:
        return self._clusters[key].comparison(self._runs)

    def _row(self, about: About, sums: _Sums) -> Score:
        kinds, agreement, totals = sums.kinds, self._rate("agreed", about), sums.totals
        return Score(
            model=about.model,
            url=about.url,
            device=about.device,
            variant=about.variant,
            decisions=kinds.total() - kinds[FREE_TEXT] - kinds[UNANSWERED],
            agreed=agreement.successes if agreement else 0,
            errors=kinds[ERROR],
            agreement=agreement,
            right=self._rate("right", about),
            right_by=sorted(sums.right_by),
            wavered=self._rate("wavered", about),
            failures={kind: times for kind, times in kinds.most_common() if kind in FAILURES},
            free_text=kinds[FREE_TEXT],
            unanswered=kinds[UNANSWERED],
            lost=dict(sums.lost),
            input_tokens=totals.input_tokens,
            output_tokens=totals.output_tokens,
            seconds=sums.seconds / totals.responses if totals.responses else None,
            examples=sums.examples,
            against_noise=self._compared("noise", about),
        )


def _pairs(
    first: dict[tuple[int, int], Mark], second: dict[tuple[int, int], Mark], what: str
) -> Iterable[tuple[int, bool, bool]]:
    for key in first.keys() & second.keys():
        one, other = getattr(first[key], what), getattr(second[key], what)
        if one is not None and other is not None:
            yield first[key].step, one > other, other > one
