"""The viewer: its first screen, the keys that work everywhere, and what its screens share."""

import threading
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.binding import BindingType
from textual.screen import Screen

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.text import escape_controls
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.evidence.store.check import Problem
from stillframe._core.evidence.verify import Verification, verify_anything
from stillframe._core.redact.policy import Policy
from stillframe.tui import looks
from stillframe.tui.background import give_way, in_background
from stillframe.tui.choices import Choices
from stillframe.tui.opening import Opened
from stillframe.tui.screens.frame import Frame, key
from stillframe.tui.screens.help import HelpScreen, keys_of
from stillframe.tui.screens.runs import RunsScreen
from stillframe.tui.screens.steps import StepsScreen
from stillframe.tui.widgets.bar import Part


class Viewer(App[None]):
    TITLE = "stillframe"
    CSS_PATH = "viewer.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("question_mark", "help", "List the keys", "Keys"),
        key("q", "quit", "Quit", "Quit"),
    ]

    def __init__(
        self,
        store: Store,
        opened: Opened,
        *,
        step: int | None = None,
        against: Sequence[Run] = (),
        policy: Policy | None = None,
    ) -> None:
        super().__init__(ansi_color=True)
        self.register_theme(looks.THEME)
        self.theme, self.animation_level = looks.THEME.name, "none"
        self.store, self.opened = store, opened
        self.parting: list[str] = []
        """What to print once the screen is gone."""
        self._step, self._against, self._policy = step, against, policy
        self._choices: dict[str, Choices] = {}
        self._reports: dict[Path, Verification] = {}
        self._verifying: set[Path] = set()
        self._one_verifier = threading.Lock()

    def on_mount(self) -> None:
        name, runs, is_series = self.opened
        if runs and not is_series:
            self.push_screen(StepsScreen(runs[0], self._step, self._against))
        else:
            self.push_screen(RunsScreen(name, lambda: runs or self.stored()))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent) and not isinstance(event, events.MouseMove):
            give_way(self)
        await super().on_event(event)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for name, binding in keys_of(screen):
            owner = self if binding in self.BINDINGS else screen
            run = partial(self.run_action, binding.action, owner)
            yield SystemCommand(binding.tooltip, f"key {name}", run)

    def action_help(self) -> None:
        if not isinstance(self.screen, HelpScreen):
            self.push_screen(HelpScreen(self.screen))

    def action_help_quit(self) -> None:
        """What Ctrl+C does when there is nothing to copy."""
        self.notify("q quits. Ctrl+C copies the text that is selected.")

    async def action_quit(self) -> None:
        frames = (screen for screen in self.screen_stack if isinstance(screen, Frame))
        if any(frame.is_busy("Publishing") for frame in frames):
            self.tell("A bundle is being written. Quit when it is done.")
        else:
            self.exit()

    def tell(self, words: str) -> None:
        self.notify(escape_controls(words), severity="error", timeout=10, markup=False)

    def last_words(self) -> list[str]:
        """Save the choices that were never published, and give what should outlast the screen."""
        unsaved = (choices for choices in self._choices.values() if not choices.is_saved)
        resume = [choices.command("view", choices.save()) for choices in unsaved]
        return self.parting + [f"Your choices are saved. Go on with: {line}" for line in resume]

    def stored(self) -> Iterable[Run]:
        return self.store.runs(newest_first=True)

    def retests_of(self, run: Run) -> list[Run]:
        from stillframe._core.replay.retest.stored import retests_of

        return retests_of(self.store, [run]) if run.header.id else []

    def why_not_publish(self, run: Run) -> str | None:
        if isinstance(run, BundleRun):
            return "This is a bundle already."
        if not isinstance(run, StoredRun):
            return "To publish this, put it in the store first with `stillframe import`."
        return "This run is still being recorded." if run.is_being_recorded() else None

    def choices_for(self, run: Run) -> Choices:
        """A series that was opened is published as a whole, and any other run by itself."""
        name = self._reference(run)
        return self._choices.setdefault(name, Choices(self.store, name, self._policy or Policy()))

    def choices_made(self, run: Run) -> Choices | None:
        if not isinstance(run, StoredRun):
            return None
        return self.choices_for(run) if self._policy else self._choices.get(self._reference(run))

    def _reference(self, run: Run) -> str:
        is_member = self.opened.is_series and run.header.series == self.opened.name
        return self.opened.name if is_member else run.header.label

    def verified(self, bundle: Path) -> Verification:
        """Verify a bundle once. This can take long, so it is for work in the background."""
        with self._one_verifier:
            if bundle not in self._reports:
                try:
                    report = verify_anything(self.store, str(bundle.absolute()))
                except (StillframeError, OSError) as error:
                    problems = [Problem(None, None, str(error))]
                    report = Verification(ok=False, of="bundle", problems=problems)
                self._reports[bundle] = report
            return self._reports[bundle]

    def verdict(self, bundle: Path) -> Part:
        """Whether a bundle verifies. The first call sets out to see."""
        if report := self._reports.get(bundle):
            bad = " DOES NOT VERIFY: i says why ", f"reverse {looks.BAD}"
            return ("✓ bundle verifies", looks.GOOD) if report.ok else bad
        if bundle not in self._verifying:
            self._verifying.add(bundle)
            root, name = self.screen_stack[0], f"verify {bundle}"
            in_background(
                root, name, lambda _: self.verified(bundle), self._show_verdict, failed=self.tell
            )
        return "verifying…", looks.FAINT

    def _show_verdict(self, _: Verification) -> None:
        self.screen.post_message(events.ScreenResume())
