"""The table of a retest as CSV, with one number in each cell."""

from stillframe._core.evidence.analysis.statistics import Rate
from stillframe._core.evidence.base.spreadsheet import Cell, format_csv_row
from stillframe._core.replay.retest.report import Retest, Score


def to_csv(report: Retest) -> str:
    rows = [_fields(row) for row in report.models]
    return "".join(map(format_csv_row, [*rows[:1], *(row.values() for row in rows)]))


def _fields(row: Score) -> dict[str, Cell]:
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


def _rate_fields(name: str, rate: Rate | None) -> dict[str, Cell]:
    values = (rate.successes, rate.trials, rate.rate, rate.low, rate.high) if rate else [None] * 5
    names = name, *(f"{name}_{part}" for part in ("of", "rate", "low", "high"))
    return dict(zip(names, values, strict=True))
