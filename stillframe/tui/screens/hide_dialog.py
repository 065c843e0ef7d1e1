"""The dialog that hides any text. It counts the text's occurrences as the user types."""

from collections import Counter
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from stillframe._core.evidence.base.text import count, escape_controls
from stillframe._core.redact.redaction import Place
from stillframe.tui import styles
from stillframe.tui.background import BackgroundJob, run_in_background
from stillframe.tui.publish_state import NON_EVENT_KINDS, PublishState
from stillframe.tui.widgets.text_bar import TextBar

_DEBOUNCE_SECONDS = 0.1
_COUNT_JOB = "count"


class HideDialog(ModalScreen[str | None]):
    """Its result is a message for the status line, or None after Escape."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", show=False)]

    def __init__(self, state: PublishState, initial_text: str) -> None:
        super().__init__()
        self._state = state
        self._initial_text = initial_text
        self._initial_value = escape_controls(initial_text).replace("\n", "↵")
        self._count_bar = TextBar()
        self._occurrences: int | None = None
        """None until the current text has been counted."""

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = "Hide a text"
            yield Input(self._initial_value, "Type it, or select it first", compact=True)
            yield self._count_bar
            yield TextBar(("Enter hides it everywhere. Esc cancels.", styles.FAINT))

    def on_input_changed(self, event: Input.Changed) -> None:
        text = self._to_text(event.value)
        self._occurrences = None

        def find_places(job: BackgroundJob) -> Counter[Place]:
            job.sleep(_DEBOUNCE_SECONDS)
            with self._state.lock_draft(job) as draft:
                return draft.places(text)

        self._count_bar.show(("Counting…" if text else "", styles.FAINT))
        self.workers.cancel_group(self, _COUNT_JOB)
        if text:
            run_in_background(
                self, _COUNT_JOB, find_places, on_done=self._show_count, on_error=self._show_error
            )

    def on_input_submitted(self, event: Input.Submitted) -> None:
        text = self._to_text(event.value)
        if not text:
            return
        self._state.hide(text)
        if self._occurrences is None:
            where = "everywhere"
        else:
            where = f"in {count(self._occurrences, 'place')}"
        self.dismiss(f"Hidden {where}. v shows the public view, and u undoes.")

    def _to_text(self, value: str) -> str:
        """The input cannot hold line breaks, so an unedited value stands for the initial text."""
        return self._initial_text if value == self._initial_value else value.strip()

    def _show_count(self, places: Counter[Place]) -> None:
        self._occurrences = places.total()
        if not places:
            self._show_error("It is nowhere in the slice.")
            return
        by_kind = Counter[str]()
        for place, occurrences in places.items():
            by_kind[NON_EVENT_KINDS.get(place.kind, place.kind)] += occurrences
        steps = {(place.run, place.step) for place in places if place.step}
        breakdown = ", ".join(f"{kind} {occurrences:,}" for kind, occurrences in by_kind.items())
        self._count_bar.show(
            (count(places.total(), "place"), styles.STRONG),
            f" in {count(len(steps), 'step')}: {breakdown}",
        )

    def _show_error(self, message: str) -> None:
        self._count_bar.show((message, styles.BAD))
