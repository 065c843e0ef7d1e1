"""The screen that lists what a bundle would still show and might matter."""

from typing import ClassVar

from textual.binding import BindingType

from stillframe._core.evidence.base.text import count
from stillframe._core.redact.review.listing import MAX_ROWS, Review, Shown, make_review
from stillframe.tui import styles
from stillframe.tui.bindings import bind
from stillframe.tui.publish_state import PublishState
from stillframe.tui.screens.base import StepsScreenFactory
from stillframe.tui.screens.publish_actions import PublishActions
from stillframe.tui.screens.table import TableScreen
from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.styles import TextPart
from stillframe.tui.widgets.virtual_table import TableColumn
from stillframe.tui.workspace import Workspace

_COLUMNS = (
    TableColumn("", 6),
    TableColumn("Why", 26),
    TableColumn("Value", preferred_width=40),
    TableColumn("Where", 32, optional=True),
)
_JOB = "Reading what is shown"


class ReviewScreen(TableScreen):
    """The list stays as it is while the user hides values, so that no row moves away."""

    BINDINGS: ClassVar[list[BindingType]] = [
        bind("y", "hide_value", "Hide this value everywhere", "Hide"),
        bind("Y", "hide_row", "Hide all the values of this row"),
        bind("right", "choose(1)", "The next value of a row that has several"),
        bind("left", "choose(-1)", "The value before"),
        bind("l", "go_to_value", "Look at its step (also Enter)", "Look", "⏎"),
        bind("a", "toggle_all", "Give every value a row, and leave none off", "All"),
        bind("h", "hide", "Hide a part of this value, or another text", "Edit"),
        bind("u", "undo", "Undo the last choice", "Undo"),
        bind("p", "publish", "Publish a bundle", "Publish"),
    ]

    def __init__(
        self, workspace: Workspace, state: PublishState, make_steps_screen: StepsScreenFactory
    ) -> None:
        super().__init__(_COLUMNS)
        self._state = state
        self._make_steps_screen = make_steps_screen
        self._publish_actions = PublishActions(self, workspace, lambda: state, self._draw)
        self._values: list[Shown] = []
        self._review = Review((), 0, 0)
        self._shows_all = False
        self._choice = 0, 0
        """A row, and the value that is chosen in it. In any other row that is the first."""

    def on_mount(self) -> None:
        self._draw()
        self.start_job(_JOB, self._state.find_shown, self._show_found)

    def _show_found(self, values: list[Shown]) -> None:
        self._values = values
        self._review = make_review(values, None if self._shows_all else MAX_ROWS)
        self._choice = 0, 0
        self.table.set_empty_message("Nothing doubtful was found. That is a guess: read the steps.")
        self._draw()
        if left_off := self._review.values_left_off:
            rows, values_text = (
                count(self._review.rows_left_off, "more row"),
                count(left_off, "value"),
            )
            self.show_status((f"Left off: {rows}, with {values_text}. a lists all.", styles.BAD))
        else:
            self.show_status(self._state.describe_profile())

    def _draw(self) -> None:
        rows = self._review.rows
        left_off = f", {self._review.rows_left_off:,} left off" * bool(self._review.rows_left_off)
        self.title_bar.show(
            (f"Still shown in {self._state.reference}", styles.STRONG),
            f"  {count(len(rows), 'row')}{left_off}",
            right=[f"{sum(map(self._is_hidden, self._values)):,} hidden"],
        )
        self.show_rows(len(rows))

    def _is_hidden(self, value: Shown) -> bool:
        return value.value in self._state.policy.hide

    def get_row(self, index: int) -> tuple[TextPart, ...]:
        row = self._review.rows[index]
        hidden = sum(map(self._is_hidden, row.values))
        status: TextPart = ("shown", styles.FAINT)
        if hidden:
            is_all = hidden == len(row.values)
            status = "✓ hide" if is_all else f"✓ {hidden}/{len(row.values)}", styles.GOOD
        values = " · ".join(value.value for value in row.values)
        size = f"({len(row.values)}) " if len(row.values) > 1 else ""
        return status, row.why, size + values, (row.values[0].where, styles.FAINT)

    def show_detail(self, index: int) -> None:
        values = self._review.rows[index].values
        position = self._position()
        document = StyledDocument()
        # The chosen one comes first, so that it is in view on a small screen.
        for value in values[position:] + values[:position]:
            is_chosen = value is values[position]
            before, found, after = value.context.partition(value.value)
            document.add("▶ " if is_chosen else "  ").add(before, styles.FAINT)
            document.add(found, styles.SECRET if self._is_hidden(value) else styles.STRONG)
            document.add(after, styles.FAINT).add_line(" ✓" * self._is_hidden(value), styles.GOOD)
            if is_chosen:
                document.add_line(f"  {value.where}", styles.FAINT)
        title = f"Value {position + 1} of {len(values)}: ← → choose, Y hides all"
        self.detail.show(document, title if len(values) > 1 else "Context")

    def _position(self) -> int:
        row, position = self._choice
        return position if row == self.table.cursor else 0

    def _row_values(self) -> tuple[Shown, ...]:
        return self._review.rows[self.table.cursor].values if self._review.rows else ()

    def action_choose(self, by: int) -> None:
        if values := self._row_values():
            self._choice = self.table.cursor, (self._position() + by) % len(values)
            self.refresh_detail()

    def action_hide_value(self) -> None:
        position, values = self._position(), self._row_values()
        self._hide(values[position : position + 1], is_last=position + 1 >= len(values))

    def action_hide_row(self) -> None:
        self._hide(self._row_values(), is_last=True)

    def _hide(self, values: tuple[Shown, ...], is_last: bool) -> None:
        if values:
            self._state.hide(*(value.value for value in values))
            self.table.action_move(1) if is_last else self.action_choose(1)
            self._draw()
            self.show_status(f"{count(len(values), 'value')} hidden everywhere. u undoes.")

    def action_toggle_all(self) -> None:
        if not self.is_busy(_JOB):
            self._shows_all = not self._shows_all
            self._show_found(self._values)

    def on_virtual_table_row_selected(self) -> None:
        self.action_go_to_value()

    def action_go_to_value(self) -> None:
        if values := self._row_values():
            place = values[self._position()].place
            run = self._state.store.find(place.run)[0]
            self.app.push_screen(
                self._make_steps_screen(run, place.step or 1), lambda _: self._draw()
            )

    def action_hide(self) -> None:
        values = self._row_values()
        self._publish_actions.hide(values[self._position()].value if values else "")

    def action_undo(self) -> None:
        self._publish_actions.undo()

    def action_publish(self) -> None:
        self._publish_actions.publish()
