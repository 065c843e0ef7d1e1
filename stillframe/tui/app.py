"""The Textual application: it opens the first screen and handles the keys that work everywhere."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.binding import BindingType
from textual.screen import Screen

from stillframe._core.evidence.base.limits import deep_recursion
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store
from stillframe._core.redact.policy import Policy
from stillframe.tui import styles
from stillframe.tui.background import notify_error, pause_jobs_until_drawn
from stillframe.tui.bindings import bind, list_bindings
from stillframe.tui.graphics import GraphicsWidget
from stillframe.tui.screens.help import HelpScreen
from stillframe.tui.screens.publish import PublishScreen
from stillframe.tui.screens.runs import RunsScreen
from stillframe.tui.screens.steps import StepsScreen
from stillframe.tui.target import ViewTarget
from stillframe.tui.workspace import Workspace


class Viewer(App[None]):
    TITLE = "stillframe"
    CSS_PATH = "viewer.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("?", "help", "List the keys", "Keys"),
        bind("q", "quit", "Quit", "Quit"),
    ]

    def __init__(
        self,
        store: Store,
        target: ViewTarget,
        *,
        step: int | None = None,
        against: Sequence[Run] = (),
        policy: Policy | None = None,
        graphics: GraphicsWidget | None = None,
    ) -> None:
        super().__init__(ansi_color=True)
        self.register_theme(styles.THEME)
        self.theme = styles.THEME.name
        self.animation_level = "none"
        self.workspace = Workspace(store, target, policy, graphics)
        self._first_step = step
        self._against = against
        self._cleanup = ExitStack()

    def on_mount(self) -> None:
        # Reading, pickling and printing a step all recurse into its JSON, on several threads.
        self._cleanup.enter_context(deep_recursion())
        run = self.workspace.target.single_run
        if run:
            self.push_screen(StepsScreen(self.workspace, run, self._first_step, self._against))
        else:
            self.push_screen(RunsScreen(self.workspace))

    def on_unmount(self) -> None:
        self._cleanup.close()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent) and not isinstance(event, events.MouseMove):
            pause_jobs_until_drawn(self)
        await super().on_event(event)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Fill the command palette with the screen's key bindings."""
        for key_name, binding in list_bindings(screen):
            owner = self if binding in self.BINDINGS else screen
            run_action = partial(self.run_action, binding.action, owner)
            yield SystemCommand(binding.tooltip, f"key {key_name}", run_action)

    def action_help(self) -> None:
        if not isinstance(self.screen, HelpScreen):
            self.push_screen(HelpScreen(self.screen))

    def action_help_quit(self) -> None:
        """Textual calls this on Ctrl+C when nothing is selected."""
        self.notify("q quits. Ctrl+C copies the text that is selected.")

    async def action_quit(self) -> None:
        screens = self.screen_stack
        if any(isinstance(screen, PublishScreen) and screen.is_publishing for screen in screens):
            notify_error(self, "A bundle is being written. Quit when it is done.")
        else:
            self.exit()
