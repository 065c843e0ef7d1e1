"""Finds runs that are copies of each other, wholly or in a part that two tasks cannot share."""

from hashlib import sha256

from stillframe._core.evidence.audit.context.run_context import RunContext
from stillframe._core.evidence.audit.results import Finding, Results
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.importers.origin import Origin

_MIN_ACTIONS = 3
_MIN_SCREENSHOTS = 3
_MIN_ANSWER_LENGTH = 200

Likeness = dict[str, bytes]
"""A hash of each part of a run, by the words for that part."""


def describe_likeness(context: RunContext) -> Likeness:
    """The parts that are telling enough for an equal one to be a copy."""
    run, answer = context.run, (context.attempt.answer or "").strip()
    if run.header.origin != "import":  # The recorder saw each of its own runs happen.
        return {}
    parts: dict[str, object] = {}
    actions = [action.text for action in context.actions.actions]
    if answer and len(actions) >= _MIN_ACTIONS:
        parts["the same actions and answer"] = actions, answer
    elif len(answer) >= _MIN_ANSWER_LENGTH and run.summary.passed:
        parts["the same answer, word for word,"] = answer
    if len(context.screenshots.signatures) >= _MIN_SCREENSHOTS:
        parts["the same screenshots"] = list(context.screenshots.signatures)
    if run.header.taps:
        requests = [(it.time, it.method, it.target) for it in run.request_heads()]
        if any(time for time, _, _ in requests):
            parts["the same traffic, to the millisecond,"] = requests
    return {name: sha256(ascii(part).encode()).digest() for name, part in parts.items()}


class CopyFinder:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._runs_by_digest: dict[bytes, str] = {}
        self._runs_by_part: dict[bytes, tuple[str, str | None]] = {}

    def is_duplicate(self, run: str, digest: bytes | None) -> bool:
        """Whether a run equals an earlier one in everything, and so must count once."""
        if not digest:
            return False
        if digest not in self._runs_by_digest:
            self._runs_by_digest[digest] = run
            return False
        self._report(run, f"It is a duplicate of {self._runs_by_digest[digest]}.")
        return True

    def check_parts(self, run: str, attempt: Attempt, likeness: Likeness) -> None:
        """Two tries at one task may well go alike, but not at the same instants."""
        task = attempt.task or attempt.task_id
        for name, digest in likeness.items():
            original, its_task = self._runs_by_part.setdefault(digest, (run, task))
            if original != run and (task != its_task or "traffic" in name):
                of_task = ", which is of another task" if task != its_task else ""
                self._report(run, f"It has {name} as {original}{of_task}.", attempt.task_id)
                return

    def check_origin(self, run: str, origin: Origin, task_id: str | None) -> None:
        for path in origin.copies:
            self._report(run, f"{path} is a byte-identical copy of it, and counts once.", task_id)

    def _report(self, run: str, message: str, task_id: str | None = None) -> None:
        finding = Finding(run=run, task_id=task_id, message=message, about="whole", kind="copy")
        self._results.add_finding(finding)
