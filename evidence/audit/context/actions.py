"""The actions of a run in order, each with the page on which it was taken."""

import re
from collections import deque
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from stillframe._core.evidence.audit.context.pages import is_whole_page
from stillframe._core.evidence.audit.context.screenshots import Screenshots
from stillframe._core.evidence.datamodel.events import Effect, Response, Snapshot
from stillframe._core.evidence.decisions import Decision
from stillframe._core.evidence.seal.hidden_values import has_hole, without_labels

_MAX_ACTIONS = 300
_ONLY_LOOKS = re.compile(
    r"wait|sleep|screenshot|snapshot|read|extract|observe|get|find|think|note|todo|console|list"
)


class Page(NamedTuple):
    """A look at a page. It equals another only if both show the same."""

    is_picture: bool
    signature: Hashable
    has_holes: bool = False
    """Then an equal page shows the same, and may still hide something else."""


class TakenAction(NamedTuple):
    text: str
    verb: str
    event: Effect | Response
    page: Page | None
    """None if the page was not looked at since the action before."""

    @property
    def only_looks(self) -> bool:
        return bool(_ONLY_LOOKS.search(self.verb))


def _text_page(snapshot: Snapshot) -> Page:
    shown = snapshot.url, snapshot.text, snapshot.elements
    texts = (text for element in snapshot.elements for text in (element.name, element.url))
    if has_hole(snapshot.url, snapshot.text, *texts):
        return Page(False, hash(without_labels(repr(shown))), has_holes=True)
    return Page(False, hash(shown))


class ActionLog:
    """Keeps the latest effects, and the model's choices for a log that has no effects."""

    def __init__(self, screenshots: Screenshots) -> None:
        self._screenshots = screenshots
        self._performed = deque[TakenAction](maxlen=_MAX_ACTIONS)
        self._chosen = deque[TakenAction](maxlen=_MAX_ACTIONS)
        self._page_since_effect: Page | None = None
        self._page_since_response: Page | None = None
        self._page_of_response: Page | None = None

    @property
    def actions(self) -> Sequence[TakenAction]:
        return list(self._performed or self._chosen)

    @property
    def may_be_cut(self) -> bool:
        """Whether the run may have earlier actions than those that are kept."""
        return len(self._performed or self._chosen) == _MAX_ACTIONS

    @property
    def last_page(self) -> Page | None:
        """The page after the last action."""
        return self._page_since_effect if self._performed else self._page_since_response

    def add_snapshot(self, snapshot: Snapshot) -> None:
        page: Page | None = None
        if snapshot.image and (signature := self._screenshots.signature(snapshot.image)):
            page = Page(True, signature, snapshot.image.is_covered)
        elif is_whole_page(snapshot):
            page = _text_page(snapshot)
        if page:
            self._page_since_effect = self._page_since_response = page

    def add_effect(self, effect: Effect) -> None:
        element = effect.element
        target = f"{element} [{element.id}]" if element and element.name else str(element or "")
        text = " ".join(filter(None, (effect.action, target, effect.value)))
        self._performed.append(TakenAction(text, effect.action, effect, self._page_since_effect))
        self._page_since_effect = None

    def begin_response(self) -> None:
        self._page_of_response, self._page_since_response = self._page_since_response, None

    def add_decision(self, decision: Decision, response: Response) -> None:
        page = self._page_of_response
        for action in decision.actions:
            if action.verb != "done":
                self._chosen.append(TakenAction(str(action), action.verb, response, page))
                page = None
