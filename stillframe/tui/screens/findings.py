"""The screen that audits a list of runs, and leads from each finding to its step."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from textual.binding import BindingType
from textual.screen import Screen

from stillframe._core.evidence.audit.results import Finding
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.run import Run
from stillframe.tui import styles
from stillframe.tui.background import BackgroundJob
from stillframe.tui.bindings import bind
from stillframe.tui.markers import find_findings
from stillframe.tui.screens.table import TableScreen
from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.styles import TextPart
from stillframe.tui.table_rows import find_shared_prefix
from stillframe.tui.widgets.virtual_table import TableColumn

_JOB = "Auditing"


class FindingsScreen(TableScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("o", "open", "Go to this finding's step (also Enter)", "Its step", "⏎")
    ]
    DEFAULT_CLASSES = "runs"

    def __init__(
        self,
        runs: Sequence[Run],
        make_steps_screen: Callable[[Run, int, list[Finding]], Screen[Any]],
    ) -> None:
        self._prefix = find_shared_prefix(runs)
        name_width = min(18, max(len(run.header.label) for run in runs) - len(self._prefix))
        step = TableColumn("Step", 5, align_right=True)
        super().__init__([TableColumn("Run", max(3, name_width)), step, TableColumn("Finding")])
        self._runs = runs
        self._make_steps_screen = make_steps_screen
        self._findings: list[tuple[Run, Finding]] = []

    def on_mount(self) -> None:
        self._add_findings(0, [])
        self.start_job(_JOB, self._audit, lambda _: self._add_findings(len(self._runs), []))

    def _audit(self, job: BackgroundJob) -> None:
        for number, run in enumerate(self._runs, 1):
            progress = f"run {number:,} of {len(self._runs):,}"
            job.checkpoint(progress)
            try:
                findings = find_findings(run, lambda _, text=progress: job.checkpoint(text))  # type: ignore[misc]
            except (StillframeError, OSError) as error:
                findings = [Finding(message=f"It could not be audited. {error}", about="damage")]
            if findings:
                job.call_on_ui_thread(self._add_findings, number, [(run, it) for it in findings])

    def _add_findings(self, audited: int, findings: list[tuple[Run, Finding]]) -> None:
        self._findings += findings
        tally = count(len(self._findings), "finding")
        if audited < len(self._runs):
            tally += " so far"
        else:
            self.table.set_empty_message("There is no finding.")
            self.show_status(
                "The command audit also compares runs, and says what it could not check."
            )
        title = f"Audit of {count(len(self._runs), 'run')}"
        self.title_bar.show((title, styles.STRONG), f"  {tally}")
        self.show_rows(len(self._findings))

    def get_row(self, index: int) -> list[TextPart]:
        run, finding = self._findings[index]
        name = run.header.label.removeprefix(self._prefix)
        return [name, f"{finding.step:,}" if finding.step else "", finding.message]

    def show_detail(self, index: int) -> None:
        run, finding = self._findings[index]
        document = StyledDocument(has_holes=isinstance(run, BundleRun)).add_line(finding.message)
        self.detail.show(
            document.add_field("place", finding.place, width=5), "Finding", run.reference
        )

    def on_virtual_table_row_selected(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if self._findings:
            run, finding = self._findings[self.table.cursor]
            own = [it for owner, it in self._findings if owner is run]
            self.app.push_screen(self._make_steps_screen(run, finding.step or 1, own))
