"""The keys of the steps screen. Each names one of its actions."""

from textual.binding import Binding, BindingType

from stillframe.tui.bindings import bind
from stillframe.tui.screens.publish_actions import PUBLISH_BINDINGS
from stillframe.tui.step_cursor import LAST_STEP

STEP_KEYS: list[BindingType] = [
    bind("j", "move(1)", "Next step (also ↓ and →)", "Step", "j k"),
    bind("k", "move(-1)", "Previous step (also ↑ and ←)"),
    Binding("down,right", "move(1)", show=False),
    Binding("up,left", "move(-1)", show=False),
    bind("g", "go_to(1)", "First step"),
    bind("G", f"go_to({LAST_STEP})", "Last step, and follow a run that is being recorded"),
    bind(":", "ask_for_step", "Go to a step by its number"),
    bind("w", "open_picture", "Open this step's picture in your browser", "Picture"),
    bind("W", "open_report", "Open the run's report in your browser, at this step"),
    bind(
        "t", "toggle_raw", "Show the page and the response as they were recorded, or go back", "Raw"
    ),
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
    bind("s", "screenshots", "Show each of this step's pictures on the whole screen"),
    bind("i", "about", "About this run: task, answer, checks, provenance and output"),
    bind("c", "compare", "Compare with another run, or with the retests", "Compare"),
    bind("r", "redact", "Go through the secrets that were found", "Redact"),
    bind("R", "review", "List what is still shown and might matter"),
    bind("v", "toggle_public", "Flip between the private and the public view"),
    bind("[", "slice('first')", "Begin the slice here, or unset that", "Slice", "[ ]"),
    bind("]", "slice('last')", "End the slice here, or unset that"),
    *PUBLISH_BINDINGS,
]
