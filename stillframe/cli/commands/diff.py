from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import asdict

from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.lookup import find_run
from stillframe._core.evidence.store import Store
from stillframe.cli.options import AsJson, RunName
from stillframe.cli.output import show, show_json, show_table
from stillframe.cli.render.format import format_checks, format_outcome, run_fields

if TYPE_CHECKING:
    from stillframe._core.replay.diff import StepDiff


def command(
    first: RunName,
    second: Annotated[str, typer.Argument(metavar="RUN", help="The run to compare it with.")],
    as_json: AsJson = False,
) -> None:
    """Compare two runs by step, leading with where they part. Exits 1 if they differ."""
    from stillframe._core.replay.diff import diff, is_retest
    from stillframe._core.replay.differences import format_differences

    store = Store()
    runs, names = (find_run(store, first), find_run(store, second)), (first, second)
    steps = list(diff(*runs))
    parted = next((step for step in steps if "decision" in step.differences), None)
    differing = [step for step in steps if step.differences]
    outcomes = [(format_outcome(run.summary), format_checks(run.summary)) for run in runs]
    ended_alike = outcomes[0] == outcomes[1] or any(map(is_retest, runs))
    same = not differing and ended_alike
    if as_json:
        lead = {"ok": same, "first_difference": parted and parted.step}
        show_json(lead | {"runs": map(run_fields, runs), "by_step": map(_fields, steps)})
        raise typer.Exit(not same)
    if parted:
        show(f"The first decision that differs is at step {parted.step}.")
        show_table(zip(names, parted.decisions, strict=True), indent="  ")
    else:
        show(f"Both runs made the same decisions, in {count(len(steps), 'step')}.")
    for step in differing:
        for aspect, found in step.differences.items():
            show(f"\nStep {step.step}: the {aspect} differs.")
            show("\n".join(format_differences(found, names)))
    if not ended_alike:
        show("\nThe outcome differs.")
        show_table(((name, *o) for name, o in zip(names, outcomes, strict=True)), indent="  ")
    raise typer.Exit(not same)


def _fields(step: "StepDiff") -> dict[str, Any]:
    first, second = step.decisions
    found = [{"about": about} | asdict(it) for about, its in step.differences.items() for it in its]
    return {"step": step.step, "first": first, "second": second, "differences": found}
