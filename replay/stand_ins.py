"""Judges each draw that was sent in the place of another. docs/matcher.md has the rules.

This waits for the end of a replay, when it is known how often each function drew, and from where.
"""

from typing import Literal

from stillframe._core.evidence.datamodel.steps import steps_of_entries
from stillframe._core.recorder.draws.crossed import CrossedDraws
from stillframe._core.recorder.draws.feed import DrawFeed
from stillframe._core.replay.differences import Difference
from stillframe._core.replay.divergence import Divergence
from stillframe._core.replay.match.matcher import RequestMatcher
from stillframe._core.replay.match.sources import read_crossed
from stillframe._core.replay.match.values.align import DrawName

_MIN_BYTES = 6  # A shorter piece may be that of another draw by chance.


def judge_stand_ins(matcher: RequestMatcher, feed: DrawFeed) -> tuple[list[Divergence], list[str]]:
    """A divergence for the first draw that is the wrong one, and a guess for each that may be."""
    crossed = read_crossed(matcher.index) if matcher.stand_ins else None
    if crossed is None:
        return [], []
    judge = _Judge(crossed, feed)
    divergences: list[Divergence] = []
    guesses = []
    for (old, new), (request, change) in matcher.stand_ins.items():
        verdict = judge.judge(old, new) if len(change.recorded) >= _MIN_BYTES else "race"
        then = f"{change.recorded.decode()} ({_describe(old)})"
        now = f"{change.now.decode()} ({_describe(new)})"
        if verdict == "guess":
            guesses.append(f"the {change.kind} {now} stands for the recorded {then}")
        elif verdict == "wrong" and not divergences:
            step = steps_of_entries(matcher.index.run.events(), {request})[request]
            message = (
                f"The agent sent another of its random values at step {step} "
                f"({matcher.index.key(request).label}). If that choice is chance, add --any-order."
            )
            differences = [Difference(change.kind, then, now)]
            divergences.append(
                Divergence(kind="miss", step=step, message=message, differences=differences)
            )
    return divergences, guesses


class _Judge:
    def __init__(self, crossed: CrossedDraws, feed: DrawFeed) -> None:
        self._feed = feed
        self._counts_then = crossed.ordered
        self._counts_now = feed.count_ordered()
        self._sent_then = {piece.draw for piece in crossed.pieces}

    def judge(self, old: DrawName, new: DrawName) -> Literal["race", "guess", "wrong"]:
        old_site, new_site = old[1], new[1]
        sequences = self._feed.sequence_by_site
        if old_site not in self._counts_then or new_site not in self._counts_now:
            return "race"
        if sequences.get(old_site, sequences[new_site]) != sequences[new_site]:
            return "race"
        # If both were sent then, threads may have taken them in another order, or a set may.
        were_both_sent = new in self._sent_then
        if were_both_sent and self._feed.is_concurrent:
            return "race"
        has_code_changed = any(
            self._counts_then.get(site, {}).get(kind) != self._counts_now.get(site, {}).get(kind)
            for kind, site, _ in (old, new)
        )
        if has_code_changed or (were_both_sent and old_site == new_site):
            return "guess"
        return "wrong"


def _describe(draw: DrawName) -> str:
    _, site, ordinal = draw
    return f"draw {ordinal + 1} in {site.removesuffix('.')}"
