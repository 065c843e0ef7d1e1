"""Finds the page on which a step was decided, the chosen element, and the line that lists it."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from stillframe._core.evidence.datamodel.events import Prompt, Response, Snapshot, Step
from stillframe._core.evidence.decisions.candidates import Candidate, to_candidates
from stillframe._core.evidence.decisions.context import DecisionContext, effects_after_response
from stillframe._core.evidence.decisions.decision import parse_decision

_MAX_LINE_REACH = 300
"""How far from a match the ends of its line are looked for."""
_NAME_PREFIX_LENGTH = 20


class _LineSearch(NamedTuple):
    """One way to find the line that lists an element."""

    pattern: str
    skip: int = 0
    """How many matching lines come first, for elements of the same name."""
    also: str = ""
    """A second pattern that the line must hold."""


def snapshots_with_content(snapshots: Iterable[Snapshot]) -> list[Snapshot]:
    return [it for it in snapshots if (it.text or it.elements) and not it.is_still]


def snapshot_text(snapshot: Snapshot) -> str:
    """A snapshot's text, or else a line for each of its elements."""
    return snapshot.text or "\n".join(
        f"[{element.id}] {element}" if element.id else str(element) for element in snapshot.elements
    )


def snapshot_before_prompt(step: Step) -> Snapshot | None:
    """The last snapshot with content that the agent took in this step before it asked the model."""
    before = takewhile(lambda event: not isinstance(event, Prompt | Response), step.events)
    snapshots = snapshots_with_content(event for event in before if isinstance(event, Snapshot))
    return snapshots[-1] if snapshots else None


def find_chosen_element(step: Step, page: Snapshot | None) -> Candidate | None:
    """The element that the browser acted on, or else the one that the response names."""
    effects = effects_after_response(step)
    if acted_on := next((effect.element for effect in effects if effect.element), None):
        on_page = to_candidates(page.elements if page and acted_on.id else ())
        matching = (candidate for candidate in on_page if candidate.element.id == acted_on.id)
        return next(matching, Candidate(acted_on))
    context = DecisionContext(step.prompt or Prompt(), [page] if page else [])
    decision = parse_decision(step.response, context)
    return next((action.candidate for action in decision.actions if action.candidate), None)


def find_element_span(candidate: Candidate, text: str) -> tuple[int, int] | None:
    """The start and end of the line that lists an element. None where no line surely does."""
    for search in _line_searches(candidate):
        spans = (_line_span(text, match) for match in re.finditer(search.pattern, text))
        matching = ((start, end) for start, end in spans if re.search(search.also, text[start:end]))
        if span := next(islice(matching, search.skip, None), None):
            return span
    return None


def _line_searches(candidate: Candidate) -> Iterator[_LineSearch]:
    """The searches to try, the most reliable first."""
    element = candidate.element
    id = re.escape(element.id)
    name = re.escape(element.name[:200])
    if id and name:
        # The id comes first in the pattern, which lets the search skip ahead to it.
        delimited_id = rf"{id}(?<![^\s\[=@\"]{id})(?=[\]:\"]|\s)"
        if len(element.name) <= _NAME_PREFIX_LENGTH:
            yield _LineSearch(delimited_id, also=rf"{name}(?!\w)")
        else:  # A listing may have cut a long name short.
            yield _LineSearch(delimited_id, also=re.escape(element.name[:_NAME_PREFIX_LENGTH]))
    if name:
        for pattern in (re.escape(str(element)), f'"{name}"', f">{name}<"):
            yield _LineSearch(pattern, skip=candidate.nth)
    if id:
        yield _LineSearch(rf"{id}(?<=[\[=]{id})\]|(?m:^)\s?{id}(?=[:\[])")
    if element.url and not element.url.endswith("#"):
        yield _LineSearch(re.escape(f'href="{element.url}"'))


def _line_span(text: str, match: re.Match[str]) -> tuple[int, int]:
    """The span of a match's line, without its indent. A very long line gives only the match."""
    earliest = max(0, match.start() - _MAX_LINE_REACH)
    latest = match.end() + _MAX_LINE_REACH
    start = text.rfind("\n", earliest, match.start() + 1) + 1
    end = text.find("\n", match.end(), latest)
    if (start == 0 and earliest > 0) or (end < 0 and len(text) > latest):
        return match.span()
    line = text[start:] if end < 0 else text[start:end]
    return start + len(line) - len(line.lstrip()), start + len(line)
