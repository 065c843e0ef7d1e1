"""Sparklines: a series of numbers as a row of bars."""

from collections.abc import Sequence

_BARS = "▁▂▃▄▅▆▇"  # A full block would run into the row above.


def split_into_buckets(count: int, width: int) -> list[range]:
    """Split the indexes of `count` items evenly among at most `width` bars."""
    bars = min(count, width)
    return [range(count * bar // bars, count * (bar + 1) // bars) for bar in range(bars)]


def sparkline(values: Sequence[float | None], width: int) -> str:
    """Scale from zero to the maximum. A bar shows its bucket's maximum, so no peak is lost."""
    peaks = []
    for bucket in split_into_buckets(len(values), width):
        members = values[bucket.start : bucket.stop]
        known = [value for value in members if value is not None and value >= 0]
        peaks.append(max(known, default=None))
    top = max(filter(None, peaks), default=1)
    return "".join("·" if peak is None else _to_bar(peak / top) for peak in peaks)


def _to_bar(fraction: float) -> str:
    # An infinite value in a recording makes the fraction NaN, which fails the comparison.
    return _BARS[round(fraction * (len(_BARS) - 1))] if fraction <= 1 else _BARS[-1]
