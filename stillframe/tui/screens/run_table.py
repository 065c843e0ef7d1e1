"""The base of the screens that list runs, with a filter. Listing reads no run's body."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from textual.binding import BindingType

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.describe import headline
from stillframe._core.evidence.run import Run
from stillframe.display import (
    format_checks,
    format_duration,
    format_outcome,
    format_timestamp,
    run_line,
)
from stillframe.tui import styles
from stillframe.tui.background import BackgroundJob
from stillframe.tui.bindings import bind
from stillframe.tui.screens.input_dialog import InputDialog
from stillframe.tui.screens.table import TableScreen
from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.styles import TextPart
from stillframe.tui.widgets.virtual_table import TableColumn

_FIRST_BATCH = 100
"""This many runs are shown as soon as they are listed, without waiting for the rest."""
_COLUMNS = (
    TableColumn("Run"),
    TableColumn("Outcome", 12),
    TableColumn("Checks", 6, align_right=True),
    TableColumn("Steps", 5, align_right=True, optional=True),
    TableColumn("Time", 8, align_right=True),
    TableColumn("Model"),
    TableColumn("Device"),
    TableColumn("Started", 16, optional=True),
)


class RunTableScreen(TableScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("/", "filter", "Keep the runs whose row has all the words that you type", "Filter")
    ]
    DEFAULT_CLASSES = "runs"

    def __init__(self, title: str) -> None:
        super().__init__(_COLUMNS)
        self.all_runs: list[Run] = []
        self.filtered_runs: list[Run] = []
        self._heading = title
        self._filter_text = ""
        self._devices: dict[Run, str] = {}

    @property
    def current_run(self) -> Run | None:
        return self.filtered_runs[self.table.cursor] if self.filtered_runs else None

    @abstractmethod
    def find_runs(self) -> Iterable[Run]:
        """Return the runs to list. This is called in the background."""

    def get_badges(self) -> list[TextPart]:
        """Return what is shown at the right of the title bar."""
        return []

    def on_mount(self) -> None:
        self.start_job("Listing", self._list_runs, lambda _: self.finish_listing())

    def _list_runs(self, job: BackgroundJob) -> None:
        runs = self.all_runs
        for run in self.find_runs():
            runs.append(run)
            if len(runs) == _FIRST_BATCH:
                job.call_on_ui_thread(self.draw_runs)
            job.checkpoint(count(len(runs), "run"), is_urgent=lambda: len(runs) < _FIRST_BATCH)

    def finish_listing(self) -> None:
        self.draw_runs()
        self.start_job("Reading devices", self._read_devices, lambda _: self.draw_runs())

    def _read_devices(self, job: BackgroundJob) -> None:
        for number, run in enumerate(self.all_runs, 1):
            job.checkpoint(f"run {number:,} of {len(self.all_runs):,}")
            try:
                provenance = run.provenance()
            except (StillframeError, OSError, ValueError):  # Opening the run tells the user why.
                logger.debug("Cannot read the provenance of %s", run.header.label, exc_info=True)
            else:
                device = provenance.device or provenance.cpu or provenance.platform
                self._devices[run] = device or ""
            if number <= _FIRST_BATCH:
                job.call_on_ui_thread(self.table.refresh)

    def draw_runs(self) -> None:
        """Apply the filter and redraw. The cursor stays on its run if that still passes."""
        words = self._filter_text.lower().split()
        current = self.current_run
        runs = [run for run in self.all_runs if not words or self._has_words(run, words)]
        self.filtered_runs = runs
        longest_label = max((len(run.header.label) for run in self.all_runs), default=0)
        self.table.set_columns([TableColumn("Run", max(3, min(longest_label, 22))), *_COLUMNS[1:]])
        tally = count(len(self.all_runs), "run")
        if words:
            tally = f"{len(runs):,} of {tally} with “{self._filter_text}”"
            self.table.set_empty_message("No run has those words.")
        else:
            self.table.set_empty_message(f"There is no run. Try `{suggest('demo')}`.")
        self.show_rows(len(runs), runs.index(current) if current in runs else 0)
        self.title_bar.show((self._heading, styles.STRONG), f"  {tally}", right=self.get_badges())

    def _has_words(self, run: Run, words: list[str]) -> bool:
        cells = [cell if isinstance(cell, str) else cell[0] for cell in self.get_cells(run)]
        text = " ".join([*cells, run.header.id, run.header.series or ""]).lower()
        return all(word in text for word in words)

    def action_filter(self) -> None:
        def apply_filter(text: str | None) -> None:
            self._filter_text = text or ""
            self.draw_runs()

        dialog = InputDialog("Filter", self._filter_text, on_change=apply_filter)
        self.app.push_screen(dialog, apply_filter)

    def get_row(self, index: int) -> list[TextPart]:
        return self.get_cells(self.filtered_runs[index])

    def get_cells(self, run: Run) -> list[TextPart]:
        header, summary = run.header, run.summary
        sign, style = styles.OUTCOME_SIGNS[summary.passed]
        return [
            header.label,
            (f"{sign} {format_outcome(summary).partition(' (')[0]}", style),
            format_checks(summary) or "",
            "" if summary.steps is None else f"{summary.steps:,}",
            _format_short_duration(summary.seconds),
            (summary.model or "").rpartition("/")[2],
            self._devices.get(run, ""),
            ((format_timestamp(header.started) or "")[:16], styles.FAINT),
        ]

    def show_detail(self, index: int) -> None:
        run = self.filtered_runs[index]
        document = StyledDocument().add_line(run_line(run))
        document.add_field("started", format_timestamp(run.header.started), width=7)
        document.add_field("model", run.summary.model, width=7)
        document.add_field("device", self._devices.get(run), width=7)
        for check in run.summary.checks:
            sign, style = styles.OUTCOME_SIGNS[check.ok]
            document.add(f"{sign} ", style).add_line(headline(check))
        self.detail.show(document, "Run")


def _format_short_duration(seconds: float | None) -> str:
    if seconds and seconds >= 120:
        return f"{seconds / 60:.0f} min"
    return format_duration(seconds) or ""
