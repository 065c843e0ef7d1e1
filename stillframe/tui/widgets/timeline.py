"""The timeline: sparklines of each step's time and tokens, above a row of markers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from stillframe._core.evidence.analysis.totals import add_known
from stillframe._core.evidence.step_index.summary import StepSummary
from stillframe.display import format_duration, format_tokens
from stillframe.tui import styles
from stillframe.tui.sparkline import sparkline, split_into_buckets
from stillframe.tui.styles import StyledText
from stillframe.tui.widgets.text_bar import to_strip

_ROW_LABELS = "time", "tokens", ""
_PADDING = 1
_LABEL_WIDTH = 7
_CAPTION_WIDTH = 23
_MAX_SLOT_WIDTH = 4
_MIN_SCREEN_HEIGHT_FOR_BARS = 30


class _TimelinePlot(NamedTuple):
    """The part that is slow to compute, and is the same whichever step is current."""

    width: int
    buckets: list[range]
    """The indexes of the steps that each bar stands for."""
    time_bars: str
    token_bars: str
    signs: list[StyledText]


class Timeline(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Timeline { height: 3; padding: 0 1; }"

    @dataclass
    class Clicked(Message):
        index: int

    def __init__(self) -> None:
        super().__init__()
        self._summaries: Sequence[StepSummary] = ()
        self._signs: Mapping[int, StyledText] = {}
        self._in_slice = range(0)
        self._current = 0
        self._labels: tuple[str, ...] = _ROW_LABELS
        self._cached_plot: _TimelinePlot | None = None

    def show_steps(
        self, summaries: Sequence[StepSummary], signs: Mapping[int, StyledText], in_slice: range
    ) -> None:
        """`signs` and `in_slice` go by a step's index."""
        self._summaries = list(summaries)  # A copy, since another thread is adding to them.
        self._signs = signs
        self._in_slice = in_slice
        self._cached_plot = None
        self.fit_screen(self.app.size.height)
        self.refresh()

    def fit_screen(self, height: int) -> None:
        """A short screen has only the row of markers, as has a run with no times and no tokens."""
        has_figures = any(step.seconds or _total_tokens(step) for step in self._summaries)
        has_bars = height >= _MIN_SCREEN_HEIGHT_FOR_BARS and (has_figures or not self._summaries)
        self._labels = _ROW_LABELS if has_bars else ("steps",)
        self.styles.height = len(self._labels)

    def point_at(self, index: int) -> None:
        self._current = index
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        """Go to the first marked step under the bar, or else to its first step."""
        buckets = self._get_plot().buckets
        bar = (event.x - _PADDING - _LABEL_WIDTH) // self._slot_width
        if 0 <= bar < len(buckets):
            marked = (index for index in buckets[bar] if index in self._signs)
            self.post_message(self.Clicked(next(marked, buckets[bar].start)))

    def render_line(self, y: int) -> Strip:
        line = Text(end="")
        if self._current >= len(self._summaries) or y >= len(self._labels):
            return to_strip(line, self)
        plot, step, label = self._get_plot(), self._summaries[self._current], self._labels[y]
        if label == "time":
            slots = self._format_bars(plot.buckets, plot.time_bars)
            caption = format_duration(step.seconds) or "not recorded"
        elif label == "tokens":
            slots = self._format_bars(plot.buckets, plot.token_bars)
            caption = _describe_tokens(step) or "not recorded"
        else:
            slots = self._format_markers(plot)
            figures = format_duration(step.seconds), format_tokens(_total_tokens(step), " tokens")
            caption = ", ".join(filter(None, figures)) if label else ""
        line.append(f"{label:{_LABEL_WIDTH}}", styles.FAINT)
        for style, same_style in groupby(slots, key=itemgetter(1)):
            line.append("".join(text for text, _ in same_style), style)
        line.append(f" {caption}")
        return to_strip(line, self)

    @property
    def _plot_width(self) -> int:
        return max(1, self.size.width - _LABEL_WIDTH - _CAPTION_WIDTH)

    @property
    def _slot_width(self) -> int:
        """The cells that each bar has. With more than one, the last is left as a gap."""
        return max(1, min(_MAX_SLOT_WIDTH, self._plot_width // max(1, len(self._summaries))))

    def _get_plot(self) -> _TimelinePlot:
        width = self._plot_width
        if self._cached_plot is None or self._cached_plot.width != width:
            buckets = split_into_buckets(len(self._summaries), width)
            self._cached_plot = _TimelinePlot(
                width,
                buckets,
                time_bars=sparkline([step.seconds for step in self._summaries], width),
                token_bars=sparkline([_total_tokens(step) for step in self._summaries], width),
                signs=[self._first_sign(bucket) for bucket in buckets],
            )
        return self._cached_plot

    def _is_in_slice(self, bucket: range) -> bool:
        return bucket.start < self._in_slice.stop and bucket.stop > self._in_slice.start

    def _first_sign(self, bucket: range) -> StyledText:
        return next((self._signs[index] for index in bucket if index in self._signs), ("", ""))

    def _format_bars(self, buckets: list[range], bars: str) -> Iterator[StyledText]:
        slot_width = self._slot_width
        bar_width = max(1, slot_width - 1)
        for bucket, bar in zip(buckets, bars, strict=True):
            glyph, style = (bar, styles.LABEL) if self._is_in_slice(bucket) else ("┄", styles.FAINT)
            if self._current in bucket:
                style = styles.STRONG
            yield (glyph * bar_width).ljust(slot_width), style

    def _format_markers(self, plot: _TimelinePlot) -> Iterator[StyledText]:
        slot_width = self._slot_width
        bar_width = max(1, slot_width - 1)
        for bucket, (sign, style) in zip(plot.buckets, plot.signs, strict=True):
            text = f"▲{sign}"[:bar_width] if self._current in bucket else sign
            if not text and len(self._labels) == 1:
                text, style = "·" if self._is_in_slice(bucket) else "┄", styles.FAINT
            yield text.center(bar_width).ljust(slot_width), style or styles.STRONG


def _total_tokens(step: StepSummary) -> int | None:
    return add_known(step.input_tokens, step.output_tokens)


def _describe_tokens(step: StepSummary) -> str:
    counts = {"in": step.input_tokens, "out": step.output_tokens}
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count is not None)
