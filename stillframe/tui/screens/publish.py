"""The screen that writes a bundle, and then shows its root and the hash of each file."""

import os
import re
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Input, Label

from stillframe._core.evidence.base.naming import free_name
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.base.text import count
from stillframe._core.redact.publish import Bundle, require_empty_folder
from stillframe.tui import styles
from stillframe.tui.background import BackgroundJob
from stillframe.tui.publish_state import PublishState
from stillframe.tui.screens.text import TextScreen
from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.workspace import Workspace

_FIND_JOB = "Finding secrets"
_PUBLISH_JOB = "Publishing"


class PublishScreen(TextScreen):
    AUTO_FOCUS = "Input"

    def __init__(self, workspace: Workspace, state: PublishState) -> None:
        super().__init__(f"Publish {state.reference}")
        self._workspace = workspace
        self._state = state

    @property
    def is_publishing(self) -> bool:
        return self.is_busy(_PUBLISH_JOB)

    def compose_body(self) -> ComposeResult:
        folder = Input(_suggest_folder(self._state.reference), compact=True)
        yield Horizontal(Label("Folder"), folder, id="folder")
        yield self.pager

    def on_mount(self) -> None:
        self.show_status("Enter publishes into that folder, which must be new or empty.")
        self.start_job(_FIND_JOB, self._state.find_secrets, self._show_plan)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not (action == "back" and self.is_publishing)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self.is_publishing or not event.value.strip():
            return
        # Unlike Path.expanduser, this does not raise for an unknown user.
        folder = Path(os.path.expanduser(event.value.strip()))  # noqa: PTH111

        def publish(job: BackgroundJob) -> tuple[Bundle, Path]:
            require_empty_folder(folder)
            with self._state.lock_draft(job) as draft:
                policy_file = self._state.save_policy()
                return draft.write(folder), policy_file

        self.show_status()
        self.cancel_job(_FIND_JOB)
        self.start_job(_PUBLISH_JOB, publish, lambda result: self._show_bundle(*result))

    def _show_plan(self, hidden_values: set[str]) -> None:
        state = self._state
        hidden = [secret for secret in state.list_secrets() if secret.value in hidden_values]
        unreviewed = sum(state.review_status(secret) == "open" for secret in hidden)
        holes = count(sum(secret.count for secret in hidden), "hole")
        document = StyledDocument()
        document.add_field("slice", state.describe_slice() or "all of it")
        document.add_field("hidden", f"{count(len(hidden), 'value')}, in {holes}")
        if unreviewed:
            document.add_field("unreviewed", f"{unreviewed:,} of those. They stay hidden.")
        document.add_field("shown", ", ".join(state.policy.keep), styles.BAD)
        document.add_line().add_line("Rules miss things. Esc and then R lists what is still shown.")
        document.add_line(state.describe_profile())
        self.pager.show(document)

    def _show_bundle(self, bundle: Bundle, policy_file: Path) -> None:
        holes = count(sum(secret.count for secret in bundle.hidden), "hole")
        summary = f"{bundle.run_count} of {count(bundle.attempts, 'attempt')} in {bundle.folder}"
        verify = suggest("verify", bundle.folder, expect=bundle.root, store=False)
        # A series may grow, and then only its earlier root gives the same bytes.
        state = self._state
        republish = suggest(
            "publish",
            state.reference,
            policy=policy_file,
            root=bundle.root if state.is_in_series else None,
            out=free_name(str(bundle.folder), os.path.lexists),
            store=state.store.path,
        )

        document = StyledDocument()
        document.add_line(f"✓ Published {summary}, with {holes}.", styles.GOOD)
        document.add_field("root", bundle.root, styles.STRONG, width=0).add_line()
        document.add_line("Readers check it with:", styles.LABEL)
        document.add_line(verify).add_line()
        document.add_line("This makes the same bytes. Keep the policy private:", styles.LABEL)
        document.add_line(republish).add_line()
        document.add_line("SHA-256 of each file:", styles.LABEL)
        for name, digest in bundle.sums.items():
            document.add(f"{name:20} " if self.size.width > 90 else f"{name}\n  ")
            document.add_line(digest, styles.FAINT)

        self.query_one("#folder").display = False
        self.pager.show(document)
        self.pager.focus()
        self._workspace.print_on_exit(
            f"Published {summary}. Check it with: {verify}", f"Again: {republish}"
        )


def _suggest_folder(reference: str) -> str:
    name = re.sub(r"\W+", "-", reference).strip("-") + "-evidence"
    return free_name(name, lambda candidate: Path(candidate).exists())
