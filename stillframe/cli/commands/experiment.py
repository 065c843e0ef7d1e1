"""`stillframe experiment`."""

import os
import signal
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store
from stillframe.cli.commands.agent import ContextOption, Dialect, DialectOption
from stillframe.cli.options import AsJson
from stillframe.cli.output import say, show, show_json, show_table
from stillframe.cli.render.format import duration, run_fields, run_line
from stillframe.cli.render.store import say_if_due

if TYPE_CHECKING:
    from stillframe.experiments.results import Arm, Ratio

_FIGURES = {
    "median_input_tokens": "the tokens",
    "median_seconds": "the time",
    "median_typing_seconds": "the typing time",
}


def command(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help="books, five-fields, decoys, stars, control, relay, comment, traps or tabs.",
        ),
    ],
    model: Annotated[
        str | None,
        typer.Option(
            metavar="URL[#NAME]|FILE|SIZE",
            help="Your server, a GGUF file, or SmolLM2 in 135M or 360M. Default: 135M.",
        ),
    ] = None,
    repeat: Annotated[int, typer.Option(metavar="K", min=1, help="How many rounds.")] = 1,
    series: Annotated[
        str | None, typer.Option(metavar="S", help="A name for the series. Default: NAME.")
    ] = None,
    browser: Annotated[
        str | None,
        typer.Option(metavar="URL", help="A browser on this machine. Default: a new Chromium."),
    ] = None,
    dialect: DialectOption = None,
    context: ContextOption = 8192,
    as_json: AsJson = False,
) -> None:
    """Record the reference agent on a practice site, check it by script, and print its score."""
    from stillframe.experiments import results, running
    from stillframe.experiments.trials import EXPERIMENTS

    if not (experiment := EXPERIMENTS.get(name := name.lower().replace("_", "-"))):
        raise BadInput(f"There is no experiment {name!r}. Choose from {', '.join(EXPERIMENTS)}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    store, runs = Store(), defaultdict[str, list[Run]](list)
    with running.lab(model, browser, firefox=experiment.needs_firefox) as lab, _agent_on_stderr():
        options = ["--context", str(context)] * (context != 8192)
        lab = lab._replace(is_anthropic=dialect == Dialect.ANTHROPIC, options=options)
        for arm, run in running.conduct(experiment.trials, lab, store, series or name, repeat):
            say(f"Recorded {run_line(run)}")
            if run.summary.ending == "interrupted":
                raise typer.Exit(128 + signal.SIGINT)
            runs[arm].append(run)
    say_if_due(store)
    arms = {arm: results.arm_of(arm, its_runs) for arm, its_runs in runs.items()}
    ratios = [*results.ratios(arms, experiment.ratios)]
    if as_json:
        made = [run_fields(run) for its_runs in runs.values() for run in its_runs]
        show_json({"experiment": name, "runs": made, "arms": [*arms.values()], "ratios": ratios})
    else:
        _show([*arms.values()], ratios)


@contextmanager
def _agent_on_stderr() -> Iterator[None]:
    """What the agent prints is progress here, and stdout is for the result."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def _show(arms: "Sequence[Arm]", ratios: "Sequence[Ratio]") -> None:
    show()
    show_table(
        [
            ("SERIES", "MODEL", "PASSED", "FIRST TRY", "REFUSED", "TIME", "TOKENS IN", "CHECKS"),
            *map(_row, arms),
        ]
    )
    show()
    for it in ratios:
        show(f"{it.of} took {it.ratio:.1f}× {_FIGURES[it.figure]} of {it.to}.")
    show(f"Times and tokens are medians. For more:  stillframe show {arms[0].series}")


def _row(arm: "Arm") -> tuple[object, ...]:
    return (
        arm.series,
        arm.model and arm.model.rpartition("/")[2],
        f"{arm.passed}/{arm.run_count}",
        f"{arm.passed_first_try}/{arm.run_count}",
        arm.refusals,
        duration(arm.median_seconds),
        None if arm.median_input_tokens is None else f"{arm.median_input_tokens:,.0f}",
        ", ".join(f"{check.name} {check.passed}/{check.run_count}" for check in arm.checks),
    )
