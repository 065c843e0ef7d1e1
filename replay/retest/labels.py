"""Which answers are right: by a file of labels, or else by the checks that the run passed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import Response
from stillframe._core.evidence.decisions import Action, Decision, Scene, decide
from stillframe._core.evidence.dialects.payloads import as_written
from stillframe._core.evidence.run import Header, Summary

_COLUMNS = ("run", "step", "right")
_EXAMPLE = "Write it like this:\n  run,step,right\n  books/1,2,The Slow Ferry North"


class Label(NamedTuple):
    right: str
    """An element's name or id, a value, or a whole answer."""
    place: str

    def decision(self, scene: Scene, recorded: Decision) -> Decision:
        """A label is written for no agent, so it asks for no form of answer."""
        right = decide(Response(text=self.right), scene)
        is_choice = any(action.found for action in recorded.actions)
        if (
            is_choice
            and right.form in ("bare", "prose")
            and not any(a.found for a in right.actions)
        ):
            raise BadInput(
                f"{self.place}: {self.right!r} is not an element of that step's page. Give its "
                "name or id as the prompt has it, or a whole answer in JSON."
            )
        if right.is_free_text:
            return Decision("bare", (Action(values={"value": self.right}),))
        return replace(right, form="bare")


Labels = dict[int, dict[int, list[Label]]]
"""By the run's place among those retested, and then by step."""


def vouched_by(summary: Summary) -> str | None:
    """What says that a run's decisions were right. A failed run does not say which was wrong."""
    if not (summary.passed and summary.checks):
        return None
    return "checks" if any(c.by != "agent" for c in summary.checks) else "the agent's own word"


def read_labels(path: Path, headers: Iterable[Header]) -> Labels:
    """Rows about other runs are passed over, so that one file can serve a whole store."""
    places: dict[str, int] = {}
    for place, header in enumerate(headers):
        in_series = header.series and f"{header.series}/{header.position}"
        places |= {name: place for name in (header.id, header.name, in_series) if name}
    places = {name.casefold(): place for name, place in places.items()} | places
    labels: Labels = defaultdict(lambda: defaultdict(list))
    for run, step, label in _rows(path):
        if (found := places.get(run, places.get(run.casefold()))) is not None:
            labels[found][step].append(label)
    if not labels:
        raise BadInput(
            f"No row of {path} names one of these runs. Name them as `stillframe ls` does."
        )
    return labels


def _rows(path: Path) -> Iterator[tuple[str, int, Label]]:
    from stillframe._core.evidence.importers.mapped.tables import Table
    from stillframe._core.evidence.importers.records import Input

    if not path.is_file():
        raise BadInput(f"There is no file of labels at {path}. {_EXAMPLE}")
    with ExitStack() as held:
        file = Input(path, held)
        for record in file.json_records() if file.is_json else Table(file, _COLUMNS, ".").records():
            given = record.fields if isinstance(record.fields, dict) else {}
            fields = {key.strip().lower(): it for key, it in given.items() if it is not None}
            run, step, right = (as_written(fields.get(key, "")).strip() for key in _COLUMNS)
            if missing := next((key for key in _COLUMNS if fields.get(key, "") == ""), None):
                raise file.refusal(record.place, f"there is no `{missing}`. {_EXAMPLE}")
            if not (number := re.fullmatch(r"0*([1-9]\d{0,8})(?:[.,]0+)?", step)):
                raise file.refusal(record.place, f"{step!r} is not a step. Steps count from 1.")
            yield run, int(number[1]), Label(right, f"{path}, {record.place}")
        if torn := [warning for warning in file.warnings if "torn" in warning]:
            raise file.refusal("", f"{torn[0]} Mend it, or remove it.")
