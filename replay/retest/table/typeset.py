"""The table of a retest for people to read, in Markdown and in LaTeX."""

import re
from collections.abc import Callable, Iterator

from stillframe._core.evidence.base.text import count, printable_line
from stillframe._core.replay.retest.report import Retest, Score
from stillframe._core.replay.retest.table.notes import comparison_lines, legend_lines

_COLUMNS: dict[str, Callable[[Score], object]] = {
    "Model": lambda row: row.model,
    "Device": lambda row: row.device,
    "Agreed": lambda row: row.agreement,
    "Right": lambda row: row.right,
    "Runs with no wrong step": lambda row: row.progress and row.progress.describe_clean(),
    "Steps before a wrong one": lambda row: row.progress and row.progress.describe_reach(),
    "Errors": lambda row: row.errors,
    "Not scored": lambda row: row.unscored,
    "Not askable": lambda row: sum(row.not_askable.values()),
    "Tokens": lambda row: None if row.tokens is None else f"{row.tokens:,.0f}",
    "Seconds": lambda row: None if row.seconds is None else f"{row.seconds:,.2f}",
}
_TEXT_COLUMNS = "Model", "Device"
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#]")
_LATEX_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    # At the start of a row, the line break before it would take these for its arguments.
    | {char: f"{{{char}}}" for char in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def to_markdown(report: Retest) -> str:
    headings, *rows = _cells(report)
    rule = ["---" if heading in _TEXT_COLUMNS else "---:" for heading in headings]
    lines = [f"| {' | '.join(map(_escape_markdown, row))} |" for row in (headings, rule, *rows)]
    notes = [f"- {_escape_markdown(note)}" for note in _notes(report)]
    return "\n".join([*lines, "", *notes, ""])


def to_latex(report: Retest) -> str:
    cells = _cells(report)
    alignment = "".join("l" if heading in _TEXT_COLUMNS else "r" for heading in cells[0])
    headings, *rows = (" & ".join(map(_escape_latex, row)) + r" \\" for row in cells)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table*}",
        r"\caption{How often each model decides as the recording did.}",
        r"\resizebox{\textwidth}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        headings,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\par\smallskip\footnotesize",
        *map(_escape_latex, _notes(report)),
        r"\end{table*}",
    ]
    return "\n".join([*lines, ""])


def _cells(report: Retest) -> list[tuple[str, ...]]:
    """The headings, and a row for each model. A column that no model has a value for is dropped."""
    columns = []
    for heading, read in _COLUMNS.items():
        values = [read(row) for row in report.models]
        if any(value is not None for value in values):
            columns.append([heading, *("-" if value is None else str(value) for value in values)])
    return list(zip(*columns, strict=True))


def _notes(report: Retest) -> Iterator[str]:
    yield from legend_lines(report)
    yield "Tokens (in and out) and seconds are the mean of an answer. Steps are the mean of a run."
    yield from comparison_lines(report)
    for row in report.models:
        for what, times in row.lost.items():
            yield f"Not carried over to {row.model}, in {count(times, 'prompt')}: {what}."


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable_line(text))


def _escape_latex(text: str) -> str:
    # Two hyphens would be set as a dash.
    return re.sub("-(?=-)", "-{}", printable_line(text).translate(_LATEX_ESCAPES))
