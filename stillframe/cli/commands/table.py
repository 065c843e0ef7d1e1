"""`stillframe table`."""

from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import asdict

from stillframe.cli.options import AsJson
from stillframe.cli.output import show_json


def command(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs, series or bundles.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write it as Markdown, CSV and LaTeX, with a plot."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Put the stored retests of these runs in one table. No model is asked."""
    from stillframe._api.retest import combined_retests
    from stillframe.cli.render.retest import save_table, show_report

    report = combined_retests(*runs)
    if as_json:
        show_json(asdict(report))
    else:
        show_report(report)
    if out:
        save_table(report, out)
