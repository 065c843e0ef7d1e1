"""The base of the screens that list runs, which can be filtered and sorted.

The list is drawn from the runs' heads. Their tasks and answers follow, those in sight first.
"""

import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar

from textual.binding import BindingType

from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.datamodel.describe import headline
from stillframe._core.evidence.run import Run
from stillframe.display import format_passes, format_timestamp, run_line
from stillframe.tui import styles
from stillframe.tui.background import BackgroundJob
from stillframe.tui.bindings import bind
from stillframe.tui.screens.input_dialog import InputDialog
from stillframe.tui.screens.table import TableScreen
from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.styles import TextPart
from stillframe.tui.table_rows import TableRows, find_shared_prefix
from stillframe.tui.widgets.virtual_table import TableColumn, VirtualTable

_FIRST_BATCH = 100
"""This many runs are shown as soon as they are listed, without waiting for the rest."""
_REDRAW_INTERVAL_SECONDS = 1
_MIN_WIDTH_FOR_WORDS = 110
_SORT_ORDER = (None, "verdict", "steps", "time", "tokens", "task", "answer")
_LARGEST_FIRST = ("steps", "time", "tokens")


class RunTableScreen(TableScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("/", "filter", "Keep the runs that have these words. -word leaves runs out", "Filter"),
        bind("s", "sort", "Sort by the next column. So does a click on its title", "Sort"),
        bind("S", "reverse", "Reverse the order"),
    ]
    DEFAULT_CLASSES = "runs"

    def __init__(self, title: str) -> None:
        super().__init__(_list_columns(3, 0))
        self.all_runs: list[Run] = []
        self.filtered_runs: list[Run] = []
        self._heading = title
        self._filter_text = ""
        self._sort_column: str | None = None
        self._is_reversed = False
        self._rows = TableRows()
        self._shared_prefix = ""

    @property
    def current_run(self) -> Run | None:
        return self.filtered_runs[self.table.cursor] if self.filtered_runs else None

    @abstractmethod
    def find_runs(self) -> Iterable[Run]:
        """Return the runs to list. This is called in the background."""

    def get_badges(self) -> list[TextPart]:
        """Return what is shown at the right of the title bar."""
        return []

    def describe_empty_list(self) -> str:
        return f"There is no run. Try `{suggest('demo')}`."

    def get_name_style(self, run: Run) -> str:
        return ""

    def on_mount(self) -> None:
        self.start_job("Listing", self._list_runs, lambda _: self.finish_listing())

    def on_resize(self) -> None:
        if self.all_runs:
            self.draw_runs()

    def _list_runs(self, job: BackgroundJob) -> None:
        runs = self.all_runs
        for run in self.find_runs():
            runs.append(run)
            if len(runs) == _FIRST_BATCH:
                job.call_on_ui_thread(self._show_first_batch)
            job.checkpoint(count(len(runs), "run"), is_urgent=lambda: len(runs) < _FIRST_BATCH)

    def _show_first_batch(self) -> None:
        self.draw_runs()
        self.start_job("Reading", lambda job: self._read_rows(job, ()))

    def finish_listing(self) -> None:
        self.draw_runs()
        self.start_job(
            "Reading", lambda job: self._read_rows(job, self.all_runs), lambda _: self.draw_runs()
        )

    def _read_rows(self, job: BackgroundJob, runs: Iterable[Run]) -> None:
        def checkpoint(_: str = "") -> None:
            job.checkpoint(f"run {len(self._rows.rows) + 1:,} of {len(self.all_runs):,}")

        drawn_at = time.monotonic()
        for run, is_in_sight in self._find_unread(runs):
            checkpoint()
            self._rows.read(run, checkpoint)
            is_rearranged = self._filter_text or self._sort_column
            if is_rearranged and time.monotonic() > drawn_at + _REDRAW_INTERVAL_SECONDS:
                drawn_at = time.monotonic()
                job.call_on_ui_thread(self.draw_runs)
            elif is_in_sight:
                job.call_on_ui_thread(self._show_read_row, run)

    def _find_unread(self, runs: Iterable[Run]) -> Iterator[tuple[Run, bool]]:
        """Yield each run that is yet to be read, and whether it is in sight."""
        rest = (run for run in runs if run not in self._rows.rows)
        while True:
            shown = self.filtered_runs[self.table.visible_rows]
            if run := next((run for run in shown if run not in self._rows.rows), None):
                yield run, True
            elif run := next(rest, None):
                yield run, False
            else:
                return

    def _show_read_row(self, run: Run) -> None:
        self.table.refresh()
        if run is self.current_run:
            self.refresh_detail()

    def draw_runs(self, *, to_top: bool = False) -> None:
        """Filter, sort and redraw. The cursor stays on its run, unless it is on the first row."""
        current = self.current_run if self.table.cursor and not to_top else None
        runs = self._rows.filter(self.all_runs, self._filter_text)
        if self._sort_column:
            is_reversed = self._is_reversed != (self._sort_column in _LARGEST_FIRST)
            runs = self._rows.sort(runs, self._sort_column, is_reversed=is_reversed)
        elif self._is_reversed:
            runs.reverse()
        self.filtered_runs = runs
        self._shared_prefix = find_shared_prefix(self.all_runs)
        longest = max((len(run.header.label) for run in self.all_runs), default=0)
        columns = _list_columns(longest - len(self._shared_prefix), self.size.width)
        empty = self._rows.find_empty_columns(self.all_runs)
        self.table.column_gap = 2 if self._is_wide else 1
        self.table.set_columns([it._replace(is_hidden=it.title in empty) for it in columns])
        if self._filter_text.strip():
            self.table.set_empty_message("No run has those words.")
        else:
            self.table.set_empty_message(self.describe_empty_list())
        self.show_rows(len(runs), runs.index(current) if current in runs else 0)
        heading = self._heading if len(self._heading) < 32 else f"…{self._heading[-30:]}"
        self.title_bar.show((heading, styles.STRONG), f"  {self._tally()}", right=self.get_badges())

    @property
    def _is_wide(self) -> bool:
        return self.size.width >= _MIN_WIDTH_FOR_WORDS

    def _tally(self) -> str:
        runs, parts = self.filtered_runs, []
        if self._filter_text.strip():
            total = count(len(self.all_runs), "run")
            parts.append(f"{len(runs):,} of {total} with “{self._filter_text}”")
        elif self.is_busy("Listing"):
            parts.append("listing the runs…")
        elif runs:
            parts.append(format_passes([run.summary for run in runs]))
        if self._sort_column:
            is_falling = self._is_reversed != (self._sort_column in _LARGEST_FIRST)
            parts.insert(0, f"by {self._sort_column} {'↓' if is_falling else '↑'}")
        unread = len(self.all_runs) - len(self._rows.rows)
        if unread and (self._sort_column or self._filter_text):
            parts.append(f"{unread:,} not read yet")
        return " · ".join(parts)

    def action_filter(self) -> None:
        def apply_filter(text: str | None) -> None:
            self._filter_text = text or ""
            self.draw_runs()

        dialog = InputDialog("Filter", self._filter_text, on_change=apply_filter)
        self.app.push_screen(dialog, apply_filter)

    def action_sort(self) -> None:
        self._sort_by(_SORT_ORDER[(_SORT_ORDER.index(self._sort_column) + 1) % len(_SORT_ORDER)])

    def action_reverse(self) -> None:
        self._sort_by(self._sort_column)

    def on_virtual_table_title_clicked(self, event: VirtualTable.TitleClicked) -> None:
        column = "verdict" if event.title in ("", "Judged by") else event.title.lower()
        self._sort_by(column if column in _SORT_ORDER else None)

    def _sort_by(self, column: str | None) -> None:
        """Sorting by the same column again reverses the order."""
        self._is_reversed = column == self._sort_column and not self._is_reversed
        self._sort_column = column
        self.draw_runs(to_top=True)

    def get_row(self, index: int) -> list[TextPart]:
        run = self.filtered_runs[index]
        name = run.header.label.removeprefix(self._shared_prefix)
        return [(name, self.get_name_style(run)), *self._rows.get_cells(run, is_wide=self._is_wide)]

    def show_detail(self, index: int) -> None:
        run = self.filtered_runs[index]
        document = StyledDocument(has_holes=isinstance(run, BundleRun))
        if row := self._rows.rows.get(run):
            document.add_field("task", one_line(row.task or "", 2000), width=7)
            document.add_field("answer", one_line(row.answer or "", 2000), width=7)
        for check in run.summary.checks:
            sign, style = styles.OUTCOME_SIGNS[check.ok]
            document.add(f"{'check':8}", styles.LABEL).add(f"{sign} ", style).add_line(
                headline(check)
            )
        document.add_field("model", run.summary.model, width=7)
        document.add_field("device", self._rows.devices.get(run), width=7)
        document.add_field("started", format_timestamp(run.header.started), width=7)
        name, _, outcome = run_line(run).rpartition(": ")
        self.detail.show(document.add_field("name", name, width=7), "Run", outcome)


def _list_columns(name_width: int, screen_width: int) -> list[TableColumn]:
    """On a narrow screen the verdict is only its sign, beside whose it is."""
    is_wide = screen_width >= _MIN_WIDTH_FOR_WORDS
    return [
        TableColumn("Run", max(3, min(name_width, screen_width // 6))),
        TableColumn("Task", preferred_width=45, weight=3),
        TableColumn("Answer", preferred_width=30, weight=2),
        TableColumn("Verdict", 10) if is_wide else TableColumn("", 1),
        TableColumn("Judged by", 9),
        TableColumn("Steps", 5, align_right=True),
        TableColumn("Time", 6, align_right=True),
        TableColumn("Tokens", 6, align_right=True),
        TableColumn("Model", 16, optional=True),
        TableColumn("Started", 16, optional=True),
    ]
