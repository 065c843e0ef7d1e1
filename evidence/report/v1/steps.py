"""A run's steps: what was seen, asked, answered and done."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from stillframe._core.evidence.report.v1.markup import (
    Markup,
    anchor,
    as_json,
    checked_by,
    chip,
    counted,
    duration,
    folded,
    kind_of,
    picture,
)
from stillframe._core.evidence.report.v1.subject import Found, items, member, number, text

# With prompts in parallel, an answer comes after the events of later steps.
_MOST_HELD = 64


def steps(run: int, events: Iterable[Any], found: list[Found], safe: Markup) -> Iterator[str]:
    rows = _Rows(safe)
    for step, placed in groupby(_in_order(events), lambda each: each[0]):
        id = anchor(run, step)
        yield f'<article id="{id}"><h3><a href="#{id}">Step {step}</a></h3>\n'
        for finding in found:
            if finding.step == step:
                yield _row("finding", "Finding", f"<p>{safe(finding.message)}</p>")
        yield from (rows.of(event, step) for _, event in placed)
        yield "</article>\n"


def _in_order(events: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """By step. One that comes far too late stands in the step that has been reached."""
    held: list[tuple[int, int, Any]] = []
    reached = 1
    for index, event in enumerate(events):
        heapq.heappush(held, (max(int(number(event, "step") or 0), reached), index, event))
        if len(held) > _MOST_HELD:
            reached, _, first = heapq.heappop(held)
            yield reached, first
    yield from ((step, event) for step, _, event in sorted(held))


def _row(kind: str, label: str, inner: str, when: str = "") -> str:
    return f'<div class="row {kind}"><div><b>{label}</b> {when}</div><div>{inner}</div></div>\n'


def _dim(*parts: str) -> str:
    return f'<p class="dim">{" · ".join(filter(None, parts))}</p>' if any(parts) else ""


def _element(element: Any) -> str:
    role, name = text(element, "role"), text(element, "name")
    return f'{role} "{name}"'.lstrip(" ") if name else role or text(element, "id")


def _calls(holder: Any) -> list[str]:
    calls = items(holder, "tool_calls")
    return [f"{text(it, 'name')}({as_json(member(it, 'arguments'))})" for it in calls]


class _Rows:
    def __init__(self, safe: Markup) -> None:
        self._safe = safe
        self._turns: list[Any] = []
        self._tools: list[Any] = []

    def of(self, event: Any, step: int) -> str:
        kind = text(event, "kind")
        label, write = {
            "snapshot": ("Saw", self._snapshot),
            "prompt": ("Asked", self._prompt),
            "response": ("Answered", self._response),
            "effect": ("Did", self._effect),
            "check": ("Check", self._check),
        }.get(kind, ("Note", self._note))
        if label == "Note":
            kind, label = (
                ("damage", "Damaged") if text(event, "by") == "damage" else ("note", label)
            )
        inner = write(event)
        if error := text(event, "error"):
            inner += f'<p class="error">Error: {self._safe(error)}</p>'
        if (own := number(event, "step")) and own != step:
            inner += _dim(f"This belongs to step {own}.")
        time = number(event, "time")
        return _row(kind, label, inner, "" if time is None else f"<time>at {duration(time)}</time>")

    def _snapshot(self, event: Any) -> str:
        safe, elements = self._safe, items(event, "elements")
        title = safe(text(event, "title"))
        page = text(event, "text") or "\n".join(map(_element, elements))
        size = counted(len(elements), "element") if elements else counted(len(page), "character")
        return (
            (title and f"<p>{title}</p>")
            + _dim(safe(text(event, "url"), 300), safe(text(event, "how")))
            + picture(text(event, "image.url") or text(event, "image"))
            + safe.folded(f"The page: {size}", page)
        )

    def _prompt(self, event: Any) -> str:
        turns, tools = items(event, "messages"), items(event, "tools")
        same = 0  # A chat repeats its history, which would take the square of its length.
        while same < min(len(turns) - 1, len(self._turns)) and turns[same] == self._turns[same]:
            same += 1
        new = [self._turn(turn) for turn in turns[same:]]
        listed = [f"{text(it, 'name')}: {text(it, 'description')}" for it in tools]
        is_known, self._turns, self._tools = tools == self._tools, turns, tools
        repeated = f"Not repeated here: {counted(same, 'message')} from the last prompt."
        return (
            _dim(repeated if same else "")
            + folded(counted(len(new) - 1, "earlier message"), "".join(new[:-1]))
            + ("".join(new[-1:]) or _dim(self._safe(text(event, "messages"))))
            + self._safe.folded(counted(len(tools), "tool"), "" if is_known else "\n".join(listed))
        )

    def _turn(self, turn: Any) -> str:
        said = turn if isinstance(turn, str) else text(turn, "text")
        pictures = "".join(picture(text(it, "url")) for it in items(turn, "images"))
        block = self._safe.block("\n".join(filter(None, [said, *_calls(turn)])))
        return _dim(self._safe(text(turn, "role"))) + block + pictures

    def _response(self, event: Any) -> str:
        safe, seconds = self._safe, number(event, "seconds")
        tokens = [(number(event, f"{way}put_tokens"), way) for way in ("in", "out")]
        return (
            safe.folded("Reasoning", text(event, "reasoning"))
            + safe.block("\n".join(filter(None, [text(event, "text"), *_calls(event)])))
            + _dim(
                safe(text(event, "model")),
                ", ".join(f"{counted(n, 'token')} {way}" for n, way in tokens if n is not None),
                f"took {duration(seconds)}" if seconds else "",
            )
        )

    def _effect(self, event: Any) -> str:
        safe, value = self._safe, text(event, "value")
        element = text(event, "element") or _element(member(event, "element"))
        line = f"<b>{safe(text(event, 'action'))}</b> {safe(element)}"
        if len(value) > 200 or "\n" in value:
            return f"<p>{line}</p>{safe.block(value)}"
        return f"<p>{line} {value and f'<code>{safe(value)}</code>'}</p>"

    def _check(self, event: Any) -> str:
        ok = member(event, "ok") is True
        verdict = chip(kind_of(ok), "passed" if ok else "failed")
        by = f'<span class="dim">{checked_by(text(event, "by"))}</span>'
        return f"<p>{verdict} {self._safe(text(event, 'name'))} {by}</p>"

    def _note(self, event: Any) -> str:
        said, data = text(event, "text"), member(event, "data")
        is_short = len(said) <= 200 and "\n" not in said
        return (f"<p>{self._safe(said)}</p>" if is_short else self._safe.block(said)) + (
            self._safe.folded("Data", "" if data is None else as_json(data))
        )
