"""The screen about a run: its task, checks, provenance and output, and its bundle's proof."""

from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.describe import headline
from stillframe._core.evidence.datamodel.entries import Output
from stillframe._core.evidence.importers.origin import describe_origin, origin_of
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.verify import Verification
from stillframe.display import provenance_rows, run_line
from stillframe.tui import styles
from stillframe.tui.background import BackgroundJob
from stillframe.tui.bundle_verifier import BundleVerifier
from stillframe.tui.screens.text import TextScreen
from stillframe.tui.styled_document import StyledDocument


class AboutScreen(TextScreen):
    def __init__(self, run: Run, attempt: Attempt, verifier: BundleVerifier) -> None:
        super().__init__(f"About {run.header.label}")
        self._run = run
        self._attempt = attempt
        self._verifier = verifier

    def on_mount(self) -> None:
        self.start_job("Reading", self._build_document, self.pager.show)

    def _build_document(self, job: BackgroundJob) -> StyledDocument:
        run = self._run.as_published()
        document = StyledDocument(has_holes=isinstance(run, BundleRun))
        if isinstance(run, BundleRun):
            _add_verification(document, self._verifier.verify(run.bundle))
        document.add_line(run_line(run))
        document.add_field("task", self._attempt.task, width=8)
        document.add_field("answer", self._attempt.answer, width=8)
        for check in run.summary.checks:
            sign, style = styles.OUTCOME_SIGNS[check.ok]
            document.add(f"{sign} ", style).add_line(headline(check))
        document.add_line()
        for name, value in provenance_rows(run):
            document.add_field(name, value, width=8)
        if origin := origin_of(run):
            document.add_line().add_line("\n".join(describe_origin(origin)))
        streams: dict[str, bytearray] = {}
        for output in run.entries_of(Output):
            job.checkpoint()
            streams.setdefault(output.stream, bytearray()).extend(output.body)
        for name, data in streams.items():
            document.add_line().add_line(name, styles.LABEL)
            document.add(data.decode(errors="backslashreplace"))
        return document


def _add_verification(document: StyledDocument, verification: Verification) -> None:
    for problem in verification.problems:
        document.add_line(f"✗ {problem.message}", styles.BAD)
    document.add_line("\n".join(verification.notes), "" if verification.ok else styles.BAD)
    document.add_line()
