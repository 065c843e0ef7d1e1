"""The table of a series: a row for each run, with its task, answer, verdict and costs.

The report, `export --as csv` and the viewer all show these rows.
"""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from stillframe._core.evidence.analysis.series import whose_verdict
from stillframe._core.evidence.audit.figures import seconds_of, why_unjudged
from stillframe._core.evidence.base.spreadsheet import format_csv_row
from stillframe._core.evidence.bundle.manifest import Slice
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.importers.file_run import FileRun
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.run_brief import Brief
from stillframe._core.evidence.step_index.briefs import BriefReader

RunVerdict = Literal["passed", "failed", "unjudged"]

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


class RowReader(BriefReader):
    """For a caller that makes its own pass over a run's events."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._run = run

    def row(self) -> RunRow:
        return make_row(self._run, self.brief())


def make_row(run: Run, brief: Brief) -> RunRow:
    summary, attempt, is_whole = run.summary, brief.attempt, not lacks_responses(run)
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
        input_tokens=brief.input_tokens if is_whole else None,
        output_tokens=brief.output_tokens if is_whole else None,
        model=summary.model,
    )


def read_row(run: Run) -> RunRow:
    """Reads the run's events once."""
    if isinstance(run, FileRun):
        run = run.with_picture_urls()
    return make_row(run, BriefReader(run).read(run.events()))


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
