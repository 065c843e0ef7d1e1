from typing import Annotated

import typer

from stillframe._core.evidence.lookup import find_run, find_runs, is_series
from stillframe._core.evidence.store import Store
from stillframe.cli.options import AsJson, RunName


def command(
    reference: RunName,
    step: Annotated[
        int | None,
        typer.Option("--step", metavar="STEP", min=1, help="Show this step alone, in full."),
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Show the entries, and not the steps.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show a run step by step, or the figures of a series."""
    from stillframe.cli.render.run import show_entries, show_run, show_run_json
    from stillframe.cli.render.series import show_series, show_series_json

    needs_one_run = step or raw
    runs = [find_run(Store(), reference)] if needs_one_run else find_runs(Store(), reference)
    if raw:
        show_entries(runs[0], step, as_json=as_json)
    elif not needs_one_run and is_series(reference, runs):
        if as_json:
            show_series_json(reference, runs)
        else:
            show_series(reference, runs)
    elif as_json:
        show_run_json(runs[0], step)
    else:
        show_run(runs[0], step)
