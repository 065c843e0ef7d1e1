"""Where and how a replay left its recording."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.datamodel.events import Check
from stillframe._core.evidence.datamodel.steps import steps_of
from stillframe._core.evidence.run import Run
from stillframe._core.replay.differences import Difference, differences
from stillframe._core.replay.questions import Question
from stillframe._core.replay.tape import Miss, Tape

_MOST = 20
_VERDICTS = {True: "passed", False: "failed", None: "was not made"}


class Divergence(Struct, frozen=True, kw_only=True):
    kind: Literal["miss", "unasked", "outcome"]
    message: str
    step: int | None = None
    differences: Sequence[Difference] = ()
    """From the nearest recorded request (`first`) to the one that came (`second`)."""


def of_misses(tape: Tape, misses: Sequence[Miss]) -> list[Divergence]:
    placed = [(miss, miss.reached if miss.nearest is None else miss.nearest) for miss in misses]
    steps = steps_of(tape.index.run.events(), {place for _, place in placed}) if placed else {}
    return [_of_miss(tape, miss, steps[place]) for miss, place in placed[:_MOST]]


def of_unasked(tape: Tape) -> Iterator[Divergence]:
    if (first := tape.awaited) is not None:
        step = steps_of(tape.index.run.events(), [first])[first]
        message = (
            f"The agent never made {count(sum(1 for _ in tape.unasked()), 'recorded request')}, "
            f"the first at step {step} ({tape.index.question(first).label})."
        )
        yield Divergence(kind="unasked", step=step, message=message)


def _of_miss(tape: Tape, miss: Miss, step: int) -> Divergence:
    message = f"Replay left the recording at step {step} ({miss.question.label})."
    if miss.nearest is None:
        why = f"Nothing more was recorded for {miss.tap}."
        why = "This request was recorded, but fewer times." if miss.is_repeat else why
        return Divergence(kind="miss", step=step, message=f"{message} {why}")

    def blur(text: str) -> str:
        shape = tape.bindings.shape(text.encode(errors="surrogatepass"))
        return text if tape.bindings.strict else shape.decode(errors="surrogatepass")

    nearest = tape.index.question(miss.nearest)
    if nearest.label == miss.question.label:
        found = differences(_as_value(nearest), _as_value(miss.question), blur)
    else:
        is_http = isinstance(tape.index.entry(miss.nearest), Request)
        found = [Difference("request" if is_http else "method", nearest.label, miss.question.label)]
    return Divergence(kind="miss", step=step, message=message, differences=found)


def _as_value(question: Question) -> dict[str, Any]:
    head, _, body = question.text.partition(b"\n\n")
    value = jsontext.try_loads(body)
    if not isinstance(value, dict):
        value = {"body": body.decode(errors="backslashreplace") if value is None else value}
    for line in head.decode(errors="backslashreplace").split("\n")[1:]:
        name, _, text = line.partition("=")
        value[name] = f"{value[name]}&{text}" if name in value else text
    return value


def of_outcome(run: Run, code: int | None, checks: Iterable[Check]) -> Iterator[Divergence]:
    recorded = run.summary
    ended_itself = recorded.ending in ("exited", "killed", "off the recording")
    if ended_itself and recorded.exit_code not in (None, code):
        message = f"The agent exited with {code}, and with {recorded.exit_code} when recorded."
        yield Divergence(kind="outcome", message=message)
    if recorded.ending != "exited" or run.header.origin == "import":
        return
    now = {(check.by, check.name): check.ok for check in checks}
    for (by, name), ok in {(check.by, check.name): check.ok for check in recorded.checks}.items():
        # A script's check was made outside the agent, by code that is not run again.
        if by != "script" and (again := now.get((by, name))) != ok:
            message = f"The check {name!r} {_VERDICTS[again]}, and {_VERDICTS[ok]} when recorded."
            yield Divergence(kind="outcome", message=message)
