from typing import Annotated

import typer

from evidence.store import Store
from stillframe.cli.options import AsJson
from stillframe.cli.output import say, show, show_json


def command(
    references: Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs or series.")],
    as_json: AsJson = False,
) -> None:
    """Remove runs, and the bodies that no other run uses."""
    store = Store()
    runs = {run.header.id: run for reference in references for run in store.find(reference)}
    if not store.remove(*runs.values()):
        say("A run is being recorded, so large bodies stay on disk until the next `rm`.")
    if as_json:
        show_json({"removed": list(runs)})
    else:
        show(f"Removed {', '.join(run.header.label for run in runs.values())}.")
