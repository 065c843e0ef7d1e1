import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.lookup import find_runs
from stillframe._core.evidence.store import Store
from stillframe.cli.options import AgentCommand, JsonOnStderr, RunName, named
from stillframe.cli.output import say, say_json

if TYPE_CHECKING:
    from stillframe._core.replay.replaying import Replay

_MOST_BINDINGS = 10


def command(
    reference: RunName,
    agent: AgentCommand = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Bind no volatile values but the taps' addresses.")
    ] = False,
    live: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=URL[#MODEL]]",
            help="Lead this tap to a live service, and store what comes of it as a new run.",
        ),
    ] = None,
    from_step: Annotated[
        int | None,
        typer.Option(
            "--from",
            metavar="STEP",
            min=1,
            help="Give the recorded answers before this step. Alone, it asks the recorded model.",
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="A name for the new run or series.")
    ] = None,
    no_pages: Annotated[
        bool, typer.Option("--no-pages", help="Use the recorded browser, and not frozen pages.")
    ] = False,
    real_time: Annotated[
        bool, typer.Option("--real-time", help="Leave a Python agent's clock and sleeps alone.")
    ] = False,
    as_json: JsonOnStderr = False,
) -> None:
    """Run the agent again with no model and no browser. Exits 1 if it does anything else.

    With --live or --from, exits 0 if the new run passed, and 1 if it failed or went off the
    recording.
    """
    if live or from_step:
        if strict:
            raise BadInput("--strict is for an exact replay. Leave it out with --live or --from.")
        from stillframe._api.live_replay import each_live
        from stillframe.cli.render.live import report_each

        taps, step = named(live or (), "--live"), from_step or 1
        results = each_live(Store(), reference, taps, step, agent or (), name, pages=not no_pages)
        raise typer.Exit(report_each(results, as_json=as_json))
    if name is not None or no_pages:
        raise BadInput("--name and --no-pages are for a live replay. Add --live or --from.")
    from stillframe._api.record import replay_command

    replays = []
    for run in find_runs(Store(), reference):
        replays.append(replay_command(run, agent or (), strict=strict, real_time=real_time))
        report(replays[-1])
    ok = all(replay.ok for replay in replays)
    if as_json:
        say_json({"ok": ok, "runs": replays})
    raise typer.Exit(not ok)


def report(replay: "Replay") -> None:
    from stillframe._api.record import describe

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
