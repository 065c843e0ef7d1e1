"""The table of a retest for people to read, in Markdown and in LaTeX."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from stillframe._core.evidence.base.text import printable_line
from stillframe._core.replay.retest.report import FinalAnswers, Retest, Score
from stillframe._core.replay.retest.table.notes import comparison_lines, legend_lines, scoring_lines

_COLUMNS: dict[str, Callable[[Score], object]] = {
    "Model": lambda row: row.model,
    "Device": lambda row: row.device,
    "Agreed": lambda row: row.agreement,
    "Right": lambda row: row.right,
    "Final answers agreed": lambda row: _describe_final_answers(row.final_answers),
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
    """The headings, and a row for each model.

    A page is narrow, so a column that is empty or all zero is dropped, and so is a shared device.
    """
    columns = []
    for heading, read in _COLUMNS.items():
        values = [read(row) for row in report.models]
        if any(values) and not (heading == "Device" and _shared_device(report)):
            columns.append([heading, *("-" if value is None else str(value) for value in values)])
    return list(zip(*columns, strict=True))


def _shared_device(report: Retest) -> str | None:
    devices = {row.device for row in report.models}
    return devices.pop() if len(devices) == 1 else None


def _describe_final_answers(final: FinalAnswers) -> str | None:
    compared = final.agreed + final.differed
    if final.not_compared:
        return f"{final.agreed}/{compared}, {final.not_compared} not compared"
    return f"{final.agreed}/{compared}" if compared else None


def _notes(report: Retest) -> Iterator[str]:
    yield from legend_lines(report)
    if device := _shared_device(report):
        yield f"Device: {device}."
    yield "Tokens (in and out) and seconds are the mean of an answer. Steps are the mean of a run."
    yield from comparison_lines(report)
    models_by_line = defaultdict(list)
    for row in report.models:
        for line in scoring_lines(row):
            models_by_line[line].append(row.model)
    for line, models in models_by_line.items():
        is_for_all = len(models) == len(report.models) > 1
        yield f"{'Each model' if is_for_all else ', '.join(models)}: {line}"


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable_line(text))


def _escape_latex(text: str) -> str:
    # Two hyphens would be set as a dash.
    return re.sub("-(?=-)", "-{}", printable_line(text).translate(_LATEX_ESCAPES))
