"""Renders a run's steps, with a row for each event: what was seen, asked, answered and done."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from stillframe._core.evidence.report.v1.data import (
    ReportFinding,
    get_list,
    get_number,
    get_text,
    get_value,
)
from stillframe._core.evidence.report.v1.markup import (
    CHECK_SOURCES,
    OUTCOME_CLASSES,
    OUTCOME_LABELS,
    HtmlEscaper,
    anchor_id,
    format_count,
    format_duration,
    format_json,
    render_chip,
    render_details,
    render_dim,
    render_image,
)
from stillframe._core.evidence.report.v1.metrics import get_tokens

# With prompts in parallel, a response comes after the events of later steps.
_REORDER_WINDOW = 64
_MAX_INLINE_LENGTH = 200


def render_steps(
    run_number: int, events: Iterable[Any], findings: list[ReportFinding], escaper: HtmlEscaper
) -> Iterator[str]:
    renderer = _EventRenderer(escaper)
    for step, group in groupby(_sort_by_step(events), key=itemgetter(0)):
        anchor = anchor_id(run_number, step)
        yield f'<article id="{anchor}"><h3><a href="#{anchor}">Step {step}</a></h3>\n'
        for finding in findings:
            if finding.step == step:
                yield _render_row("finding", "Finding", f"<p>{escaper.inline(finding.message)}</p>")
        for _, event in group:
            yield renderer.render(event, step)
        yield "</article>\n"


def _sort_by_step(events: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """Yield each event with its step, in order. One that is too late joins the current step."""
    heap: list[tuple[int, int, Any]] = []
    current_step = 1
    for index, event in enumerate(events):
        step = max(int(get_number(event, "step") or 0), current_step)
        heapq.heappush(heap, (step, index, event))
        if len(heap) > _REORDER_WINDOW:
            current_step, _, earliest = heapq.heappop(heap)
            yield current_step, earliest
    for step, _, event in sorted(heap):
        yield step, event


def _render_row(css_class: str, label: str, body: str, time: float | None = None) -> str:
    when = "" if time is None else f"<time>at {format_duration(time)}</time>"
    return f'<div class="row {css_class}"><div><b>{label}</b> {when}</div><div>{body}</div></div>\n'


def _describe_element(element: Any) -> str:
    role, name = get_text(element, "role"), get_text(element, "name")
    if name:
        return f'{role} "{name}"'.lstrip(" ")
    return role or get_text(element, "id")


def _append_tool_calls(text: str, message: Any) -> str:
    """Return a message's text, followed by a line for each of its tool calls."""
    lines = [text] if text else []
    for call in get_list(message, "tool_calls"):
        lines.append(f"{get_text(call, 'name')}({format_json(get_value(call, 'arguments'))})")
    return "\n".join(lines)


def _fits_inline(text: str) -> bool:
    return len(text) <= _MAX_INLINE_LENGTH and "\n" not in text


class _EventRenderer:
    """Renders one run's events in order. It remembers the last prompt, so as not to repeat it."""

    def __init__(self, escaper: HtmlEscaper) -> None:
        self._escaper = escaper
        self._last_turns: list[Any] = []
        self._last_tools: list[Any] = []
        self._labels_and_renderers = {
            "snapshot": ("Saw", self._render_snapshot),
            "prompt": ("Asked", self._render_prompt),
            "response": ("Answered", self._render_response),
            "effect": ("Did", self._render_effect),
            "check": ("Check", self._render_check),
            "damage": ("Damaged", self._render_note),
            "note": ("Note", self._render_note),
        }

    def render(self, event: Any, step: int) -> str:
        kind = get_text(event, "kind")
        if kind not in ("snapshot", "prompt", "response", "effect", "check"):
            kind = "damage" if get_text(event, "by") == "damage" else "note"
        label, render_body = self._labels_and_renderers[kind]
        body = render_body(event)
        if error := get_text(event, "error"):
            body += f'<p class="error">Error: {self._escaper.inline(error)}</p>'
        own_step = get_number(event, "step")
        if own_step and own_step != step:
            body += render_dim(f"This belongs to step {own_step}.")
        return _render_row(kind, label, body, get_number(event, "time"))

    def _render_field(self, record: Any, path: str) -> str:
        return self._escaper.inline(get_text(record, path))

    def _render_snapshot(self, event: Any) -> str:
        title = self._render_field(event, "title")
        url = self._escaper.inline(get_text(event, "url"), 300)
        elements = get_list(event, "elements")
        page = get_text(event, "text") or "\n".join(map(_describe_element, elements))
        if elements:
            size = format_count(len(elements), "element")
        else:
            size = format_count(len(page), "character")
        return (
            (f"<p>{title}</p>" if title else "")
            + render_dim(url, self._render_field(event, "how"))
            + render_image(get_text(event, "image.url") or get_text(event, "image"))
            + self._escaper.collapsed_block(f"The page: {size}", page)
        )

    def _render_prompt(self, event: Any) -> str:
        turns, tools = get_list(event, "messages"), get_list(event, "tools")
        html = ""
        # A chat resends its history, so showing all of it would make the report quadratic in size.
        repeated = self._count_repeated_turns(turns)
        if repeated:
            messages = format_count(repeated, "message")
            html += render_dim(f"Not repeated here: {messages} from the last prompt.")
        if turns:
            *earlier, last = map(self._render_turn, turns[repeated:])
            html += render_details(format_count(len(earlier), "earlier message"), "".join(earlier))
            html += last
        else:  # A hole may stand for the whole list.
            html += render_dim(self._render_field(event, "messages"))
        if tools != self._last_tools:
            lines = [f"{get_text(tool, 'name')}: {get_text(tool, 'description')}" for tool in tools]
            summary = format_count(len(tools), "tool")
            html += self._escaper.collapsed_block(summary, "\n".join(lines))
        self._last_turns, self._last_tools = turns, tools
        return html

    def _count_repeated_turns(self, turns: list[Any]) -> int:
        """Count the leading turns that the last prompt had too. The final turn never counts."""
        count = 0
        for turn, last_turn in zip(turns[:-1], self._last_turns, strict=False):
            if turn != last_turn:
                break
            count += 1
        return count

    def _render_turn(self, turn: Any) -> str:
        text = turn if isinstance(turn, str) else get_text(turn, "text")
        return (
            render_dim(self._render_field(turn, "role"))
            + self._escaper.block(_append_tool_calls(text, turn))
            + "".join(render_image(get_text(image, "url")) for image in get_list(turn, "images"))
        )

    def _render_response(self, event: Any) -> str:
        tokens = ", ".join(
            f"{format_count(count, 'token')} {direction}"
            for direction, count in get_tokens(event).items()
        )
        seconds = get_number(event, "seconds")
        took = f"took {format_duration(seconds)}" if seconds else ""
        return (
            self._escaper.collapsed_block("Reasoning", get_text(event, "reasoning"))
            + self._escaper.block(_append_tool_calls(get_text(event, "text"), event))
            + render_dim(self._render_field(event, "model"), tokens, took)
        )

    def _render_effect(self, event: Any) -> str:
        element = get_text(event, "element") or _describe_element(get_value(event, "element"))
        line = f"<b>{self._render_field(event, 'action')}</b> {self._escaper.inline(element)}"
        value = get_text(event, "value")
        if not _fits_inline(value):
            return f"<p>{line}</p>{self._escaper.block(value)}"
        code = f"<code>{self._escaper.inline(value)}</code>" if value else ""
        return f"<p>{line} {code}</p>"

    def _render_check(self, event: Any) -> str:
        ok = get_value(event, "ok") is True
        chip = render_chip(OUTCOME_CLASSES[ok], OUTCOME_LABELS[ok])
        source = CHECK_SOURCES.get(get_text(event, "by"), "")
        name = self._render_field(event, "name")
        return f'<p>{chip} {name} <span class="dim">{source}</span></p>'

    def _render_note(self, event: Any) -> str:
        text, data = get_text(event, "text"), get_value(event, "data")
        if _fits_inline(text):
            html = f"<p>{self._escaper.inline(text)}</p>"
        else:
            html = self._escaper.block(text)
        if data is not None:
            html += self._escaper.collapsed_block("Data", format_json(data))
        return html
