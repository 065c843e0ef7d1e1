"""Hiding any text, with a count of the places that it covers."""

from collections import Counter
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from stillframe._core.evidence.base.text import count, escape_controls
from stillframe._core.redact.redaction import Place
from stillframe.tui import looks
from stillframe.tui.background import Job, in_background
from stillframe.tui.choices import PLACES, Choices
from stillframe.tui.widgets.bar import Bar

_PAUSE_IN_TYPING = 0.1


class HideDialog(ModalScreen[str | None]):
    """Gives what was done in words, or None after Escape."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", show=False)]

    def __init__(self, choices: Choices, text: str) -> None:
        super().__init__()
        self._choices, self._given = choices, text
        self._count = Bar()
        self._places: Counter[Place] | None = None

    def compose(self) -> ComposeResult:
        keys = Bar()
        keys.show(("Enter hides it everywhere. Esc cancels.", looks.FAINT))
        with Vertical() as box:
            box.border_title = "Hide a text"
            yield Input(_one_line(self._given), "Type it, or select it first", compact=True)
            yield self._count
            yield keys

    def _text(self, typed: str) -> str:
        return self._given if typed == _one_line(self._given) else typed.strip()

    def on_input_changed(self, changed: Input.Changed) -> None:
        text, self._places = self._text(changed.value), None

        def count_places(job: Job) -> Counter[Place]:
            job.rest(_PAUSE_IN_TYPING)
            with self._choices.drafted(job) as draft:
                return draft.places(text)

        self._count.show(("Counting…" if text else "", looks.FAINT))
        self.workers.cancel_group(self, "count")
        if text:
            in_background(self, "count", count_places, self._counted, failed=self._failed)

    def _counted(self, places: Counter[Place]) -> None:
        self._places = places
        if not places:
            self._count.show(("It is nowhere in the slice.", looks.BAD))
            return
        kinds = Counter[str]()
        for place, times in places.items():
            kinds[PLACES.get(place.kind, place.kind)] += times
        steps = count(len({(place.run, place.step) for place in places if place.step}), "step")
        where = ", ".join(f"{kind} {times:,}" for kind, times in kinds.items())
        self._count.show((count(places.total(), "place"), looks.STRONG), f" in {steps}: {where}")

    def _failed(self, words: str) -> None:
        self._count.show((words, looks.BAD))

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        if not (text := self._text(submitted.value)):
            return
        self._choices.hide(text)
        where = (
            "everywhere" if self._places is None else f"in {count(self._places.total(), 'place')}"
        )
        self.dismiss(f"Hidden {where}. v shows the public view, and u undoes.")


def _one_line(text: str) -> str:
    return escape_controls(text).replace("\n", "↵")
