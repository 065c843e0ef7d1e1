"""What a model was given at one step, and which element a word of its response refers to."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, dropwhile, takewhile
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import (
    Effect,
    Prompt,
    Response,
    Snapshot,
    Step,
    Turn,
)
from stillframe._core.evidence.decisions.candidates import (
    Candidate,
    parse_elements,
    to_candidates,
)
from stillframe._core.evidence.decisions.listing import Listing, normalize_text, read_listing
from stillframe._core.evidence.decisions.points import Layout
from stillframe._core.evidence.decisions.prompt_texts import PromptText, PromptTexts, is_in_joined
from stillframe._core.evidence.decisions.signatures import Signatures, find_signature_lines

_TASK = re.compile(r"(?im)^[ \t#*<]*(?:your |user_)?(?:task|goal|objective|request)\W*?[:>]\s*(.+)")
_ID_DECORATION = re.compile(r"^[\[@#]*(?:(?:ref|u?id)=)?|\]$")


class History:
    """What the contexts of one run share, so that each costs only what is new in its prompt."""

    def __init__(self) -> None:
        self.texts = PromptTexts()
        self._newest = PromptText("")
        self._signatures: tuple[object, Signatures] | None = None

    def read_messages(self, turns: Sequence[Turn]) -> list[PromptText]:
        """Most steps need only the newest, so its results are not kept beyond its own step."""
        if not turns:
            return []
        if self._newest.text != turns[-1].text:
            self._newest = PromptText(turns[-1].text)
        return [*self.texts.read(turn.text for turn in turns[:-1]), self._newest]

    def read_signatures(self, prompt: Prompt, lines: list[str]) -> Signatures:
        source = prompt.tools, prompt.schema, lines
        if not self._signatures or self._signatures[0] != source:
            self._signatures = source, Signatures(*source)
        return self._signatures[1]


class DecisionContext:
    """A step's prompt, and the snapshots of the page on which the model decided."""

    def __init__(
        self,
        prompt: Prompt,
        snapshots: Sequence[Snapshot] = (),
        layout: Layout | None = None,
        history: History | None = None,
    ) -> None:
        self.prompt = prompt
        self.snapshots = snapshots
        self.layout = layout or Layout()
        self.history = history or History()

    @cached_property
    def messages(self) -> list[tuple[str, PromptText]]:
        """The role and the text of each."""
        turns = self.prompt.messages
        texts = self.history.read_messages(turns)
        return [(turn.role, text) for turn, text in zip(turns, texts, strict=True)]

    @cached_property
    def signatures(self) -> Signatures:
        opening = takewhile(lambda message: message[0] != "assistant", self.messages)
        lines = [line for _, text in opening for line in text.derive(find_signature_lines)]
        return self.history.read_signatures(self.prompt, lines)

    def listings(self) -> Iterator[Listing]:
        """The elements that each message lists. A message is parsed only when it is reached.

        The latest comes first, since a fresh snapshot may reuse an old id.
        """
        for role, text in reversed(self.messages):
            if role != "assistant":
                yield read_listing(text, role)

    @cached_property
    def on_page(self) -> list[Candidate]:
        """The elements of the snapshots, those of the latest first."""
        return [
            candidate
            for snapshot in reversed(self.snapshots)
            for candidate in to_candidates(snapshot.elements)
        ]

    @cached_property
    def told(self) -> list[PromptText]:
        """All that the model was told: the messages of others, and what its tools do."""
        tools = self.history.texts.read(["\n".join(it.description for it in self.prompt.tools)])
        return [text for role, text in self.messages if role != "assistant"] + tools

    def was_told(self, phrase: str) -> bool:
        """Whether the model was told these words, in any case and with any whitespace."""
        return is_in_joined(
            normalize_text(phrase), (it.derive(normalized) for it in self.told), " "
        )

    @cached_property
    def tasks(self) -> list[str]:
        """The lines that are marked as the task, or else the first line that the user wrote."""
        if marked := [task for _, text in self.messages for task in text.derive(_find_tasks)]:
            return marked
        first = next((text for role, text in self.messages if role == "user"), None)
        return [first.derive(_first_line)] if first else []

    def find(self, target: str) -> Candidate | None:
        """The element that an id, a name, or a line copied from the prompt stands for."""
        target = target.strip()
        words = [target, _ID_DECORATION.sub("", target)]
        if copied := next(parse_elements(target), None):
            words.append(copied.id or str(copied))
        for word in words:
            if found := self._look_up(word) or self._look_up(normalize_text(word).strip("\"'")):
                return self._with_role(found)
        return None

    def _look_up(self, word: str) -> Candidate | None:
        """The prompt beats the page, an id a name, and exact text normalized text."""
        by_id = (listing.find_id(word) for listing in self.listings())
        by_others = (index.get(word) for index in self._other_indexes())
        return next(filter(None, chain(by_id, by_others)), None) if word else None

    def _other_indexes(self) -> Iterator[dict[str, Candidate]]:
        listings = list(self.listings())
        yield from (listing.by_name for listing in listings)
        page = self._page_listing
        yield page.by_id
        yield page.by_name
        yield from (listing.by_normalized_id for listing in listings)
        yield from (listing.by_normalized_name for listing in listings)
        yield page.by_normalized_id
        yield page.by_normalized_name

    @cached_property
    def _page_listing(self) -> Listing:
        return Listing(self.on_page)

    def _with_role(self, candidate: Candidate) -> Candidate:
        """Fill in a missing role, if all the page's elements of that name have the same one."""
        element = candidate.element
        if element.role:
            return candidate
        roles = {other.element.role for other in self.on_page if other.element.name == element.name}
        if len(roles) != 1:
            return candidate
        return candidate._replace(element=replace(element, role=roles.pop()))


def normalized(message: PromptText) -> str:
    return normalize_text(message.text)


def _find_tasks(message: PromptText) -> list[str]:
    return _TASK.findall(message.text)


def _first_line(message: PromptText) -> str:
    return message.text.strip().partition("\n")[0]


def is_own_prose(value: Any, context: DecisionContext) -> bool:
    """Whether a value is the model's own prose, which no other would write word for word."""
    if type(value) is not str:
        return False
    word_count = len(value.split())
    is_prose = word_count >= 8 or (word_count >= 3 and bool(re.search(r"[.!?](\s|$)", value)))
    return is_prose and not context.was_told(value)


def effects_after_response(step: Step) -> list[Effect]:
    """The effects that the response led to. Any before it are the agent's own first moves."""
    if not step.response:
        return step.effects
    events = dropwhile(lambda event: not isinstance(event, Response), step.events)
    return [event for event in events if isinstance(event, Effect)]


def with_contexts(
    steps: Iterable[Step], history: History | None = None
) -> Iterator[tuple[Step, DecisionContext]]:
    """Each step with its context. A step with no snapshot of its own keeps the page before."""
    history = history or History()
    page: list[Snapshot] = []
    for step in steps:
        before_prompt = takewhile(lambda event: not isinstance(event, Prompt), step.events)
        fresh = [
            event
            for event in before_prompt
            if isinstance(event, Snapshot) and (event.elements or event.text) and not event.is_still
        ]
        page = fresh or page
        yield (
            step,
            DecisionContext(step.prompt or Prompt(), page, _read_layout(step, page), history),
        )
        page = [snapshot for snapshot in step.snapshots if snapshot.elements][-1:] or page


def _read_layout(step: Step, page: list[Snapshot]) -> Layout:
    effects = effects_after_response(step)
    acted_on = (effect.element for effect in effects if effect.element and effect.element.box)
    snapshots = [step.still] if step.still else page[-1:]
    on_screen = (element for snapshot in snapshots for element in snapshot.elements if element.box)
    has_effects = any(effect.action != "close" for effect in effects)
    return Layout(tuple(acted_on), tuple(on_screen), has_effects)
