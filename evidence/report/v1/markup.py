"""HTML escaping for recorded text, and the small pieces of markup that the sections share."""

import json
import re
from html import escape
from typing import Any

from stillframe._core.evidence.report.v1.data import ReportRun

OUTCOME_LABELS = {True: "passed", False: "failed", None: "no outcome"}
OUTCOME_CLASSES = {True: "good", False: "bad", None: "none"}
CHECK_SOURCES = {
    "agent": "the agent’s own word",
    "output": "sought in its output",
    "script": "by a script",
}

# Controls, bidirectional overrides, lone surrogates and tag characters. They are listed by code
# point, since Unicode's categories change from one Python to the next.
_INVISIBLE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)
_HOLE = re.compile(r"⟦⟧|⟦([A-Z]+[0-9.]+)⟧")
_IMAGE_DATA_URL = re.compile(r"data:image/(?:png|jpeg|jpg|gif|webp);base64,[A-Za-z0-9+/]+={0,2}")
_MAX_BLOCK_LENGTH = 200_000


class HtmlEscaper:
    """Turns recorded text into HTML that shows the text and does nothing else."""

    def inline(self, text: str, max_length: int = 2000) -> str:
        """Escape a text. A longer one than `max_length` is cut, with a note of how much."""
        html = escape(text[:max_length].replace("\r\n", "\n"))
        html = _INVISIBLE.sub(_render_invisible, html)
        html = _HOLE.sub(_render_hole, html)
        if len(text) > max_length:
            html += f'<i class="code">… {len(text) - max_length:,} more characters</i>'
        return html

    def block(self, text: str) -> str:
        # A browser drops a line break that follows <pre>, so this one protects the text's own.
        return f"<pre>\n{self.inline(text, _MAX_BLOCK_LENGTH)}</pre>" if text else ""

    def collapsed_block(self, summary_html: str, text: str) -> str:
        return render_details(summary_html, self.block(text))


def _render_invisible(match: re.Match[str]) -> str:
    return f'<i class="code">{ascii(match[0])[1:-1]}</i>'


def _render_hole(match: re.Match[str]) -> str:
    """An empty pair of brackets is how redacted text escapes a bracket of its own."""
    label = match[1]
    return f'<i class="hole">{label}</i>' if label else "⟦"


def escape_plain(text: str) -> str:
    """Escape a short text for where no tag is allowed, such as inside <title>."""
    return escape(_INVISIBLE.sub("?", text[:200]))


def render_details(summary_html: str, body_html: str) -> str:
    return f"<details><summary>{summary_html}</summary>{body_html}</details>" if body_html else ""


def render_dim(*parts: str) -> str:
    """Join the parts that are not empty into a dimmed paragraph, if there are any."""
    return f'<p class="dim">{" · ".join(filter(None, parts))}</p>' if any(parts) else ""


def render_image(url: str) -> str:
    """Show only an image that the recording holds, in a format that cannot run or fetch."""
    if _IMAGE_DATA_URL.fullmatch(url):
        return f'<img src="{url}" alt="A picture from the recording">'
    return render_dim("A picture that is hidden, or not in the recording.") if url else ""


def render_chip(css_class: str, html: str) -> str:
    sign = {"good": "✓ ", "bad": "✗ "}.get(css_class, "")
    return f'<b class="chip {css_class}">{sign}{html}</b>'


def render_outcome(run: ReportRun) -> str:
    label = OUTCOME_LABELS[run.passed] if run.ending == "exited" else escape_plain(run.ending)
    if run.exit_code:
        label += f", exit {run.exit_code}"
    return render_chip(OUTCOME_CLASSES[run.passed], label)


def format_json(value: Any) -> str:
    """Write a value as JSON, but leave a string as it is."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def format_count(number: float, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,.0f} {noun}s"


def format_duration(seconds: float) -> str:
    if seconds >= 120:
        minutes, rest = divmod(round(seconds), 60)
        return f"{minutes:,} min {rest} s"
    return f"{seconds:.1f} s" if seconds >= 10 else f"{seconds:.2f} s"


def anchor_id(run: int, step: int = 0) -> str:
    return f"run-{run}-step-{step}" if step else f"run-{run}"
