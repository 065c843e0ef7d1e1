"""The main screen: one run, step by step.

A `StepCursor` knows the current step, a `StepSearch` what is being searched for, and
`StepMarkers` where one can jump to. This screen passes the keys to them, and draws the result.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.search import Match
from stillframe._core.evidence.step_index.summary import StepSummary
from stillframe.tui import markers, run_title, styles
from stillframe.tui.background import BackgroundJob, pause_jobs_until_drawn
from stillframe.tui.bindings import bind
from stillframe.tui.comparison import find_retests
from stillframe.tui.markers import MarkerKind, MarkerTexts, StepMarkers
from stillframe.tui.pane_content import build_empty_panes, build_panes
from stillframe.tui.progress_run import ProgressRun
from stillframe.tui.publish_state import PublishState, SliceBound
from stillframe.tui.screens.about import AboutScreen
from stillframe.tui.screens.base import BaseScreen
from stillframe.tui.screens.compare import CompareScreen
from stillframe.tui.screens.entries import EntriesScreen
from stillframe.tui.screens.input_dialog import InputDialog
from stillframe.tui.screens.pick_run import PickRunScreen
from stillframe.tui.screens.publish_actions import PUBLISH_BINDINGS, PublishActions
from stillframe.tui.screens.redact import RedactScreen
from stillframe.tui.screens.review import ReviewScreen
from stillframe.tui.screens.screenshots import ScreenshotsScreen
from stillframe.tui.step_cursor import LAST_STEP, StepCursor, read_steps
from stillframe.tui.step_index import StepIndex
from stillframe.tui.step_search import StepSearch
from stillframe.tui.step_view import DiffPane, StepView, StepViewBuilder
from stillframe.tui.widgets.step_list import StepList
from stillframe.tui.widgets.step_panes import StepPanes
from stillframe.tui.widgets.timeline import Timeline
from stillframe.tui.workspace import Workspace, why_not_publishable

_PREPARE_DELAY_SECONDS = 0.1
_READ_JOB = "Reading"
_PREVIEW_JOB = "Redacting"
_MARKER_JOBS: dict[MarkerKind, str] = {
    "match": "Searching",
    "failure": _READ_JOB,
    "finding": "Auditing",
    "divergence": "Comparing",
}
_NO_MARKER_MESSAGES: dict[MarkerKind, str] = {
    "match": "There is no match. / searches.",
    "failure": "No step has an error, a failed check or damage.",
    "finding": "The audit found nothing at any step.",
    "divergence": "There is no divergence. c compares this run with another.",
}


class StepsScreen(BaseScreen):
    AUTO_FOCUS = "#page"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("j", "move(1)", "Next step (also ↓ and →)", "Step", "j k"),
        bind("k", "move(-1)", "Previous step (also ↑ and ←)"),
        Binding("down,right", "move(1)", show=False),
        Binding("up,left", "move(-1)", show=False),
        bind("g", "go_to(1)", "First step"),
        bind("G", f"go_to({LAST_STEP})", "Last step, and follow a run that is being recorded"),
        bind(":", "ask_for_step", "Go to a step by its number"),
        bind("d", "toggle_diff('page')", "Show the page as a difference from the step before"),
        bind("o", "toggle_diff('prompt')", "Show only what is new in the prompt"),
        bind("z", "toggle_zoom", "Zoom the pane that has the focus", "Zoom"),
        bind("l", "toggle_list", "Show or hide the list of steps"),
        bind("/", "search", "Search the whole run", "Search"),
        bind("n", "jump('match', 1)", "Next match"),
        bind("N", "jump('match', -1)", "Previous match"),
        bind("f", "jump('failure', 1)", "Next failure: an error, a failed check or damage"),
        bind("a", "jump('finding', 1)", "Next finding of the audit"),
        bind("x", "jump('divergence', 1)", "Next divergence from the retests or the compared run"),
        bind("m", "toggle_history", "Unfold the earlier messages of a very long prompt"),
        bind("e", "entries", "Show this step's raw entries and their hashes"),
        bind("s", "screenshots", "Show this step's screenshots"),
        bind("i", "about", "About this run: checks, provenance, output, and a bundle's proof"),
        bind("c", "compare", "Compare with another run, or with the retests"),
        bind("r", "redact", "Go through the secrets that were found", "Redact"),
        bind("R", "review", "List what is still shown and might matter"),
        bind("v", "toggle_public", "Flip between the private and the public view"),
        bind("[", "slice('first')", "Begin the slice here, or unset that"),
        bind("]", "slice('last')", "End the slice here, or unset that"),
        *PUBLISH_BINDINGS,
    ]

    def __init__(
        self, workspace: Workspace, run: Run, step: int | None = None, against: Sequence[Run] = ()
    ) -> None:
        super().__init__()
        self._workspace = workspace
        self._steps = StepIndex(run)
        self._cursor = StepCursor(self._steps, step)
        self._view_builder = StepViewBuilder(self._steps)
        self._search = StepSearch()
        self._markers = StepMarkers()
        self._compared_runs = against
        """Until the user picks some, divergences are those from the run's retests."""
        self._publish_state = workspace.find_publish_state(run)
        self._publish_actions = PublishActions(
            self, workspace, self._request_publish_state, self._draw_markers_and_step
        )
        self._is_public = False
        self._is_reading_postponed = False
        self._drawn_summary: StepSummary | None = None
        self._view: StepView | None = None
        self._timeline = Timeline()
        self._step_list = StepList(self._steps.summaries)
        self._panes = StepPanes()

    @property
    def _run(self) -> Run:
        return self._steps.run  # The index reopens a live run each time that it grows.

    def compose_body(self) -> ComposeResult:
        self._step_list.fit_screen(self.app.size.width)
        yield self._timeline
        yield Horizontal(self._step_list, self._panes, id="step-area")

    def on_mount(self) -> None:
        if self._compared_runs:
            self.call_after_refresh(self._open_comparison, self._compared_runs)
        self._panes.show(build_empty_panes())
        self._draw_title()
        if self._steps.summaries:
            self._show_new_steps()
        pause_jobs_until_drawn(self)
        self._start_reading()

    def on_resize(self) -> None:
        self._step_list.fit_screen(self.size.width)

    def on_screen_resume(self) -> None:
        self._draw_title()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "back" and (self._search.pattern or self._panes.is_zoomed):
            return True
        return super().check_action(action, parameters)

    def action_back(self) -> None:
        """End the search, or else the zoom, or else leave the screen."""
        if self._search.pattern:
            self._start_search("")
        elif self._panes.is_zoomed:
            self.action_toggle_zoom()
        else:
            self.dismiss()

    # Reading and moving

    def _start_reading(self) -> None:
        self._is_reading_postponed = False
        self.start_job(
            _READ_JOB,
            lambda job: read_steps(job, self._cursor, self._show_new_steps, self._finish_reading),
        )

    def _postpone_reading(self) -> None:
        """Two readers would each hold the whole history, and an indexed run can do without this."""
        if self._steps.was_stored and self.is_busy(_READ_JOB):
            self.cancel_job(_READ_JOB)
            self._is_reading_postponed = True

    def _resume_reading(self) -> None:
        if self._is_reading_postponed:
            self._start_reading()

    def _show_new_steps(self) -> None:
        self._markers["failure"] = markers.mark_failures(self._steps.summaries)
        self._draw_markers()
        if self._cursor.is_fully_read and not self._steps.summaries:
            self._panes.show(build_empty_panes("This run has no step. i shows what it has."))
        if self._cursor.pending is not None:
            self.action_go_to(self._cursor.pending)
        elif self._cursor.current != self._drawn_summary:
            self._draw_step()
        self._draw_title()

    def _finish_reading(self) -> None:
        self._cursor.mark_fully_read()
        self.hide_progress(_READ_JOB)  # The job goes on while the run is live.
        self._show_new_steps()
        if self._steps.is_small and not self._steps.is_live:
            self._find_markers("finding")
            self._find_markers("divergence")

    def action_move(self, by: int) -> None:
        self._cursor.move(by)
        self._follow_cursor()
        if self._cursor.index is not None:
            self.set_timer(_PREPARE_DELAY_SECONDS, partial(self._prepare, self._cursor.index, by))

    def _prepare(self, index: int, by: int) -> None:
        """While the user reads a step, load the one that the same key would show next."""
        is_resting = self._cursor.index == index and not self._is_public
        if is_resting and 0 <= index + by < len(self._steps.summaries):
            self._view_builder.prepare(index + by)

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

    def action_toggle_history(self) -> None:
        if self._cursor.index is not None:
            self._view_builder.toggle_history(self._cursor.index)
            self._draw_step()

    def action_toggle_zoom(self) -> None:
        self._panes.toggle_zoom()
        hint = "Tab shows the next pane, and z all four."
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
        self._draw_title()
        if self._is_public and self._publish_state:
            self.show_status()  # A marker's text is not redacted.
            self._view = None
            self._panes.show(build_empty_panes())
            preview = partial(
                self._view_builder.build_public, state=self._publish_state, index=index
            )
            self.start_job(_PREVIEW_JOB, preview, self._draw_panes)
        else:
            self.show_status(*self._markers.describe(number))
            self.cancel_job(_PREVIEW_JOB)
            self._draw_panes(self._view_builder.build_private(index, self._markers.remarks(number)))

    def _draw_panes(self, view: StepView) -> None:
        if not self._is_public and self._cursor.number in self._search.matched_prompts:
            view = view._replace(sought=self._search.pattern)
        self._view = view
        if self._is_public and not view.step.events:
            message = "This step is outside the slice. The bundle has only its hashes."
            contents = build_empty_panes(message)
        else:
            contents = build_panes(view)
        state, sought = self._publish_state, self._search.pattern
        secrets = state.secrets_pattern() if state and not self._is_public else None
        highlights = (secrets, styles.SECRET), (sought, styles.MATCH)
        self._panes.show(contents, [(pattern, style) for pattern, style in highlights if pattern])
        if sought and self._cursor.number in self._search.matches:
            self._panes.scroll_to_first_matches(sought)

    def _draw_markers(self) -> None:
        """Redraw the timeline and the list of steps."""
        steps, state = self._steps, self._publish_state
        signs = {steps.index_of(number): sign for number, sign in self._markers.signs().items()}
        first, last = state.slice_bounds("steps") if state else (None, None)
        in_slice = range(steps.index_of(first or 0), steps.index_of((last or LAST_STEP) + 1))
        self._timeline.show_steps(steps.summaries, signs, in_slice)
        self._step_list.show_markers(signs, in_slice)

    def _draw_markers_and_step(self) -> None:
        self._draw_markers()
        self._draw_step()

    def _draw_title(self) -> None:
        badges = run_title.list_badges(self._cursor, self._publish_state, self._is_public)
        if isinstance(self._run, BundleRun):
            badges.append(self._workspace.verifier.request_badge(self._run.bundle, self.app))
        status = run_title.format_status(self._cursor, badges)
        self.title_bar.show(*run_title.format_position(self._cursor), right=status)

    # Searching, and jumping to markers

    def action_search(self) -> None:
        self.app.push_screen(InputDialog("Search", self._search.query), self._start_search)

    def _start_search(self, query: str | None) -> None:
        """An empty query ends the search. None, from a cancelled dialog, leaves it as it is."""
        if query is None:
            return
        self.cancel_job(_MARKER_JOBS["match"])
        self._search = StepSearch(query)
        self._markers["match"] = self._search.matches  # The search fills this in as it goes.
        self._draw_markers_and_step()
        if query:
            scan = partial(self._search.scan, run=self._run, on_match=self._add_match)
            self._postpone_reading()
            self.start_job(_MARKER_JOBS["match"], scan, self._finish_search, self._resume_reading)
        else:
            self._resume_reading()

    def _add_match(self, match: Match) -> None:
        if self._search.add_match(match, self._cursor.number):
            self._jump_from(self._cursor.number - 1, "match", 1)

    def _finish_search(self, _: None) -> None:
        self._resume_reading()
        self._draw_markers()
        search = self._search
        if not search.matches:
            self.show_status(f"{search.query!r} is nowhere in this run.")
        elif not search.has_match_ahead or self._cursor.number in search.matches:
            # Wrap round to the first match, or stay on this one and show the final count.
            self._jump_from(self._cursor.number - 1, "match", 1)

    def _find_markers(self, kind: MarkerKind, *, then_jump: bool = False) -> None:
        """Look for findings or for divergences, in the background."""

        def find(job: BackgroundJob) -> MarkerTexts:
            job.checkpoint()
            run = ProgressRun(self._run, job.checkpoint)
            if kind == "finding":
                # The audit must see that a run is a bundle's, to allow for its slice.
                return markers.mark_findings(self._run if isinstance(self._run, BundleRun) else run)
            others = self._compared_runs or find_retests(self._workspace.store, self._run)
            return markers.mark_divergences(run, others)

        def show(found: MarkerTexts) -> None:
            self._markers[kind] = found
            self._draw_markers()
            if then_jump:
                self.action_jump(kind, 1)
            elif self._cursor.number in found:
                self._draw_step()

        self.start_job(_MARKER_JOBS[kind], find, show)

    def action_jump(self, kind: MarkerKind, direction: int) -> None:
        if kind in ("finding", "divergence") and kind not in self._markers:
            self._find_markers(kind, then_jump=True)
            return
        # The next match may be further down in this step.
        pattern = self._search.pattern if kind == "match" and direction > 0 else None
        if not (pattern and self._panes.scroll_to_next_match(pattern)):
            self._jump_from(self._cursor.number, kind, direction)

    def _jump_from(self, step: int, kind: MarkerKind, direction: int) -> None:
        marker = self._markers.find_next(kind, step, direction)
        if marker is None:
            is_looking = self.is_busy(_MARKER_JOBS[kind]) or (
                kind == "failure" and self._is_reading_postponed
            )
            self.show_status("There is none so far." if is_looking else _NO_MARKER_MESSAGES[kind])
            return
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
            self._draw_markers_and_step()
            description = state.describe_slice() or "the whole run"
            self.show_status(f"The slice is {description}. u undoes.")

    def action_toggle_public(self) -> None:
        if self._request_publish_state():
            self._is_public = not self._is_public
            self._draw_step()

    def action_redact(self) -> None:
        if state := self._request_publish_state():
            make_steps_screen = partial(StepsScreen, self._workspace)
            screen = RedactScreen(self._workspace, state, make_steps_screen, self._run)
            self.app.push_screen(screen, self._return_to_step)

    def action_review(self) -> None:
        if state := self._request_publish_state():
            screen = ReviewScreen(self._workspace, state, partial(StepsScreen, self._workspace))
            self.app.push_screen(screen, self._return_to_step)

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
        images = self._view.list_images() if self._view else []
        if images:
            self.app.push_screen(ScreenshotsScreen(images, self._cursor.number))
        else:
            self.show_status("This step has no screenshot.")

    def action_about(self) -> None:
        self.app.push_screen(AboutScreen(self._run, self._workspace.verifier))

    def action_compare(self) -> None:
        self.app.push_screen(PickRunScreen(self._workspace, self._run), self._open_comparison)

    def _open_comparison(self, others: Sequence[Run] | None) -> None:
        if others:
            self._compared_runs = others
            self.cancel_job(_MARKER_JOBS["divergence"])
            self._markers.pop("divergence", None)
            screen = CompareScreen(self._run, others, partial(StepsScreen, self._workspace))
            self.app.push_screen(screen, self._return_from_comparison)

    def _return_from_comparison(self, step: int | None) -> None:
        self._find_markers("divergence")
        self._return_to_step(step)

    def _return_to_step(self, step: int | None) -> None:
        self._draw_markers_and_step()
        if step:
            self.action_go_to(step)
