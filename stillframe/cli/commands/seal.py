from typing import Annotated

from stillframe._core.evidence.base.text import count
from stillframe.cli.options import AsJson, RunName, option
from stillframe.cli.output import say, show, show_json


def command(
    reference: RunName,
    timestamp: Annotated[
        str | None,
        option("URL", "Send the root to this RFC 3161 authority, and keep its proof of the time."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a hash (the root) of a run or series. It gives nothing away, so you can post it.

    Readers can later check that a bundle matches it, and so was not changed since.
    """
    from stillframe._api.publish import seal

    result = seal(reference, timestamp=timestamp)
    passed = sum(bool(attempt and attempt.outcome.passed) for attempt in result.attempts)
    removed = result.attempts.count(None)
    if as_json:
        counts = {"attempts": len(result.attempts), "passed": passed, "removed": removed}
        show_json(
            {"root": result.root, "series": result.series, "timestamp": result.timestamp} | counts
        )
        return
    show(result.root)
    if result.series:
        gaps = f", {removed} removed before sealing" if removed else ""
        say(
            f"This root covers all of the series {result.series} so far: "
            f"{count(len(result.attempts), 'attempt')}, {passed} passed{gaps}."
        )
    if result.timestamp:
        say(
            f"The authority states the time {result.timestamp}. Its token is in the store, and "
            "will be in each bundle that you publish from now on."
        )
    say("Post this hash somewhere public now. Readers can later check that your bundle matches it.")
