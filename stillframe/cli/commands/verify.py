from typing import Annotated

import typer

from evidence.errors import BadInput
from evidence.store import Store
from evidence.store.check import check_format, check_run
from evidence.text import count
from stillframe.cli.options import AsJson
from stillframe.cli.output import progress, show, show_json


def command(
    reference: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="Default: the whole store.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check that what is stored is what was written. Exits 1 on damage."""
    store = Store()
    if reference is None and not store.path.is_dir():
        raise BadInput(f"There is no store at {store.path}. Name one with --store.")
    runs = list(store.runs()) if reference is None else store.find(reference)
    problems = check_format(store)
    for run in progress(runs, "Verifying"):
        problems += check_run(run)
    unfinished = [run.header.label for run in runs if run.head.last is None]
    if as_json:
        report = {"runs": len(runs), "unfinished": unfinished, "problems": problems}
        show_json({"ok": not problems, "root": None} | report)
    elif problems:
        for problem in problems:
            step = f", step {problem.step}" if problem.step else ""
            show(f"{problem.run or 'the store'}{step}: {problem.message}")
        show("All else can still be read. `stillframe rm RUN` removes a damaged run.")
    else:
        show(f"{count(len(runs), 'run')} verified: every frame and body is as it was written.")
        for label in unfinished:
            show(f"{label} is unfinished, so it is whole only up to its last frame.")
    raise typer.Exit(bool(problems))
