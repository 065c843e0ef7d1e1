"""A run, step by step. `moving`, `drawing` and `jumping` each add to the one before.

This adds the keys that open the other screens, and those that slice.
"""

from collections.abc import Sequence
from typing import ClassVar, Literal

from textual.binding import BindingType

from stillframe._core.evidence.run import Run
from stillframe.tui.choices import Choices
from stillframe.tui.screens.editing import EDITING_KEYS, Editing
from stillframe.tui.screens.frame import key
from stillframe.tui.screens.steps.jumping import Jumping


class StepsScreen(Editing, Jumping):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("e", "entries", "Show this step's raw entries and their hashes"),
        key("s", "screenshot", "Show this step's screenshots"),
        key("i", "about", "About this run: checks, provenance, output, and a bundle's proof"),
        key("c", "compare", "Compare with another run, or with the retests"),
        key("r", "redact", "Go through the secrets that were found", "Redact"),
        key("v", "public", "Flip between the private and the public view"),
        key("left_square_bracket", "slice(0)", "Begin the slice here, or unset that"),
        key("right_square_bracket", "slice(1)", "End the slice here, or unset that"),
        *EDITING_KEYS,
    ]

    def __init__(self, run: Run, step: int | None = None, against: Sequence[Run] = ()) -> None:
        super().__init__(run, step)
        self.others = against

    def on_mount(self) -> None:
        self.chosen = self.viewer.choices_made(self.run)
        if self.others:
            self.call_after_refresh(self._compare, self.others)

    def on_screen_resume(self) -> None:
        self.draw_head()

    def choices(self) -> Choices | None:
        if why := self.viewer.why_not_publish(self.run):
            self.warn(why)
            return None
        self.chosen = self.viewer.choices_for(self.run)
        return self.chosen

    def changed(self) -> None:
        self.draw_marks()
        self.draw()

    def text_to_hide(self) -> str:
        return super().text_to_hide() or self.query_text

    def action_back(self) -> None:
        if self.sought:
            self.search_for("")
        elif self.panes.is_zoomed:
            self.action_zoom()
        else:
            self.dismiss()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        is_inner = action == "back" and (self.sought or self.panes.is_zoomed)
        return bool(is_inner) or super().check_action(action, parameters)

    def action_slice(self, end: Literal[0, 1]) -> None:
        if self.number and (choices := self.choices()):
            choices.set_end("steps", end, self.number)
            self.changed()
            self.say(f"The slice is {choices.slice_in_words() or 'the whole run'}. u undoes.")

    def action_public(self) -> None:
        if self.choices():
            self.is_public = not self.is_public
            self.draw()

    def action_redact(self) -> None:
        from stillframe.tui.screens.redact import RedactScreen

        if choices := self.choices():
            self.app.push_screen(RedactScreen(choices, self.run), self._back_at)

    def _back_at(self, step: int | None) -> None:
        self.changed()
        if step:
            self.action_go(step)

    def action_entries(self) -> None:
        from stillframe.tui.screens.entries import EntriesScreen

        if self.is_public:
            self.say("The entries here are private. v goes back to the private view.")
        elif self.number:
            entries = self.outline.entries(self.index)
            self.app.push_screen(EntriesScreen(self.run, self.number, entries, self.sought))

    def action_screenshot(self) -> None:
        from stillframe.tui.screens.pictures import PicturesScreen, pictures_of

        if self.shown and (pictures := pictures_of(self.shown)):
            self.app.push_screen(PicturesScreen(pictures, self.number))
        else:
            self.say("This step has no screenshot.")

    def action_about(self) -> None:
        from stillframe.tui.screens.about import AboutScreen

        self.app.push_screen(AboutScreen(self.run))

    def action_compare(self) -> None:
        from stillframe.tui.screens.pick import PickScreen

        self.app.push_screen(PickScreen(self.run), self._compare)

    def _compare(self, others: Sequence[Run] | None) -> None:
        from stillframe.tui.screens.compare import CompareScreen

        if others:
            self.others = others
            self.stop("Comparing")
            self.marks.pop("divergence", None)
            self.app.push_screen(CompareScreen(self.run, others), self._compared)

    def _compared(self, step: int | None) -> None:
        self.seek("divergence")
        self._back_at(step)
