"""The main screen: one run, step by step.

A `StepCursor` knows the current step, and `StepJumps` where one can jump to. This screen passes
the keys to them, and draws the result.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from stillframe._core.evidence.audit.results import Finding
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.step_index.summary import StepSummary
from stillframe.tui import markers, run_title, styles
from stillframe.tui.background import pause_jobs_until_drawn
from stillframe.tui.markers import MarkerKind, StepMarker
from stillframe.tui.page_content import build_page_pane
from stillframe.tui.pane_content import build_message_pane, build_panes
from stillframe.tui.publish_state import PublishState, SliceBound
from stillframe.tui.screens.about import AboutScreen
from stillframe.tui.screens.base import BaseScreen
from stillframe.tui.screens.browser_actions import BrowserActions
from stillframe.tui.screens.compare import CompareScreen
from stillframe.tui.screens.entries import EntriesScreen
from stillframe.tui.screens.input_dialog import InputDialog
from stillframe.tui.screens.pick_run import PickRunScreen
from stillframe.tui.screens.publish_actions import PublishActions
from stillframe.tui.screens.redact import RedactScreen
from stillframe.tui.screens.review import ReviewScreen
from stillframe.tui.screens.screenshots import ScreenshotsScreen
from stillframe.tui.screens.step_jumps import READ_JOB, StepJumps
from stillframe.tui.screens.step_keys import STEP_KEYS
from stillframe.tui.step_cursor import LAST_STEP, StepCursor, read_steps
from stillframe.tui.step_index import StepIndex
from stillframe.tui.step_search import StepSearch
from stillframe.tui.step_view import DiffPane, StepView, StepViewBuilder
from stillframe.tui.widgets.step_list import StepList
from stillframe.tui.widgets.step_panes import StepPanes
from stillframe.tui.widgets.task_bar import TaskBar
from stillframe.tui.widgets.timeline import Timeline
from stillframe.tui.workspace import Workspace, why_not_publishable

_PREPARE_DELAY_SECONDS = 0.1
_PREVIEW_JOB = "Redacting"
_NO_PICTURES = "This run has no pictures. Record with --stills to get one at each step."


class StepsScreen(BaseScreen):
    AUTO_FOCUS = "#page"
    BINDINGS: ClassVar[list[BindingType]] = STEP_KEYS
    OPTIONAL_KEYS = ("Zoom", "Compare", "Redact", "Raw", "Search", "Picture")

    def __init__(
        self,
        workspace: Workspace,
        run: Run,
        step: int | None = None,
        against: Sequence[Run] = (),
        *,
        findings: Sequence[Finding] = (),
        is_raw: bool = False,
    ) -> None:
        super().__init__()
        self._workspace = workspace
        self._steps = StepIndex(run)
        self._cursor = StepCursor(self._steps, step)
        self._view_builder = StepViewBuilder(self._steps)
        self._jumps = StepJumps(
            self,
            workspace.store,
            self._cursor,
            on_markers=self._draw_markers,
            on_jump=self._show_marker,
            start_reading=self._start_reading,
        )
        self._jumps.compared_runs = against
        self._markers = self._jumps.markers
        if findings:
            self._markers["finding"] = markers.mark_findings(findings)
        self._browser = BrowserActions(self, workspace)
        self._publish_state = workspace.find_publish_state(run)
        self._publish_actions = PublishActions(
            self, workspace, self._request_publish_state, partial(self._draw_markers, and_step=True)
        )
        self._is_public = False
        self._is_raw = is_raw
        self._drawn_summary: StepSummary | None = None
        self._view: StepView | None = None
        self._task_bar = TaskBar(self._steps)
        self._timeline = Timeline()
        self._step_list = StepList(self._steps.summaries)
        self._panes = StepPanes(workspace.graphics)

    @property
    def _run(self) -> Run:
        return self._steps.run  # The index reopens a live run each time that it grows.

    @property
    def _search(self) -> StepSearch:
        return self._jumps.search

    def compose_body(self) -> ComposeResult:
        self._step_list.fit_screen(self.app.size.width)
        self._timeline.fit_screen(self.app.size.height)
        yield self._task_bar
        yield self._timeline
        yield Horizontal(self._step_list, self._panes, id="step-area")

    def on_mount(self) -> None:
        if self._jumps.compared_runs:
            self.call_after_refresh(self._open_comparison, self._jumps.compared_runs)
        self._show_message()
        self._draw_title()
        if self._steps.summaries:
            self._show_new_steps()
        pause_jobs_until_drawn(self)
        self._start_reading()

    def on_resize(self) -> None:
        self._step_list.fit_screen(self.size.width)
        self._timeline.fit_screen(self.size.height)
        self._task_bar.fit_screen()

    def on_screen_resume(self) -> None:
        self._draw_title()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "back" and (self._search.pattern or self._panes.is_zoomed):
            return True
        return super().check_action(action, parameters)

    def action_back(self) -> None:
        """End the search, or else the zoom, or else leave the screen."""
        if self._search.pattern:
            self._jumps.start_search("")
        elif self._panes.is_zoomed:
            self.action_toggle_zoom()
        else:
            self.dismiss()

    # Reading and moving

    def _start_reading(self) -> None:
        self.start_job(
            READ_JOB,
            lambda job: read_steps(job, self._cursor, self._show_new_steps, self._finish_reading),
        )

    def _show_new_steps(self) -> None:
        self._markers["failure"] = markers.mark_failures(self._steps.summaries)
        self._draw_markers()
        if self._cursor.is_fully_read and not self._steps.summaries:
            self._show_message("This run has no step. i shows what it has.")
        if self._cursor.pending is not None:
            self.action_go_to(self._cursor.pending)
        elif self._cursor.current != self._drawn_summary:
            self._draw_step()
        self._draw_title()
        self.call_after_refresh(self._task_bar.read, is_fully_read=self._cursor.is_fully_read)

    def _finish_reading(self) -> None:
        self._cursor.mark_fully_read()
        self.hide_progress(READ_JOB)  # The job goes on while the run is live.
        self._show_new_steps()
        if self._steps.is_live:
            return
        lacks_pictures = self._steps.summaries and not self._steps.has_pictures
        last = self._steps.summaries[-1] if lacks_pictures else None
        if last and last.latest_page_index is None and last.latest_prompt_index is None:
            self._step_list.prefer_shown(self.size.width)  # The panes have little to show.
        if lacks_pictures and not (self._workspace.has_told_of_stills or self.has_status):
            self._workspace.has_told_of_stills = True
            self.show_status((_NO_PICTURES, styles.FAINT))
        if self._steps.is_small:
            self._jumps.find_markers("finding")
            self._jumps.find_markers("divergence")

    def action_move(self, by: int) -> None:
        self._cursor.move(by)
        self._follow_cursor()
        if self._cursor.index is not None:
            self.set_timer(_PREPARE_DELAY_SECONDS, partial(self._prepare, self._cursor.index, by))

    def _prepare(self, index: int, by: int) -> None:
        """While the user reads a step, load the one that the same key would show next."""
        is_resting = self._cursor.index == index and not self._is_public
        if is_resting and 0 <= index + by < len(self._steps.summaries):
            build_page_pane(self._view_builder.build_private(index + by, ()))

    def action_go_to(self, number: int) -> None:
        self._cursor.go_to(number)
        self._follow_cursor()
        has_arrived = self._cursor.current and self._cursor.pending is None
        if has_arrived and 1 < number < LAST_STEP and number != self._cursor.number:
            self.show_status(f"There is no step {number:,}. This is the nearest.")

    def action_ask_for_step(self) -> None:
        def go_to(text: str | None) -> None:
            digits = (text or "").replace(",", "").strip()
            if re.fullmatch("[0-9]{1,12}", digits):
                self.action_go_to(int(digits))
            elif text:
                self.show_error("Give a step's number, such as 12.")

        self.app.push_screen(InputDialog("Go to step"), go_to)

    def on_virtual_table_cursor_moved(self, event: StepList.CursorMoved) -> None:
        self._cursor.select(event.row)
        self._follow_cursor()

    def on_timeline_clicked(self, event: Timeline.Clicked) -> None:
        self._cursor.select(event.index)
        self._follow_cursor()

    def _follow_cursor(self) -> None:
        if self._cursor.current == self._drawn_summary:
            self._draw_title()
        else:
            pause_jobs_until_drawn(self)
            self.clear_selection()
            self._draw_step()

    # Drawing

    def action_toggle_diff(self, pane: DiffPane) -> None:
        is_on = self._view_builder.toggle_diff(pane)
        self._draw_step()
        if is_on and self._cursor.index == 0:
            self.show_status("This is the first step, so all of it is new.")

    def action_toggle_raw(self) -> None:
        self._is_raw = not self._is_raw
        self._draw_step()
        if self._is_public:
            self.show_status("The public view always shows the page as it was recorded.")

    def action_toggle_history(self) -> None:
        if self._cursor.index is not None:
            self._view_builder.toggle_history(self._cursor.index)
            self._draw_step()

    def action_toggle_zoom(self) -> None:
        self._panes.toggle_zoom()
        hint = "Tab shows the next pane, and z all of them."
        self.show_status(hint if self._panes.is_zoomed else "")

    def action_toggle_list(self) -> None:
        self._step_list.toggle()

    def _draw_step(self) -> None:
        index, number = self._cursor.index, self._cursor.number
        if index is None:
            return
        self._drawn_summary = self._cursor.current
        self._step_list.point_at(index, is_public=self._is_public)
        self._timeline.point_at(index)
        self._task_bar.display = not self._is_public  # It is not redacted.
        self._draw_title()
        if self._is_public and self._publish_state:
            self.show_status()  # A marker's text is not redacted.
            self._show_message()
            preview = partial(
                self._view_builder.build_public, state=self._publish_state, index=index
            )
            self.start_job(_PREVIEW_JOB, preview, self._draw_panes)
        else:
            self.show_status(*self._markers.describe(number))
            self.cancel_job(_PREVIEW_JOB)
            self._draw_panes(self._view_builder.build_private(index, self._markers.remarks(number)))

    def _draw_panes(self, view: StepView) -> None:
        state, search, number = self._publish_state, self._search, self._cursor.number
        if not self._is_public:
            view = view._replace(
                sought=search.pattern if number in search.matches else None,
                is_prompt_matched=number in search.matched_prompts,
                is_raw=self._is_raw,
            )
        self._view = view
        if self._is_public and not view.step.events:
            self._show_message("This step is outside the slice. The bundle has only its hashes.")
            return
        secrets = state.secrets_pattern() if state and not self._is_public else None
        marks = (secrets, styles.SECRET), (search.pattern, styles.MATCH)
        highlights = [(pattern, style) for pattern, style in marks if pattern]
        self._panes.show(self._run, build_panes(view), view.picture, highlights)
        if search.pattern and number in search.matches:
            self._panes.scroll_to_first_matches(search.pattern)

    def _show_message(self, message: str = "") -> None:
        self._view = None
        self._panes.show(self._run, build_message_pane(message))

    def _draw_markers(self, and_step: bool = False) -> None:
        """Redraw the timeline and the list of steps."""
        steps, state = self._steps, self._publish_state
        signs = {steps.index_of(number): sign for number, sign in self._markers.signs().items()}
        first, last = state.slice_bounds("steps") if state else (None, None)
        in_slice = range(steps.index_of(first or 0), steps.index_of((last or LAST_STEP) + 1))
        self._timeline.show_steps(steps.summaries, signs, in_slice)
        self._step_list.show_markers(signs, in_slice)
        if and_step:
            self._draw_step()

    def _draw_title(self) -> None:
        badges = run_title.list_badges(self._cursor, self._publish_state, self._is_public)
        if isinstance(self._run, BundleRun):
            badges.append(self._workspace.verifier.request_badge(self._run.bundle, self.app))
        status = run_title.format_status(self._cursor, badges)
        self.title_bar.show(*run_title.format_position(self._cursor), right=status)

    # Searching, and jumping to markers

    def action_search(self) -> None:
        self.app.push_screen(InputDialog("Search", self._search.query), self._jumps.start_search)

    def action_jump(self, kind: MarkerKind, direction: int) -> None:
        # The next match may be further down in this step.
        pattern = self._search.pattern if kind == "match" and direction > 0 else None
        if not (pattern and self._panes.scroll_to_next_match(pattern)):
            self._jumps.jump(kind, direction)

    def _show_marker(self, kind: MarkerKind, marker: StepMarker) -> None:
        if marker.step == self._cursor.number:
            self._draw_step()
        self.action_go_to(marker.step)
        sign, style = markers.SIGNS[kind]
        position = f"{sign} {marker.ordinal:,} of {count(marker.total, 'step')}  "
        self.show_status((position, style), "" if self._is_public else marker.text)

    # Redacting and publishing

    def _request_publish_state(self) -> PublishState | None:
        """Return the choices for this run, or tell the user why it cannot be published."""
        if reason := why_not_publishable(self._run):
            self.show_error(reason)
            return None
        self._publish_state = self._workspace.ensure_publish_state(self._run)
        return self._publish_state

    def action_slice(self, bound: SliceBound) -> None:
        if self._cursor.number and (state := self._request_publish_state()):
            state.toggle_slice_bound("steps", bound, self._cursor.number)
            self._draw_markers(and_step=True)
            description = state.describe_slice() or "the whole run"
            self.show_status(f"The slice is {description}. u undoes.")

    def action_toggle_public(self) -> None:
        if self._request_publish_state():
            self._is_public = not self._is_public
            self._draw_step()

    def action_redact(self) -> None:
        if state := self._request_publish_state():
            make_steps_screen = partial(StepsScreen, self._workspace, is_raw=True)
            screen = RedactScreen(self._workspace, state, make_steps_screen, self._run)
            self.app.push_screen(screen, self._return_to_value)

    def action_review(self) -> None:
        if state := self._request_publish_state():
            make_steps_screen = partial(StepsScreen, self._workspace, is_raw=True)
            screen = ReviewScreen(self._workspace, state, make_steps_screen)
            self.app.push_screen(screen, self._return_to_value)

    def _return_to_value(self, step: int | None) -> None:
        """It may be in a link's address, which only the recorded form of a page shows."""
        self._is_raw = self._is_raw or bool(step)
        self._return_to_step(step)

    def action_hide(self) -> None:
        self._publish_actions.hide(default_text=self._search.query)

    def action_undo(self) -> None:
        self._publish_actions.undo()

    def action_publish(self) -> None:
        self._publish_actions.publish()

    # Other screens

    def action_entries(self) -> None:
        index, number = self._cursor.index, self._cursor.number
        if self._is_public:
            self.show_status("The entries here are private. v goes back to the private view.")
        elif index is not None:
            entries = self._steps.entry_indexes(index)
            self.app.push_screen(EntriesScreen(self._run, number, entries, self._search.pattern))

    def action_screenshots(self) -> None:
        if pictures := self._view.list_all_pictures() if self._view else []:
            screen = ScreenshotsScreen(self._workspace, self._run, pictures, self._cursor.number)
            self.app.push_screen(screen)
        else:
            self.show_status("This step has no picture.")

    def action_open_picture(self) -> None:
        pictures = self._view.list_all_pictures() if self._view else []
        self._browser.open_picture(next(iter(pictures), None), self._run)

    def action_open_report(self) -> None:
        if self._is_public:
            self.show_status("This run's report is private. v goes back to the private view.")
        else:
            self._browser.open_report(self._run, self._cursor.number)

    def action_about(self) -> None:
        attempt = self._task_bar.attempt
        self.app.push_screen(AboutScreen(self._run, attempt, self._workspace.verifier))

    def action_compare(self) -> None:
        self.app.push_screen(PickRunScreen(self._workspace, self._run), self._open_comparison)

    def _open_comparison(self, others: Sequence[Run] | None) -> None:
        if others:
            self._jumps.compare_with(others)
            make_steps_screen = partial(StepsScreen, self._workspace)
            screen = CompareScreen(self._workspace, self._steps, others, make_steps_screen)
            self.app.push_screen(screen, self._return_from_comparison)

    def _return_from_comparison(self, step: int | None) -> None:
        self._jumps.find_markers("divergence")
        self._return_to_step(step)

    def _return_to_step(self, step: int | None) -> None:
        self._draw_markers(and_step=True)
        if step:
            self.action_go_to(step)
