"""`stillframe record`: run an agent and store its traffic."""

from typing import Annotated

import typer

from stillframe.cli.options import AgentCommand, JsonOnStderr, parse_assignments
from stillframe.cli.output import say, say_json
from stillframe.cli.render.json_fields import run_fields
from stillframe.display import run_line

SETTINGS = {"allow_interspersed_args": False}


def command(
    agent: AgentCommand = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="A name for the run.")
    ] = None,
    series: Annotated[
        str | None,
        typer.Option(
            "--series", metavar="SERIES", help="Add the run to this series, a named group of runs."
        ),
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="The task that the agent was given. Default: taken from its first prompt.",
        ),
    ] = None,
    task_id: Annotated[
        str | None,
        typer.Option(
            metavar="ID",
            help="The task's id in a benchmark. Default: derived from the task's text.",
        ),
    ] = None,
    repeat: Annotated[
        int, typer.Option(metavar="K", min=1, help="Run the agent K times, as a series.")
    ] = 1,
    tap: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=URL]",
            help="Record the service at URL through a local relay (a tap) called NAME. The agent "
            "gets the relay's address in the variable NAME, and in place of {NAME} in its "
            "arguments. Most agents do not need this.",
        ),
    ] = None,
    proxy: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST", help="Record all ports of this HTTPS host under one name."),
    ] = None,
    pass_hosts: Annotated[
        list[str] | None,
        typer.Option(
            "--pass",
            metavar="HOST",
            help="Do not record this host or Unix socket. A replay then really connects to it.",
        ),
    ] = None,
    pages: Annotated[
        bool,
        typer.Option(
            "--pages",
            help="Also save the pages that Chromium loads, so that `replay --live` can run "
            "another model on them without the site.",
        ),
    ] = False,
    storage: Annotated[
        bool,
        typer.Option(
            "--storage",
            help="With --pages, also keep the cookies and local storage from before the run.",
        ),
    ] = False,
    stills: Annotated[
        bool,
        typer.Option(
            "--stills",
            help="Also take a screenshot at each step, with the positions of its elements.",
        ),
    ] = False,
    explore: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            help="With --pages: after the run, also save the pages that are up to N links away. "
            "They are opened on the live site, with the agent's cookies.",
        ),
    ] = 0,
    explore_limit: Annotated[
        int, typer.Option(metavar="PAGES", min=1, help="The most pages that --explore opens.")
    ] = 300,
    check: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=REGEX",
            help="Add a check called NAME, which passes if the agent's output matches REGEX.",
        ),
    ] = None,
    as_json: JsonOnStderr = False,
) -> None:
    """Run an agent, unedited, and record all its traffic. Exits with the agent's code."""
    from stillframe._api.run_command import RecordingInterrupted, record_command

    taps = parse_assignments(tap or (), "--tap")
    checks = {
        name: pattern or "" for name, pattern in parse_assignments(check or (), "--check").items()
    }
    try:
        result = record_command(
            agent or (),
            name=name,
            series=series,
            task=task,
            task_id=task_id,
            repeat=repeat,
            taps=taps,
            proxy=proxy or (),
            pass_hosts=pass_hosts or (),
            pages=pages,
            storage=storage,
            stills=stills,
            explore=explore,
            explore_limit=explore_limit,
            checks=checks,
            on_run=lambda run: say(f"Recorded {run_line(run)}"),
            on_message=say,
        )
    except RecordingInterrupted as interrupted:
        result = interrupted.result
    if as_json:
        runs = [run_fields(run) for run in result.runs]
        if explore:
            from stillframe._core.replay.routes.explore import exploration_of

            for fields, run in zip(runs, result.runs, strict=True):
                fields["explored"] = exploration_of(run)
        say_json({"runs": runs})
    raise typer.Exit(result.exit_code)
