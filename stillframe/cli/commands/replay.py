"""`stillframe replay`: run an agent against its recording, or partly live."""

from typing import Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.lookup import find_runs
from stillframe._core.evidence.store import Store
from stillframe.cli.junit import junit_report
from stillframe.cli.options import AgentCommand, JsonOnStderr, JUnitFile, RunName, parse_assignments
from stillframe.cli.output import say_json


def command(
    reference: RunName,
    agent: AgentCommand = None,
    strict: Annotated[
        bool,
        typer.Option(
            "--strict",
            help="Fail if the agent's output differs, or a value that is new in each run, such "
            "as a date or a UUID.",
        ),
    ] = False,
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Do not compare this JSON path, query or form field, or header. * is a wildcard.",
        ),
    ] = None,
    volatile: Annotated[
        list[str] | None,
        typer.Option(
            metavar="REGEX",
            help="Let text that matches REGEX differ from the recording, such as a session id.",
        ),
    ] = None,
    any_order: Annotated[
        bool, typer.Option("--any-order", help="Accept the recorded requests in any order.")
    ] = False,
    live: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=URL[#MODEL]]",
            help="Send the requests for the recorded service NAME to a live server, instead of "
            "answering them from the recording. The result is stored as a new run.",
        ),
    ] = None,
    from_step: Annotated[
        int | None,
        typer.Option(
            "--from",
            metavar="STEP",
            min=1,
            help="Answer from the recording before this step, and ask a live model from then on. "
            "Without --live, that is the model that was recorded.",
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="A name for the new run or series.")
    ] = None,
    series: Annotated[
        str | None,
        typer.Option("--series", metavar="SERIES", help="Add the new runs to this series."),
    ] = None,
    fill: Annotated[
        bool,
        typer.Option("--fill", help="Fetch a missing page from the live site, and keep it."),
    ] = False,
    fill_from: Annotated[
        list[str] | None,
        typer.Option(
            metavar="URL",
            help="Like --fill, for a run that was recorded elsewhere: name the site to fetch from.",
        ),
    ] = None,
    no_pages: Annotated[
        bool,
        typer.Option(
            "--no-pages",
            help="In a live replay, answer with the browser's recorded replies, instead of "
            "starting Chromium on the saved pages.",
        ),
    ] = False,
    real_time: Annotated[
        bool,
        typer.Option(
            "--real-time",
            help="Let a Python or Node agent see the real clock, and wait as long as it asks to.",
        ),
    ] = False,
    as_json: JsonOnStderr = False,
    junit: JUnitFile = None,
) -> None:
    """Run the agent again with no model and no browser. Exits 1 if it does anything else.

    With --live or --from, exits 0 if the new run passed, and 1 if it failed or went off the
    recording.
    """
    with junit_report("replay", junit) as cases:
        if live or from_step:
            if strict:
                raise BadInput(
                    "--strict is for an exact replay. Leave it out with --live or --from."
                )
            from stillframe._api.live_replay import iter_live_replays
            from stillframe._core.replay.options import choose_options
            from stillframe.cli.render.live import report_live_replays

            taps = parse_assignments(live or (), "--live")
            options = choose_options(ignore=ignore or (), volatile=volatile or ())
            live_replays = iter_live_replays(
                Store(),
                reference,
                taps,
                from_step or 1,
                agent or (),
                name,
                pages=not no_pages,
                options=options,
                fill=fill,
                fill_from=fill_from or (),
                series=series,
            )
            raise typer.Exit(report_live_replays(live_replays, cases, as_json=as_json))
        if name is not None or no_pages:
            raise BadInput("--name and --no-pages are for a live replay. Add --live or --from.")
        if fill or fill_from or series is not None:
            raise BadInput("--fill and --series are for a live replay. Add --live or --from.")
        from stillframe._api.run_command import replay_command
        from stillframe.cli.render.replay import replay_cases, report_replay

        results = []
        for run in find_runs(Store(), reference):
            result = replay_command(
                run,
                agent,
                strict=strict,
                real_time=real_time,
                any_order=any_order,
                ignore=ignore or (),
                volatile=volatile or (),
            )
            report_replay(result)
            cases.add(replay_cases(result))
            results.append(result)
        ok = all(result.ok for result in results)
        if as_json:
            as_recorded = all(result.as_recorded for result in results)
            say_json({"ok": ok, "as_recorded": as_recorded, "runs": results})
        raise typer.Exit(0 if ok else 1)
