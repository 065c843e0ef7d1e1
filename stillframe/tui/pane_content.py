"""Builds the text of a step's panes: page, response, effects and prompt. It draws nothing."""

from collections.abc import Iterable
from itertools import groupby

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.describe import (
    describe_images,
    full_text,
    headline,
)
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Note,
    Prompt,
    Response,
    ToolCall,
)
from stillframe._core.evidence.decisions import Candidate
from stillframe._core.evidence.step_index.summary import is_damage, is_failure
from stillframe.display import format_duration
from stillframe.tui import styles
from stillframe.tui.page_content import build_page_pane, find_choice
from stillframe.tui.step_view import StepView
from stillframe.tui.styled_document import PaneContent, StyledDocument
from stillframe.tui.text_diff import Hunk, NewTurn, diff_lines, diff_turns

# In characters. To open at an offset, the pager must first wrap all the text before it.
_LONG_MESSAGE = 100_000
_MAX_INITIAL_OFFSET = 1_000_000
_LAID_OUT_LENGTHS = range(70, 100_000)


def build_panes(view: StepView) -> dict[str, PaneContent]:
    """Return the content of each pane that has any, by the pane's name."""
    panes = {
        "page": build_page_pane(view),
        "response": _build_response_pane(view),
        "effects": _build_effects_pane(view),
        "prompt": _build_prompt_pane(view, view.choice),
    }
    return {name: content for name, content in panes.items() if content}


def build_message_pane(message: str = "") -> dict[str, PaneContent]:
    """Return the one pane for when there is no step to show."""
    return {"page": PaneContent(StyledDocument().add_line(message, styles.FAINT), "Step")}


def _build_prompt_pane(view: StepView, choice: Candidate | None) -> PaneContent | None:
    prompt, old_prompt = view.step.prompt, view.old_prompt
    if not prompt:
        return None
    document = StyledDocument(has_holes=view.has_holes)
    _add_tools_and_settings(document, prompt, old_prompt or Prompt())
    turns = list(diff_turns(old_prompt or Prompt(), prompt))
    fold_offset = None
    if view.folded:
        _add_turns(document, turns[: view.folded.start], prompt, None)
        del turns[: view.folded.start]
        fold_offset = _add_history_fold(document, view, prompt)
    last_turn_offset = _add_turns(document, turns, prompt, choice)
    document.add_hidden(prompt)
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
            document.add_fold(len(list(group)), "message")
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
    return bool(
        view.is_prompt_matched and view.sought and not view.sought.search(full_text(prompt))
    )


def _add_tools_and_settings(document: StyledDocument, prompt: Prompt, old_prompt: Prompt) -> None:
    if prompt.tools != old_prompt.tools:
        for tool in prompt.tools:
            parameters = jsontext.dumps(tool.parameters)
            document.add("tool ", styles.LABEL).add(tool.name, styles.STRONG)
            document.add_line(f" {tool.description} {parameters}", styles.FAINT)
    elif prompt.tools:
        document.add_fold(len(prompt.tools), "tool")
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
            document.add_fold(len(hunk.lines), "line")
        elif hunk.kind == "added" and text:
            document.add_with_chosen(text, find_choice(choice, text))
    if turn.images:
        document.add_line(f"[{describe_images(turn.images)}: s shows it]", styles.LABEL)
    _add_tool_calls(document, turn.tool_calls)


def _add_tool_calls(document: StyledDocument, calls: Iterable[ToolCall]) -> None:
    for call in calls:
        document.add(call.name, styles.STRONG).add_line(f"({jsontext.dumps(call.arguments)})")


def _build_response_pane(view: StepView) -> PaneContent | None:
    responses = [event for event in view.step.events if isinstance(event, Response)]
    if not responses:
        if not view.step.prompt:
            return None
        message = "Waiting for the model…" if view.is_live else "No response was recorded."
        return PaneContent(StyledDocument().add_line(message, styles.FAINT), "Response")
    document = StyledDocument(has_holes=view.has_holes)
    for response in responses:
        if response.reasoning:
            document.add_line(response.reasoning, styles.FAINT)
        document.open_at(document.size)
        if response.text:
            _add_response_text(document, response.text, is_raw=view.is_raw or bool(view.sought))
        _add_tool_calls(document, response.tool_calls)
        document.add_hidden(response)
        if response.error:
            document.add_line(f"✗ {response.error}", styles.BAD)
    return PaneContent(document, "Response", _describe_response(responses[-1], view.step.prompt))


def _add_response_text(document: StyledDocument, text: str, *, is_raw: bool) -> None:
    """A long JSON object gets a line for each of its fields."""
    is_object = not is_raw and len(text) in _LAID_OUT_LENGTHS and text.lstrip().startswith("{")
    fields = jsontext.try_loads(text.strip()) if is_object else None
    if not (fields and isinstance(fields, dict)):
        document.add_line(text)
        return
    for name, value in fields.items():
        document.add(f"{name} ", styles.LABEL)
        document.add_line(value if value and isinstance(value, str) else jsontext.dumps(value))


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


def _build_effects_pane(view: StepView) -> PaneContent | None:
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
            _add_note(document, event, is_raw=view.is_raw or bool(view.sought))
        if isinstance(event, Effect):
            document.add_hidden(event)
        if is_failure(event) and document.size > offset:
            failure_offsets.append(offset)
    for text, style in view.remarks:
        failure_offsets.append(document.size)
        document.add_line(text, style)
    if not document.size:
        return None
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


def _add_note(document: StyledDocument, note: Note, *, is_raw: bool) -> None:
    if is_damage(note):
        document.add_line(f"✗ Damaged: {note.text}", styles.BAD)
    else:
        # The data of our own notes, such as a retest's score, repeats their text.
        text = note.text if note.by == "stillframe" and not is_raw else full_text(note)
        document.add("note ", styles.LABEL).add_line(text, styles.FAINT)
