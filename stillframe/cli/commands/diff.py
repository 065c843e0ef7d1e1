from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import asdict

from stillframe._core.evidence.base.text import count
from stillframe.cli.options import AsJson, RunName
from stillframe.cli.output import show, show_json, show_table
from stillframe.cli.render.json_fields import run_fields
from stillframe.display import format_checks, format_outcome

if TYPE_CHECKING:
    from stillframe._api.diff import Diff
    from stillframe._core.replay.diff import StepDiff


def command(
    first: RunName,
    second: Annotated[str, typer.Argument(metavar="RUN", help="The run to compare it with.")],
    as_json: AsJson = False,
) -> None:
    """Compare two runs by step, leading with where they part. Exits 1 if they differ."""
    from stillframe._api.diff import diff

    result = diff(first, second)
    if as_json:
        verdict = {"ok": result.ok, "first_difference": result.first_difference}
        by_step = map(_step_fields, result.by_step)
        show_json(verdict | {"runs": map(run_fields, result.runs), "by_step": by_step})
    else:
        _show_diff(result, (first, second))
    raise typer.Exit(0 if result.ok else 1)


def _show_diff(result: "Diff", names: tuple[str, str]) -> None:
    from stillframe._core.replay.differences import format_differences

    fork = next((step for step in result.by_step if step.decision_differs), None)
    if fork:
        show(f"The first decision that differs is at step {fork.step}.")
        show_table(zip(names, (fork.first, fork.second), strict=True), indent="  ")
    else:
        show(f"Both runs made the same decisions, in {count(len(result.by_step), 'step')}.")
    for step in result.by_step:
        for aspect, differences in step.differences.items():
            show(f"\nStep {step.step}: the {aspect} differs.")
            show("\n".join(format_differences(differences, names)))
    if not result.same_outcome:
        show("\nThe outcome differs.")
        rows = [
            (name, format_outcome(run.summary), format_checks(run.summary))
            for name, run in zip(names, result.runs, strict=True)
        ]
        show_table(rows, indent="  ")


def _step_fields(step: "StepDiff") -> dict[str, Any]:
    differences = [
        {"about": aspect} | asdict(difference)
        for aspect, found in step.differences.items()
        for difference in found
    ]
    return asdict(step) | {"differences": differences}
