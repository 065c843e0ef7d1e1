"""What each pane of a step says. Pure: a step goes in, and documents come out."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.describe import full_text, headline
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Note,
    Prompt,
    Response,
    Snapshot,
    ToolCall,
    Turn,
)
from stillframe._core.evidence.decisions import Candidate
from stillframe._core.evidence.decisions.chosen_element import (
    chosen,
    page_before,
    page_text,
    place_of,
)
from stillframe.cli.render.format import duration
from stillframe.tui import looks
from stillframe.tui.changes import Stretch, changes, new_turns
from stillframe.tui.document import Document
from stillframe.tui.shown import Shown
from stillframe.tui.step_index import is_damage, is_failure

_CONTEXT = 2
_FAR = 100_000
_SIGNS = {"same": ("  ", ""), "added": ("+ ", looks.GOOD), "removed": ("- ", looks.REMOVED)}


class Pane(NamedTuple):
    document: Document
    title: str
    detail: str = ""


def panes(shown: Shown) -> dict[str, Pane]:
    page = page_before(shown.step) or shown.carried
    choice = chosen(shown.step, page)
    return {
        "page": _page(shown, page, choice),
        "prompt": _prompt(shown, choice),
        "response": _response(shown),
        "effects": _effects(shown),
    }


def notice(words: str) -> dict[str, Pane]:
    """For when there is no step to show."""
    titles = "Page", "Prompt", "Response", "Effects"
    return {title.lower(): _nothing(title, words if title == "Page" else "") for title in titles}


def _nothing(title: str, why: str) -> Pane:
    return Pane(Document().line(why, looks.FAINT), title)


def _page(shown: Shown, page: Snapshot | None, choice: Candidate | None) -> Pane:
    snapshots = shown.step.snapshots
    if page and page is shown.carried:
        snapshots.insert(0, page)
    if not snapshots:
        return _nothing("Page", "No page was recorded.")
    document, main = Document(has_holes=shown.has_holes), page or snapshots[0]
    is_past = False
    for seen in snapshots:
        if document.size:
            document.line()
        if seen is main:
            document.opens_at = document.size
        if seen is not main or document.size:
            when = "then" if is_past else "at the decision" if seen is main else "earlier"
            document.add(f"── {when} ", looks.LABEL).line(seen.title or "", looks.STRONG)
        is_past = is_past or seen is main
        document.line(seen.url or seen.how or "no address", looks.FAINT)
        _snapshot(document, seen, *((shown.old_page, choice) if seen is page else (None, None)))
    document.opens_at = document.chosen or document.opens_at
    title = "Page, as changed" if page and shown.old_page else "Page"
    stale = "(no fresh look) " if main is shown.carried else ""
    return Pane(document, title, stale + (main.title or ""))


def _snapshot(
    document: Document, seen: Snapshot, old: Snapshot | None, choice: Candidate | None
) -> None:
    text = page_text(seen)
    place = choice and place_of(choice, text)
    if seen.image:
        document.line("[screenshot: s shows it]", looks.LABEL)
    if choice and not place:
        document.add("Chosen, but not found in the text below: ", looks.FAINT)
        document.line(str(choice), looks.CHOSEN)
    if old:
        _difference(document, changes(page_text(old), text), choice)
    elif text:
        document.choose(text, place)
    if seen.error:
        document.line(f"✗ {seen.error}", looks.BAD)


def _difference(document: Document, stretches: Iterable[Stretch], choice: Candidate | None) -> None:
    for change, lines in stretches:
        sign, style = _SIGNS[change]
        text = "\n".join(sign + line for line in lines)
        is_sought = choice and change != "removed" and document.chosen is None
        place = place_of(choice, text) if choice and is_sought else None
        if change == "same" and len(lines) > 2 * _CONTEXT + 1 and not place:
            document.line("\n".join(sign + line for line in lines[:_CONTEXT]))
            _as_before(document, len(lines) - 2 * _CONTEXT, "line")
            text = "\n".join(sign + line for line in lines[-_CONTEXT:])
        document.choose(text, place, style)


def _as_before(document: Document, number: int, noun: str) -> None:
    document.line(f"⋯ {count(number, noun)} as before", looks.FAINT)


def _prompt(shown: Shown, choice: Candidate | None) -> Pane:
    prompt, old = shown.step.prompt, shown.old_prompt
    if not prompt:
        return _nothing("Prompt", "No prompt was recorded.")
    document = Document(has_holes=shown.has_holes)
    _setup(document, prompt, old)
    turns = list(new_turns(old, prompt)) if old else [(turn, "") for turn in prompt.messages]
    last = document.size
    for is_new, group in groupby(turns, bool):
        members = list(group)
        if not is_new:
            _as_before(document, len(members), "message")
        for turn, replaced in filter(None, members):
            last = document.size
            _turn(document, turn, replaced, choice if turn is prompt.messages[-1] else None)
    # What was asked last is what matters most, and a long way down is slow to find.
    ends = document.size if document.size - last < _FAR else last
    document.opens_at = ends if ends < 10 * _FAR else 0
    title = "Prompt, only what is new" if old else "Prompt"
    return Pane(document, title, count(len(prompt.messages), "message"))


def _setup(document: Document, prompt: Prompt, old: Prompt | None) -> None:
    """All that was sent beside the messages."""
    old = old or Prompt()
    if prompt.tools and prompt.tools == old.tools:
        _as_before(document, len(prompt.tools), "tool")
    for tool in () if prompt.tools == old.tools else prompt.tools:
        document.add("tool ", looks.LABEL).add(tool.name, looks.STRONG)
        document.line(f" {tool.description} {jsontext.dumps(tool.parameters)}", looks.FAINT)
    for name in "settings", "schema":
        if (value := getattr(prompt, name)) and value != getattr(old, name):
            document.add(f"{name} ", looks.LABEL).line(jsontext.dumps(value), looks.FAINT)


def _turn(document: Document, turn: Turn, replaced: str, choice: Candidate | None) -> None:
    if document.size:
        document.line()
    document.line(turn.role, f"{looks.STRONG} {looks.LABEL}")
    if turn.reasoning:
        document.line(turn.reasoning, looks.FAINT)
    for change, lines in changes(replaced, turn.text) if replaced else [("added", [turn.text])]:
        text = "\n".join(lines)
        if change == "same":
            _as_before(document, len(lines), "line")
        elif change == "added" and text:
            document.choose(text, choice and place_of(choice, text))
    if turn.images:
        document.line(f"[{count(len(turn.images), 'image')}: s shows it]", looks.LABEL)
    _calls(document, turn.tool_calls)


def _calls(document: Document, calls: Iterable[ToolCall]) -> None:
    for call in calls:
        document.add(call.name, looks.STRONG).line(f"({jsontext.dumps(call.arguments)})")


def _response(shown: Shown) -> Pane:
    responses = [event for event in shown.step.events if isinstance(event, Response)]
    if not responses:
        is_awaited = shown.is_live and shown.step.prompt
        why = "Waiting for the model…" if is_awaited else "No response was recorded."
        return _nothing("Response", why)
    document = Document(has_holes=shown.has_holes)
    for response in responses:
        if response.reasoning:
            document.line(response.reasoning, looks.FAINT)
        document.opens_at = document.size
        if response.text:
            document.line(response.text)
        _calls(document, response.tool_calls)
        if response.error:
            document.line(f"✗ {response.error}", looks.BAD)
    last = responses[-1]
    model = last.model or (shown.step.prompt and shown.step.prompt.model)
    speed = last.tokens_per_second and f"{last.tokens_per_second:.0f} tokens/s"
    about = model and model.rpartition("/")[2], duration(last.seconds), speed, last.finish
    return Pane(document, "Response", " · ".join(part for part in about if isinstance(part, str)))


def _effects(shown: Shown) -> Pane:
    document, is_answered = Document(has_holes=shown.has_holes), not shown.step.response
    firsts: dict[str, int] = {}
    for event in shown.step.events:
        is_answered = is_answered or isinstance(event, Response)
        start = document.size
        if isinstance(event, Effect):
            _effect(document, event, is_answered)
            if is_answered:
                firsts.setdefault("effect", start)
        elif isinstance(event, Check):
            sign, style = looks.of_outcome(event.ok)
            document.add(f"{sign} ", style).line(headline(event), "" if event.ok else style)
        elif isinstance(event, Note) and is_damage(event):
            document.line(f"✗ Damaged: {event.text}", looks.BAD)
        elif isinstance(event, Note):
            document.add("note ", looks.LABEL).line(full_text(event), looks.FAINT)
        if is_failure(event) and document.size > start:
            firsts.setdefault("failure", start)
    for words, style in shown.remarks:
        firsts.setdefault("failure", document.size)
        document.line(words, style)
    if not document.size:
        return _nothing("Effects", "The browser did nothing.")
    document.opens_at = firsts.get("failure", firsts.get("effect", 0))
    return Pane(document, "Effects")


def _effect(document: Document, effect: Effect, is_answered: bool) -> None:
    rest = " ".join(str(part) for part in (effect.element, effect.value) if part)
    if is_answered:
        document.add(effect.action, looks.STRONG).line(f" {rest}")
    else:
        document.line(f"{effect.action} {rest} (before the response)", looks.FAINT)
    if effect.error:
        document.line(f"✗ {effect.error}", looks.BAD)
