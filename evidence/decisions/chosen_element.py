"""The page on which a step was decided, the element that was chosen, and where a text names it."""

import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile, islice, takewhile

from stillframe._core.evidence.datamodel.events import (
    Effect,
    Element,
    Prompt,
    Response,
    Snapshot,
    Step,
)
from stillframe._core.evidence.decisions import Candidate, Scene, decide
from stillframe._core.evidence.decisions.candidates import numbered


def with_content(snapshots: Iterable[Snapshot]) -> list[Snapshot]:
    return [snapshot for snapshot in snapshots if snapshot.text or snapshot.elements]


def page_text(page: Snapshot) -> str:
    return page.text or "\n".join(f"[{e.id}] {e}" if e.id else str(e) for e in page.elements)


def page_before(step: Step) -> Snapshot | None:
    """The last that the agent saw in this step before it turned to the model."""
    before = takewhile(lambda event: not isinstance(event, Prompt | Response), step.events)
    return next(reversed(with_content(e for e in before if isinstance(e, Snapshot))), None)


def effects_chosen(step: Step) -> list[Effect]:
    """Those that follow the response. Any before it are the agent setting out."""
    events = dropwhile(lambda event: not isinstance(event, Response), step.events)
    return [e for e in events if isinstance(e, Effect)] if step.response else step.effects


def chosen(step: Step, page: Snapshot | None) -> Candidate | None:
    """The element that the browser acted on, or else the one that the response names."""
    if acted_on := next((e.element for e in effects_chosen(step) if e.element), None):
        on_page = numbered(page.elements if page and acted_on.id else ())
        return next((it for it in on_page if it.element.id == acted_on.id), Candidate(acted_on))
    decision = decide(step.response, Scene(step.prompt or Prompt(), [page] if page else []))
    return next((action.found for action in decision.actions if action.found), None)


def place_of(choice: Candidate, text: str) -> tuple[int, int] | None:
    """The start and end of the line that lists an element. None where no line surely does."""
    for pattern, skipped, beside in _ways(choice.element, choice.nth):
        lines = (_line_around(text, match) for match in re.finditer(pattern, text))
        fitting = (line for line in lines if re.search(beside, text[slice(*line)]))
        if found := next(islice(fitting, skipped, None), None):
            return found
    return None


def _ways(element: Element, nth: int) -> Iterator[tuple[str, int, str]]:
    """A pattern, how many namesakes come first, and another that the line must hold."""
    id, name = re.escape(element.id), re.escape(element.name[:200])
    # The id comes first in the pattern, which lets the search skip ahead to it.
    marked = rf"{id}(?<![^\s\[=@\"]{id})(?=[\]:\"]|\s)"
    if id and name:
        yield (
            marked,
            0,
            rf"{name}(?!\w)" if len(element.name) <= 20 else re.escape(element.name[:20]),
        )
    if name:
        yield from ((it, nth, "") for it in (re.escape(str(element)), f'"{name}"', f">{name}<"))
    if id:
        yield rf"{id}(?<=[\[=]{id})\]|(?m:^)\s?{id}(?=[:\[])", 0, ""
    if element.url and not element.url.endswith("#"):
        yield re.escape(f'href="{element.url}"'), 0, ""


def _line_around(text: str, match: re.Match[str]) -> tuple[int, int]:
    """A page can be one long line, and then the match alone is its place."""
    start = text.rfind("\n", max(0, match.start() - 300), match.start() + 1) + 1
    end = text.find("\n", match.end(), match.end() + 300)
    if (not start and match.start() > 300) or (end < 0 and len(text) > match.end() + 300):
        return match.span()
    line = text[start : len(text) if end < 0 else end]
    return start + len(line) - len(line.lstrip()), start + len(line)
