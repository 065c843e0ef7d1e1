"""The lines above a run's steps that give its task and its answer."""

from functools import partial

from textual.strip import Strip
from textual.widget import Widget

from stillframe._core.evidence.base.text import escape_controls, one_line
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.run_brief import load_brief
from stillframe._core.evidence.step_index.briefs import BriefReader, select_attempt_events
from stillframe.tui import styles
from stillframe.tui.background import BackgroundJob, run_in_background
from stillframe.tui.step_index import StepIndex
from stillframe.tui.widgets.text_bar import join_parts, to_strip
from stillframe.tui.wrapped_text import WrappedText

_LABEL_WIDTH = 7
_SCREEN_ROWS_PER_LINE = 18


class TaskBar(Widget):
    """Each gets one line on a small screen, and up to two or three on a tall one."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "TaskBar { height: 0; padding: 0 1; }"

    def __init__(self, steps: StepIndex) -> None:
        super().__init__()
        self._steps = steps
        self._brief = load_brief(steps.run)
        self.attempt = self._brief.attempt if self._brief else Attempt()
        self._has_begun = False
        self._lines: list[tuple[str, str]] = []

    def read(self, *, is_fully_read: bool) -> None:
        """The task is known from the first step on, and the answer only after the last."""
        steps = self._steps
        has_prompt = bool(steps.summaries) and steps.summaries[-1].latest_prompt_index is not None
        if self._brief or not (is_fully_read or (has_prompt and not self._has_begun)):
            return
        self._has_begun = True
        selected = select_attempt_events(steps.summaries[:], lambda at: steps.load_folded(at).step)
        find = partial(self._find, events=list(selected), has_ended=is_fully_read)
        run_in_background(self, "Reading", find, on_done=self._show, on_error=lambda _: None)

    def on_mount(self) -> None:
        self.fit_screen()

    def fit_screen(self) -> None:
        width, height = self.app.size
        limit = max(1, height // _SCREEN_ROWS_PER_LINE)
        texts = {"task": self.attempt.task or self.attempt.task_id, "answer": self.attempt.answer}
        self._lines = [
            ("" if number else label, line)
            for label, text in texts.items()
            for number, line in enumerate(_wrap(text or "", width - _LABEL_WIDTH - 2, limit))
        ]
        self.styles.height = len(self._lines)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        label, text = self._lines[y] if y < len(self._lines) else ("", "")
        line = join_parts((label.ljust(_LABEL_WIDTH), styles.FAINT), text)
        line.truncate(self.size.width, overflow="ellipsis")
        return to_strip(line, self)

    def _find(self, job: BackgroundJob, events: list[Event], has_ended: bool) -> Attempt:
        job.checkpoint()
        attempt = BriefReader(self._steps.run).read(events).attempt
        if has_ended and not self._steps.is_live:
            return attempt
        return Attempt(task=attempt.task, task_id=attempt.task_id)

    def _show(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.fit_screen()


def _wrap(text: str, width: int, limit: int) -> list[str]:
    """The last line has all the rest, so that it is cut with an ellipsis."""
    rows = WrappedText(escape_controls(one_line(text, 1000)), width)
    rows.wrap_more(limit)
    starts = [rows[row].start for row in range(len(rows))]
    return [rows.text[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]
