"""The places in a run that one can jump to."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from stillframe._core.evidence.run import Run
from stillframe.tui import looks
from stillframe.tui.step_index import Line

Kind = Literal["match", "divergence", "finding", "failure"]

SIGNS: dict[Kind, tuple[str, str]] = {
    "match": ("•", looks.LABEL),
    "divergence": ("≠", looks.ODD),
    "finding": ("!", looks.ODD),
    "failure": ("✗", looks.BAD),
}
"""Where a step has several, the last is shown."""

Marks = dict[int, str]
"""What is at each step, by its number."""


class Next(NamedTuple):
    step: int
    place: int
    """Among the marks, from 1."""


def after(marks: Marks, step: int, direction: int) -> Next | None:
    """The nearest mark beyond a step, going round at the end."""
    ordered = [Next(number, place) for place, number in enumerate(sorted(marks), 1)][::direction]
    beyond = (mark for mark in ordered if (mark.step - step) * direction > 0)
    return next(beyond, ordered[0] if ordered else None)


def remarks(every: Mapping[Kind, Marks], step: int) -> list[tuple[str, str]]:
    """What was found about a step from outside it, a line and its style for each."""
    return [
        (f"{sign} {line}", style)
        for kind, (sign, style) in SIGNS.items()
        if kind in ("finding", "divergence")
        for line in every.get(kind, {}).get(step, "").splitlines()
    ]


def failures(lines: Iterable[Line]) -> Marks:
    return {line.number: line.failure for line in lines if line.failure}


def findings(run: Run) -> Marks:
    """One about the run as a whole stands at step 1."""
    from stillframe._core.evidence import audit

    found: dict[int, list[str]] = {}
    for finding in audit.findings(run):
        found.setdefault(finding.step or 1, []).append(finding.message)
    return {step: "\n".join(messages) for step, messages in found.items()}


def divergences(run: Run, others: Sequence[Run]) -> Marks:
    from stillframe.tui.comparison import compare

    return {
        row.step: "\n".join(
            f"{other.header.label}: {said.words}"
            for other, said in zip(others, row.said[1:], strict=False)
            if said.agrees is False
        )
        for row in (compare(run, others) if others else ())
        if row.disagrees
    }
