"""The screen that shows two runs, or a run and its retests, side by side and step by step."""

import time
from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.timer import Timer

from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.run import Run
from stillframe.tui import styles
from stillframe.tui.background import BackgroundJob
from stillframe.tui.bindings import bind
from stillframe.tui.comparison import ComparisonRow, compare, is_retest_of
from stillframe.tui.progress_run import ProgressRun
from stillframe.tui.screens.base import StepsScreenFactory
from stillframe.tui.screens.browser_actions import BrowserActions
from stillframe.tui.screens.table import TableScreen
from stillframe.tui.step_index import StepIndex
from stillframe.tui.step_view import StepViewBuilder
from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.styles import TextPart
from stillframe.tui.widgets.run_side import RunSide
from stillframe.tui.widgets.virtual_table import TableColumn
from stillframe.tui.workspace import Workspace

_AGREEMENT_SIGNS = {True: ("= ", ""), False: ("≠ ", styles.NOTICE), None: ("  ", styles.FAINT)}
_REDRAW_INTERVAL_SECONDS = 0.2


class CompareScreen(TableScreen):
    """Its result is the number of the step to go to in `run`, if the user chooses one."""

    BINDINGS: ClassVar[list[BindingType]] = [
        bind("x", "next_disagreement", "Next step at which they disagree", "Next ≠"),
        bind(
            "d",
            "toggle_differences",
            "List all that differs at this step, or show the runs again",
            "Diff",
        ),
        bind("t", "toggle_raw", "Show the pages as they were recorded, or for reading again"),
        bind("w", "open_pictures", "Open both runs' pictures in your browser"),
        bind("tab", "next_retest", "Show the next retest on the right"),
        bind(
            "l",
            "go_to_step",
            "Go to this step of the run on the left (also Enter)",
            "Left run",
            "⏎",
        ),
        bind("o", "open_other", "Go to this step of the run on the right", "Right run"),
    ]

    def __init__(
        self,
        workspace: Workspace,
        steps: StepIndex,
        others: Sequence[Run],
        make_steps_screen: StepsScreenFactory,
    ) -> None:
        run = steps.run
        are_retests = is_retest_of(others[0], run)
        columns = [
            TableColumn("Step", 5, align_right=True),
            TableColumn(run.header.label, preferred_width=80),
        ]
        for other in others:
            # A retest's name begins with that of its run, which would fill a narrow column.
            name = other.header.label.removeprefix(f"{run.header.label}@")
            columns.append(TableColumn(f"  {name}"))
        if not are_retests:
            columns.append(TableColumn("Also differs", 12, optional=True))
        super().__init__(columns)
        self._runs = [run, *others]
        self._are_retests = are_retests
        self._make_steps_screen = make_steps_screen
        self._rows: list[ComparisonRow] = []
        self._has_parted = False
        self._sides = RunSide(workspace.graphics), RunSide(workspace.graphics)
        self._side_area = Horizontal(*self._sides, id="sides")
        self._indexes = {run: steps}
        self._other: Run | None = None
        """The retest that the user chose for the right side."""
        self._is_raw = False
        self._browser = BrowserActions(self, workspace)
        self._redraw_timer: Timer | None = None

    def compose_body(self) -> ComposeResult:
        yield self.table
        yield self._side_area
        yield self.detail

    def on_mount(self) -> None:
        self._draw_title()
        self.show_rows(0)
        self.start_job("Comparing", self._compare, self._show_result)

    def _compare(self, job: BackgroundJob) -> None:
        run, *others = self._runs
        drawn_at = time.monotonic()
        for index, row in enumerate(compare(ProgressRun(run, job.checkpoint), others)):
            self._rows.append(row)
            if row.disagrees and not self._has_parted:
                self._has_parted = True
                job.call_on_ui_thread(self._show_parting, index)
            elif time.monotonic() > drawn_at + _REDRAW_INTERVAL_SECONDS:
                drawn_at = time.monotonic()
                job.call_on_ui_thread(self._show_more_rows)

    def _show_more_rows(self) -> None:
        """The step that is being read is not drawn again, or it would lose its place."""
        if self.table.row_count:
            self._fit_table(len(self._rows))
            self.table.show(len(self._rows))
        else:
            self.show_rows(len(self._rows))

    def _show_parting(self, index: int) -> None:
        self.show_rows(len(self._rows), None if self.table.cursor else index)
        self.show_status(f"They first part at step {self._rows[index].step:,}.")

    def _fit_table(self, row_count: int) -> None:
        """The list of steps is only as high as it has to be, and leaves the rest to the runs."""
        self.table.styles.height = 1 + max(1, min(row_count, max(3, self.size.height // 7)))

    def show_rows(self, row_count: int, cursor: int | None = None) -> None:
        self._fit_table(row_count)
        super().show_rows(row_count, cursor)
        self.detail.display = not self._side_area.display

    def _show_result(self, _: None) -> None:
        disagreements = self._find_disagreements(len(self._rows))
        self.table.set_empty_message("There is no step to compare.")
        self._show_more_rows()
        steps = count(len(self._rows), "step")
        if disagreements:
            self._draw_title(f"≠ at {len(disagreements):,} of {steps}")
        else:
            self._draw_title(f"no ≠ in {steps}")

    def _find_disagreements(self, row_count: int) -> list[int]:
        return [index for index in range(row_count) if self._rows[index].disagrees]

    def _draw_title(self, result: str = "") -> None:
        first, *others = (run.header.label for run in self._runs)
        other = f"its {count(len(others), 'retest')}" if self._are_retests else others[0]
        self.title_bar.show(
            (first, styles.STRONG), " beside ", (other, styles.STRONG), right=[result]
        )

    def get_row(self, index: int) -> list[TextPart]:
        row = self._rows[index]
        cells: list[TextPart] = [f"{row.step:,}", row.cells[0].text]
        for cell in row.cells[1:]:
            sign, style = _AGREEMENT_SIGNS[cell.agrees]
            cells.append((sign + cell.text, style))
        if not self._are_retests:
            aspects = [aspect for aspect in row.differences if aspect != "decision"]
            cells.append((", ".join(aspects), styles.FAINT))
        return cells

    def show_detail(self, index: int) -> None:
        row = self._rows[index]
        if self._side_area.display:
            self._show_sides(row)
        else:
            self._show_differences(row)

    def _show_sides(self, row: ComparisonRow) -> None:
        for side, run in zip(self._sides, (self._runs[0], self._choose_other(row)), strict=True):
            steps = self._open_index(run)
            index = steps.index_of(row.step)
            if index < len(steps.summaries) and steps.summaries[index].number == row.step:
                view = StepViewBuilder(steps).build_private(index, ())
                side.show_step(run, view._replace(is_raw=self._is_raw))
            elif index == len(steps.summaries) and not (steps.was_stored or steps.was_read):
                side.show_message(run, "Reading…")
                self._redraw_soon()
            else:
                side.show_message(run, f"This run has no step {row.step:,}.")

    def _redraw_soon(self) -> None:
        if self._redraw_timer:
            self._redraw_timer.stop()
        self._redraw_timer = self.set_timer(_REDRAW_INTERVAL_SECONDS, self.refresh_detail)

    def _open_index(self, run: Run) -> StepIndex:
        """The first run's is being filled by the screen under this one."""
        if run not in self._indexes:
            steps = self._indexes[run] = StepIndex(run)

            def read(job: BackgroundJob) -> None:
                for summary in steps.read():
                    job.checkpoint(f"step {summary.number:,}")

            if not steps.was_stored:
                self.start_job(f"Reading {run.header.label}", read, lambda _: self.refresh_detail())
        return self._indexes[run]

    def _choose_other(self, row: ComparisonRow) -> Run:
        """Unless the user chose one, the first that disagrees at this step, or else the second."""
        disagreeing = (index for index, cell in enumerate(row.cells) if cell.agrees is False)
        return self._other or self._runs[next(disagreeing, 1)]

    def _show_differences(self, row: ComparisonRow) -> None:
        document = StyledDocument()
        for run, cell in zip(self._runs, row.cells, strict=True):
            document.add(*_AGREEMENT_SIGNS[cell.agrees])
            document.add(f"{run.header.label}  ", styles.LABEL).add_line(cell.text)
        for aspect, lines in row.differences.items():
            document.add_line().add_line(f"The {aspect} differs", styles.STRONG)
            document.add_line("\n".join(lines))
        self.detail.show(document, "Step", f"{row.step:,}")

    def action_toggle_differences(self) -> None:
        self._side_area.display = not self._side_area.display
        self.show_rows(self.table.row_count)

    def action_toggle_raw(self) -> None:
        self._is_raw = not self._is_raw
        self.refresh_detail()

    def action_open_pictures(self) -> None:
        self.show_status("This step has no picture.")
        for side in self._sides:
            if side.shown_picture:
                self.show_status()
                self._browser.open_picture(*side.shown_picture)

    def action_next_retest(self) -> None:
        if self.table.row_count:
            others, shown = self._runs[1:], self._choose_other(self._rows[self.table.cursor])
            self._other = others[(others.index(shown) + 1) % len(others)]
            self.refresh_detail()

    def action_scroll_detail(self, rows: int) -> None:
        super().action_scroll_detail(rows)
        for side in self._sides:
            side.scroll_panes(rows)

    def action_next_disagreement(self) -> None:
        disagreements = self._find_disagreements(self.table.row_count)
        if disagreements:
            later = (index for index in disagreements if index > self.table.cursor)
            self.table.move_cursor_to(next(later, disagreements[0]))

    def on_virtual_table_row_selected(self) -> None:
        self.action_go_to_step()

    def action_go_to_step(self) -> None:
        if self.table.row_count:
            self.dismiss(self._rows[self.table.cursor].step)

    def action_open_other(self) -> None:
        if self.table.row_count:
            row = self._rows[self.table.cursor]
            self.app.push_screen(self._make_steps_screen(self._choose_other(row), row.step))
