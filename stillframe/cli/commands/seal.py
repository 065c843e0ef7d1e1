from stillframe._core.evidence.base.text import count
from stillframe.cli.options import AsJson, RunName
from stillframe.cli.output import say, show, show_json


def command(reference: RunName, as_json: AsJson = False) -> None:
    """Print the root of a run or series: the one hash that is safe to announce."""
    from stillframe._api.publish import seal

    made = seal(reference)
    passed = sum(bool(attempt and attempt.outcome.passed) for attempt in made.attempts)
    removed = made.attempts.count(None)
    if as_json:
        counts = {"attempts": len(made.attempts), "passed": passed, "removed": removed}
        show_json({"root": made.root, "series": made.series} | counts)
        return
    show(made.root)
    if made.series:
        gaps = f", {removed} removed before sealing" if removed else ""
        say(
            f"This root covers all of the series {made.series} so far: "
            f"{count(len(made.attempts), 'attempt')}, {passed} passed{gaps}."
        )
    say("Announce it now. A bundle that you publish later can be checked against it.")
