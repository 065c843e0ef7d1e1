"""The runs of the store, of a series, of a bundle or of a file."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from textual.binding import BindingType

from stillframe._core.evidence.analysis.series import series_figures
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.run import Run
from stillframe.tui import looks
from stillframe.tui.background import Job
from stillframe.tui.choices import Choices
from stillframe.tui.progress_run import Watched
from stillframe.tui.screens.editing import EDITING_KEYS, Editing
from stillframe.tui.screens.frame import key
from stillframe.tui.screens.run_list import RunList
from stillframe.tui.screens.steps import StepsScreen
from stillframe.tui.summary import Figures, summary
from stillframe.tui.widgets.bar import Part


class RunsScreen(Editing, RunList):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("o", "open", "Open this run (also Enter)", "Open", "⏎"),
        key("c", "compare", "Compare this run with another, or with its retests", "Compare"),
        key("r", "redact", "Go through the secrets that were found", "Redact"),
        key("left_square_bracket", "slice(0)", "Begin a series' slice at this run, or unset that"),
        key("right_square_bracket", "slice(1)", "End a series' slice at this run, or unset that"),
        *EDITING_KEYS,
    ]

    _summed: Sequence[Run] = ()
    _figures: Figures | None = None

    def on_screen_resume(self) -> None:
        if self.every:
            self.show_runs()

    def badges(self) -> tuple[Part, ...]:
        if isinstance(run := self.run, BundleRun):
            return (self.viewer.verdict(run.bundle),)
        choices = run and self.viewer.opened.is_series and self.viewer.choices_made(run)
        bounds = choices and choices.slice_in_words()
        return ((f"[{bounds}]", looks.ODD),) if bounds else ()

    def cells(self, run: Run) -> list[Part]:
        cells, choices = super().cells(run), self.viewer.choices_made(run)
        if choices and not choices.policy.has_run(run.header.position or 1):
            cells[0] = run.header.label, f"{looks.FAINT} strike"
        return cells

    def describe(self, index: int) -> None:
        name = self.runs[index].header.series
        members = [run for run in self.every if name and run.header.series == name]
        members.sort(key=lambda run: run.header.position or 0)
        members = self.every if self.viewer.opened.is_series else members
        if len(members) < 2:
            super().describe(index)
            return
        if members != self._summed:
            self._summed, self._figures = list(members), None
            self.work("Summing up", self._sum_up, self._summed_up)
        self.detail.show(summary(members, self._figures, self.size.width), "Series", name or "")

    def _sum_up(self, job: Job) -> Figures:
        def watched(run: Run) -> Run:
            return Watched(run, lambda _: job.tell(run.header.label))

        return series_figures(map(watched, self._summed))

    def _summed_up(self, figures: Figures) -> None:
        self._figures = figures
        self.on_table_moved()

    def on_table_chosen(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if self.run:
            self.app.push_screen(StepsScreen(self.run))

    def action_compare(self) -> None:
        from stillframe.tui.screens.pick import PickScreen

        def picked(others: Sequence[Run] | None) -> None:
            if run and others:
                self.app.push_screen(StepsScreen(run, against=others))

        if run := self.run:
            self.app.push_screen(PickScreen(run), picked)

    def choices(self) -> Choices | None:
        if why := self.run and self.viewer.why_not_publish(self.run):
            self.warn(why)
        return self.viewer.choices_for(self.run) if self.run and not why else None

    def changed(self) -> None:
        self.show_runs()

    def action_slice(self, end: Literal[0, 1]) -> None:
        if not self.viewer.opened.is_series:
            self.say("Open a run to slice its steps. `stillframe view SERIES` slices by run.")
        elif self.run and (choices := self.choices()):
            choices.set_end("runs", end, self.run.header.position or 1)
            self.changed()

    def action_redact(self) -> None:
        from stillframe.tui.screens.redact import RedactScreen

        if choices := self.choices():
            self.app.push_screen(RedactScreen(choices))
