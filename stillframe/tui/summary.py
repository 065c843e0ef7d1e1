"""A series in a few lines, with a bar for each run."""

from collections.abc import Sequence

from stillframe._core.evidence.analysis.series import SeriesFigures
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.run import Run
from stillframe.cli.render.format import totals_line
from stillframe.cli.render.series import rows
from stillframe.tui import looks
from stillframe.tui.document import Document
from stillframe.tui.sparks import bars, shares

Figures = tuple[SeriesFigures, list[Totals]]

_LABEL = 15


def summary(runs: Sequence[Run], figures: Figures | None, width: int) -> Document:
    """Without `figures`, which take a reading of every run, it has what the heads tell."""
    summaries, room = [run.summary for run in runs], max(10, width - _LABEL - 26)
    document = Document().add(f"{'outcome':{_LABEL}} ", looks.LABEL)
    for part in shares(len(runs), room):
        verdicts = {summaries[index].passed for index in part}
        document.add(*looks.of_outcome(next(v for v in (False, None, True) if v in verdicts)))
    passed = sum(summary.passed is True for summary in summaries)
    document.line(f"  {passed:,} of {count(len(runs), 'run')} passed")
    each = figures[1] if figures else []
    series: dict[str, Sequence[float | None]] = {
        "seconds": [summary.seconds for summary in summaries],
        "steps": [summary.steps for summary in summaries],
        "tokens in": [totals.input_tokens for totals in each],
        "tokens out": [totals.output_tokens for totals in each],
    }
    for name, values in series.items():
        if known := [value for value in values if value is not None]:
            ends = (f"{round(value, 2):,}" for value in dict.fromkeys((min(known), max(known))))
            document.field(name, f"{bars(values, room)}  {' to '.join(ends)}", width=_LABEL)
    if figures:
        for name, words in ("in all", totals_line(figures[0].totals)), *rows(figures[0]):
            is_check = name.startswith("check ")  # Its name can be of any length.
            label, lead = ("check", f"{name[6:]}: ") if is_check else (name, "")
            document.field(label, lead + words, width=_LABEL)
    return document
