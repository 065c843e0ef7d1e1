"""A list of runs that can be filtered. It reads only their heads before it shows them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import ClassVar

from textual.binding import BindingType

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.describe import headline
from stillframe._core.evidence.datamodel.provenance import provenance_of
from stillframe._core.evidence.run import Run
from stillframe.cli.render.format import checks, duration, outcome, run_line, when
from stillframe.tui import looks
from stillframe.tui.background import Job
from stillframe.tui.document import Document
from stillframe.tui.screens.ask import Ask
from stillframe.tui.screens.frame import key
from stillframe.tui.screens.listing import Listing
from stillframe.tui.widgets.bar import Part
from stillframe.tui.widgets.table import Column

_AT_FIRST = 100


class RunList(Listing):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("slash", "filter", "Keep the runs whose row has all the words that you type", "Filter")
    ]
    DEFAULT_CLASSES = "runs"
    COLUMNS = (
        Column("Run"),
        Column("Outcome", 12),
        Column("Checks", 6, right=True),
        Column("Steps", 5, right=True, optional=True),
        Column("Time", 8, right=True),
        Column("Model"),
        Column("Device"),
        Column("Started", 16, optional=True),
    )

    def __init__(self, title: str, source: Callable[[], Iterable[Run]]) -> None:
        super().__init__()
        self._title, self._source, self._filter = title, source, ""
        self.every: list[Run] = []
        self.runs: list[Run] = []
        """Those that pass the filter."""
        self._devices: dict[Run, str] = {}

    @property
    def run(self) -> Run | None:
        return self.runs[self.table.cursor] if self.runs else None

    def on_mount(self) -> None:
        self.work("Listing", self._list, lambda _: self.listed())

    def _list(self, job: Job) -> None:
        for run in self._source():
            self.every.append(run)
            if len(self.every) == _AT_FIRST:
                job.send(self.show_runs)
            job.tell(count(len(self.every), "run"), lambda: len(self.every) < _AT_FIRST)

    def listed(self) -> None:
        self.show_runs()
        self.work("Reading devices", self._read_devices, lambda _: self.show_runs())

    def _read_devices(self, job: Job) -> None:
        for number, run in enumerate(self.every, 1):
            job.tell(f"run {number:,} of {len(self.every):,}")
            with suppress(StillframeError, OSError, ValueError):  # Opening the run says why.
                made = provenance_of(run)
                self._devices[run] = made.device or made.cpu or made.platform or ""
            if number <= _AT_FIRST:
                job.send(self.table.refresh)

    def show_runs(self) -> None:
        words, current = self._filter.lower().split(), self.run
        self.runs = [run for run in self.every if not words or self._has(run, words)]
        longest = max((len(run.header.label) for run in self.every), default=0)
        self.table.columns = [Column("Run", max(3, min(longest, 22))), *self.COLUMNS[1:]]
        self.table.empty = (
            "No run has those words." if words else "There is no run. Try `stillframe demo`."
        )
        self.show_rows(len(self.runs), self.runs.index(current) if current in self.runs else 0)
        number = f"{len(self.runs):,} of " * bool(words) + count(len(self.every), "run")
        note = f" with “{self._filter}”" if words else ""
        self.head.show((self._title, looks.STRONG), f"  {number}{note}", right=self.badges())

    def badges(self) -> tuple[Part, ...]:
        return ()

    def _has(self, run: Run, words: list[str]) -> bool:
        cells = (cell if isinstance(cell, str) else cell[0] for cell in self.cells(run))
        text = " ".join([*cells, run.header.id, run.header.series or ""]).lower()
        return all(word in text for word in words)

    def action_filter(self) -> None:
        def apply(text: str | None) -> None:
            self._filter = text or ""
            self.show_runs()

        self.app.push_screen(Ask("Filter", self._filter, apply), apply)

    def row(self, index: int) -> list[Part]:
        return self.cells(self.runs[index])

    def cells(self, run: Run) -> list[Part]:
        header, summary = run.header, run.summary
        sign, style = looks.of_outcome(summary.passed)
        return [
            header.label,
            (f"{sign} {outcome(summary).partition(' (')[0]}", style),
            checks(summary) or "",
            "" if summary.steps is None else f"{summary.steps:,}",
            _brief(summary.seconds),
            (summary.model or "").rpartition("/")[2],
            self._devices.get(run, ""),
            ((when(header.started) or "")[:16], looks.FAINT),
        ]

    def describe(self, index: int) -> None:
        run = self.runs[index]
        document = Document().line(run_line(run))
        document.field("started", when(run.header.started), width=7)
        document.field("model", run.summary.model, width=7)
        document.field("device", self._devices.get(run), width=7)
        for check in run.summary.checks:
            sign, style = looks.of_outcome(check.ok)
            document.add(f"{sign} ", style).line(headline(check))
        self.detail.show(document, "Run")


def _brief(seconds: float | None) -> str:
    return f"{seconds / 60:.0f} min" if seconds and seconds >= 120 else duration(seconds) or ""
