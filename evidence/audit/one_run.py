"""The audit of one run, in one pass over its steps."""

from collections.abc import Iterator

from msgspec import Struct

from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.audit.choices import Attributed, By, Choices, check_offer
from stillframe._core.evidence.audit.pages import Pages, words
from stillframe._core.evidence.audit.reports import Reports
from stillframe._core.evidence.audit.results import Finding, Sheet, Tally
from stillframe._core.evidence.audit.sends import Sends
from stillframe._core.evidence.audit.unseen import Unseen
from stillframe._core.evidence.audit.wholeness import Wholeness
from stillframe._core.evidence.bundle.manifest import Slice
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.datamodel.describe import answer, full_text
from stillframe._core.evidence.datamodel.events import (
    Effect,
    Event,
    Note,
    Prompt,
    Response,
    Snapshot,
    Step,
)
from stillframe._core.evidence.datamodel.steps import grouped
from stillframe._core.evidence.decisions import Scene, scenes
from stillframe._core.evidence.importers.origin import located
from stillframe._core.evidence.run import Run

_MOST_EVENTS = 500


class RunAudit(Struct, frozen=True, kw_only=True):
    run: str
    tallies: dict[str, Tally]
    findings: list[Finding]
    """In the order of their steps. Of each kind the first 100: `tallies` counts them all."""
    remarks: list[Finding]
    effects_by: dict[By, int]
    effects: list[Attributed]
    """The first 200."""
    totals: Totals
    digest: bytes | None
    """Equal only for a copy of the run."""


def findings(run: Run) -> Iterator[Finding]:
    """What this run's record does not support, in the order of its steps."""
    yield from audit_run(run).findings


def audit_run(run: Run) -> RunAudit:
    sheet, totals = Sheet(run.reference), Totals()
    whole, story = Wholeness(run, sheet), _Story(run, sheet)
    is_slice = isinstance(run, BundleRun) and run.manifest.slice != Slice()
    story.pages.has_holes = is_slice or run.header.origin == "retest"

    def events() -> Iterator[Event]:
        for event in totals.counting(located(run)):
            whole.add(event)
            story.pages.has_holes |= whole.is_damaged
            yield event

    for step, scene in scenes(_steps(events())):
        story.follow(step, scene)
    story.finish()
    effects_by, effects = story.choices.attributed()
    return RunAudit(
        run=run.reference,
        digest=whole.finish(),
        tallies=dict(sheet.tallies),
        findings=sorted(sheet.findings, key=lambda finding: finding.step or 0),
        remarks=sheet.remarks,
        effects_by=effects_by,
        effects=effects,
        totals=totals,
    )


def _steps(events: Iterator[Event]) -> Iterator[Step]:
    """As `grouped`. But a log with no prompts is one endless step, so that is read in parts."""
    is_spent = False

    def part() -> Iterator[Event]:
        nonlocal is_spent
        step = length = 0
        for event in events:
            yield event
            step, length = event.step, length + 1 if event.step == step else 1
            if length == _MOST_EVENTS:
                return
        is_spent = True

    while not is_spent:
        yield from grouped(part())


class _Story:
    def __init__(self, run: Run, sheet: Sheet) -> None:
        self._sheet = sheet
        self.pages = Pages()
        self.choices = Choices(sheet)
        self._sends = Sends(self.pages, sheet)
        self._unseen = Unseen(run, sheet)
        self._reports = Reports(run, self.pages, self._sends, sheet)
        self._answer: tuple[list[str], Response] | None = None

    def follow(self, step: Step, scene: Scene) -> None:
        response, effects = None, list[Effect]()
        for event in step.events:
            match event:
                case Snapshot():
                    self.pages.see(event)
                    self._reports.see(event)
                    self._unseen.see(event)
                case Prompt():
                    self._ask(event, scene)
                case Response() if not event.error:
                    self._decide(response, effects, scene)
                    response, effects = event, []
                    self._reports.own.add(answer(event))
                case Effect():
                    effects.append(event)
                    self._sends.add(event)
                case Note(by="raw"):
                    self.pages.add(full_text(event))
                case Note(by="agent") if event.data is None:
                    self._reports.hear(event.text, event)
        self._decide(response, effects, scene)

    def finish(self) -> None:
        if self._answer:
            for text in self._answer[0]:
                self._reports.hear(text, self._answer[1], is_answer=True)
        self._reports.check()

    def _ask(self, prompt: Prompt, scene: Scene) -> None:
        check_offer(prompt, self.pages, self._sheet)
        self._unseen.check(prompt)
        self.pages.asked()
        self._reports.task = self._reports.task or words(" ".join(scene.tasks))
        for turn in prompt.messages[-8:]:
            self.pages.has_pictures |= bool(turn.images)
            if turn.role == "tool":
                self.pages.add(turn.text)

    def _decide(self, response: Response | None, effects: list[Effect], scene: Scene) -> None:
        if response or effects:
            said = self.choices.follow(response, effects, scene)
            self._answer = (said, response) if response else self._answer
