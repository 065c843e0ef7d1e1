"""Compares the tasks of some runs with a benchmark's own list, and finds best-of-n."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from stillframe._core.evidence.analysis.attempts import normalize_task
from stillframe._core.evidence.audit.figures import AuditedFigures
from stillframe._core.evidence.audit.results import Finding, Results, quote
from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.log_reader import open_file
from stillframe._core.evidence.importers.mapped.conventions import conventional_fields
from stillframe._core.evidence.importers.mapped.csv_table import CsvTable
from stillframe._core.evidence.importers.mapped.fields import find_record_groups
from stillframe._core.evidence.importers.mapped.shapes import KEY_FIELD
from stillframe._core.evidence.importers.parsers.chat import to_text

_USUAL_COLUMNS = ("task_id", "id", "task", "confirmed_task", "intent", "question", "goal")


class ListedTask(NamedTuple):
    id: str | None
    text: str | None

    @property
    def name(self) -> str:
        return self.id or quote(self.text or "")


class TaskComparison(Struct, frozen=True, kw_only=True):
    """How the tasks of the runs differ from a list. Each task is given by its id."""

    listed: int
    missing: list[str]
    added: list[str]
    repeated: list[str]
    reworded: list[str]


def read_task_list(path: Path) -> list[ListedTask]:
    """JSON, JSON Lines or CSV with the usual names of fields, or a task or its id on each line."""
    with open_file(path) as file:
        tasks = [task for item in _read_items(file) if any(task := _to_task(item))]
    if not tasks:
        raise BadInput(
            f"{path} lists no task. Each record needs a field such as task_id or id, or one such "
            "as task, question or intent. Or give one task, or its id, on each line."
        )
    return tasks


def _read_items(file: InputFile) -> Iterator[Any]:
    if file.is_one_object:
        yield from _items_of_document(file.first_record)
    elif file.is_json:
        yield from (record.fields for record in file.json_records())
    elif (
        file.head.lstrip().startswith(b"[")
        and type(items := jsontext.try_loads(file.read_text())) is list
    ):
        yield from items
    elif (table := CsvTable(file, _USUAL_COLUMNS)).has_expected_column:
        yield from (record.fields for record in table.records())
    elif file.path.suffix.lower() not in (".csv", ".tsv") or not table.is_regular:
        lines = (line.strip() for _, line in file.lines())
        yield from (line for line in lines if line and not line.startswith("#"))


def _items_of_document(document: dict[str, Any]) -> Iterator[Any]:
    groups = dict(find_record_groups(document))
    if "." in groups:
        yield from ({KEY_FIELD: key} | record for key, record in document.items())
    elif any(_to_task(document)):
        yield document
    elif groups:
        yield from max(groups.values(), key=len)
    else:
        yield from (
            {"id": key, "task": text} for key, text in document.items() if type(text) is str
        )


def _to_task(item: Any) -> ListedTask:
    if not isinstance(item, dict):
        text = to_text(item).strip()
        return ListedTask(None, text) if " " in text else ListedTask(text or None, None)
    names = conventional_fields(tuple(item))
    values = {key: to_text(item[name]).strip() or None for key, name in names.items()}
    return ListedTask(values.get("task_id"), values.get("task"))


def compare_tasks(
    listed: Sequence[ListedTask], runs: Sequence[AuditedFigures], results: Results
) -> TaskComparison:
    runs_by_task, added = _match_runs(listed, runs)
    missing = [task for task in dict.fromkeys(listed) if task not in runs_by_task]
    if not runs_by_task:
        example = next((run.task_id for run in runs if run.task_id), None)
        raise BadInput(
            f"No run is of a task in the list. The list begins with {listed[0].name}, and the runs "
            f"with {example or 'no task id'}. Give this benchmark's list, or name the runs' "
            "task_id in a map."
        )

    def report(kind: str, message: str, run: AuditedFigures | None = None) -> None:
        reference, task_id = (run.run, run.task_id) if run else (None, None)
        results.add_finding(
            Finding(run=reference, task_id=task_id, message=message, about="numbers", kind=kind)
        )

    for task in missing:
        report("missing_task", f"The listed task {task.name} has no run.")
    for run in added:
        report("added_task", "Its task is not in the list.", run)
    repeated, reworded = [], []
    # The same number of tries at every task is a design, and favours no task.
    sizes = {len(tries) for tries in runs_by_task.values()}
    is_even = len(sizes) == 1 and len(runs_by_task) > 1
    if is_even and min(sizes) > 1:
        results.remark("numbers", f"Every task that was run has {min(sizes)} attempts.")
    for task, tries in runs_by_task.items():
        if len(tries) > 1:
            repeated.append(task.id or task.name)
        if len(tries) > 1 and not is_even:
            passes = sum(run.passed is True for run in tries)
            message = f"Its task has {len(tries)} attempts, of which {passes} passed."
            report("repeated_task", message, tries[0])
        if changed := next((run for run in tries if _is_reworded(task, run)), None):
            reworded.append(task.id or task.name)
            report(
                "reworded_task", _describe_rewording(task.text or "", changed.task or ""), changed
            )
    return TaskComparison(
        listed=len(set(listed)),
        missing=[task.id or task.name for task in missing],
        added=list(dict.fromkeys(run.task_id or run.run for run in added)),
        repeated=repeated,
        reworded=reworded,
    )


def _match_runs(
    listed: Sequence[ListedTask], runs: Sequence[AuditedFigures]
) -> tuple[dict[ListedTask, list[AuditedFigures]], list[AuditedFigures]]:
    """The runs of each listed task, found by its id or else by its text, and the other runs."""
    by_id = {task.id: task for task in listed if task.id}
    by_text = {normalize_task(task.text): task for task in listed if task.text}
    runs_by_task = defaultdict[ListedTask, list[AuditedFigures]](list)
    unmatched: list[AuditedFigures] = []
    for run in runs:
        id = run.task_id or ""
        # A harness may put the benchmark's name before the id, as in webarena.12.
        task = by_id.get(id) or by_text.get(normalize_task(run.task or ""))
        task = task or by_id.get(re.sub(r"(?i)^(?:task[-_]?|[a-z_-]+\.)", "", id))
        (runs_by_task[task] if task else unmatched).append(run)
    return runs_by_task, unmatched


def _is_reworded(task: ListedTask, run: AuditedFigures) -> bool:
    if not (task.text and run.task):
        return False
    listed, given = normalize_task(task.text), normalize_task(run.task)
    # A prompt has the harness's own words around the task, and may have been cut here.
    return listed != given and (run.is_task_stated or (listed not in given and given not in listed))


def _describe_rewording(listed: str, given: str) -> str:
    """Both texts, from a little before the first word in which they differ."""
    ours, theirs = given.split(), listed.split()
    pairs = enumerate(zip(ours, theirs, strict=False))
    same = next((index for index, (a, b) in pairs if a != b), min(len(ours), len(theirs)))
    start = max(same - 3, 0)
    cut = "… " if start else ""
    given, listed = (quote(cut + " ".join(words[start:])) for words in (ours, theirs))
    return f"Its task reads {given}, and the list has {listed}."


def check_try_numbers(runs: Sequence[AuditedFigures], results: Results) -> None:
    """A result that calls itself a later try, with no earlier one beside it, is a best-of-n."""
    by_task = defaultdict[str | None, list[AuditedFigures]](list)
    for run in runs:
        by_task[run.task_id].append(run)
    for task_id, tries in by_task.items():
        numbered = [(run.tries, run) for run in tries if run.tries]
        if not (task_id and numbered):
            continue
        (made, field), run = max(numbered, key=lambda pair: pair[0])
        if made > len(tries):
            message = (
                f"By its field {field}, its task was tried {made} times, and the log holds "
                f"{count(len(tries), 'attempt')}."
            )
            finding = Finding(
                run=run.run, task_id=task_id, message=message, about="numbers", kind="best_of"
            )
            results.add_finding(finding)
