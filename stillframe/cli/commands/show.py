from typing import Annotated

import typer

from stillframe._api.open_runs import open_runs
from stillframe._core.evidence.store import Store
from stillframe.cli.options import AsJson, MapFile, PassedField


def command(
    reference: Annotated[
        str,
        typer.Argument(
            metavar="RUN",
            help="A run's name or the start of its id, `last`, a series, a bundle's folder, or "
            "another tool's logs.",
        ),
    ],
    step: Annotated[
        int | None,
        typer.Option("--step", metavar="STEP", min=1, help="Show this step alone, in full."),
    ] = None,
    raw: Annotated[
        bool,
        typer.Option(
            "--raw", help="Show the recorded requests, replies and output, instead of the steps."
        ),
    ] = False,
    map: MapFile = None,
    passed: PassedField = None,
    as_json: AsJson = False,
) -> None:
    """Show a run step by step, or the statistics of a series."""
    from stillframe.cli.render.run import show_entries, show_run, show_run_json
    from stillframe.cli.render.series import show_series, show_series_json

    with open_runs(Store(), reference, map=map, passed=passed) as found:
        if raw:
            show_entries(found.one().as_published(), step, as_json=as_json)
        elif found.is_series and not step:
            (show_series_json if as_json else show_series)(reference, found.runs)
        else:
            (show_run_json if as_json else show_run)(found.one().as_published(), step)
