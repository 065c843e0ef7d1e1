"""The state that all the screens of one viewer share."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from stillframe._core.evidence.base.suggest import suggest, suggest_help
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.redact.policy import Policy
from stillframe.tui.bundle_verifier import BundleVerifier
from stillframe.tui.graphics import GraphicsWidget
from stillframe.tui.publish_state import PublishState
from stillframe.tui.target import ViewTarget


class Workspace:
    """The store, what was opened, and the publishing choices made so far."""

    def __init__(
        self,
        store: Store,
        target: ViewTarget,
        policy: Policy | None = None,
        graphics: GraphicsWidget | None = None,
    ) -> None:
        """`policy` is the one given with --policy. Every run's choices start from it."""
        self.store = store
        self.target = target
        self.graphics = graphics
        """None where the terminal has none, so that pictures are drawn in coloured blocks."""
        self.has_told_of_stills = False
        self.written_files: list[Path] = []
        """Those that were written for a browser."""
        self.verifier = BundleVerifier(store)
        self._initial_policy = policy
        self._publish_states: dict[str, PublishState] = {}
        self._exit_messages: list[str] = []

    def list_stored_runs(self) -> Iterable[Run]:
        return self.store.runs(newest_first=True)

    def ensure_publish_state(self, run: Run) -> PublishState:
        """Return the publishing choices that cover a run, and create them if there are none."""
        reference = self._reference_to_publish(run)
        if reference not in self._publish_states:
            policy = self._initial_policy or Policy()
            self._publish_states[reference] = PublishState(self.store, reference, policy)
        return self._publish_states[reference]

    def find_publish_state(self, run: Run) -> PublishState | None:
        """Return the choices that cover a run, if any were made here or given with --policy."""
        if not isinstance(run, StoredRun):
            return None
        if self._initial_policy:
            return self.ensure_publish_state(run)
        return self._publish_states.get(self._reference_to_publish(run))

    def print_on_exit(self, *lines: str) -> None:
        self._exit_messages += lines

    def close(self) -> list[str]:
        """Save the choices that were never published, and return the lines to print on exit."""
        for state in self._publish_states.values():
            if not state.is_saved:
                policy = state.save_policy()
                command = suggest("view", state.reference, policy=policy, store=state.store.path)
                self.print_on_exit(f"Your choices are saved. Go on with: {command}")
        if self.written_files:
            command = shlex.join(["rm", *map(str, self.written_files)])
            self.print_on_exit(
                f"The files for your browser may be private. Delete them with: {command}"
            )
        return self._exit_messages

    def _reference_to_publish(self, run: Run) -> str:
        """A series that was opened is published as a whole, and any other run by itself."""
        is_member = self.target.is_series and run.header.series == self.target.name
        return self.target.name if is_member else run.header.label


def why_not_publishable(run: Run) -> str | None:
    """Return the reason that a run cannot be published, or None if it can be."""
    if isinstance(run, BundleRun):
        return "This is a bundle already."
    if not isinstance(run, StoredRun):
        return f"To publish this, put it in the store first. See `{suggest_help('import')}`."
    if run.is_being_recorded():
        return "This run is still being recorded."
    return None
