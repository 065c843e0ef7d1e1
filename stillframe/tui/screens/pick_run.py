"""The screen on which the user picks what to compare a run with."""

from collections.abc import Iterator
from itertools import chain
from typing import ClassVar

from textual.binding import BindingType

from stillframe._core.evidence.run import Run
from stillframe.tui.bindings import bind
from stillframe.tui.comparison import find_retests, is_retest_of
from stillframe.tui.screens.run_table import RunTableScreen
from stillframe.tui.workspace import Workspace


class PickRunScreen(RunTableScreen):
    """Its result is a list: the run that was picked, or all the retests if it is one of them."""

    BINDINGS: ClassVar[list[BindingType]] = [
        bind("c", "pick", "Compare with this run (also Enter)", "Compare", "⏎")
    ]

    def __init__(self, workspace: Workspace, run: Run) -> None:
        super().__init__(f"Compare {run.header.label} with which?")
        self._workspace = workspace
        self._run = run

    def find_runs(self) -> Iterator[Run]:
        """Yield the retests, then the runs that were opened, then the rest of the store."""
        workspace = self._workspace
        retests = find_retests(workspace.store, self._run)
        seen = {_identity(self._run)}
        for run in chain(retests, workspace.target.runs or (), workspace.list_stored_runs()):
            if _identity(run) not in seen:
                seen.add(_identity(run))
                yield run

    def describe_empty_list(self) -> str:
        return "There is no other run. Record one, or make a retest."

    def finish_listing(self) -> None:
        super().finish_listing()
        if self.all_runs and is_retest_of(self.all_runs[0], self._run):
            self.show_status("Its retests come first. Choosing one shows them all.")

    def on_virtual_table_row_selected(self) -> None:
        self.action_pick()

    def action_pick(self) -> None:
        if picked := self.current_run:
            retests = [run for run in self.all_runs if is_retest_of(run, self._run)]
            self.dismiss(retests if picked in retests else [picked])


def _identity(run: Run) -> str | Run:
    """A run that is read from a file has no id."""
    return run.header.id or run
