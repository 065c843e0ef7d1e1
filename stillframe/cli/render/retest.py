"""Prints the report of a retest."""

from collections.abc import Iterator
from pathlib import Path

from stillframe._core.evidence.analysis.statistics import Rate
from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.replay.retest.report import Retest, Score
from stillframe._core.replay.retest.table import write_files
from stillframe._core.replay.retest.table.notes import comparison_lines, legend_lines, scoring_lines
from stillframe.cli.output import say, show, show_table
from stillframe.display import format_duration

_HEADINGS = (
    "MODEL",
    "DEVICE",
    "AGREED",
    "RIGHT",
    "NO WRONG STEP",
    "ERRORS",
    "NOISE",
    "COMMONEST FAILURE",
    "TOKENS",
    "TIME",
)
_MAX_EXAMPLES = 5


def show_report(report: Retest) -> None:
    """Print the table, how to read it, the comparisons, and then the details of each model."""
    show_table([_HEADINGS, *(_table_row(row, report.noise_floor) for row in report.models)])
    show()
    for line in (*legend_lines(report), *comparison_lines(report)):
        show(line)
    if report.resumed:
        show(f"{count(report.resumed, 'answer')} came from an earlier, unfinished try.")
    for row in report.models:
        show(f"\n{row.model}: stored as {', '.join(row.stored)}")
        for line in _detail_lines(row):
            show(f"  {line}")
    if report.resumable:
        show("\nThe same command asks again only where there was an error. --fresh starts over.")


def save_table(report: Retest, folder: Path) -> None:
    names = ", ".join(path.name for path in write_files(report, folder))
    say(f"Wrote {names} in {folder}.")


def _table_row(row: Score, floor: Rate | None) -> tuple[object, ...]:
    rates = {"floor": floor, "own": row.wavered}
    has_tokens = row.input_tokens is not None and row.output_tokens is not None
    return (
        row.model,
        row.device and one_line(row.device, 24),
        row.agreement,
        row.right,
        row.progress and row.progress.describe_clean(),
        row.errors,
        ", ".join(f"{name} {rate.rate:.0%}" for name, rate in rates.items() if rate) or None,
        next((f"{kind} ({times})" for kind, times in row.failures.items()), None),
        f"{row.input_tokens:,} + {row.output_tokens:,}" if has_tokens else None,
        format_duration(row.seconds),
    )


def _detail_lines(row: Score) -> Iterator[str]:
    if row.progress:
        yield f"Steps before its first wrong one, on average: {row.progress.describe_reach()}."
    for example in row.examples[:_MAX_EXAMPLES]:
        detail = one_line(example.detail, 200)
        yield f"{example.run} step {example.step}, {example.kind}: {detail}"
    more = row.decisions + row.unreadable - row.agreed - _MAX_EXAMPLES
    if more > 0:
        yield f"and {more:,} more"
    if row.wavered:
        yield f"Its own noise: repeats differed from its first answer in {row.wavered}."
    yield from scoring_lines(row)
