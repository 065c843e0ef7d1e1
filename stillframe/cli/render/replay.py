"""The output of `replay`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.exporters.junit import CaseOutcome, JUnitCase
from stillframe._core.replay.differences import format_differences
from stillframe._core.replay.divergence import format_divergences
from stillframe._core.replay.run import ReplayResult
from stillframe.cli.output import say

_MAX_SHOWN = 5


def report_replay(result: ReplayResult) -> None:
    """Print what stands beside the verdict, and then the verdict."""
    for message in (*format_code_elsewhere(result.ran_from), *_format_bindings(result)):
        say(message)
    for message in (*result.notes, *result.uncaptured):
        say(message)
    for heading, items in ("Guessed", result.guessed), ("Not checked", result.unchecked):
        for item in items[:_MAX_SHOWN]:
            say(f"{heading}: {item}")
        if unshown := items[_MAX_SHOWN:]:
            say(f"{heading}: {len(unshown):,} more. --json lists them all.")
    if lines := list(_format_output_difference(result)):
        say("\n".join(lines))
    say("\n".join(_format_verdict(result)))


def replay_cases(result: ReplayResult) -> Iterator[JUnitCase]:
    """For `--junit`. Only a replay that is as recorded in every respect has passed."""
    outcome: CaseOutcome = "passed" if result.as_recorded else "skipped" if result.ok else "failure"
    lines = [
        *_format_verdict(result),
        *result.uncaptured,
        *(f"Guessed: {item}" for item in result.guessed),
        *(f"Not checked: {item}" for item in result.unchecked),
        *_format_output_difference(result),
    ]
    yield JUnitCase("replay", result.run, outcome, "\n".join(lines), result.seconds)


def format_code_elsewhere(places: Sequence[str]) -> Iterator[str]:
    if places:
        more = f" and {len(places) - _MAX_SHOWN} more" if len(places) > _MAX_SHOWN else ""
        yield f"Ran code from elsewhere: {', '.join(places[:_MAX_SHOWN])}{more}"


def _format_bindings(result: ReplayResult) -> Iterator[str]:
    # A tap has a new address in every replay, which is no news.
    bindings = [binding for binding in result.bindings if binding.kind != "address"]
    if len(bindings) == 1:
        [binding] = bindings
        yield f"Matched the {binding.kind} {binding.now} to the recorded {binding.recorded}."
    elif bindings:
        counts = Counter(binding.kind for binding in bindings)
        kinds = ", ".join(f"{kind} {number:,}" for kind, number in counts.items())
        yield (
            f"{len(bindings):,} values are new in this run, and were matched to the recorded ones "
            f"({kinds}). --json lists them."
        )


def _format_output_difference(result: ReplayResult) -> Iterator[str]:
    """After a miss, other output is to be expected. Under --strict it is a divergence."""
    difference = result.output_difference
    is_explained = any(
        divergence.kind == "miss" or difference in divergence.differences
        for divergence in result.divergences
    )
    if difference and not is_explained:
        yield "The output differs from the recorded one."
        yield from format_differences([difference], ("recorded", "now"))


def _format_verdict(result: ReplayResult) -> Iterator[str]:
    if result.divergence:
        yield from format_divergences(result.divergences)
        yield f"Look at it:  {suggest('show', result.run, step=result.divergence.step or None)}"
        return
    cost = f"{count(result.requests, 'request')} in {result.seconds:.2f} s"
    if result.as_recorded:
        yield f"Replayed {result.run} as recorded: {cost}."
        return
    reservations = {
        "the output differs, which fails under --strict": result.output_difference,
        "some differences were let through on a guess": result.guessed,
        "not everything was checked": result.unchecked and not result.uncaptured,
    }
    buts = " and ".join(text for text, applies in reservations.items() if applies)
    if result.uncaptured:
        also = f" Also, {buts}." if buts else ""
        captured = f"Replayed only what was captured of {result.run}"
        yield f"{captured}: {cost}. The rest is unchecked.{also}"
    else:
        yield f"Replayed {result.run}: {cost}, but {buts}."
