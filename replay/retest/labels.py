"""Reads the file of `--labels`, which says what the right answer is at some steps."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.datamodel.events import Response
from stillframe._core.evidence.decisions import (
    Decision,
    DecisionContext,
    ModelAction,
    parse_decision,
)
from stillframe._core.evidence.dialects.payloads import text_or_json
from stillframe._core.evidence.run import Header

_COLUMNS = ("run", "step", "right")
_HINT = "Write it like this:\n  run,step,right\n  books/1,2,The Slow Ferry North"
_STEP_NUMBER = re.compile(r"0*([1-9]\d{0,8})(?:[.,]0+)?")  # A spreadsheet may save 2 as 2.0.


class AnswerLabel(NamedTuple):
    """One right answer at one step."""

    text: str
    """An element's name or id, a value, or a whole answer."""
    location: str
    """Its file and line, for messages."""

    def to_decision(self, decision_context: DecisionContext, recorded: Decision) -> Decision:
        """A label is written for no agent, so its decision asks for no form of answer."""
        decision = parse_decision(Response(text=self.text), decision_context)
        is_plain_text = decision.form in ("bare", "prose")
        if is_plain_text and _names_element(recorded) and not _names_element(decision):
            raise BadInput(
                f"{self.location}: {self.text!r} is not an element of that step's page. Give its "
                "name or id as the prompt has it, or a whole answer in JSON."
            )
        if decision.is_free_text:
            return Decision("bare", (ModelAction(values={"value": self.text}),))
        return replace(decision, form="bare")


LabelsByRun = dict[int, dict[int, list[AnswerLabel]]]
"""By the run's index among those retested, and then by step."""


def read_labels(path: Path, headers: Iterable[Header]) -> LabelsByRun:
    """Rows about other runs are skipped, so that one file can serve a whole store."""
    index_by_name: dict[str, int] = {}
    for index, header in enumerate(headers):
        name_in_series = header.series and f"{header.series}/{header.position}"
        index_by_name |= {name: index for name in (header.id, header.name, name_in_series) if name}
    # Names match in any case, but an exact match comes first.
    index_by_name = {name.casefold(): i for name, i in index_by_name.items()} | index_by_name
    labels: LabelsByRun = defaultdict(lambda: defaultdict(list))
    for run, step, label in _read_rows(path):
        run_index = index_by_name.get(run, index_by_name.get(run.casefold()))
        if run_index is not None:
            labels[run_index][step].append(label)
    if not labels:
        raise BadInput(
            f"No row of {path} names one of these runs. Name them as `{suggest('ls')}` does."
        )
    return labels


def _names_element(decision: Decision) -> bool:
    return any(action.candidate for action in decision.actions)


def _read_rows(path: Path) -> Iterator[tuple[str, int, AnswerLabel]]:
    # The importers are slow to import, and most retests read no file.
    from stillframe._core.evidence.importers.input_file import InputFile
    from stillframe._core.evidence.importers.mapped.csv_table import CsvTable

    if not path.is_file():
        raise BadInput(f"There is no file of labels at {path}. {_HINT}")
    with ExitStack() as stack:
        file = InputFile(path, stack)
        records = file.json_records() if file.is_json else CsvTable(file, _COLUMNS, ".").records()
        for record in records:
            row = record.fields if isinstance(record.fields, dict) else {}
            fields = {key.strip().lower(): value for key, value in row.items() if value is not None}
            for column in _COLUMNS:
                if fields.get(column, "") == "":
                    raise file.error(record.place, f"there is no `{column}`. {_HINT}")
            run, step, right = (text_or_json(fields[column]).strip() for column in _COLUMNS)
            number = _STEP_NUMBER.fullmatch(step)
            if not number:
                raise file.error(record.place, f"{step!r} is not a step. Steps count from 1.")
            yield run, int(number[1]), AnswerLabel(right, f"{path}, {record.place}")
        for warning in file.warnings:
            if "torn" in warning:
                raise file.error("", f"{warning} Mend it, or remove it.")
