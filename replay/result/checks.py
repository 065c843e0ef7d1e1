"""Compares the checks of a replay with the recorded ones."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from msgspec.structs import replace

from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.events import Check
from stillframe._core.evidence.run import Run
from stillframe._core.replay.divergence import Divergence
from stillframe._core.replay.result.holes import Holes
from stillframe._core.replay.result.spelling import Speller

_VERDICTS = {True: "passed", False: "failed", None: "was not made"}


def compare_checks(
    run: Run, checks: Sequence[Check], speller: Speller
) -> tuple[list[Divergence], list[str]]:
    """A divergence for each check that is new, missing or changed, and what was not checked.

    Checks of one name are compared in the order in which they were made.
    """
    recorded = run.summary.checks
    if run.summary.ending != "exited" or run.header.origin == "import":
        return [], list(describe_lost_checks(recorded))
    holes = Holes(run)
    then = _group(recorded)
    hidden_names = [name for _, name in then if holes.occur_in(name)]

    def to_recorded(check: Check) -> Check:
        spellings = speller.spellings(check.name)
        equal = [name for name in spellings if (check.by, name) in then]
        fitting = [name for name in hidden_names if holes.fit(name, spellings[0])]
        return replace(check, name=[*equal, *fitting, spellings[-1]][0])

    now = _group(map(to_recorded, checks))
    # A script's check was made outside the agent, by code that need not be run again.
    lost = [
        check for check in recorded if check.by == "script" and (check.by, check.name) not in now
    ]
    divergences: list[Divergence] = []
    for by, name in then | now:
        if by != "script" or (by, name) in now:
            divergences += _compare_results(name, then.get((by, name), []), now.get((by, name), []))
    return divergences, list(describe_lost_checks(lost))


def describe_lost_checks(checks: Iterable[Check]) -> Iterator[str]:
    """One sentence that names the checks, if there are any."""
    if names := list(dict.fromkeys(check.name for check in checks)):
        listed = ", ".join(map(repr, names))
        yield f"{count(len(names), 'check')} of the recording could not be made again: {listed}."


def _group(checks: Iterable[Check]) -> dict[tuple[str, str], list[bool]]:
    results: dict[tuple[str, str], list[bool]] = {}
    for check in checks:
        results.setdefault((check.by, check.name), []).append(check.ok)
    return results


def _compare_results(name: str, then: list[bool], now: list[bool]) -> Iterator[Divergence]:
    for number, (was_ok, is_ok) in enumerate(zip_longest(then, now), 1):
        if was_ok != is_ok:
            which = f" (number {number} of that name)" if max(len(then), len(now)) > 1 else ""
            message = (
                f"The check {name!r}{which} {_VERDICTS[is_ok]}, and {_VERDICTS[was_ok]} when "
                "recorded."
            )
            yield Divergence(kind="outcome", message=message)
            return
