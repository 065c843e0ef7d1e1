"""The summary of a series that is shown under the list of runs, with a bar for each run."""

from collections.abc import Sequence

from stillframe._core.evidence.analysis.series import SeriesFigures
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.run import Run, Summary
from stillframe.display import figure_rows, format_passes, totals_line
from stillframe.tui import styles
from stillframe.tui.sparkline import sparkline, split_into_buckets
from stillframe.tui.styled_document import StyledDocument

SeriesTotals = tuple[SeriesFigures, list[Totals]]
"""The figures of a whole series, and the totals of each of its runs."""

_LABEL_WIDTH = 15
_CAPTION_WIDTH = 26


def summarize_series(
    runs: Sequence[Run], totals: SeriesTotals | None, width: int
) -> StyledDocument:
    """`totals` take a reading of every run. Without them, this shows what the summaries tell."""
    summaries = [run.summary for run in runs]
    figures, run_totals = totals or (None, [])
    plot_width = max(10, width - _LABEL_WIDTH - _CAPTION_WIDTH)
    document = StyledDocument()
    _add_outcomes(document, summaries, plot_width)
    plots: dict[str, Sequence[float | None]] = {
        "seconds": [summary.seconds for summary in summaries],
        "steps": [summary.steps for summary in summaries],
        "tokens in": [total.input_tokens for total in run_totals],
        "tokens out": [total.output_tokens for total in run_totals],
    }
    for name, values in plots.items():
        if known := [value for value in values if value is not None]:
            plot = f"{sparkline(values, plot_width)}  {_format_range(min(known), max(known))}"
            document.add_field(name, plot, width=_LABEL_WIDTH)
    if figures:
        _add_figures(document, figures)
    return document


def _add_outcomes(document: StyledDocument, summaries: Sequence[Summary], width: int) -> None:
    document.add(f"{'outcome':{_LABEL_WIDTH}} ", styles.LABEL)
    for bucket in split_into_buckets(len(summaries), width):
        outcomes = {summaries[index].passed for index in bucket}
        worst = next(outcome for outcome in (False, None, True) if outcome in outcomes)
        document.add(*styles.OUTCOME_SIGNS[worst])
    document.add_line(f"  {format_passes(summaries)}")


def _add_figures(document: StyledDocument, figures: SeriesFigures) -> None:
    document.add_field("in all", totals_line(figures.totals), width=_LABEL_WIDTH)
    for name, text in figure_rows(figures):
        if name.startswith("check "):  # A check's name may be too long for the label column.
            check_name = name.removeprefix("check ")
            document.add_field("check", f"{check_name}: {text}", width=_LABEL_WIDTH)
        else:
            document.add_field(name, text, width=_LABEL_WIDTH)


def _format_range(low: float, high: float) -> str:
    if low is high or low == high:  # The first test is for NaN.
        return f"{round(low, 2):,}"
    return f"{round(low, 2):,} to {round(high, 2):,}"
