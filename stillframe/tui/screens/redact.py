"""Going through what was found. All of it is hidden until it is rejected."""

from typing import ClassVar

from textual.binding import BindingType

from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.run import Run
from stillframe._core.redact.redaction import Hidden, Place
from stillframe.tui import looks
from stillframe.tui.choices import PLACES, Choices
from stillframe.tui.document import Document
from stillframe.tui.screens.editing import Editing
from stillframe.tui.screens.frame import key
from stillframe.tui.screens.listing import Listing
from stillframe.tui.widgets.bar import Part
from stillframe.tui.widgets.table import Column

_VERDICTS = {
    "open": ("? hide", ""),
    "accepted": ("✓ hide", looks.GOOD),
    "rejected": ("✗ SHOW", looks.BAD),
}
_WHY = {
    "SECRET": "You chose to hide it.",
    "BINARY": "Pictures and other binary bodies, which no rule can read.",
    "DERIVED": "A field that could give a hidden value away, such as a length or a hash.",
}


class RedactScreen(Editing, Listing):
    """Gives the number of a step of `run` to go to, if one is chosen."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("y", "decide(True)", "Accept: hide this value", "Hide"),
        key("n", "decide(False)", "Reject: publish this value as it is", "Show"),
        key("l", "look", "Look at its first place (also Enter)", "Look", "⏎"),
        key("h", "hide", "Hide the selected text, or a text that you type", "Add"),
        key("u", "undo", "Undo the last choice", "Undo"),
        key("p", "publish", "Publish a bundle", "Publish"),
    ]
    COLUMNS = Column("", 6), Column("Label", 12), Column("Holes", 6, right=True), Column("Value")

    def __init__(self, choices: Choices, run: Run | None = None) -> None:
        super().__init__()
        self._choices, self._run = choices, run
        self._findings: list[Hidden] = []
        self._holed: set[str] = set()

    def on_mount(self) -> None:
        self.changed()

    def choices(self) -> Choices:
        return self._choices

    def changed(self) -> None:
        self._show()
        self.work("Finding secrets", self._choices.find, self._found)

    def _found(self, holed: set[str]) -> None:
        self._holed = holed
        self.table.empty = "Nothing was found. h hides any other text."
        self._show()

    def _show(self) -> None:
        choices = self._choices
        self._findings = choices.listed()
        verdicts = [choices.verdict(finding) for finding in self._findings]
        tally = f"{verdicts.count('open'):,} to review, {verdicts.count('rejected'):,} rejected"
        title = f"Redact {choices.reference}", looks.STRONG
        self.head.show(title, f"  {count(len(verdicts), 'finding')}", right=(tally,))
        self.show_rows(len(verdicts))

    def row(self, index: int) -> tuple[Part, ...]:
        finding = self._findings[index]
        verdict = _VERDICTS[self._choices.verdict(finding)]
        # Labels are numbered anew under each policy, so one with no hole has only its rule.
        if finding.value not in self._holed:
            return verdict, (finding.rule, looks.FAINT), ("0", looks.FAINT), finding.value
        return verdict, finding.label, f"{finding.count:,}", finding.value

    def describe(self, index: int) -> None:
        finding = self._findings[index]
        document = Document().line(finding.value, looks.SECRET)
        document.line(_WHY.get(finding.rule, f"Found by the rule {finding.rule}."), looks.FAINT)
        by_step: dict[tuple[str, int], list[str]] = {}
        for place in finding.places:
            kind = PLACES.get(place.kind, place.kind)
            by_step.setdefault((place.run, place.step), []).append(kind)
        for (run, step), kinds in by_step.items():
            document.field(f"{run}, step {step:,}" if step else run, ", ".join(kinds), width=0)
        self.detail.show(document, "Where")

    def action_decide(self, is_accepted: bool) -> None:
        if self._findings:
            finding = self._findings[self.table.cursor]
            (self._choices.accept if is_accepted else self._choices.reject)(finding)
            self.table.action_move(1)
            self.say()
            self.changed()

    def on_table_chosen(self) -> None:
        self.action_look()

    def action_look(self) -> None:
        from stillframe.tui.screens.steps import StepsScreen

        places = self._findings[self.table.cursor].places if self._findings else ()
        here = self._run and self._run.header.label

        def rank(place: Place) -> tuple[bool, bool]:
            return place.kind in PLACES, place.run != here

        if not (place := min(places, key=rank, default=None)):
            return
        if place.run == here:
            self.dismiss(place.step or 1)
        else:
            run = self._choices.store.find(place.run)[0]
            self.app.push_screen(StepsScreen(run, place.step), lambda _: self.changed())
