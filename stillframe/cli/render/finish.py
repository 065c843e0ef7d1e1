"""Prints the table of `retest --finish`."""

from collections.abc import Iterator

from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.replay.finish.report import FinishComparison, FinishReport, FinishScore
from stillframe._core.replay.retest.table.notes import describe_test
from stillframe.cli.output import show, show_table

_HEADINGS = ("MODEL", "PASSED", "FAILED", "OFF THE RECORDING", "UNFINISHED", "PASS RATE", "OF ALL")
_MAX_EXAMPLES = 5


def show_finish_report(report: FinishReport) -> None:
    show_table([_HEADINGS, *map(_table_row, report.models)])
    show()
    attempts = count(report.models[0].attempts, "attempt")
    show(f"Each model made {attempts} at {count(report.tasks, 'task')}.")
    show("PASS RATE is of the attempts that passed or failed, with its 95% interval.")
    if any(row.off_recording or row.unfinished for row in report.models):
        show("OF ALL goes from none of the others passing to all of them passing.")
    if len(report.comparisons) > 1:
        pairs = len(report.comparisons)
        show(f"Each p is corrected for the {pairs} pairs of models, by Holm's method.")
    for line in (*map(_describe_comparison, report.comparisons), *report.notes):
        show(line)
    for row in report.models:
        show(f"\n{row.model}: stored as {row.stored}")
        for line in _detail_lines(report, row):
            show(f"  {line}")


def _table_row(row: FinishScore) -> tuple[object, ...]:
    least, most = row.passed / row.attempts, 1 - row.failed / row.attempts
    of_all = f"{least:.0%}" if row.passed + row.failed == row.attempts else None
    counts = row.passed, row.failed, row.off_recording, row.unfinished
    return row.model, *counts, row.rate, of_all or f"{least:.0%} to {most:.0%}"


def _describe_comparison(pair: FinishComparison) -> str:
    if not pair.passed:
        return f"{pair.first} and {pair.second} were not compared: no attempt has both verdicts."
    text = describe_test(pair.first, pair.second, pair.passed, "passed")
    if pair.left_out:
        text += f" That leaves out {count(pair.left_out, 'attempt')} where one has no verdict."
    return text


def _detail_lines(report: FinishReport, row: FinishScore) -> Iterator[str]:
    own = [attempt for attempt in report.attempts if attempt.model == row.model]
    if row.filled:
        yield f"{count(row.filled, 'attempt')} had pages from the live site."
    for text in dict.fromkeys(text for attempt in own for text in attempt.unchecked):
        yield f"Not checked: {text}"
    others = [attempt for attempt in own if attempt.outcome != "passed"]
    for attempt in others[:_MAX_EXAMPLES]:
        reason = f": {one_line(attempt.reason, 200)}" if attempt.reason else ""
        yield f"{attempt.run or 'No run'}, from {attempt.parent}, {attempt.outcome}{reason}"
    if len(others) > _MAX_EXAMPLES:
        yield f"and {len(others) - _MAX_EXAMPLES:,} more"
