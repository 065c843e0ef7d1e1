"""Builds the text of a step's four panes: page, prompt, response and effects. It draws nothing."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.describe import (
    describe_hidden,
    describe_images,
    full_text,
    headline,
)
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Event,
    Note,
    Prompt,
    Response,
    Snapshot,
    ToolCall,
)
from stillframe._core.evidence.decisions import Candidate
from stillframe._core.evidence.decisions.chosen_element import (
    find_element_span,
    snapshot_before_prompt,
    snapshot_text,
)
from stillframe._core.evidence.step_index.summary import is_damage, is_failure
from stillframe.display import format_duration
from stillframe.tui import styles
from stillframe.tui.step_view import StepView
from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.text_diff import Hunk, NewTurn, diff_lines, diff_turns

_DIFF_CONTEXT_LINES = 2
_DIFF_PREFIXES = {
    "same": ("  ", ""),
    "added": ("+ ", styles.GOOD),
    "removed": ("- ", styles.REMOVED),
}
# In characters. To open at an offset, the pager must first wrap all the text before it.
_LONG_MESSAGE = 100_000
_MAX_INITIAL_OFFSET = 1_000_000


class PaneContent(NamedTuple):
    document: StyledDocument
    title: str
    subtitle: str = ""


def build_panes(view: StepView) -> dict[str, PaneContent]:
    """Return the content of each pane, by the pane's name."""
    page = snapshot_before_prompt(view.step) or view.carried_page
    return {
        "page": _build_page_pane(view, page, view.choice),
        "prompt": _build_prompt_pane(view, view.choice),
        "response": _build_response_pane(view),
        "effects": _build_effects_pane(view),
    }


def build_empty_panes(message: str = "") -> dict[str, PaneContent]:
    """Return the panes for when there is no step to show."""
    return {
        "page": _build_empty_pane("Page", message),
        "prompt": _build_empty_pane("Prompt"),
        "response": _build_empty_pane("Response"),
        "effects": _build_empty_pane("Effects"),
    }


def _build_empty_pane(title: str, message: str = "") -> PaneContent:
    return PaneContent(StyledDocument().add_line(message, styles.FAINT), title)


def _build_page_pane(
    view: StepView, page: Snapshot | None, choice: Candidate | None
) -> PaneContent:
    """Show all the step's snapshots. `page` is the one on which the decision was made."""
    snapshots = view.step.snapshots
    if page and page is view.carried_page:
        snapshots.insert(0, page)
    if not snapshots:
        return _build_empty_pane("Page", "No page was recorded.")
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
            _add_snapshot(document, snapshot, view.old_page, choice)
        else:
            _add_snapshot(document, snapshot)
    if document.chosen_offset:
        document.open_at(document.chosen_offset)
    title = "Page, as changed" if page and view.old_page else "Page"
    staleness = "(no fresh look) " if main is view.carried_page else ""
    return PaneContent(document, title, staleness + (main.title or ""))


def _add_snapshot(
    document: StyledDocument,
    snapshot: Snapshot,
    old_page: Snapshot | None = None,
    choice: Candidate | None = None,
) -> None:
    text = snapshot_text(snapshot)
    span = _find_choice(choice, text)
    document.add_line(snapshot.url or snapshot.how or "no address", styles.FAINT)
    if snapshot.image:
        covered = ", partly covered" if snapshot.image.is_covered else ""
        document.add_line(f"[screenshot{covered}: s shows it]", styles.LABEL)
    _add_hidden(document, snapshot)
    if choice and not span:
        document.add("Chosen, but not found in the text below: ", styles.FAINT)
        document.add_line(str(choice), styles.CHOSEN)
    if old_page:
        _add_diff(document, diff_lines(snapshot_text(old_page), text), choice)
    elif text:
        document.add_with_chosen(text, span)
    if snapshot.error:
        document.add_line(f"✗ {snapshot.error}", styles.BAD)


def _add_hidden(document: StyledDocument, event: Event) -> None:
    if hidden := describe_hidden(event):
        document.add_line(hidden, styles.FAINT)


def _add_diff(document: StyledDocument, hunks: Iterable[Hunk], choice: Candidate | None) -> None:
    """Add a diff. A long unchanged hunk is folded, unless the chosen element is in it."""
    for hunk in hunks:
        prefix, style = _DIFF_PREFIXES[hunk.kind]
        lines = [prefix + line for line in hunk.lines]
        text = "\n".join(lines)
        may_have_choice = hunk.kind != "removed" and document.chosen_offset is None
        span = _find_choice(choice, text) if may_have_choice else None
        folded = len(lines) - 2 * _DIFF_CONTEXT_LINES
        if hunk.kind == "same" and folded > 1 and not span:
            document.add_line("\n".join(lines[:_DIFF_CONTEXT_LINES]))
            _add_fold(document, folded, "line")
            document.add_line("\n".join(lines[-_DIFF_CONTEXT_LINES:]))
        else:
            document.add_with_chosen(text, span, style)


def _add_fold(document: StyledDocument, number: int, noun: str) -> None:
    document.add_line(f"⋯ {count(number, noun)} as before", styles.FAINT)


def _find_choice(choice: Candidate | None, text: str) -> tuple[int, int] | None:
    return find_element_span(choice, text) if choice else None


def _build_prompt_pane(view: StepView, choice: Candidate | None) -> PaneContent:
    prompt, old_prompt = view.step.prompt, view.old_prompt
    if not prompt:
        return _build_empty_pane("Prompt", "No prompt was recorded.")
    document = StyledDocument(has_holes=view.has_holes)
    _add_tools_and_settings(document, prompt, old_prompt or Prompt())
    turns = list(diff_turns(old_prompt or Prompt(), prompt))
    fold_offset = None
    if view.folded:
        _add_turns(document, turns[: view.folded.start], prompt, None)
        del turns[: view.folded.start]
        fold_offset = _add_history_fold(document, view, prompt)
    last_turn_offset = _add_turns(document, turns, prompt, choice)
    _add_hidden(document, prompt)
    # What was asked last matters most: open at the end, or at the start of a long last message.
    is_long = document.size - last_turn_offset >= _LONG_MESSAGE
    offset = last_turn_offset if is_long else document.size
    if fold_offset is not None and _is_match_folded(view, prompt):
        document.open_at(fold_offset)
    elif offset < _MAX_INITIAL_OFFSET:
        document.open_at(offset)
    title = "Prompt, only what is new" if old_prompt else "Prompt"
    subtitle = count(len(prompt.messages) + len(view.folded), "message")
    if prompt.hides("messages"):
        subtitle = "the messages are hidden"
    if view.folded:
        subtitle += f", {len(view.folded):,} folded (m)"
    return PaneContent(document, title, subtitle)


def _add_turns(
    document: StyledDocument,
    turns: Iterable[NewTurn | None],
    prompt: Prompt,
    choice: Candidate | None,
) -> int:
    """Return the offset of the last message that was added."""
    offset = document.size
    for is_new, group in groupby(turns, key=bool):
        if not is_new:
            _add_fold(document, len(list(group)), "message")
            continue
        for new in filter(None, group):
            offset = document.size
            _add_turn(document, new, choice if new.turn is prompt.messages[-1] else None)
    return offset


def _add_history_fold(document: StyledDocument, view: StepView, prompt: Prompt) -> int:
    """Return the offset of the line."""
    if document.size:
        document.add_line()
    offset = document.size
    document.add(f"⋯ {count(len(view.folded), 'earlier message')}", styles.LABEL)
    if _is_match_folded(view, prompt):
        document.add(", ", styles.LABEL).add("with the match", styles.MATCH)
    document.add_line(": m unfolds", styles.LABEL)
    return offset


def _is_match_folded(view: StepView, prompt: Prompt) -> bool:
    return bool(view.sought and not view.sought.search(full_text(prompt)))


def _add_tools_and_settings(document: StyledDocument, prompt: Prompt, old_prompt: Prompt) -> None:
    if prompt.tools != old_prompt.tools:
        for tool in prompt.tools:
            parameters = jsontext.dumps(tool.parameters)
            document.add("tool ", styles.LABEL).add(tool.name, styles.STRONG)
            document.add_line(f" {tool.description} {parameters}", styles.FAINT)
    elif prompt.tools:
        _add_fold(document, len(prompt.tools), "tool")
    for name in "settings", "schema":
        value = getattr(prompt, name)
        if value and value != getattr(old_prompt, name):
            document.add(f"{name} ", styles.LABEL).add_line(jsontext.dumps(value), styles.FAINT)


def _add_turn(document: StyledDocument, new: NewTurn, choice: Candidate | None) -> None:
    turn, replaced_text = new
    if document.size:
        document.add_line()
    document.add_line(turn.role, f"{styles.STRONG} {styles.LABEL}")
    if turn.reasoning:
        document.add_line(turn.reasoning, styles.FAINT)
    hunks = diff_lines(replaced_text, turn.text) if replaced_text else [Hunk("added", [turn.text])]
    for hunk in hunks:
        text = "\n".join(hunk.lines)
        if hunk.kind == "same":
            _add_fold(document, len(hunk.lines), "line")
        elif hunk.kind == "added" and text:
            document.add_with_chosen(text, _find_choice(choice, text))
    if turn.images:
        document.add_line(f"[{describe_images(turn.images)}: s shows it]", styles.LABEL)
    _add_tool_calls(document, turn.tool_calls)


def _add_tool_calls(document: StyledDocument, calls: Iterable[ToolCall]) -> None:
    for call in calls:
        document.add(call.name, styles.STRONG).add_line(f"({jsontext.dumps(call.arguments)})")


def _build_response_pane(view: StepView) -> PaneContent:
    responses = [event for event in view.step.events if isinstance(event, Response)]
    if not responses:
        is_in_flight = view.is_live and view.step.prompt
        message = "Waiting for the model…" if is_in_flight else "No response was recorded."
        return _build_empty_pane("Response", message)
    document = StyledDocument(has_holes=view.has_holes)
    for response in responses:
        if response.reasoning:
            document.add_line(response.reasoning, styles.FAINT)
        document.open_at(document.size)
        if response.text:
            document.add_line(response.text)
        _add_tool_calls(document, response.tool_calls)
        _add_hidden(document, response)
        if response.error:
            document.add_line(f"✗ {response.error}", styles.BAD)
    return PaneContent(document, "Response", _describe_response(responses[-1], view.step.prompt))


def _describe_response(response: Response, prompt: Prompt | None) -> str:
    model = response.model or (prompt.model if prompt else None)
    speed = response.tokens_per_second
    parts = [
        model and model.rpartition("/")[2],
        format_duration(response.seconds),
        f"{speed:.0f} tokens/s" if speed else None,
        response.finish,
    ]
    return " · ".join(part for part in parts if isinstance(part, str))


def _build_effects_pane(view: StepView) -> PaneContent:
    """Show effects, checks and notes. It opens at the first failure, or else the first effect."""
    document = StyledDocument(has_holes=view.has_holes)
    is_after_response = not view.step.response
    failure_offsets, effect_offsets = [], []
    for event in view.step.events:
        offset = document.size
        if isinstance(event, Response):
            is_after_response = True
        elif isinstance(event, Effect):
            _add_effect(document, event, is_after_response)
            if is_after_response:
                effect_offsets.append(offset)
        elif isinstance(event, Check):
            sign, style = styles.OUTCOME_SIGNS[event.ok]
            document.add(f"{sign} ", style).add_line(headline(event), "" if event.ok else style)
        elif isinstance(event, Note):
            _add_note(document, event)
        if isinstance(event, Effect):
            _add_hidden(document, event)
        if is_failure(event) and document.size > offset:
            failure_offsets.append(offset)
    for text, style in view.remarks:
        failure_offsets.append(document.size)
        document.add_line(text, style)
    if not document.size:
        return _build_empty_pane("Effects", "The browser did nothing.")
    document.open_at(min(failure_offsets or effect_offsets, default=0))
    return PaneContent(document, "Effects")


def _add_effect(document: StyledDocument, effect: Effect, is_after_response: bool) -> None:
    arguments = " ".join(str(part) for part in (effect.element, effect.value) if part)
    if is_after_response:
        document.add(effect.action, styles.STRONG).add_line(f" {arguments}")
    else:
        document.add_line(f"{effect.action} {arguments} (before the response)", styles.FAINT)
    if effect.error:
        document.add_line(f"✗ {effect.error}", styles.BAD)


def _add_note(document: StyledDocument, note: Note) -> None:
    if is_damage(note):
        document.add_line(f"✗ Damaged: {note.text}", styles.BAD)
    else:
        document.add("note ", styles.LABEL).add_line(full_text(note), styles.FAINT)
