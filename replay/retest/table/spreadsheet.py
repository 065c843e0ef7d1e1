"""The table of a retest as CSV, with one number in each cell."""

import csv
import io

from stillframe._core.evidence.analysis.statistics import Rate
from stillframe._core.evidence.base.text import printable_line
from stillframe._core.replay.retest.report import Retest, Score

_Cell = str | float | None


def to_csv(report: Retest) -> str:
    rows = [_fields(row) for row in report.models]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows(rows[:1])
    writer.writerows(map(_format_cell, row.values()) for row in rows)
    return text.getvalue()


def _fields(row: Score) -> dict[str, _Cell]:
    progress = row.progress
    return {
        "model": row.model,
        "device": row.device,
        **_rate_fields("agreed", row.agreement),
        **_rate_fields("right", row.right),
        "final_answers_agreed": row.final_answers.agreed,
        "final_answers_differed": row.final_answers.differed,
        "final_answers_not_compared": row.final_answers.not_compared,
        **_rate_fields("clean_runs", progress.clean if progress else None),
        "undecided_runs": progress.undecided if progress else None,
        "mean_steps": progress.steps if progress else None,
        "mean_steps_reached": progress.reached if progress else None,
        "mean_steps_reached_at_most": progress.reached_at_most if progress else None,
        "errors": row.errors,
        "not_scored": row.unscored,
        "not_askable": sum(row.not_askable.values()),
        "compared_by_distance": row.by_distance,
        "model_labelled": row.model_labelled,
        "judge": row.judge,
        "not_carried_over": "; ".join(row.lost),
        "input_tokens": row.input_tokens,
        "output_tokens": row.output_tokens,
        "mean_tokens": row.tokens,
        "mean_seconds": row.seconds,
    }


def _rate_fields(name: str, rate: Rate | None) -> dict[str, _Cell]:
    values = (rate.successes, rate.trials, rate.rate, rate.low, rate.high) if rate else [None] * 5
    names = name, *(f"{name}_{part}" for part in ("of", "rate", "low", "high"))
    return dict(zip(names, values, strict=True))


def _format_cell(value: _Cell) -> _Cell:
    if not isinstance(value, str):
        return None if value is None else round(value, 6)
    text = printable_line(value)
    # A server names its own model, and a spreadsheet would run such a name as a formula.
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
