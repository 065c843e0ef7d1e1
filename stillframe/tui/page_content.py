"""Builds the text of a step's page pane: readable, as recorded, or as changed."""

from collections.abc import Iterable
from itertools import takewhile

from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.describe import describe_hidden
from stillframe._core.evidence.datamodel.events import Prompt, Response, Snapshot
from stillframe._core.evidence.decisions import Candidate
from stillframe._core.evidence.decisions.chosen_element import (
    find_element_span,
    snapshot_before_prompt,
    snapshot_text,
    snapshots_with_content,
)
from stillframe.tui import styles
from stillframe.tui.readable_page import MAX_READABLE_SIZE, choose_fullest, set_page
from stillframe.tui.step_view import StepView
from stillframe.tui.styled_document import PaneContent, StyledDocument
from stillframe.tui.styles import StyledText
from stillframe.tui.text_diff import Hunk, diff_lines

_DIFF_CONTEXT_LINES = 2
_DIFF_PREFIXES = {
    "same": ("  ", ""),
    "added": ("+ ", styles.GOOD),
    "removed": ("- ", styles.REMOVED),
}


def build_page_pane(view: StepView) -> PaneContent | None:
    page = snapshot_before_prompt(view.step) or view.carried_page
    if not (view.is_raw or view.old_page):
        shown = _choose_page(view)
        if shown is None:
            return None
        if len(shown.text) <= MAX_READABLE_SIZE:
            readable = _build_readable(view, shown)
            if not _loses_match(view, readable.document):
                return readable
    return _build_raw(view, page)


def _choose_page(view: StepView) -> Snapshot | None:
    """The page on which the step was decided, or else whatever the step has of one."""
    step = view.step
    before = takewhile(lambda event: not isinstance(event, Prompt | Response), step.events)
    if looks := snapshots_with_content(it for it in before if isinstance(it, Snapshot)):
        return choose_fullest(looks)
    if step.still and step.still.elements:
        return step.still
    if later := snapshots_with_content(step.snapshots):
        return view.carried_page or choose_fullest(later)
    # In a bundle, the pane also says that a picture is hidden.
    told = (it for it in step.snapshots if it.url or it.title or it.error or view.has_holes)
    return view.carried_page or next(told, None)


def _build_readable(view: StepView, page: Snapshot) -> PaneContent:
    notes: list[StyledText] = []
    if view.picture and view.picture.why_absent:
        notes.append((one_line(view.picture.why_absent, 300), styles.FAINT))
    for snapshot in view.step.snapshots:
        if hidden := describe_hidden(snapshot):
            notes.append((hidden, styles.FAINT))
        if snapshot.error:
            notes.append((f"✗ {snapshot.error}", styles.BAD))
    address = [(page.url, styles.FAINT)] if page.url else []
    text, first_lines = snapshot_text(page), (*address, *notes)
    document = set_page(text, page.elements, view.choice, first_lines, has_holes=view.has_holes)
    subtitle = " · ".join(filter(None, (_describe_source(view, page), page.title)))
    return PaneContent(document, "Page", subtitle, is_only_address=not (text or notes))


def _describe_source(view: StepView, page: Snapshot) -> str:
    """Empty for the page that the agent saw when it decided."""
    if page is view.carried_page:
        return "from an earlier step"
    if page.is_still:
        return "not seen by the agent"
    events, response = view.step.events, view.step.response
    return "after the decision" if response and events.index(page) > events.index(response) else ""


def _loses_match(view: StepView, readable: StyledDocument) -> bool:
    """Whether the search has matched something that only the recorded form shows."""
    if not view.sought or view.sought.search(readable.text):
        return False
    return any(view.sought.search(snapshot_text(it)) for it in view.step.snapshots)


def _build_raw(view: StepView, page: Snapshot | None) -> PaneContent | None:
    """Show all the step's snapshots. `page` is the one on which the decision was made."""
    snapshots = view.step.snapshots
    if page and page is view.carried_page:
        snapshots.insert(0, page)
    if not snapshots:
        return None
    document = StyledDocument(has_holes=view.has_holes)
    main = page or snapshots[0]
    when = "earlier"
    for index, snapshot in enumerate(snapshots):
        if index:
            document.add_line()
        if snapshot is main:
            when = "at the decision"
            document.open_at(document.size)
        elif when == "at the decision":
            when = "then"
        if index or snapshot is not main:
            document.add(f"── {when} ", styles.LABEL).add_line(snapshot.title or "", styles.STRONG)
        if snapshot is page:
            _add_snapshot(document, snapshot, view.old_page, view.choice)
        else:
            _add_snapshot(document, snapshot)
    if document.chosen_offset:
        document.open_at(document.chosen_offset)
    title = "Page, as changed" if page and view.old_page else "Page, as recorded"
    staleness = "(no fresh look) " if main is view.carried_page else ""
    return PaneContent(document, title, staleness + (main.title or ""))


def _add_snapshot(
    document: StyledDocument,
    snapshot: Snapshot,
    old_page: Snapshot | None = None,
    choice: Candidate | None = None,
) -> None:
    text = snapshot_text(snapshot)
    span = find_choice(choice, text)
    document.add_line(snapshot.url or snapshot.how or "no address", styles.FAINT)
    if snapshot.image:
        covered = ", partly covered" if snapshot.image.is_covered else ""
        document.add_line(f"[screenshot{covered}: s shows it]", styles.LABEL)
    document.add_hidden(snapshot)
    if choice and not span:
        document.add("Chosen, but not found in the text below: ", styles.FAINT)
        document.add_line(str(choice), styles.CHOSEN)
    if old_page:
        _add_diff(document, diff_lines(snapshot_text(old_page), text), choice)
    elif text:
        document.add_with_chosen(text, span)
    if snapshot.error:
        document.add_line(f"✗ {snapshot.error}", styles.BAD)


def _add_diff(document: StyledDocument, hunks: Iterable[Hunk], choice: Candidate | None) -> None:
    """Add a diff. A long unchanged hunk is folded, unless the chosen element is in it."""
    for hunk in hunks:
        prefix, style = _DIFF_PREFIXES[hunk.kind]
        lines = [prefix + line for line in hunk.lines]
        text = "\n".join(lines)
        may_have_choice = hunk.kind != "removed" and document.chosen_offset is None
        span = find_choice(choice, text) if may_have_choice else None
        folded = len(lines) - 2 * _DIFF_CONTEXT_LINES
        if hunk.kind == "same" and folded > 1 and not span:
            document.add_line("\n".join(lines[:_DIFF_CONTEXT_LINES]))
            document.add_fold(folded, "line")
            document.add_line("\n".join(lines[-_DIFF_CONTEXT_LINES:]))
        else:
            document.add_with_chosen(text, span, style)


def find_choice(choice: Candidate | None, text: str) -> tuple[int, int] | None:
    return find_element_span(choice, text) if choice else None
