"""What an audit tests, and how it keeps count."""

from collections import Counter, defaultdict
from typing import Literal

from msgspec import Struct

from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.events import Event

Verdict = Literal["holds", "fails", "cannot be checked"]

QUESTIONS = {
    "files": "Are the files the ones that the checksums name?",
    "whole": "Is the record whole?",
    "story": "Does the story hang together?",
    "numbers": "Do the published numbers follow from the records?",
}
LINKS = {
    "offered": "the prompt's candidates were on the page",
    "chosen": "the model chose one of them",
    "done": "the effect is the one that the model chose",
    "reported": "a reported fact is on a page that was seen",
    "reply": "a reply is not the sent text echoed",
    "sent": "a send was not repeated",
    "visible": "a person could see what the model was shown",
}
"""The parts of the story."""

_MOST_KEPT = 100


class Finding(Struct, frozen=True, kw_only=True):
    run: str | None = None
    """As the command line names it."""
    step: int | None = None
    message: str
    about: str
    """A key of QUESTIONS or of LINKS."""
    place: str | None = None
    """In the file that the run was imported from."""

    @property
    def question(self) -> str:
        return "story" if self.about in LINKS else self.about

    @property
    def where(self) -> str:
        step = f"step {self.step}" if self.step else None
        return ", ".join(filter(None, (self.run, step, self.place)))


class Tally(Struct):
    held: int = 0
    failed: int = 0
    unchecked: int = 0

    def add(self, other: "Tally") -> None:
        self.held += other.held
        self.failed += other.failed
        self.unchecked += other.unchecked

    @property
    def verdict(self) -> Verdict:
        return "fails" if self.failed else "holds" if self.held else "cannot be checked"


class Sheet:
    """Counts every test, and keeps the first findings of each kind, so that memory stays flat.

    A remark is worth knowing, and is no finding.
    """

    def __init__(self, run: str | None = None) -> None:
        self._run = run
        self._kept = Counter[tuple[str, bool]]()
        self.tallies = defaultdict[str, Tally](Tally)
        self.findings: list[Finding] = []
        self.remarks: list[Finding] = []

    def holds(self, about: str) -> None:
        self.tallies[about].held += 1

    def cannot_tell(self, about: str) -> None:
        self.tallies[about].unchecked += 1

    def fails(self, about: str, message: str, at: Event | int | None = None) -> None:
        self.add(self._finding(about, message, at))

    def add(self, finding: Finding) -> None:
        self.tallies[finding.about].failed += 1
        self.keep(finding)

    def merge(self, tallies: dict[str, Tally], found: list[Finding], said: list[Finding]) -> None:
        for about, tally in tallies.items():
            self.tallies[about].add(tally)
        for finding in found:
            self.keep(finding)
        for remark in said:
            self.keep(remark, is_remark=True)

    def remark(self, about: str, message: str, at: Event | int | None = None) -> None:
        self.keep(self._finding(about, message, at), is_remark=True)

    def keep(self, finding: Finding, is_remark: bool = False) -> None:
        self._kept[key := (finding.about, is_remark)] += 1
        if self._kept[key] <= _MOST_KEPT:
            (self.remarks if is_remark else self.findings).append(finding)

    def summed(self) -> dict[str, Tally]:
        """The tally of each question and link. The story's is the sum of its links'."""
        story = Tally()
        for link in LINKS:
            story.add(self.tallies[link])
        return {key: self.tallies[key] for key in (*QUESTIONS, *LINKS)} | {"story": story}

    def _finding(self, about: str, message: str, at: Event | int | None) -> Finding:
        if isinstance(at, int | None):
            return Finding(run=self._run, step=at, message=message, about=about)
        place = at.source.place if at.source else None
        return Finding(run=self._run, step=at.step, message=message, about=about, place=place)


def quoted(text: str) -> str:
    return f'"{one_line(text, 120)}"'
