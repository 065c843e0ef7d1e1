"""The screen for reviewing the secrets that were found. Each is hidden unless it is rejected."""

from typing import ClassVar

from textual.binding import BindingType

from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.run import Run
from stillframe._core.redact.redaction import Hidden, Place
from stillframe.tui import styles
from stillframe.tui.bindings import bind
from stillframe.tui.publish_state import NON_EVENT_KINDS, PublishState
from stillframe.tui.screens.base import StepsScreenFactory
from stillframe.tui.screens.publish_actions import PublishActions
from stillframe.tui.screens.review import ReviewScreen
from stillframe.tui.screens.table import TableScreen
from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.styles import TextPart
from stillframe.tui.widgets.virtual_table import TableColumn
from stillframe.tui.workspace import Workspace

_COLUMNS = (
    TableColumn("", 6),
    TableColumn("Label", 12),
    TableColumn("Holes", 6, align_right=True),
    TableColumn("Value"),
)
_STATUS_CELLS = {
    "open": ("? hide", ""),
    "accepted": ("✓ hide", styles.GOOD),
    "rejected": ("✗ SHOW", styles.BAD),
}
_RULE_EXPLANATIONS = {
    "SECRET": "You chose to hide it.",
    "BINARY": "Pictures and other binary bodies, which no rule can read.",
    "DERIVED": "A field that could give a hidden value away, such as a length or a hash.",
}


class RedactScreen(TableScreen):
    """Its result is the number of the step to go to in `run`, if the user chooses one."""

    BINDINGS: ClassVar[list[BindingType]] = [
        bind("y", "review(True)", "Accept: hide this value", "Hide"),
        bind("n", "review(False)", "Reject: publish this value as it is", "Show"),
        bind("l", "go_to_secret", "Look at its first place (also Enter)", "Look", "⏎"),
        bind("R", "list_shown", "List what is still shown and might matter", "Review"),
        bind("h", "hide", "Hide the selected text, or a text that you type", "Add"),
        bind("u", "undo", "Undo the last choice", "Undo"),
        bind("p", "publish", "Publish a bundle", "Publish"),
    ]

    def __init__(
        self,
        workspace: Workspace,
        state: PublishState,
        make_steps_screen: StepsScreenFactory,
        run: Run | None = None,
    ) -> None:
        """`run` is the run whose steps are on the screen under this one, if there is one."""
        super().__init__(_COLUMNS)
        self._workspace = workspace
        self._state = state
        self._make_steps_screen = make_steps_screen
        self._run_label = run.header.label if run else None
        self._publish_actions = PublishActions(self, workspace, lambda: state, self._reload)
        self._secrets: list[Hidden] = []
        self._hidden_values: set[str] = set()

    def on_mount(self) -> None:
        self._reload()

    def _reload(self) -> None:
        """Show the choices at once, and the holes that they make once those have been found."""
        self._draw_secrets()
        self.start_job("Finding secrets", self._state.find_secrets, self._show_found)

    def _show_found(self, hidden_values: set[str]) -> None:
        self._hidden_values = hidden_values
        self.table.set_empty_message("Nothing was found. h hides any other text.")
        if profile := self._state.describe_profile():
            self.show_status(profile)
        self._draw_secrets()

    def _draw_secrets(self) -> None:
        self._secrets = self._state.list_secrets()
        statuses = [self._state.review_status(secret) for secret in self._secrets]
        tally = f"{statuses.count('open'):,} to review, {statuses.count('rejected'):,} rejected"
        title = f"Redact {self._state.reference}", styles.STRONG
        self.title_bar.show(title, f"  {count(len(self._secrets), 'finding')}", right=[tally])
        self.show_rows(len(self._secrets))

    def get_row(self, index: int) -> tuple[TextPart, ...]:
        secret = self._secrets[index]
        status = _STATUS_CELLS[self._state.review_status(secret)]
        # Labels are numbered anew under each policy, so a value with no hole has only its rule.
        if secret.value not in self._hidden_values:
            return status, (secret.rule, styles.FAINT), ("0", styles.FAINT), secret.value
        return status, secret.label, f"{secret.count:,}", secret.value

    def show_detail(self, index: int) -> None:
        secret = self._secrets[index]
        explanation = _RULE_EXPLANATIONS.get(secret.rule, f"Found by the rule {secret.rule}.")
        document = StyledDocument()
        document.add_line(secret.value, styles.SECRET).add_line(explanation, styles.FAINT)
        kinds_by_step: dict[tuple[str, int], list[str]] = {}
        for place in secret.places:
            kind = NON_EVENT_KINDS.get(place.kind, place.kind)
            kinds_by_step.setdefault((place.run, place.step), []).append(kind)
        for (run, step), kinds in kinds_by_step.items():
            document.add_field(f"{run}, step {step:,}" if step else run, ", ".join(kinds), width=0)
        self.detail.show(document, "Where")

    def action_review(self, is_accepted: bool) -> None:
        if not self._secrets:
            return
        secret = self._secrets[self.table.cursor]
        if is_accepted:
            self._state.accept(secret)
        else:
            self._state.reject(secret)
        self.table.action_move(1)
        self.show_status()
        self._reload()

    def on_virtual_table_row_selected(self) -> None:
        self.action_go_to_secret()

    def action_go_to_secret(self) -> None:
        """Go to a step that has the secret: in an event if possible, and then in the open run."""
        places = self._secrets[self.table.cursor].places if self._secrets else ()
        if not places:
            return

        def rank(place: Place) -> tuple[bool, bool]:
            return place.kind in NON_EVENT_KINDS, place.run != self._run_label

        place = min(places, key=rank)
        if place.run == self._run_label:
            self.dismiss(place.step or 1)
        else:
            run = self._state.store.find(place.run)[0]
            self.app.push_screen(self._make_steps_screen(run, place.step), lambda _: self._reload())

    def action_list_shown(self) -> None:
        screen = ReviewScreen(self._workspace, self._state, self._make_steps_screen)
        self.app.push_screen(screen, lambda _: self._reload())

    def action_hide(self) -> None:
        self._publish_actions.hide()

    def action_undo(self) -> None:
        self._publish_actions.undo()

    def action_publish(self) -> None:
        self._publish_actions.publish()
