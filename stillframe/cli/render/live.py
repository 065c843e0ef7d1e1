"""The output of `replay --live`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import asdict

from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.evidence.exporters.junit import CaseOutcome, JUnitCase
from stillframe._core.replay.differences import format_differences
from stillframe._core.replay.live.run import LiveReplay
from stillframe.cli.junit import JUnitReport
from stillframe.cli.output import say, say_json
from stillframe.cli.render.json_fields import run_fields
from stillframe.cli.render.replay import format_code_elsewhere
from stillframe.display import run_line

_EXIT_CODE_BY_VERDICT = {"passed": 0, "failed": 1, "off the recording": 1, "could not be judged": 2}
_CASE_OUTCOME_BY_VERDICT: dict[str, CaseOutcome] = {
    "passed": "passed",
    "failed": "failure",
    "off the recording": "skipped",
    "could not be judged": "error",
}


def report_live_replays(results: Iterable[LiveReplay], cases: JUnitReport, *, as_json: bool) -> int:
    """Print each result as it comes, and then a summary. Returns the exit code."""
    verdicts: Counter[str] = Counter()
    fields = []
    for result in results:
        verdicts[_verdict(result)] += 1
        cases.add(_to_cases(result))
        fields.append(_json_fields(result))
        for note in (*format_code_elsewhere(result.ran_from), *result.notes):
            say(note)
        say("\n".join(_format_result(result)))
    if len(fields) > 1:
        counts = ", ".join(
            f"{verdicts[verdict]} {verdict}"
            for verdict in _EXIT_CODE_BY_VERDICT
            if verdicts[verdict]
        )
        say(f"{fields[0]['series']}: {counts}.")
    code = max(_EXIT_CODE_BY_VERDICT[verdict] for verdict in verdicts)
    if as_json:
        say_json({"ok": not code, "runs": fields})
    return code


def _verdict(result: LiveReplay) -> str:
    if result.error:
        return "could not be judged"
    if result.left:
        return "off the recording"
    return "passed" if result.run.summary.passed else "failed"


def _to_cases(result: LiveReplay) -> Iterator[JUnitCase]:
    name, verdict = result.run.reference, _verdict(result)
    detail = "\n".join([f"{verdict.capitalize()}.", *_format_result(result)])
    outcome = _CASE_OUTCOME_BY_VERDICT[verdict]
    yield JUnitCase("live replay", name, outcome, detail, result.run.summary.seconds)
    if result.unchecked:
        unchecked = "\n".join(result.unchecked)
        yield JUnitCase("live replay", f"{name}, other checks", "skipped", unchecked)


def _json_fields(result: LiveReplay) -> dict[str, Any]:
    return asdict(result) | run_fields(result.run) | {"ok": _verdict(result) == "passed"}


def _format_result(result: LiveReplay) -> Iterator[str]:
    yield f"Made {run_line(result.run)}"
    yield from (f"Not checked: {text}" for text in result.unchecked)
    live = ", ".join(f"{name} at {host}" for name, host in result.live.items())
    yield f"Live: {live}. The pages were frozen." if result.frozen else f"Live: {live}."
    if result.filled:
        replies = count(len(result.filled), "reply", "replies")
        yield f"It filled {replies} from the live site, first {one_line(result.filled[0])}"
    steps = count(result.recorded_steps, "step")
    yield f"It followed the recorded path for {result.followed} of {steps}."
    if (fork := result.fork) and fork.recorded != fork.now:
        yield f"  step {fork.step}"
        yield f"    recorded  {fork.recorded}"
        yield f"    now       {fork.now}"
    if result.left:
        yield f"Off the recording: {one_line(result.left, 300)}"
        yield from format_differences(result.differences, ("recorded", "now"))
    if others := [request for request in result.missing if request not in (result.left or "")]:
        requests = count(len(others), "other request")
        yield f"The saved pages could not answer {requests}, first {one_line(others[0])}"
    if result.unmade_writes and not result.left:
        writes = count(len(result.unmade_writes), "write")
        yield f"It left out {writes} of the recording, first {one_line(result.unmade_writes[0])}"
    if result.error:
        yield result.error
    yield f"Look at it:  {suggest('show', result.run.reference)}"
