from collections.abc import Sequence
from itertools import islice
from typing import Annotated

import typer

from stillframe._core.evidence.base.suggest import suggest, suggest_help
from stillframe._core.evidence.lookup import find_runs
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store
from stillframe.cli.options import AsJson
from stillframe.cli.output import say, show_json
from stillframe.cli.render.json_fields import run_fields
from stillframe.cli.render.run_list import find_briefs, show_runs

_RECENT = 50


def command(
    reference: Annotated[
        str | None, typer.Argument(metavar="[SERIES]", help="List only this series.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", "-a", help=f"List all runs, and not the last {_RECENT}.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the runs in the store, oldest first."""
    store = Store()
    runs: Sequence[Run]
    if reference is None:
        newest = islice(store.runs(newest_first=True), None if everything else _RECENT)
        runs, total = list(newest)[::-1], len(store)
    else:
        runs = find_runs(store, reference)
        total = len(runs)
    if as_json:
        show_json({"total": total, "runs": map(run_fields, runs)})
    elif runs:
        briefs = find_briefs(runs)
        show_runs(runs, briefs)
        if None in briefs:
            view = suggest("view", reference) if reference else suggest("view")
            say(f"A run with … has not been read yet. `{view}` reads them all.")
    else:
        say(
            f"There are no runs in {store.path}. `{suggest('demo')}` adds an example, and "
            f"`{suggest_help('record')}` says how to record your own agent."
        )
    if total > len(runs):
        say(f"These are the last {len(runs)} of {total:,} runs. --all lists them all.")
