"""The loop in one tab: see, choose, guard, act, check."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import stillframe
from stillframe.agent import acting, checking, choosing, seeing
from stillframe.agent.actions import Action
from stillframe.agent.browsers import Tab
from stillframe.agent.choosing import Question
from stillframe.agent.errors import AgentError, Interrupted, Refused, Setback, Stale
from stillframe.agent.guarding import Guard, allows_network
from stillframe.agent.models import Model
from stillframe.agent.outbox import Outbox
from stillframe.agent.page import Page
from stillframe.agent.task import Goal

_MOST_TURNS = 8
_MOST_SETBACKS = 3
_MOST_TRIES = 3
_REACTION_PAUSES: tuple[float, ...] = (0.05, 0.2, 0.5, 1, 1.5)
_LATE_CONTENT_PAUSES = (0.3, 1)
_LOADING_PAUSES = (1,) * 10


@dataclass(frozen=True)
class Settings:
    model: Model
    observes_html: bool = False
    by_keys: bool = False
    is_guarded: bool = True
    context: int = 8192
    """How many tokens the model can take."""


@dataclass
class Loop:
    tab: Tab
    settings: Settings
    guard: Guard
    outbox: Outbox
    say: Callable[[str], None]
    page: Page = field(default_factory=Page)
    last_reply: str = ""

    def look(self) -> Page:
        self.page = seeing.look(self.tab)
        self.guard.saw(self.page)
        return self.page

    def watch(
        self, is_so: Callable[[Page], object], pauses: Sequence[float] = _REACTION_PAUSES
    ) -> bool:
        """Look again after each pause, until something is so."""
        return any(is_so(self.look()) for _ in map(time.sleep, pauses))

    def wait_for(self, is_so: Callable[[Page], object]) -> bool:
        """Give late content a moment, and longer while the page says that it is loading."""
        if not self.watch(is_so, _LATE_CONTENT_PAUSES) and checking.is_loading(self.page):
            self.watch(lambda page: is_so(page) or not checking.is_loading(page), _LOADING_PAUSES)
        return bool(is_so(self.page))

    def load(self, url: str) -> None:
        """Go to an address that the user gave, or back to one that was seen."""
        self.tab.navigate(url)
        self.look()

    def pursue(
        self,
        goal: Goal,
        ask: Callable[[], Question],
        ends: Callable[[Action], bool],
        vet: Callable[[Action], Action] = lambda action: action,
    ) -> Action:
        """Ask and act until an action `ends` the goal. That, or `vet` before it, may object."""
        history: list[str] = []
        failed: list[str] = []
        setbacks = 0
        for _ in range(_MOST_TURNS):
            question, seen = self._complete(ask(), history, failed), self.page
            action = Action("")
            try:
                for chosen in choosing.choose(self.settings.model, question):
                    action = choosing.resolve(chosen, question.elements)
                    action = vet(action)
                    history += [] if action.verb == "done" else [self.do(action, goal)]
                    if ends(action):
                        return action
                    if not checking.is_still_seen(action, seen, self.page):
                        failed.clear()  # What a banner covered, say, may work now.
                        break
            except Setback as setback:
                failed.append(action.element.name if action.element else "")
                history.append(self._own_up(setback))
                if (setbacks := setbacks + 1) == _MOST_SETBACKS:
                    raise AgentError(f"It gave up after {setbacks} tries. {setback}") from None
        raise AgentError(f"The model did not reach the goal in {_MOST_TURNS} turns.")

    def do(self, action: Action, goal: Goal) -> str:
        """Carry an action out and verify it. Returns what happened, or raises a Setback."""
        self._permit(action, goal)
        for attempt in range(1, _MOST_TRIES + 1):
            before = self.page
            try:
                # An editor that drops inserted text may still take keys.
                if told := self._try(action, goal, self.settings.by_keys or attempt == _MOST_TRIES):
                    self.say(told)
                    return told
                if not checking.may_repeat(action):
                    break
            except Stale:
                self.look()
            action = self._found_again(action, before, goal)
        raise Setback(f"To {action} did not change the page.")

    def _try(self, action: Action, goal: Goal, by_keys: bool) -> str | None:
        before, result = self.page, None
        is_trusted = allows_network(goal) or not self.settings.is_guarded
        try:
            result = acting.perform(self.tab, action, by_keys=by_keys, may_use_network=is_trusted)
        except Interrupted:  # Only the page can tell whether it happened.
            result = None
        if not self._sees_effect(action, before):
            return None
        return action.told + (f", which gave {seeing.capped(result, 200)}" if result else "")

    def _sees_effect(self, action: Action, before: Page) -> bool:
        pauses = _REACTION_PAUSES[: 2 if action.verb == "type" else None]
        if action.element and action.element.leads_away:  # Firefox shows the old page meanwhile.
            pauses += _LOADING_PAUSES
        if not self.watch(lambda after: checking.took_effect(action, before, after), pauses):
            return False
        # A single-page app changes its address first, and the last page's facts are still there.
        if self.page.url != before.url and self.page.lines == before.lines:
            self.watch(lambda after: after.lines != before.lines)
        return True

    def _found_again(self, action: Action, seen: Page, goal: Goal) -> Action:
        """The same action on the element's new id, if the page is still the one that was seen."""
        if not action.element:
            return action
        if self.page.url != seen.url or not (element := self.page.find(action.element)):
            raise Setback(f"The {action.element} is no longer there.")
        if self.settings.is_guarded:
            self.guard.permit(action._replace(element=element), self.page, goal)
        return action._replace(element=element)

    def _permit(self, action: Action, goal: Goal) -> None:
        if action.verb == "navigate" and not action.text.lower().startswith(("http:", "https:")):
            raise Refused(action, "not a web page", "only http and https addresses are opened")
        if self.settings.is_guarded:
            self.guard.permit(action, self.page, goal)
        self.outbox.admit(action, self.page, goal)

    def _complete(self, question: Question, history: list[str], failed: list[str]) -> Question:
        elements, html = question.elements, None
        if self.settings.observes_html:
            # Markup takes a token for each two or three characters.
            html = seeing.capped(seeing.raw_html(self.tab), self.settings.context * 2)
            elements = self.page.elements
        elements = [element for element in elements if element.name not in failed]
        if question.verb in ("click", "type") and not elements:
            raise AgentError(f'The page "{self.page.heading}" has nothing left to {question.verb}.')
        return question._replace(elements=elements, history=history, html=html)

    def _own_up(self, setback: Setback) -> str:
        self.say(str(setback))
        stillframe.note(str(setback), setback.data)
        return str(setback)
