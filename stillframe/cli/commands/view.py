"""`stillframe view`: checks the arguments, then opens the terminal viewer."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.store import Store
from stillframe.cli.options import MapFile, NoProfile, PassedField, ProfileFile, option
from stillframe.cli.output import say

if TYPE_CHECKING:
    from stillframe.tui.target import ViewTarget


def command(
    reference: Annotated[
        str | None,
        typer.Argument(
            metavar="[RUN | FILE]",
            help="A run, a series, a bundle, a folder or a file. Default: the whole store.",
        ),
    ] = None,
    step: Annotated[int | None, option("STEP", "Open at this step.", "--step", min=1)] = None,
    against: Annotated[str | None, option("RUN", "Compare with this run.")] = None,
    policy_file: Annotated[
        Path | None,
        option("FILE", "Start from the redaction choices in this TOML file.", "--policy"),
    ] = None,
    map: MapFile = None,
    passed: PassedField = None,
    web: Annotated[
        bool, typer.Option("--web", help="Open the HTML report in a browser instead.")
    ] = False,
    profile: ProfileFile = None,
    no_profile: NoProfile = False,
) -> None:
    """Read, compare, redact and publish runs in the terminal. ? lists the keys."""
    # Every command imports this module at start-up, so what only `view` needs is imported here.
    from stillframe._api.find import kind_of
    from stillframe._core.redact.policy import Policy
    from stillframe.tui.target import open_target

    store = Store()
    if web and policy_file:
        raise BadInput("--policy is for publishing from the terminal. Leave it out with --web.")
    policy = Policy.load(policy_file) if policy_file else Policy()
    policy = replace(policy, profile=not no_profile and (profile or policy.profile))
    with ExitStack() as stack:
        target = stack.enter_context(open_target(store, reference, map=map, passed=passed))
        other = None
        if against:
            is_log = kind_of(store, against) in ("file", "folder")
            reading = {"map": map, "passed": passed} if is_log else {}
            other = stack.enter_context(open_target(store, against, **reading))
        _check_choices(target, step, other, web)
        if web:
            from stillframe.cli.web import open_report

            open_report(store, target, step, other)
            return
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            show = suggest("show", reference, step=step, map=map, passed=passed)
            raise BadInput(
                "view needs a terminal. In a pipe or a script, add --web, or run: "
                + (show if reference else suggest("ls"))
            )
        from stillframe.tui.app import Viewer
        from stillframe.tui.graphics import detect_graphics

        other_runs = other.runs if other and other.runs else ()
        viewer = Viewer(
            store, target, step=step, against=other_runs, policy=policy, graphics=detect_graphics()
        )
        viewer.run()
    for line in viewer.workspace.close():
        say(line)
    raise typer.Exit(viewer.return_code or 0)


def _check_choices(
    target: "ViewTarget", step: int | None, other: "ViewTarget | None", web: bool
) -> None:
    run = target.single_run
    if web and other and other.is_series and target.is_series and not step:
        return  # The report pairs their tasks.
    if ((step or other) and not run) or (other and not other.single_run):
        raise BadInput("--step and --against need single runs. Name one, as in SERIES/1.")
    last_step = run.summary.steps if run and step else None
    if step and last_step and step > last_step:
        raise BadInput(f"{target.name} has no step {step}. Its last is step {last_step}.")
