"""What `replay --live` says."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import asdict

from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.replay.differences import as_lines
from stillframe._core.replay.live.running import LiveReplay
from stillframe.cli.output import say, say_json
from stillframe.cli.render.format import run_fields, run_line

# Each verdict, and its exit code.
_VERDICTS = {"passed": 0, "failed": 1, "off the recording": 1, "could not be judged": 2}


def report_each(results: Iterable[LiveReplay], *, as_json: bool) -> int:
    """Returns the exit code."""
    verdicts: Counter[str] = Counter()
    fields = []
    for result in results:
        verdicts[_verdict(result)] += 1
        fields.append(_fields(result))
        for note in result.notes:
            say(note)
        say("\n".join(_lines(result)))
    if len(fields) > 1:
        counts = ", ".join(f"{verdicts[word]} {word}" for word in _VERDICTS if verdicts[word])
        say(f"{fields[0]['series']}: {counts}.")
    code = max(_VERDICTS[word] for word in verdicts)
    if as_json:
        say_json({"ok": not code, "runs": fields})
    return code


def _verdict(result: LiveReplay) -> str:
    if result.error:
        return "could not be judged"
    if result.left:
        return "off the recording"
    return "passed" if result.run.summary.passed else "failed"


def _fields(result: LiveReplay) -> dict[str, Any]:
    return asdict(result) | run_fields(result.run) | {"ok": _verdict(result) == "passed"}


def _lines(result: LiveReplay) -> Iterator[str]:
    yield f"Made {run_line(result.run)}"
    live = ", ".join(f"{name} at {host}" for name, host in result.live.items())
    yield f"Live: {live}.{' The pages were frozen.' * result.frozen}"
    steps = count(result.recorded_steps, "step")
    yield f"It followed the recorded path for {result.followed} of {steps}."
    if fork := result.fork:
        yield from (f"  step {fork.step}", f"    recorded  {fork.recorded}")
        yield f"    now       {fork.now}"
    if result.left:
        yield f"Off the recording: {one_line(result.left, 300)}"
        yield from as_lines(list(result.differences), ("recorded", "now"))
    if result.missing:
        lacking = count(len(result.missing), "other request")
        yield f"The pages made {lacking} in vain, first {one_line(result.missing[0])}"
    if result.error:
        yield result.error
    yield f"Look at it:  stillframe show {shlex.quote(result.run.header.label)}"
