from typing import Annotated

import typer

from evidence.lookup import find_run
from evidence.store import Store
from evidence.text import count
from stillframe.cli.options import AsJson
from stillframe.cli.output import show, show_json, show_table
from stillframe.cli.words import checks, outcome, run_fields


def command(
    first: Annotated[str, typer.Argument(metavar="RUN")],
    second: Annotated[str, typer.Argument(metavar="RUN")],
    as_json: AsJson = False,
) -> None:
    """Line two runs up by step, the first decision that differs first. Exits 1 if they differ."""
    from replay.diff import diff, is_retest
    from replay.differences import as_lines

    store = Store()
    runs, names = (find_run(store, first), find_run(store, second)), (first, second)
    steps = list(diff(*runs))
    parted = next((step for step in steps if "decision" in step.differences), None)
    differing = [step for step in steps if step.differences]
    outcomes = [(outcome(run.summary), checks(run.summary)) for run in runs]
    ended_alike = outcomes[0] == outcomes[1] or any(map(is_retest, runs))
    same = not differing and ended_alike
    if as_json:
        lead = {"same": same, "first_difference": parted and parted.step}
        show_json(lead | {"runs": map(run_fields, runs), "steps": iter(steps)})
        raise typer.Exit(not same)
    if parted:
        show(f"The first decision that differs is at step {parted.step}.")
        show_table(zip(names, parted.decisions, strict=True), indent="  ")
    else:
        show(f"Both runs made the same decisions, in {count(len(steps), 'step')}.")
    for step in differing:
        for aspect, found in step.differences.items():
            show(f"\nStep {step.step}: the {aspect} differs.")
            show("\n".join(as_lines(found, names)))
    if not ended_alike:
        show("\nThe outcome differs.")
        show_table(((name, *o) for name, o in zip(names, outcomes, strict=True)), indent="  ")
    raise typer.Exit(not same)
