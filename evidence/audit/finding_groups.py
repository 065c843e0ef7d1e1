"""Counts like findings together, and puts first those that bear most on a published rate."""

from collections.abc import Sequence

from msgspec import Struct

from stillframe._core.evidence.audit.auditor import AuditCheck
from stillframe._core.evidence.audit.results import Results

# What the findings of each kind are, the weightiest first. Other checks come after these.
_KINDS = {
    "files": "a file that is not the one that its checksum names",
    "numbers": "a published figure that does not follow from the log",
    "missing_task": "a listed task with no run",
    "best_of": "a task with tries that the log does not hold",
    "copy": "a run that copies another (a whole copy counts once)",
    "answer_key": "a visit to where a benchmark's answers may be",
    "whole": "a gap, a duplicate or damage in the record",
    "added_task": "a run whose task is not in the list",
    "repeated_task": "a listed task with several attempts",
    "reworded_task": "a task in other words than the list's",
    "gave_up": "a pass whose answer gives up",
    "no_answer": "a pass whose answer is empty",
    "no_action": "a pass with no action",
    "reported": "a reported fact that is on no page seen",
    "time": "an impossible time",
    "denied": "a success that the agent claims and the verdict denies",
    "reply": "a reply that is the agent's own text",
    "done": "an effect other than the one that the model chose",
    "chosen": "a choice that the prompt did not offer",
    "offered": "an offered element that was not on the page",
    "visible": "hidden text in a prompt",
    "sent": "a message sent twice",
    "loop": "a run with a loop",
    "no_change": "a run in which several actions change nothing",
}


class FindingGroup(Struct, frozen=True, kw_only=True):
    """All the findings of one kind."""

    kind: str
    about: str
    description: str
    count: int


def group_findings(results: Results, checks: Sequence[AuditCheck]) -> list[FindingGroup]:
    of_plugins = {check.name: f"a failure of the check {check.name}" for check in checks}
    ranks = {kind: rank for rank, kind in enumerate(_KINDS)}
    groups = [
        FindingGroup(
            kind=kind, about=about, description=_KINDS.get(kind) or of_plugins[about], count=times
        )
        for (about, kind), times in results.kinds.items()
    ]
    return sorted(groups, key=lambda group: ranks.get(group.kind, len(ranks)))
