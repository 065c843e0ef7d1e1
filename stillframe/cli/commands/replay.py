import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from evidence.lookup import find_runs
from evidence.store import Store
from evidence.text import count
from stillframe.cli.options import AgentCommand, JsonOnStderr, RunName
from stillframe.cli.output import say, say_json

if TYPE_CHECKING:
    from replay.replaying import Replay

_MOST_BINDINGS = 10


def command(
    reference: RunName,
    agent: AgentCommand = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Bind no volatile values but the taps' addresses.")
    ] = False,
    real_time: Annotated[
        bool, typer.Option("--real-time", help="Leave a Python agent's clock and sleeps alone.")
    ] = False,
    as_json: JsonOnStderr = False,
) -> None:
    """Run the agent again with no model and no browser. Exits 1 if it does anything else."""
    from stillframe.recording import replay_command

    replays = []
    for run in find_runs(Store(), reference):
        replays.append(replay_command(run, agent or (), strict=strict, real_time=real_time))
        report(replays[-1])
    ok = all(replay.ok for replay in replays)
    if as_json:
        say_json({"ok": ok, "runs": replays})
    raise typer.Exit(not ok)


def report(replay: "Replay") -> None:
    from stillframe.recording import describe

    for binding in replay.bindings[:_MOST_BINDINGS]:
        say(f"Bound the {binding.kind} {binding.now} to the recorded {binding.recorded}.")
    if (more := len(replay.bindings) - _MOST_BINDINGS) > 0:
        say(f"Bound {count(more, 'more value')}. --json lists them all.")
    for note in replay.notes:
        say(note)
    if replay.ok:
        requests = count(replay.requests, "request")
        say(f"Replayed {replay.run} as recorded: {requests} in {replay.seconds:.2f} s.")
        return
    step = replay.divergences[0].step
    look = f"stillframe show {shlex.quote(replay.run)}" + (f" --step {step}" if step else "")
    say("\n".join([*describe(replay.divergences), f"Look at it:  {look}"]))
