"""One half of a comparison: a run's name and outcome, above the panes of one of its steps."""

from textual.app import ComposeResult
from textual.containers import Vertical

from stillframe._core.evidence.run import Run
from stillframe.display import format_outcome
from stillframe.tui import styles
from stillframe.tui.graphics import GraphicsWidget
from stillframe.tui.pane_content import build_message_pane, build_panes
from stillframe.tui.step_pictures import StepPicture
from stillframe.tui.step_view import StepView
from stillframe.tui.widgets.step_panes import StepPanes
from stillframe.tui.widgets.text_bar import TextBar


class RunSide(Vertical):
    def __init__(self, graphics: GraphicsWidget | None) -> None:
        super().__init__()
        self._name_bar = TextBar()
        self._panes = StepPanes(graphics, is_half=True)
        self.shown_picture: tuple[StepPicture, Run] | None = None

    def compose(self) -> ComposeResult:
        yield self._name_bar
        yield self._panes

    def show_step(self, run: Run, view: StepView) -> None:
        """The prompt is left out where there is a page, which says the same in less room."""
        contents = build_panes(view)
        if "page" in contents or view.picture:
            contents.pop("prompt", None)
        self._show_name(run)
        self.shown_picture = (view.picture, run) if view.picture else None
        self._panes.show(run, contents, view.picture)

    def show_message(self, run: Run, message: str) -> None:
        self._show_name(run)
        self.shown_picture = None
        self._panes.show(run, build_message_pane(message))

    def scroll_panes(self, rows: int) -> None:
        for pager in self._panes.pagers.values():
            pager.scroll_relative(y=rows, animate=False)

    def _show_name(self, run: Run) -> None:
        sign, style = styles.OUTCOME_SIGNS[run.summary.passed]
        outcome = f"{sign} {format_outcome(run.summary)}", style
        has_outcome = run.header.origin != "retest"  # No agent acted on a retest's answers.
        self._name_bar.show((run.header.label, styles.STRONG), right=[outcome] * has_outcome)
