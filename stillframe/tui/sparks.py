"""Figures as a row of bars."""

from collections.abc import Sequence

_BARS = "▁▂▃▄▅▆▇"  # A full block would run into the row above.


def shares(count: int, width: int) -> list[range]:
    """Which of `count` items each of at most `width` bars stands for."""
    bars = min(count, width)
    return [range(count * bar // bars, count * (bar + 1) // bars) for bar in range(bars)]


def bars(values: Sequence[float | None], width: int) -> str:
    """From zero to the greatest. A bar for several values is the greatest, so no peak is lost."""
    peaks = [
        max((v for v in values[part.start : part.stop] if v is not None and v >= 0), default=None)
        for part in shares(len(values), width)
    ]
    top = max(filter(None, peaks), default=1)
    return "".join("·" if peak is None else _bar(peak / top) for peak in peaks)


def _bar(share: float) -> str:
    # An infinite figure in a recording gives a share that is no number.
    return _BARS[round(share * (len(_BARS) - 1))] if share <= 1 else _BARS[-1]
