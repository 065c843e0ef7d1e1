"""Recorded text as HTML that shows it and does nothing else."""

import json
import re
from html import escape
from typing import Any

from stillframe._core.evidence.report.v1.subject import Shown

# By number, since Unicode's own classes change from one Python to the next.
_UNSEEN = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)
_HOLE = re.compile(r"⟦⟧|⟦([A-Z]+[0-9.]+)⟧")
_PICTURE = re.compile(r"data:image/(?:png|jpeg|jpg|gif|webp);base64,[A-Za-z0-9+/]+={0,2}")
_LONGEST = 200_000


class Markup:
    def __init__(self, has_holes: bool) -> None:
        """In a private run, what looks like a hole is only text."""
        self._has_holes = has_holes

    def __call__(self, text: str, most: int = 2000) -> str:
        """A text is cut after `most` characters, and says so."""
        shown = escape(text[:most].replace("\r\n", "\n"))
        shown = _UNSEEN.sub(lambda it: f'<i class="code">{ascii(it[0])[1:-1]}</i>', shown)
        if self._has_holes:
            shown = _HOLE.sub(lambda it: f'<i class="hole">{it[1]}</i>' if it[1] else "⟦", shown)
        more = len(text) - most
        return f'{shown}<i class="code">… {more:,} more characters</i>' if more > 0 else shown

    def block(self, text: str) -> str:
        # A browser drops a line break that follows <pre>.
        return f"<pre>\n{self(text, _LONGEST)}</pre>" if text else ""

    def folded(self, title: str, text: str) -> str:
        return folded(title, self.block(text))


def folded(title: str, inner: str) -> str:
    return f"<details><summary>{title}</summary>{inner}</details>" if inner else ""


def plain(text: str) -> str:
    """For where no tag can stand."""
    return escape(_UNSEEN.sub("?", text[:200]))


def picture(url: str) -> str:
    """Only a picture that the recording itself holds, and of a kind that cannot run or fetch."""
    if _PICTURE.fullmatch(url):
        return f'<img src="{url}" alt="A picture from the recording">'
    return '<p class="dim">A picture that is hidden, or not in the recording.</p>' if url else ""


def as_json(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def counted(times: float, noun: str) -> str:
    return f"{times:,.0f} {noun}{'s' * (times != 1)}"


def duration(seconds: float) -> str:
    if seconds >= 120:
        return f"{round(seconds) // 60:,} min {round(seconds) % 60} s"
    return f"{seconds:.{1 if seconds >= 10 else 2}f} s"


def chip(kind: str, words: str) -> str:
    sign = {"good": "✓ ", "bad": "✗ "}.get(kind, "")
    return f'<b class="chip {kind}">{sign}{words}</b>'


def kind_of(passed: bool | None) -> str:
    return {True: "good", False: "bad", None: "none"}[passed]


def outcome(run: Shown) -> str:
    words = {True: "passed", False: "failed", None: "no outcome"}[run.passed]
    if run.ending != "exited":
        words = plain(run.ending)
    return chip(kind_of(run.passed), words + (f", exit {run.exit_code}" if run.exit_code else ""))


def checked_by(by: str) -> str:
    known = {
        "agent": "the agent’s own word",
        "output": "sought in its output",
        "script": "by a script",
    }
    return known.get(by, "")


def anchor(run: int, step: int = 0) -> str:
    return f"run-{run}-step-{step}" if step else f"run-{run}"
