"""`stillframe experiment`."""

import os
import signal
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store
from stillframe.cli.commands.agent import (
    DEFAULT_CONTEXT,
    AgentDialect,
    ContextOption,
    DialectOption,
)
from stillframe.cli.options import AsJson
from stillframe.cli.output import say, show, show_json, show_table
from stillframe.cli.render.json_fields import run_fields
from stillframe.display import format_duration, run_line

if TYPE_CHECKING:
    from stillframe.experiments.results import ArmRatio, ArmResult

_FIGURE_NAMES = {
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
            help="Your server, a GGUF file, SmolLM2 in 135M (the default), 360M or 1.7B, "
            "or the script first-candidate, random or closest-name.",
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
    seed: Annotated[
        int, typer.Option(metavar="N", help="Shuffles the candidates of the first round.")
    ] = 1,
    no_baselines: Annotated[
        bool,
        typer.Option("--no-baselines", help="Leave out the rows of first-candidate and random."),
    ] = False,
    dialect: DialectOption = None,
    context: ContextOption = DEFAULT_CONTEXT,
    as_json: AsJson = False,
) -> None:
    """Record the reference agent on a practice site, check it by script, and print its score."""
    from stillframe.experiments.results import compare_arms, summarize_arm
    from stillframe.experiments.runner import ExperimentRunner, start_services
    from stillframe.experiments.scripted_models import BASELINES, SCRIPTS
    from stillframe.experiments.trials import EXPERIMENTS

    name = name.lower().replace("_", "-")
    if name not in EXPERIMENTS:
        raise BadInput(f"There is no experiment {name!r}. Choose from {', '.join(EXPERIMENTS)}.")
    experiment = EXPERIMENTS[name]
    is_anthropic = dialect == AgentDialect.ANTHROPIC and model not in SCRIPTS
    agent_options = [] if context == DEFAULT_CONTEXT else ["--context", str(context)]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    store = Store()
    runs_by_arm = defaultdict[str, list[Run]](list)
    baselines: list[ArmResult] = []
    with (
        start_services(model, browser, firefox=experiment.needs_firefox) as services,
        _redirect_stdout_to_stderr(),
    ):
        runner = ExperimentRunner(store, services, is_anthropic, agent_options, seed)
        for arm, run in runner.run(experiment, series or name, repeat):
            say(f"Recorded {run_line(run)}")
            if run.summary.ending == "interrupted":
                raise typer.Exit(128 + signal.SIGINT)
            runs_by_arm[arm].append(run)
        for script in () if no_baselines else BASELINES:
            say(f"The baseline {script}, which is not stored:")
            baselines += runner.measure_baseline(script, experiment, repeat)
    results_by_arm = {arm: summarize_arm(arm, runs) for arm, runs in runs_by_arm.items()}
    arms = list(results_by_arm.values())
    ratios = compare_arms(results_by_arm, experiment.comparisons)
    if as_json:
        all_runs = [run_fields(run) for runs in runs_by_arm.values() for run in runs]
        figures = {"arms": arms, "ratios": ratios, "baselines": baselines}
        show_json({"experiment": name, "runs": all_runs} | figures)
    else:
        _show_results([*arms, *baselines], ratios)


@contextmanager
def _redirect_stdout_to_stderr() -> Iterator[None]:
    """What the agent prints is progress here, and stdout is for the result."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def _show_results(arms: "Sequence[ArmResult]", ratios: "Sequence[ArmRatio]") -> None:
    show()
    show_table(
        [
            ("SERIES", "MODEL", "PASSED", "FIRST TRY", "REFUSED", "TIME", "TOKENS IN", "CHECKS"),
            *map(_format_row, arms),
        ]
    )
    show()
    for ratio in ratios:
        show(f"{ratio.of} took {ratio.ratio:.1f}× {_FIGURE_NAMES[ratio.figure]} of {ratio.to}.")
    show(f"Times and tokens are medians. For more:  {suggest('show', arms[0].series)}")


def _format_row(arm: "ArmResult") -> tuple[object, ...]:
    return (
        arm.series or " ".join(filter(None, ("baseline", arm.arm))),
        arm.model and arm.model.rpartition("/")[2],
        f"{arm.passed}/{arm.run_count}",
        f"{arm.passed_first_try}/{arm.run_count}",
        arm.refusals,
        format_duration(arm.median_seconds),
        None if arm.median_input_tokens is None else f"{arm.median_input_tokens:,.0f}",
        ", ".join(f"{check.name} {check.passed}/{check.run_count}" for check in arm.checks),
    )
