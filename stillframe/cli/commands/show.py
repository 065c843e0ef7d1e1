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
    from stillframe.cli.render import run, series

    store = Store()
    runs = find_runs(store, reference) if not (step or raw) else [find_run(store, reference)]
    if is_series(reference, runs) and not (step or raw):
        (series.as_json if as_json else series.as_text)(reference, runs)
    elif raw:
        run.entries(runs[0], step, as_json=as_json)
    else:
        (run.as_json if as_json else run.as_text)(runs[0], step)
