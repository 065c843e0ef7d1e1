"""Drawing the current step: its panes, private or public, the timeline and the title."""

import re
from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.datamodel.events import Step
from stillframe._core.evidence.run import Run
from stillframe.tui import heading, looks, marks, texts
from stillframe.tui.background import Job
from stillframe.tui.choices import Choices
from stillframe.tui.screens.frame import key
from stillframe.tui.screens.steps.moving import END, Moving
from stillframe.tui.shown import Shown, gather
from stillframe.tui.widgets.bar import Part
from stillframe.tui.widgets.pager import Highlight
from stillframe.tui.widgets.panes import Panes
from stillframe.tui.widgets.table import Column, Table
from stillframe.tui.widgets.timeline import Timeline

_ROOM_FOR_LIST = 160
_COLUMNS = Column("Step", 6, right=True), Column("", 1), Column(""), Column("Time", 7, right=True)


class Drawing(Moving):
    AUTO_FOCUS = "#page"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("d", "flip('page_as_changed')", "Show the page as a difference from the step before"),
        key("o", "flip('only_new')", "Show only what is new in the prompt"),
        key("z", "zoom", "Zoom the pane that has the focus", "Zoom"),
        key("l", "list", "Show or hide the list of steps"),
    ]

    def __init__(self, run: Run, step: int | None = None) -> None:
        super().__init__(run, step)
        self.marks: dict[marks.Kind, marks.Marks] = {}
        self.sought: re.Pattern[str] | None = None
        self.chosen: Choices | None = None
        self.is_public = self.page_as_changed = self.only_new = False
        self.shown: Shown | None = None
        self._has_list: bool | None = None
        self._signs: dict[int, tuple[str, str]] = {}
        self._kept = range(0)

    def body(self) -> ComposeResult:
        self.timeline, self.panes, self.steps = Timeline(), Panes(), Table(_COLUMNS, self._row)
        self.steps.can_focus = False
        self.steps.display = self.app.size.width >= _ROOM_FOR_LIST
        yield self.timeline
        yield Horizontal(self.steps, self.panes, id="stepping")

    def on_mount(self) -> None:
        self.panes.show(texts.notice(""), ())
        self.draw_head()

    def on_resize(self) -> None:
        is_roomy = self.size.width >= _ROOM_FOR_LIST
        self.steps.display = is_roomy if self._has_list is None else self._has_list

    def on_table_moved(self, moved: Table.Moved) -> None:
        self.action_move(moved.row - self.index)

    def on_timeline_clicked(self, clicked: Timeline.Clicked) -> None:
        self.action_move(clicked.index - self.index)

    def action_flip(self, name: str) -> None:
        setattr(self, name, not getattr(self, name))
        self.draw()
        if getattr(self, name) and not self.index:
            self.say("This is the first step, so all of it is new.")

    def action_zoom(self) -> None:
        self.panes.zoom()
        self.say("Tab shows the next pane, and z all four." if self.panes.is_zoomed else "")

    def action_list(self) -> None:
        self._has_list = self.steps.display = not self.steps.display

    def draw_lines(self) -> None:
        self.marks["failure"] = marks.failures(self.outline.lines)
        self.draw_marks()
        if self.is_read and not self.outline.lines:
            self.panes.show(texts.notice("This run has no step. i shows what it has."), ())

    def draw_step(self) -> None:
        self.steps.show(len(self.outline.lines), self.index)
        self.timeline.point_at(self.index)
        self.draw_head()
        self.say(*self._about_step())
        if self.is_public and self.chosen:
            self._draw_public(self.chosen)
            return
        self.stop("Redacting")
        shown = self._gather(self.outline.step)
        shown = shown._replace(remarks=marks.remarks(self.marks, self.number))
        is_bundle = isinstance(self.run, BundleRun)
        self._fill(shown._replace(has_holes=is_bundle, is_live=self.outline.is_live))

    def _gather(self, step_at: Callable[[int], Step]) -> Shown:
        modes = {"page_as_changed": self.page_as_changed, "only_new": self.only_new}
        return gather(self.outline.lines, self.index, step_at, **modes)

    def _draw_public(self, choices: Choices) -> None:
        def preview(job: Job) -> Shown:
            lines = self.outline.lines
            shown = self._gather(lambda index: choices.public(job, self.run, lines[index].number))
            return shown._replace(has_holes=True)

        self.shown = None
        self.panes.show(texts.notice(""), ())
        self.work("Redacting", preview, self._fill)

    def _fill(self, shown: Shown) -> None:
        self.shown = shown
        is_out = self.is_public and not shown.step.events
        outside = "This step is outside the slice. The bundle has only its hashes."
        self.panes.show(texts.notice(outside) if is_out else texts.panes(shown), self._highlights())
        if self.sought and self.number in self.marks.get("match", ()):
            self.panes.reveal(self.sought)

    def _highlights(self) -> list[Highlight]:
        secrets = self.chosen.secrets() if self.chosen and not self.is_public else None
        pairs = (secrets, looks.SECRET), (self.sought, looks.MATCH)
        return [(pattern, style) for pattern, style in pairs if pattern]

    def _about_step(self) -> list[Part]:
        """The weightiest mark of this step. Its words are private."""
        for kind, (sign, style) in reversed(marks.SIGNS.items()):
            if (words := self.marks.get(kind, {}).get(self.number)) and not self.is_public:
                return [(f"{sign} ", style), words]
        return []

    def draw_marks(self) -> None:
        outline = self.outline
        signs = {
            outline.index_of(number): sign
            for kind, sign in marks.SIGNS.items()
            for number in self.marks.get(kind, ())
        }
        first, last = self.chosen.ends("steps") if self.chosen else (None, None)
        self._signs = signs
        self._kept = range(outline.index_of(first or 0), outline.index_of((last or END) + 1))
        self.timeline.show(outline.lines, signs, self._kept)
        self.steps.show(len(outline.lines))

    def _row(self, index: int) -> tuple[Part, ...]:
        line = self.outline.lines[index]
        shade = "" if index in self._kept else f"{looks.FAINT} strike"
        words = "" if self.is_public else "damaged" if line.damaged else line.words
        seconds = "" if line.seconds is None else f"{line.seconds:.1f} s"
        sign = self._signs.get(index, "")
        return (f"{line.number:,}", shade), sign, (words, shade), (seconds, looks.FAINT)

    def draw_head(self) -> None:
        lines, run = self.outline.lines, self.run
        left = heading.place(run, self.number, lines[-1].number if lines else 0)
        badges = heading.badges(
            is_damaged=self.index >= 0 and lines[self.index].damaged,
            is_public=self.is_public,
            bounds=self.chosen.slice_in_words() if self.chosen else "",
        )
        if isinstance(run, BundleRun):
            badges.append(self.viewer.verdict(run.bundle))
        self.head.show(*left, right=heading.state(run, badges, self.is_following))
