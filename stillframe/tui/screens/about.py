"""All that is known of a run beside its steps."""

from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.datamodel.describe import headline
from stillframe._core.evidence.datamodel.entries import Output
from stillframe._core.evidence.importers.origin import describe, origin_of
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.verify import Verification
from stillframe.cli.render.format import run_line
from stillframe.cli.render.run import about
from stillframe.tui import looks
from stillframe.tui.background import Job
from stillframe.tui.document import Document
from stillframe.tui.screens.text import TextScreen


class AboutScreen(TextScreen):
    def __init__(self, run: Run) -> None:
        super().__init__(f"About {run.header.label}")
        self._run = run

    def on_mount(self) -> None:
        self.work("Reading", self._describe, self.pager.show)

    def _describe(self, job: Job) -> Document:
        run = self._run
        document = Document(has_holes=isinstance(run, BundleRun))
        if isinstance(run, BundleRun):
            _proof(document, self.viewer.verified(run.bundle))
        document.line(run_line(run))
        for check in run.summary.checks:
            sign, style = looks.of_outcome(check.ok)
            document.add(f"{sign} ", style).line(headline(check))
        document.line()
        for name, value in about(run):
            document.field(name, value, width=8)
        if origin := origin_of(run):
            document.line().line("\n".join(describe(origin)))
        streams: dict[str, bytearray] = {}
        for output in run.entries_of(Output):
            job.tell()
            streams.setdefault(output.stream, bytearray()).extend(output.body)
        for name, data in streams.items():
            document.line().line(name, looks.LABEL).add(data.decode(errors="backslashreplace"))
        return document


def _proof(document: Document, report: Verification) -> None:
    for problem in report.problems:
        document.line(f"✗ {problem.message}", looks.BAD)
    document.line("\n".join(report.notes), "" if report.ok else looks.BAD).line()
