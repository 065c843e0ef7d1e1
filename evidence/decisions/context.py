"""What a model was given at one step, and which element a word of its response refers to."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import dropwhile, takewhile
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Effect, Prompt, Response, Snapshot, Step
from stillframe._core.evidence.decisions.candidates import (
    Candidate,
    find_candidates,
    parse_elements,
    to_candidates,
)
from stillframe._core.evidence.decisions.points import Layout
from stillframe._core.evidence.decisions.signatures import Signatures

_TASK = re.compile(r"(?im)^[ \t#*<]*(?:your |user_)?(?:task|goal|objective|request)\W*?[:>]\s*(.+)")
_ID_DECORATION = re.compile(r"^[\[@#]*(?:(?:ref|u?id)=)?|\]$")


def normalize_text(text: str) -> str:
    """Fold case and collapse whitespace."""
    return " ".join(text.casefold().split())


class DecisionContext:
    """A step's prompt, and the snapshots of the page on which the model decided."""

    def __init__(
        self, prompt: Prompt, snapshots: Sequence[Snapshot] = (), layout: Layout | None = None
    ) -> None:
        self.prompt = prompt
        self.snapshots = snapshots
        self.layout = layout or Layout()

    @cached_property
    def signatures(self) -> Signatures:
        return Signatures(self.prompt)

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The elements that the prompt lists."""
        return find_candidates(self.prompt)

    @cached_property
    def on_page(self) -> list[Candidate]:
        """The elements of the snapshots, those of the latest first."""
        return [
            candidate
            for snapshot in reversed(self.snapshots)
            for candidate in to_candidates(snapshot.elements)
        ]

    @cached_property
    def text(self) -> str:
        """All that the model was told, normalized."""
        texts = [turn.text for turn in self.prompt.messages if turn.role != "assistant"]
        texts += [tool.description for tool in self.prompt.tools]
        return normalize_text("\n".join(texts))

    @cached_property
    def tasks(self) -> list[str]:
        """The lines that are marked as the task, or else the first line that the user wrote."""
        turns = self.prompt.messages
        if marked := [task for turn in turns for task in _TASK.findall(turn.text)]:
            return marked
        return [turn.text.strip().partition("\n")[0] for turn in turns if turn.role == "user"][:1]

    def find(self, target: str) -> Candidate | None:
        """The element that an id, a name, or a line copied from the prompt stands for."""
        target = target.strip()
        # The usual case, which needs no index.
        for candidate in self.candidates:
            if target and candidate.element.id == target:
                return self._with_role(candidate)
        words = [target, _ID_DECORATION.sub("", target)]
        if copied := next(parse_elements(target), None):
            words.append(copied.id or str(copied))
        for word in words:
            found = self._index.get(word) or self._index.get(normalize_text(word).strip("\"'"))
            if found:
                return self._with_role(found)
        return None

    @cached_property
    def _index(self) -> dict[str, Candidate]:
        """The candidates by each word for them.

        Where words clash, the prompt beats the page, an id a name, and exact text normalized text.
        """
        index: dict[str, Candidate] = {}
        for candidates in self.candidates, self.on_page:
            for candidate in candidates:
                index.setdefault(candidate.element.id, candidate)
            for candidate in candidates:
                index.setdefault(candidate.element.name, candidate)
                index.setdefault(str(candidate.element), candidate)
        for word, candidate in list(index.items()):
            index.setdefault(normalize_text(word), candidate)
        index.pop("", None)
        return index

    def _with_role(self, candidate: Candidate) -> Candidate:
        """Fill in a missing role, if all the page's elements of that name have the same one."""
        element = candidate.element
        if element.role:
            return candidate
        roles = {other.element.role for other in self.on_page if other.element.name == element.name}
        if len(roles) != 1:
            return candidate
        return candidate._replace(element=replace(element, role=roles.pop()))


def is_own_prose(value: Any, context: DecisionContext) -> bool:
    """Whether a value is the model's own prose, which no other would write word for word."""
    if type(value) is not str:
        return False
    word_count = len(value.split())
    is_prose = word_count >= 8 or (word_count >= 3 and bool(re.search(r"[.!?](\s|$)", value)))
    return is_prose and normalize_text(value) not in context.text


def effects_after_response(step: Step) -> list[Effect]:
    """The effects that the response led to. Any before it are the agent's own first moves."""
    if not step.response:
        return step.effects
    events = dropwhile(lambda event: not isinstance(event, Response), step.events)
    return [event for event in events if isinstance(event, Effect)]


def with_contexts(steps: Iterable[Step]) -> Iterator[tuple[Step, DecisionContext]]:
    """Each step with its context. A step with no snapshot of its own keeps the page before."""
    page: list[Snapshot] = []
    for step in steps:
        before_prompt = takewhile(lambda event: not isinstance(event, Prompt), step.events)
        fresh = [
            event
            for event in before_prompt
            if isinstance(event, Snapshot) and (event.elements or event.text) and not event.is_still
        ]
        page = fresh or page
        yield step, DecisionContext(step.prompt or Prompt(), page, _read_layout(step, page))
        page = [snapshot for snapshot in step.snapshots if snapshot.elements][-1:] or page


def _read_layout(step: Step, page: list[Snapshot]) -> Layout:
    effects = effects_after_response(step)
    acted_on = (effect.element for effect in effects if effect.element and effect.element.box)
    snapshots = [step.still] if step.still else page[-1:]
    on_screen = (element for snapshot in snapshots for element in snapshot.elements if element.box)
    has_effects = any(effect.action != "close" for effect in effects)
    return Layout(tuple(acted_on), tuple(on_screen), has_effects)
