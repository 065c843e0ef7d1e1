import secrets
from typing import Annotated

import typer
from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import Store
from stillframe.cli.options import AgentCommand, JsonOnStderr, named
from stillframe.cli.output import say, say_json
from stillframe.cli.render.format import run_fields, run_line
from stillframe.cli.render.store import say_if_due

SETTINGS = {"allow_interspersed_args": False}


def command(
    agent: AgentCommand = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="A name for the run.")
    ] = None,
    series: Annotated[
        str | None, typer.Option("--series", metavar="SERIES", help="Add it to this series.")
    ] = None,
    repeat: Annotated[int, typer.Option(metavar="K", min=1, help="Make a series of K runs.")] = 1,
    tap: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=URL]",
            help="Stand in front of URL. The agent gets the tap's address in the variable NAME, "
            "and in place of {NAME} in its arguments.",
        ),
    ] = None,
    proxy: Annotated[
        list[str] | None, typer.Option(metavar="HOST", help="Tap a hard-coded HTTPS host.")
    ] = None,
    pages: Annotated[
        bool,
        typer.Option("--pages", help="Also keep what Chromium loads, for `replay --live`."),
    ] = False,
    check: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=REGEX", help="A check that passes if the output matches."),
    ] = None,
    as_json: JsonOnStderr = False,
) -> None:
    """Run an agent, unedited, and record all that crosses its taps. Exits with the agent's code."""
    from stillframe._api.record import record_command, taps_for

    asked, patterns = named(tap or (), "--tap"), named(check or (), "--check")
    if lacking := [name for name, pattern in patterns.items() if not name or not pattern]:
        raise BadInput(f"--check {lacking[0]} needs the form NAME=REGEX, as in done='^Finished'.")
    taps = taps_for(asked, proxy or ())
    if unasked := [tap.name for tap in taps if tap.name not in asked and not tap.proxied]:
        say(f"Tapping {', '.join(unasked)} from the environment.")
    if repeat > 1 and series is None:
        name, series = None, name or f"series-{secrets.token_hex(3)}"
    header = Header(
        series=series,
        command=tuple(agent or ()),
        taps=taps,
        patterns={name: pattern or "" for name, pattern in patterns.items()},
    )
    store, runs = Store(), []
    for number in range(1, repeat + 1):
        its_name = f"{name}-{number}" if name and repeat > 1 else name
        run, hints = record_command(store, replace(header, name=its_name), pages=pages)
        runs.append(run)
        for message in f"Recorded {run_line(run)}", *hints:
            say(message)
        if run.summary.ending == "interrupted":
            break
    say_if_due(store)
    if as_json:
        say_json({"runs": [run_fields(run) for run in runs]})
    raise typer.Exit(next(filter(None, (run.summary.exit_code for run in reversed(runs))), 0))
