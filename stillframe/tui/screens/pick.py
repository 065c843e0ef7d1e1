"""Choosing what to compare a run with."""

from collections.abc import Iterator
from typing import ClassVar

from textual.binding import BindingType

from stillframe._core.evidence.run import Run
from stillframe.tui.comparison import is_retest
from stillframe.tui.screens.frame import key
from stillframe.tui.screens.run_list import RunList


class PickScreen(RunList):
    """Gives one run, or all the retests where one of those is chosen."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("c", "pick", "Compare with this run (also Enter)", "Compare", "⏎")
    ]

    def __init__(self, run: Run) -> None:
        super().__init__(f"Compare {run.header.label} with which?", self._candidates)
        self._first = run

    def _candidates(self) -> Iterator[Run]:
        """The retests first, then what was opened, and then the rest of the store."""
        first, viewer = self._first, self.viewer
        seen = {first.header.id or first}
        for runs in viewer.retests_of(first), viewer.opened.runs, viewer.stored():
            for run in runs or ():
                if (it := run.header.id or run) not in seen:
                    seen.add(it)
                    yield run

    def listed(self) -> None:
        super().listed()
        if not self.every:
            self.table.empty = "There is no other run. `stillframe retest` makes some."
        elif is_retest(self.every[0], self._first):
            self.say("Its retests come first. Choosing one shows them all.")

    def on_table_chosen(self) -> None:
        self.action_pick()

    def action_pick(self) -> None:
        if run := self.run:
            retests = [each for each in self.every if is_retest(each, self._first)]
            self.dismiss(retests if run in retests else [run])
