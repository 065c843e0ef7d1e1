"""Checks that the elements which a prompt offers the model were on the page."""

from itertools import takewhile

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.choices import TRUNCATION
from stillframe._core.evidence.audit.context.pages import PageText, normalize_words
from stillframe._core.evidence.datamodel.events import Element, Event, Prompt
from stillframe._core.evidence.decisions import DecisionContext
from stillframe._core.evidence.decisions.listing import read_listing
from stillframe._core.evidence.seal.hidden_values import has_hole

_MAX_NAME_LENGTH = 150


class OfferedElementsAuditor(Auditor):
    def on_event(self, event: Event) -> None:
        if not isinstance(event, Prompt):
            return
        listed = _find_newest_list(DecisionContext(event, history=self.context.history))
        named = [(it, _normalize_name(it)) for it in listed if not has_hole(it.name)]
        elements = [(element, name) for element, name in named if name.strip()]
        has_holes = len(named) < len(listed)
        if not elements:
            if has_holes:
                self.hidden_by_holes()
            return
        pages = self.context.pages.current()
        has_whole_page = any(page.is_whole_page for page in pages)
        missing = [element for element, name in elements if not _is_on_page(element, name, pages)]
        # With no whole page, a list that mostly matches still shows where the list came from.
        knows_page = has_whole_page or len(missing) * 2 < len(elements)
        # A numbered line with no role may be an instruction, or the harness's own option.
        invented = [element for element in missing if element.role]
        if invented and knows_page and not self.context.pages.has_gaps:
            more = f" and {len(invented) - 1:,} more" if len(invented) > 1 else ""
            self.fails(f"The prompt offers {invented[0]}{more}, which the page lacks.", event)
        elif has_holes:
            self.hidden_by_holes()
        elif missing:
            self.not_checked()
        else:
            self.holds()


def _find_newest_list(context: DecisionContext) -> list[Element]:
    """The last list of elements since the model last spoke. Earlier turns list earlier pages."""
    for role, text in takewhile(lambda it: it[0] != "assistant", reversed(context.messages)):
        if role != "system" and (candidates := read_listing(text, role).candidates):
            return [candidate.element for candidate in candidates]
    return []


def _normalize_name(element: Element) -> str:
    """An element's name, without a last word that truncation may have cut."""
    name = element.name
    if len(name) >= _MAX_NAME_LENGTH:
        name = name[:_MAX_NAME_LENGTH] + "…"
    return normalize_words(TRUNCATION.sub("", name))


def _is_on_page(element: Element, name: str, pages: list[PageText]) -> bool:
    if pages and pages[0].has_line_with(element.name, name):
        return True
    # Agents join the texts of a field or a card in an order of their own.
    allows_any_order = element.role not in ("link", "button") or name.count(" ") > 8
    return any(
        page.contains(name)
        or (allows_any_order and all(f" {word} " in page.words for word in name.split()))
        for page in pages
    )


CHECK = AuditCheck(
    name="offered",
    description="the prompt's candidates were on the page",
    auditor=OfferedElementsAuditor,
    order=10,
)
