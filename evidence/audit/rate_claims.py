"""Checks a published pass rate, and works out what it takes to reach one that does not follow."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from stillframe._core.evidence.audit.claims import Claim
from stillframe._core.evidence.audit.figures import AuditedFigures, group_by_task
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import count

_FRACTION = re.compile(r"(\d[\d,]{0,11}) *(?:/|of|out of) *(\d[\d,]{0,11})")
_SHARE = re.compile(r"(\d{1,3}(?:[.,]\d{1,12})?) *(%?)")

Runs = Sequence[AuditedFigures]


class RateClaim(NamedTuple):
    """A count such as 258/285, or a share that is known to its last digit."""

    text: str
    counts: tuple[int, int] | None
    low: Fraction
    high: Fraction
    decimals: int = 1

    def is_met_by(self, passed: int, total: int) -> bool:
        if self.counts:
            return (passed, total) == self.counts
        return total > 0 and self.low <= Fraction(passed, total) <= self.high

    def format(self, passed: int, total: int) -> str:
        return f"{passed}/{total} ({passed / total:.{self.decimals}%})"


class _Way(NamedTuple):
    """A way to reach a claim. It need not be the author's."""

    explanation: str
    left_out: Runs = ()
    among: Runs = ()


def parse_rate_claim(text: str) -> RateClaim:
    if match := _FRACTION.fullmatch(text.strip()):
        passed, total = (int(number.replace(",", "")) for number in match.groups())
        if 0 < total >= passed:
            return RateClaim(
                text, (passed, total), Fraction(passed, total), Fraction(passed, total)
            )
    elif match := _SHARE.fullmatch(text.strip()):
        number = Decimal(match[1].replace(",", "."))
        percent = number if match[2] or number > 1 else number.scaleb(2)
        exponent = int(percent.as_tuple().exponent)
        share, half_unit = Fraction(percent) / 100, Fraction(10) ** exponent / 200
        if percent <= 100 and (match[2] or number != 1 or "." in match[1]):
            return RateClaim(text, None, share - half_unit, share + half_unit, max(-exponent, 1))
    raise BadInput(f"--claim {text} is not a pass rate. Give one such as 258/285 or 90.5%.")


def check_rate_claim(claim: RateClaim, runs: Runs) -> Claim:
    passed, total = _tally(runs)
    has_verdicts = any(run.passed is not None for run in runs)
    holds = claim.is_met_by(passed, total)
    way = _Way("") if holds or not has_verdicts else _explain(claim, runs)
    return Claim(
        text="the pass rate",
        claimed=claim.text,
        recomputed=passed / total if has_verdicts else None,
        shown=claim.format(passed, total) if has_verdicts else None,
        verdict="cannot be checked" if not has_verdicts else "holds" if holds else "fails",
        place="--claim",
        explanation=way.explanation,
        left_out=[run.run for run in way.left_out],
        left_out_from=[run.run for run in way.among],
    )


def _tally(runs: Runs) -> tuple[int, int]:
    return sum(run.passed is True for run in runs), len(runs)


def _explain(claim: RateClaim, runs: Runs) -> _Way:
    passed, total = _tally(runs)
    for description, left_out in _ways_to_leave_out(runs):
        fewer_passed, fewer = _tally(left_out)
        if 0 < fewer < total and claim.is_met_by(passed - fewer_passed, total - fewer):
            text = f"It follows if {description}, which leaves out {count(fewer, 'run')}."
            return _Way(text, left_out)
    fewest = _fewest_to_leave_out(claim, passed, total - passed)
    if not fewest:
        return _Way(f"No choice among these {total:,} runs gives it. {passed:,} of them passed.")
    passes, others = fewest
    not_passed = sorted((run for run in runs if not run.passed), key=lambda it: it.passed is False)
    parts = [f"{others:,} of the {len(not_passed):,} runs that did not pass"] if others else []
    parts += [f"{passes:,} of the {passed:,} that passed"] if passes else []
    result = claim.format(passed - passes, total - passes - others)
    explanation = (
        f"To get {result}, {count(passes + others, 'run')} must be left out: "
        f"{' and '.join(parts)}. The log does not say which."
    )
    if passes:
        other = "" if claim.counts else ", or be a mean of several rates"
        explanation += f" It may rest on other verdicts than these{other}."
    if (passes, others) == (0, len(not_passed)):
        return _Way(explanation.replace(" The log does not say which.", ""), not_passed)
    return _Way(explanation, among=not_passed if others else ())


def _ways_to_leave_out(runs: Runs) -> Iterator[tuple[str, Runs]]:
    """The sets of runs that the log itself marks out."""
    yield "unjudged runs do not count", [run for run in runs if run.passed is None]
    tasks = group_by_task(runs)
    best = {id(max(tries, key=lambda run: run.passed is True)) for tries in tasks}
    yield "only each task's best attempt counts", [run for run in runs if id(run) not in best]
    for which, index in ("first", 0), ("last", -1):
        kept = {id(tries[index]) for tries in tasks}
        yield f"only each task's {which} attempt counts", [it for it in runs if id(it) not in kept]
    by_value = defaultdict[tuple[str, str], list[AuditedFigures]](list)
    for run in runs:
        for field_and_value in run.categories:
            by_value[field_and_value].append(run)
    groups = [(*key, members) for key, members in by_value.items() if len(members) > 1]
    for field, value, members in groups:
        yield f"runs whose {field} is {value!r} do not count", members


def _fewest_to_leave_out(claim: RateClaim, passed: int, others: int) -> tuple[int, int] | None:
    """How many passes and how many other runs to leave out, as few as will do."""
    if claim.counts:
        passes, rest = passed - claim.counts[0], others - (claim.counts[1] - claim.counts[0])
        return (passes, rest) if min(passes, rest) >= 0 else None
    for total in range(passed + others, 0, -1):
        lowest = max(ceil(claim.low * total), total - others, 0)
        kept = min(int(claim.high * total), passed, total)
        if kept >= lowest:
            return passed - kept, others - (total - kept)
    return None
