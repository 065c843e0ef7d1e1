"""Markers on the steps that one can jump to: matches, divergences, findings and failures."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from stillframe._core.evidence.audit import one_run
from stillframe._core.evidence.audit.results import Finding
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.step_index.summary import StepSummary
from stillframe._core.evidence.store import StoredRun
from stillframe.tui import styles
from stillframe.tui.comparison import compare
from stillframe.tui.progress_run import ProgressRun
from stillframe.tui.styles import StyledText, TextPart

MarkerKind = Literal["match", "divergence", "finding", "failure"]
MarkerTexts = dict[int, str]
"""The markers of one kind: a description for each step that has one, by the step's number."""

SIGNS: dict[MarkerKind, StyledText] = {
    "match": ("•", styles.LABEL),
    "divergence": ("≠", styles.NOTICE),
    "finding": ("!", styles.NOTICE),
    "failure": ("✗", styles.BAD),
}
"""In rising order of priority. A step with several markers shows the last of their signs."""


class StepMarker(NamedTuple):
    step: int
    text: str
    ordinal: int
    """Its position among the markers of its kind, from 1."""
    total: int


class StepMarkers(dict[MarkerKind, MarkerTexts]):
    """The markers of a run, by kind. A kind is absent until it has been looked for."""

    def find_next(self, kind: MarkerKind, step: int, direction: int) -> StepMarker | None:
        """Return the nearest marker after a step (1) or before it (-1), wrapping at the ends."""
        texts = self.get(kind)
        if not texts:
            return None
        numbers = sorted(texts)
        if direction > 0:
            found = min((number for number in numbers if number > step), default=numbers[0])
        else:
            found = max((number for number in numbers if number < step), default=numbers[-1])
        return StepMarker(found, texts[found], numbers.index(found) + 1, len(numbers))

    def signs(self) -> dict[int, StyledText]:
        """Return the sign to show for each marked step, by the step's number."""
        return {number: sign for kind, sign in SIGNS.items() for number in self.get(kind, ())}

    def describe(self, step: int) -> list[TextPart]:
        """Return a step's marker of the highest priority, for the status line."""
        for kind, (sign, style) in reversed(SIGNS.items()):
            if text := self.get(kind, {}).get(step):
                return [(f"{sign} ", style), text]
        return []

    def remarks(self, step: int) -> list[StyledText]:
        """Return the lines of a step's divergences and findings, which its events do not show."""
        return [
            (f"{sign} {line}", style)
            for kind, (sign, style) in SIGNS.items()
            if kind in ("divergence", "finding")
            for line in self.get(kind, {}).get(step, "").splitlines()
        ]


def mark_failures(summaries: Iterable[StepSummary]) -> MarkerTexts:
    return {summary.number: summary.failure for summary in summaries if summary.failure}


def find_findings(run: Run, on_progress: Callable[[str], None]) -> list[Finding]:
    # The audit must see that a run is a bundle's or a file's, to allow for a slice or a log.
    is_stored = isinstance(run, StoredRun)
    return list(one_run.findings(ProgressRun(run, on_progress) if is_stored else run))


def mark_findings(findings: Iterable[Finding]) -> MarkerTexts:
    """A finding about the run as a whole is put at step 1."""
    by_step: dict[int, list[str]] = {}
    for finding in findings:
        by_step.setdefault(finding.step or 1, []).append(finding.message)
    return {step: "\n".join(messages) for step, messages in by_step.items()}


def mark_divergences(run: Run, others: Sequence[Run]) -> MarkerTexts:
    """Mark each step at which one of the other runs decided differently."""
    if not others:
        return {}
    texts = {}
    for row in compare(run, others):
        if row.disagrees:
            texts[row.step] = "\n".join(
                f"{other.header.label}: {cell.text}"
                for other, cell in zip(others, row.cells[1:], strict=False)
                if cell.agrees is False
            )
    return texts
