"""What `diff` prints for two series."""

from stillframe._core.evidence.analysis.paired_series import PairedTask, SeriesDiff, TaskOutcome
from stillframe._core.evidence.base.text import count, one_line
from stillframe.cli.output import show, show_table

_MAX_SHOWN = 10


def show_series_diff(result: SeriesDiff, first: str, second: str) -> None:
    tasks = result.tasks
    show(f"{count(len(tasks), 'task')} in both. Passed by:")
    rows = [
        ("both", result.both),
        (f"only {first}", result.only_first),
        (f"only {second}", result.only_second),
        ("neither", result.neither),
    ]
    show_table(((name, f"{times:,}") for name, times in rows), indent="  ")
    test = f"McNemar's exact test, p = {result.p:.2g}"
    if result.differ:
        show(f"{first if result.only_first > result.only_second else second} passes more ({test}).")
    else:
        show(f"The data cannot tell which passes more ({test}).")
    _show_caveats(result, first, second)
    for name, wanted in (first, (True, False)), (second, (False, True)):
        only = [task for task in tasks if (task.first.passed, task.second.passed) == wanted]
        if only:
            show(f"\nOnly {name} passed:")
            show_table(map(_task_row, only[:_MAX_SHOWN]), indent="  ")
        if len(only) > _MAX_SHOWN:
            show(f"  And {len(only) - _MAX_SHOWN:,} more. --json lists all.")


def _show_caveats(result: SeriesDiff, first: str, second: str) -> None:
    sides: list[tuple[str, list[TaskOutcome], list[str]]] = [
        (first, [task.first for task in result.tasks], result.unpaired_first),
        (second, [task.second for task in result.tasks], result.unpaired_second),
    ]
    for name, outcomes, unpaired in sides:
        if unjudged := sum(outcome.unjudged for outcome in outcomes):
            show(f"{name} has {count(unjudged, 'unjudged run')}, counted as not passed.")
        if unpaired:
            names = ", ".join(unpaired[:3]) + (", …" if unpaired[3:] else ".")
            show(f"{name} has {count(len(unpaired), 'task')} that the other lacks: {names}")
    if any(len(outcome.runs) > 1 for _, outcomes, _ in sides for outcome in outcomes):
        show("A task with several attempts has passed if more than half of them did.")
    if reworded := sum(task.is_reworded for task in result.tasks):
        show(f"The two give other words for {count(reworded, 'task')} of the same id.")
    if by_label := sum(task.by_label for task in result.tasks):
        show(
            f"Not checked: the pairing of {count(by_label, 'task')} rests on the labels of holes, "
            "and one label may hide two different values."
        )


def _task_row(task: PairedTask) -> tuple[str, str]:
    return task.task_id, one_line(task.task or "", 70)
