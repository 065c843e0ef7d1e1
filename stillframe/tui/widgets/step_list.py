"""The list of steps that stands beside the panes."""

from collections.abc import Mapping, Sequence

from stillframe._core.evidence.step_index.summary import StepSummary
from stillframe.tui import styles
from stillframe.tui.styles import StyledText, TextPart
from stillframe.tui.widgets.virtual_table import TableColumn, VirtualTable

_MIN_SCREEN_WIDTH = 160
_COLUMNS = (
    TableColumn("Step", 6, align_right=True),
    TableColumn("", 1),
    TableColumn(""),
    TableColumn("Time", 7, align_right=True),
)


class StepList(VirtualTable, can_focus=False):
    """It is shown on a wide screen and hidden on a narrow one, until the user toggles it."""

    def __init__(self, summaries: Sequence[StepSummary]) -> None:
        """`summaries` grows as the run is read."""
        super().__init__(_COLUMNS, self._get_cells)
        self._summaries = summaries
        self._signs: Mapping[int, StyledText] = {}
        self._in_slice = range(0)
        self._is_public = False
        self._was_toggled = False
        self._min_screen_width = _MIN_SCREEN_WIDTH

    def show_markers(self, signs: Mapping[int, StyledText], in_slice: range) -> None:
        """`signs` and `in_slice` go by a step's index."""
        self._signs = signs
        self._in_slice = in_slice
        self.show(len(self._summaries))

    def point_at(self, index: int, *, is_public: bool) -> None:
        """The public view shows no descriptions, since they are not redacted."""
        self._is_public = is_public
        self.show(len(self._summaries), index)

    def fit_screen(self, width: int) -> None:
        if not self._was_toggled:
            self.display = width >= self._min_screen_width

    def prefer_shown(self, width: int) -> None:
        self._min_screen_width = 0
        self.fit_screen(width)

    def toggle(self) -> None:
        self._was_toggled = True
        self.display = not self.display

    def _get_cells(self, index: int) -> list[TextPart]:
        step = self._summaries[index]
        style = "" if index in self._in_slice else styles.OUTSIDE_SLICE
        description = "damaged" if step.is_damaged else step.description
        if step.has_image:
            description = f"[image] {description}"
        return [
            (f"{step.number:,}", style),
            self._signs.get(index, ""),
            ("" if self._is_public else description, style),
            ("" if step.seconds is None else f"{step.seconds:.1f} s", styles.FAINT),
        ]
