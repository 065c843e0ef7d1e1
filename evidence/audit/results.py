"""The questions that an audit answers, and the verdicts and findings that it collects."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from stillframe._core.evidence.base.text import one_line

Verdict = Literal["holds", "fails", "cannot be checked"]

QUESTIONS = {
    "files": "Are the files the ones that the checksums name?",
    "whole": "Is the record whole?",
    "story": "Does the story hang together?",
    "numbers": "Do the published numbers follow from the records?",
}

UNREAD_VERDICTS = "unread_verdicts"
"""The kind of a remark that bears on the pass rate, and so is shown beside it."""

_MAX_FINDINGS_PER_TOPIC = 100


def question_of(about: str) -> str:
    """The question that a check answers. One that is not named after a question is the story's."""
    return about if about in QUESTIONS else "story"


class Finding(Struct, frozen=True, kw_only=True):
    """Something that the record does not support, or a remark on it."""

    run: str | None = None
    """The run, as the command line names it."""
    task_id: str | None = None
    step: int | None = None
    message: str
    about: str
    """A key of QUESTIONS, or the name of a check."""
    kind: str = ""
    """What it is counted with in the summary. By default it is `about`."""
    place: str | None = None
    """The location in the file that the run was imported from."""

    def __post_init__(self) -> None:
        if not self.kind:
            force_setattr(self, "kind", self.about)

    @property
    def question(self) -> str:
        return question_of(self.about)

    @property
    def where(self) -> str:
        step = f"step {self.step}" if self.step else None
        is_named = not self.task_id or self.task_id in (self.run or "")
        task = None if is_named else f"task {one_line(self.task_id or '', 40)}"
        return ", ".join(filter(None, (self.run, task, step, self.place)))


class VerdictCounts(Struct):
    """How often a check held, failed, or could not be made."""

    held: int = 0
    failed: int = 0
    unchecked: int = 0

    def add(self, other: "VerdictCounts") -> None:
        self.held += other.held
        self.failed += other.failed
        self.unchecked += other.unchecked

    @property
    def verdict(self) -> Verdict:
        if self.failed:
            return "fails"
        return "holds" if self.held else "cannot be checked"


class Coverage(Struct):
    """For how many runs, files or claims a question holds, fails, or could not be answered."""

    unit: str
    held: int = 0
    failed: int = 0
    unchecked: dict[str, int] = {}
    """By the reason, which completes a sentence such as "288 have no pages"."""

    @property
    def verdict(self) -> Verdict:
        return VerdictCounts(self.held, self.failed).verdict

    def count(self, outcome: bool | str, times: int = 1) -> None:
        """`outcome` is whether the question holds, or else why that is not known."""
        if isinstance(outcome, str):
            self.unchecked[outcome] = self.unchecked.get(outcome, 0) + times
        elif outcome:
            self.held += times
        else:
            self.failed += times


class Results:
    """Counts every verdict, but keeps only the first findings of each kind, to bound memory.

    A topic (`about`) is a question or a check. A remark is worth knowing, and is not a failure.
    """

    def __init__(self) -> None:
        self.tallies = defaultdict[str, VerdictCounts](VerdictCounts)
        self.findings: list[Finding] = []
        self.remarks: list[Finding] = []
        self.kinds = Counter[tuple[str, str]]()
        """How many findings there are of each topic and kind."""
        self.hidden = Counter[str]()
        """For each check, how many of its cases holes kept from being checked."""
        self._finding_counts = Counter[str]()
        self._remark_counts = Counter[str]()

    def holds(self, about: str) -> None:
        self.tallies[about].held += 1

    def not_checked(self, about: str) -> None:
        self.tallies[about].unchecked += 1

    def fails(self, about: str, message: str) -> None:
        self.add_finding(Finding(message=message, about=about))

    def remark(self, about: str, message: str) -> None:
        self.add_remark(Finding(message=message, about=about))

    def add_finding(self, finding: Finding) -> None:
        self.tallies[finding.about].failed += 1
        self.kinds[finding.about, finding.kind] += 1
        self._keep_finding(finding)

    def add_remark(self, remark: Finding) -> None:
        self._remark_counts[remark.about] += 1
        if self._remark_counts[remark.about] <= _MAX_FINDINGS_PER_TOPIC:
            self.remarks.append(remark)

    def merge(
        self,
        tallies: Mapping[str, VerdictCounts],
        findings: Iterable[Finding] = (),
        remarks: Iterable[Finding] = (),
        kinds: Mapping[tuple[str, str], int] = {},
    ) -> None:
        """Add the results of one run. Its tallies already count its findings."""
        for about, counts in tallies.items():
            self.tallies[about].add(counts)
        if kinds:
            self.kinds.update(kinds)
        for finding in findings:
            self._keep_finding(finding)
        for remark in remarks:
            self.add_remark(remark)

    def summarize(self, check_names: Iterable[str]) -> dict[str, VerdictCounts]:
        """The counts of each question, then of each check. The story's are its checks' sum."""
        tallies = {about: self.tallies[about] for about in (*QUESTIONS, *check_names)}
        story = VerdictCounts()
        for about, counts in tallies.items():
            if about not in QUESTIONS:
                story.add(counts)
        return tallies | {"story": story}

    def _keep_finding(self, finding: Finding) -> None:
        self._finding_counts[finding.kind] += 1
        if self._finding_counts[finding.kind] <= _MAX_FINDINGS_PER_TOPIC:
            self.findings.append(finding)


def quote(text: str, width: int = 120) -> str:
    """Recorded text as a finding's message shows it: short, on one line, in quotes."""
    return f'"{one_line(text, width)}"'
