"""The agent's loop in one tab: read the page, ask the model, guard, act, and check the effect."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import stillframe
from stillframe.agent.actions import BrowserAction, perform, took_effect
from stillframe.agent.browsers.base import Tab
from stillframe.agent.errors import (
    ActionRefused,
    AgentError,
    CommandInterrupted,
    Setback,
    StalePage,
)
from stillframe.agent.guard import Guard, Outbox, allows_network, is_safe_to_retry
from stillframe.agent.model.client import ModelClient
from stillframe.agent.model.prompt import TurnPrompt
from stillframe.agent.model.response import parse_actions, resolve_target
from stillframe.agent.page import VisiblePage
from stillframe.agent.page.reader import read_html, read_page
from stillframe.agent.page.selection import shuffle_candidates
from stillframe.agent.task import Goal
from stillframe.agent.text import clean, truncate

_MAX_TURNS = 8
_MAX_SETBACKS = 3
_MAX_TRIES = 3
# The seconds to wait before each new reading of the page.
_REACTION_PAUSES: tuple[float, ...] = (0.05, 0.2, 0.5, 1, 1.5)
_TYPING_PAUSES = _REACTION_PAUSES[:2]
_LATE_CONTENT_PAUSES = (0.3, 1)
_LOADING_PAUSES = (1,) * 10

PageCondition = Callable[[VisiblePage], object]
ActionValidator = Callable[[BrowserAction], BrowserAction]
"""Returns the action to perform, or raises a Setback to reject the model's choice."""


@dataclass(frozen=True)
class AgentSettings:
    model: ModelClient
    observes_html: bool = False
    key_by_key: bool = False
    is_guarded: bool = True
    context_tokens: int = 8192
    shuffle_seed: int | None = None
    """None lists the likeliest candidate first, which helps a model but hides how good it is."""


@dataclass
class AgentLoop:
    """One tab, the last page that was read from it, and the steps that goals are built from."""

    tab: Tab
    settings: AgentSettings
    guard: Guard
    outbox: Outbox
    report: Callable[[str], None]
    """Prints a line for the user."""
    page: VisiblePage = field(default_factory=VisiblePage)
    last_reply: str = ""
    """In a relay, the last reply of this tab's chat."""

    def observe(self) -> VisiblePage:
        """Read the page anew."""
        self.page = read_page(self.tab)
        self.guard.remember(self.page)
        return self.page

    def poll(self, condition: PageCondition, pauses: Sequence[float] = _REACTION_PAUSES) -> bool:
        """Read the page after each pause, until the condition holds. Returns whether it did."""
        for pause in pauses:
            time.sleep(pause)
            if condition(self.observe()):
                return True
        return False

    def wait_for(self, condition: PageCondition) -> bool:
        """Give late content a moment, and longer while the page says that it is loading."""
        if not self.poll(condition, _LATE_CONTENT_PAUSES) and self.page.is_loading:
            self.poll(lambda page: condition(page) or not page.is_loading, _LOADING_PAUSES)
        return bool(condition(self.page))

    def load(self, url: str) -> None:
        """Go, unguarded, to a URL that the user gave or back to one that was seen."""
        self.tab.navigate(url)
        self.observe()

    def run_turns(
        self,
        goal: Goal,
        make_prompt: Callable[[], TurnPrompt],
        *,
        validate: ActionValidator | None = None,
        is_final: Callable[[BrowserAction], bool] | None = None,
    ) -> BrowserAction:
        """Ask the model and act, until an action reaches the goal. Returns that action.

        `validate` sees each action before it is performed, and `is_final` after. Either may raise a
        Setback. Without `is_final`, the first action that works reaches the goal.
        """
        history: list[str] = []
        failed_names: set[str] = set()
        setback_count = 0
        for _ in range(_MAX_TURNS):
            prompt = self._complete_prompt(make_prompt(), history, failed_names)
            shown_page = self.page
            action = None
            try:
                for choice in self._ask_model(prompt):
                    action = resolve_target(choice, prompt)
                    if validate:
                        action = validate(action)
                    if action.verb != "done":
                        history.append(self.act(action, goal))
                    if not is_final or is_final(action):
                        return action
                    if not _can_continue_turn(action, shown_page, self.page):
                        failed_names.clear()  # What a banner covered, say, may work now.
                        break
            except Setback as setback:
                if action and action.element:
                    failed_names.add(action.element.name)
                self.report(str(setback))
                stillframe.note(str(setback), setback.note_data)
                history.append(str(setback))
                setback_count += 1
                if setback_count == _MAX_SETBACKS:
                    raise AgentError(f"It gave up after {setback_count} tries. {setback}") from None
        raise AgentError(f"The model did not reach the goal in {_MAX_TURNS} turns.")

    def act(self, action: BrowserAction, goal: Goal) -> str:
        """Guard an action, perform it and check it. Returns what happened, or raises a Setback."""
        self._authorize(action, goal)
        for try_number in range(1, _MAX_TRIES + 1):
            before = self.page
            # An editor that drops inserted text may still take keys.
            key_by_key = self.settings.key_by_key or try_number == _MAX_TRIES
            try:
                if outcome := self._try_once(action, goal, key_by_key):
                    self.report(outcome)
                    return outcome
                if not is_safe_to_retry(action):
                    break
            except StalePage:
                self.observe()
            action = self._relocate(action, before, goal)
        raise Setback(f"To {action} did not change the page.")

    def _complete_prompt(
        self, prompt: TurnPrompt, history: list[str], failed_names: set[str]
    ) -> TurnPrompt:
        """Add the history, shuffle the elements, and take out those that have failed."""
        elements = prompt.elements
        html = None
        if self.settings.observes_html:
            # Markup takes a token for each two or three characters.
            html = truncate(read_html(self.tab), self.settings.context_tokens * 2)
            elements = self.page.elements
        elif self.settings.shuffle_seed is not None:
            elements = shuffle_candidates(elements, self.settings.shuffle_seed, prompt.goal)
        elements = [element for element in elements if element.name not in failed_names]
        if prompt.verb in ("click", "type") and not elements:
            raise AgentError(f'The page "{self.page.heading}" has nothing left to {prompt.verb}.')
        return prompt._replace(elements=elements, history=history, html=html)

    def _ask_model(self, prompt: TurnPrompt) -> list[BrowserAction]:
        response = self.settings.model.complete(
            prompt.system_message(), prompt.user_message(), prompt.response_schema()
        )
        actions = parse_actions(response)
        if not actions:
            raise Setback(f"The answer holds no action: {truncate(clean(response), 80)!r}.")
        return actions

    def _authorize(self, action: BrowserAction, goal: Goal) -> None:
        if action.verb == "navigate" and not action.text.lower().startswith(("http:", "https:")):
            reason = "only http and https addresses are opened"
            raise ActionRefused(action, "not a web page", reason)
        if self.settings.is_guarded:
            self.guard.check(action, self.page, goal)
        self.outbox.admit(action, self.page, goal)

    def _try_once(self, action: BrowserAction, goal: Goal, key_by_key: bool) -> str | None:
        """Returns what happened, or None if the action had no effect."""
        before = self.page
        is_trusted = allows_network(goal) or not self.settings.is_guarded
        try:
            result = perform(self.tab, action, key_by_key=key_by_key, allow_side_effects=is_trusted)
        except CommandInterrupted:  # Only the page can tell whether it happened.
            result = None
        if not self._wait_for_effect(action, before):
            return None
        if result:
            return f"{action.past_tense}, which gave {truncate(result, 200)}"
        return action.past_tense

    def _wait_for_effect(self, action: BrowserAction, before: VisiblePage) -> bool:
        pauses = _TYPING_PAUSES if action.verb == "type" else _REACTION_PAUSES
        if action.element and action.element.links_elsewhere:
            pauses += _LOADING_PAUSES  # Firefox shows the old page meanwhile.
        if not self.poll(lambda after: took_effect(action, before, after), pauses):
            return False
        # A single-page app changes its address first, and the last page's facts are still there.
        if self.page.url != before.url and self.page.lines == before.lines:
            self.poll(lambda after: after.lines != before.lines)
        return True

    def _relocate(self, action: BrowserAction, before: VisiblePage, goal: Goal) -> BrowserAction:
        """The same action on the element's new id, if the tab is still at the same URL."""
        if not action.element:
            return action
        element = self.page.find(action.element)
        if self.page.url != before.url or not element:
            raise Setback(f"The {action.element} is no longer there.")
        action = action._replace(element=element)
        if self.settings.is_guarded:
            self.guard.check(action, self.page, goal)
        return action


def _can_continue_turn(action: BrowserAction, shown: VisiblePage, current: VisiblePage) -> bool:
    """Whether the turn's remaining actions would happen on the page that the model was shown."""
    if current.url != shown.url or action.verb in ("navigate", "script"):
        return False
    has_same_elements = list(map(str, current.elements)) == list(map(str, shown.elements))
    return action.verb == "type" or (has_same_elements and current.lines == shown.lines)
