"""Writes the report of a retest for a paper: a table in three formats, and a plot."""

from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.replay.retest.report import Retest
from stillframe._core.replay.retest.table.plot import to_svg
from stillframe._core.replay.retest.table.spreadsheet import to_csv
from stillframe._core.replay.retest.table.typeset import to_latex, to_markdown

_FILES = {"table.md": to_markdown, "table.csv": to_csv, "table.tex": to_latex, "plot.svg": to_svg}


def write_files(report: Retest, folder: Path) -> list[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, render in _FILES.items():
            (folder / name).write_text(render(report), "utf-8", newline="")
    except OSError as error:
        raise BadInput(
            f"The table cannot be written to {folder}: {error.strerror}. Give another folder. "
            "The answers are stored, so the `table` command can write it without asking again."
        ) from error
    return [folder / name for name in _FILES]
