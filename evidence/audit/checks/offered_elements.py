"""Checks that the elements which a prompt offers the model were on the page."""

from itertools import takewhile

from msgspec.structs import replace

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.choices import TRUNCATION
from stillframe._core.evidence.audit.context.pages import contains_words, normalize_words
from stillframe._core.evidence.datamodel.events import Element, Event, Prompt
from stillframe._core.evidence.decisions import find_candidates
from stillframe._core.evidence.seal.holes import OPEN_BRACKET

_MAX_NAME_LENGTH = 150


class OfferedElementsAuditor(Auditor):
    def on_event(self, event: Event) -> None:
        if not isinstance(event, Prompt):
            return
        elements = [
            element
            for element in _find_newest_list(event)
            if _normalize_name(element).strip() and OPEN_BRACKET not in element.name
        ]
        if not elements:
            return
        texts, has_whole_page = self.context.pages.current_texts()
        missing = [element for element in elements if not _is_on_page(element, texts)]
        # With no whole page, a list that mostly matches still shows where the list came from.
        knows_page = has_whole_page or len(missing) * 2 < len(elements)
        # A numbered line with no role may be an instruction, or the harness's own option.
        invented = [element for element in missing if element.role]
        if invented and knows_page and not self.context.pages.has_gaps:
            more = f" and {len(invented) - 1:,} more" if len(invented) > 1 else ""
            self.fails(f"The prompt offers {invented[0]}{more}, which the page lacks.", event)
        elif missing:
            self.not_checked()
        else:
            self.holds()


def _find_newest_list(prompt: Prompt) -> list[Element]:
    """The last list of elements since the model last spoke. Earlier turns list earlier pages."""
    for turn in takewhile(lambda turn: turn.role != "assistant", reversed(prompt.messages)):
        if turn.role != "system" and (
            candidates := find_candidates(replace(prompt, messages=(turn,)))
        ):
            return [candidate.element for candidate in candidates]
    return []


def _normalize_name(element: Element) -> str:
    """An element's name, without a last word that truncation may have cut."""
    name = element.name
    if len(name) >= _MAX_NAME_LENGTH:
        name = name[:_MAX_NAME_LENGTH] + "…"
    return normalize_words(TRUNCATION.sub("", name))


def _is_on_page(element: Element, texts: list[str]) -> bool:
    name = _normalize_name(element)
    # Agents join the texts of a field or a card in an order of their own.
    allows_any_order = element.role not in ("link", "button") or name.count(" ") > 8
    return any(
        contains_words(text, name)
        or (allows_any_order and all(f" {word} " in text for word in name.split()))
        for text in texts
    )


CHECK = AuditCheck(
    name="offered",
    description="the prompt's candidates were on the page",
    auditor=OfferedElementsAuditor,
    order=10,
)
