from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import asdict

from stillframe._core.evidence.base.text import count, one_line
from stillframe.cli.options import AsJson, MapFile, RunName, option
from stillframe.cli.output import show, show_json, show_table
from stillframe.cli.render.json_fields import run_fields
from stillframe.display import format_checks, format_outcome

if TYPE_CHECKING:
    from stillframe._api.diff import Diff
    from stillframe._core.replay.diff import StepDiff


def command(
    first: RunName,
    second: Annotated[
        str, typer.Argument(metavar="RUN", help="The run or series to compare it with.")
    ],
    map: MapFile = None,
    passed: Annotated[
        list[str] | None,
        option(
            "FIELD",
            "The field that says whether a run passed. Give it twice if the two files differ.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare two runs by step, or two series by task. Exits 1 if they differ."""
    from stillframe._api.diff import diff, open_pair, pair_tasks
    from stillframe.cli.render.series_diff import show_series_diff

    with open_pair(first, second, passed=passed or (), map=map) as (left, right):
        if len(left.runs) > 1 and len(right.runs) > 1:
            paired = pair_tasks(left, right)
            if as_json:
                show_json({"ok": paired.ok} | asdict(paired))
            else:
                fields = passed if passed and len(passed) == 2 and first == second else None
                show_series_diff(paired, *(fields or (first, second)))
            raise typer.Exit(0 if paired.ok else 1)
        result = diff(left.one(), right.one())
        if as_json:
            verdict = {"ok": result.ok, "first_difference": result.first_difference}
            by_step = (_step_fields(step) for step in result.by_step)
            runs = (run_fields(run) for run in result.runs)
            show_json(verdict | {"runs": runs, "by_step": by_step})
        else:
            _show_diff(result, (first, second))
    raise typer.Exit(0 if result.ok else 1)


def _show_diff(result: "Diff", names: tuple[str, str]) -> None:
    from stillframe._core.replay.differences import format_differences

    fork = next((step for step in result.by_step if step.decision_differs), None)
    compared = sum(not step.not_compared for step in result.by_step)
    if fork:
        show(f"The first decision that differs is at step {fork.step}.")
        show_table(zip(names, (fork.first, fork.second), strict=True), indent="  ")
    elif compared < len(result.by_step):
        total = count(len(result.by_step), "step")
        show(f"The decisions were compared in {compared:,} of {total}, and none of those differs.")
    else:
        show(f"Both runs made the same decisions, in {count(len(result.by_step), 'step')}.")
    for step in result.by_step:
        if step.not_compared and "decision" not in step.holes:
            show(f"\nStep {step.step}: the decision was not compared ({step.not_compared}).")
        for aspect, holes in step.holes.items():
            listed = one_line(" ".join(holes), 80)
            show(f"\nStep {step.step}: the holes in the {aspect} were not compared: {listed}")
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
