"""The table of a series: a row for each run, with its task, answer, verdict and costs.

The report, `export --as csv` and the viewer all show these rows.
"""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from stillframe._core.evidence.analysis.attempts import AttemptReader
from stillframe._core.evidence.analysis.series import whose_verdict
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.audit.figures import seconds_of, why_unjudged
from stillframe._core.evidence.base.spreadsheet import format_csv_row
from stillframe._core.evidence.bundle.manifest import Slice
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.importers.file_run import FileRun
from stillframe._core.evidence.run import Run

RunVerdict = Literal["passed", "failed", "unjudged"]

_TOKEN_FIELDS = "input_tokens", "output_tokens"
_VERDICTS: dict[bool | None, RunVerdict] = {True: "passed", False: "failed", None: "unjudged"}


class RunRow(Struct, frozen=True, kw_only=True):
    """One run. What is not known is None. The names of the fields are the columns of the CSV."""

    run: str
    """As the command line names it."""
    task_id: str | None
    task: str | None
    answer: str | None
    verdict: RunVerdict
    verdict_by: str | None
    """Whose word the verdict is: a `CheckedBy`, or `exit code`."""
    unjudged_as: str | None
    """Why there is no verdict, such as `timeout`."""
    steps: int | None
    seconds: float | None
    input_tokens: int | None
    output_tokens: int | None
    model: str | None


class RowReader:
    """For a caller that makes its own pass over a run's events."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._attempt = AttemptReader(run)
        self._totals = Totals()
        self._hidden: set[str] = set()

    def observe(self, events: Iterable[Event]) -> Iterator[Event]:
        """Pass the events through."""
        for event in self._totals.count_events(events):
            self._attempt.add(event)
            self._hidden.update(event.hidden_fields or ())
            yield event

    def row(self) -> RunRow:
        run, summary, attempt = self._run, self._run.summary, self._attempt.attempt()
        is_known = not lacks_responses(run) and self._hidden.isdisjoint(_TOKEN_FIELDS)
        totals = self._totals if is_known else Totals()
        return RunRow(
            run=run.reference,
            task_id=attempt.task_id,
            task=attempt.task,
            answer=attempt.answer,
            verdict=_VERDICTS[summary.passed],
            verdict_by=whose_verdict(summary),
            unjudged_as=why_unjudged(summary, attempt),
            steps=summary.steps,
            seconds=seconds_of(run),
            input_tokens=totals.input_tokens,
            output_tokens=totals.output_tokens,
            model=summary.model,
        )


def read_row(run: Run) -> RunRow:
    """Reads the run's events once."""
    if isinstance(run, FileRun):
        run = run.with_picture_urls()
    reader = RowReader(run)
    for _ in reader.observe(run.events()):
        pass
    return reader.row()


def export_csv(runs: Iterable[Run]) -> Iterator[str]:
    yield format_csv_row(RunRow.__struct_fields__)
    for run in runs:
        yield format_csv_row(astuple(read_row(run)))


def lacks_responses(run: Run) -> bool:
    """The tokens of a slice are not those of its run."""
    if not isinstance(run, BundleRun):
        return False
    bounds = run.manifest.slice
    return bounds != Slice(kinds=bounds.kinds) or "response" not in bounds.kinds
