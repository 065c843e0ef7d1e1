import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.store import Store
from stillframe.cli.options import MapFile, PassedField, option
from stillframe.cli.output import say


def command(
    reference: Annotated[
        str | None,
        typer.Argument(
            metavar="[RUN | FILE]",
            help="A run, a series, a bundle or a file. Default: the whole store.",
        ),
    ] = None,
    step: Annotated[int | None, option("STEP", "Open at this step.", "--step", min=1)] = None,
    against: Annotated[str | None, option("RUN", "Compare with this run.")] = None,
    policy_file: Annotated[
        Path | None, option("FILE", "Choices to go on from.", "--policy")
    ] = None,
    map: MapFile = None,
    passed: PassedField = None,
) -> None:
    """Read, compare, redact and publish runs in the terminal. ? lists the keys."""
    from stillframe._core.redact.policy import Policy
    from stillframe.tui.opening import opened

    store, policy = Store(), Policy.load(policy_file) if policy_file else None
    with ExitStack() as held:
        first = held.enter_context(opened(store, reference, map=map, passed=passed))
        other = held.enter_context(opened(store, against)) if against else None
        for each in filter(None, [first, other] if step or other else []):
            if not each.runs or each.is_series:
                raise BadInput("--step and --against need single runs. Name one, as in SERIES/1.")
        if step and first.runs and step > (last := first.runs[0].summary.steps or step):
            raise BadInput(f"{first.name} has no step {step}. Its last is step {last}.")
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise BadInput("view needs a terminal. In a pipe or a script, use `stillframe show`.")
        from stillframe.tui.app import Viewer

        others = other.runs if other and other.runs else ()
        viewer = Viewer(store, first, step=step, against=others, policy=policy)
        viewer.run()
    for line in viewer.last_words():
        say(line)
    raise typer.Exit(viewer.return_code or 0)
