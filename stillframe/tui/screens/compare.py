"""The screen that compares two runs, or a run and its retests, step by step."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import BindingType

from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.run import Run
from stillframe.display import format_outcome
from stillframe.tui import styles
from stillframe.tui.background import BackgroundJob
from stillframe.tui.bindings import bind
from stillframe.tui.comparison import ComparisonRow, compare, is_retest_of
from stillframe.tui.progress_run import ProgressRun
from stillframe.tui.screens.base import StepsScreenFactory
from stillframe.tui.screens.table import TableScreen
from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.styles import TextPart
from stillframe.tui.widgets.virtual_table import TableColumn

_AGREEMENT_SIGNS = {True: ("= ", ""), False: ("≠ ", styles.NOTICE), None: ("  ", styles.FAINT)}
_ROWS_PER_REDRAW = 100


class CompareScreen(TableScreen):
    """Its result is the number of the step to go to in `run`, if the user chooses one."""

    BINDINGS: ClassVar[list[BindingType]] = [
        bind("x", "next_disagreement", "Next step at which they disagree", "Next ≠"),
        bind("l", "go_to_step", "Go to this step of the first run (also Enter)", "This run", "⏎"),
        bind("o", "open_other", "Open this step of the run that disagrees", "The other"),
    ]

    def __init__(
        self, run: Run, others: Sequence[Run], make_steps_screen: StepsScreenFactory
    ) -> None:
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

    def on_mount(self) -> None:
        self._draw_title()
        self.start_job("Comparing", self._compare, self._show_result)

    def _compare(self, job: BackgroundJob) -> None:
        run, *others = self._runs
        for index, row in enumerate(compare(ProgressRun(run, job.checkpoint), others)):
            self._rows.append(row)
            if index % _ROWS_PER_REDRAW == 0:
                job.call_on_ui_thread(self.show_rows, len(self._rows))

    def _show_result(self, _: None) -> None:
        disagreements = self._find_disagreements(len(self._rows))
        has_moved = self.table.cursor > 0
        cursor = disagreements[0] if disagreements and not has_moved else None
        self.table.set_empty_message("There is no step to compare.")
        self.show_rows(len(self._rows), cursor)
        steps = count(len(self._rows), "step")
        if disagreements:
            self._draw_title(f"≠ at {len(disagreements):,} of {steps}")
        else:
            self._draw_title(f"no ≠ in {steps}")
        if not self._are_retests:
            outcomes = [f"{run.header.label}: {format_outcome(run.summary)}" for run in self._runs]
            self.show_status(";  ".join(outcomes))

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
        document = StyledDocument()
        for run, cell in zip(self._runs, row.cells, strict=True):
            document.add(*_AGREEMENT_SIGNS[cell.agrees])
            document.add(f"{run.header.label}  ", styles.LABEL).add_line(cell.text)
        for aspect, lines in row.differences.items():
            document.add_line().add_line(f"The {aspect} differs", styles.STRONG)
            document.add_line("\n".join(lines))
        self.detail.show(document, "Step", f"{row.step:,}")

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
        """Open the first run that disagrees at this step, or else the second run."""
        if self.table.row_count:
            row = self._rows[self.table.cursor]
            disagreeing = (index for index, cell in enumerate(row.cells) if cell.agrees is False)
            other = self._runs[next(disagreeing, 1)]
            self.app.push_screen(self._make_steps_screen(other, row.step))
