"""Compares two agents or two judges on the same tasks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import comb
from typing import NamedTuple

from msgspec import Struct

from stillframe._core.evidence.analysis.attempts import attempt_of, normalize_task, task_id_of
from stillframe._core.evidence.analysis.statistics import SIGNIFICANCE_LEVEL
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.hidden_values import has_hole


class TaskOutcome(Struct, frozen=True, kw_only=True):
    """One series' attempts at one task."""

    runs: list[str]
    passes: int
    unjudged: int

    @property
    def passed(self) -> bool:
        """Whether most attempts passed. An unjudged one did not."""
        return 2 * self.passes > len(self.runs)


class PairedTask(Struct, frozen=True, kw_only=True):
    task_id: str
    task: str | None
    first: TaskOutcome
    second: TaskOutcome
    is_reworded: bool
    by_label: bool = False
    """They were paired by an id or a text with a hole, so they may be two different tasks."""


class SeriesDiff(Struct, frozen=True, kw_only=True):
    """How two series differ, task by task. The four counts are of tasks, by who passed."""

    both: int
    only_first: int
    only_second: int
    neither: int
    p: float
    """Of McNemar's exact test, two-sided."""
    differ: bool
    """Whether p is below 0.05. False does not make them equally good."""
    tasks: list[PairedTask]
    unpaired_first: list[str]
    """The ids of the tasks that only the first attempted, or the names of runs with no task."""
    unpaired_second: list[str]

    @property
    def ok(self) -> bool:
        """Whether they attempted the same tasks, and passed the same ones."""
        is_unpaired = self.unpaired_first or self.unpaired_second
        return not (
            self.only_first
            or self.only_second
            or is_unpaired
            or any(task.by_label for task in self.tasks)
        )


class _Task(NamedTuple):
    text: str | None
    runs: list[Run]

    @property
    def words(self) -> str | None:
        return normalize_task(self.text) if self.text else None

    def outcome(self) -> TaskOutcome:
        verdicts = [run.summary.passed for run in self.runs]
        references = [run.reference for run in self.runs]
        return TaskOutcome(
            runs=references, passes=verdicts.count(True), unjudged=verdicts.count(None)
        )


def pair_series(first: Sequence[Run], second: Sequence[Run]) -> SeriesDiff:
    """Tasks are paired by their ids, and what is left by their texts."""
    (left, left_unnamed), (right, right_unnamed) = _group_by_task(first), _group_by_task(second)
    partners = {task_id: task_id for task_id in left if task_id in right}
    by_words = {task.words: id for id, task in right.items() if task.words and id not in partners}
    for task_id, task in left.items():
        if task_id not in partners and task.words in by_words:
            partners[task_id] = by_words.pop(task.words)
    tasks = [
        _pair(id, partners[id], task, right[partners[id]])
        for id, task in left.items()
        if id in partners
    ]
    counts = Counter((task.first.passed, task.second.passed) for task in tasks)
    p = mcnemar_exact(counts[True, False], counts[False, True])
    taken = set(partners.values())
    return SeriesDiff(
        both=counts[True, True],
        only_first=counts[True, False],
        only_second=counts[False, True],
        neither=counts[False, False],
        p=p,
        differ=p < SIGNIFICANCE_LEVEL,
        tasks=tasks,
        unpaired_first=[id for id in left if id not in partners] + left_unnamed,
        unpaired_second=[id for id in right if id not in taken] + right_unnamed,
    )


def mcnemar_exact(only_first: int, only_second: int) -> float:
    """The chance of a split this uneven, if each disagreement went either way by a coin's toss."""
    total = only_first + only_second
    fewer = min(only_first, only_second)
    ways = tail = comb(total, fewer)
    for count in range(fewer, 0, -1):
        ways = ways * count // (total - count + 1)
        tail += ways
    return min(1.0, 2 * tail / (1 << total))


def _group_by_task(runs: Sequence[Run]) -> tuple[dict[str, _Task], list[str]]:
    """The runs of each task, and the names of the runs that have none."""
    texts: dict[str, str | None] = {}
    members = defaultdict[str, list[Run]](list)
    unnamed = []
    for run in runs:
        attempt = attempt_of(run.as_published())
        if attempt.task_id:
            texts.setdefault(attempt.task_id, attempt.task)
            members[attempt.task_id].append(run)
        else:
            unnamed.append(run.reference)
    return {id: _Task(text, members[id]) for id, text in texts.items()}, unnamed


def _pair(task_id: str, other_id: str, first: _Task, second: _Task) -> PairedTask:
    is_by_text = task_id != other_id or task_id == task_id_of(first.text or "")
    return PairedTask(
        task_id=task_id,
        task=first.text or second.text,
        first=first.outcome(),
        second=second.outcome(),
        is_reworded=bool(first.text and second.text and first.words != second.words),
        by_label=has_hole(task_id, first.text if is_by_text else None),
    )
