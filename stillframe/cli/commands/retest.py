"""The `retest` command."""

from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import asdict

from stillframe._core.evidence.base.errors import BadInput
from stillframe.cli import model_options
from stillframe.cli.options import AsJson, ClusterAddress, JUnitFile
from stillframe.cli.output import say, show_json


def command(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs, series or bundles.")],
    models: Annotated[
        list[str],
        typer.Option(
            "--model",
            metavar="URL[#NAME]",
            help="A model to ask: its server's base URL, then #NAME if the server has several. "
            "Give it once for each model.",
        ),
    ],
    repeat: Annotated[int, typer.Option(min=1, metavar="K", help="Ask each prompt K times.")] = 1,
    jobs: Annotated[
        int,
        typer.Option(
            "--jobs",
            "-j",
            metavar="N",
            min=1,
            max=256,
            help="How many requests to send to each host at a time.",
        ),
    ] = 4,
    variants: Annotated[
        list[str] | None,
        typer.Option(
            "--variant",
            metavar="KEY=VALUE,...",
            help="Also ask each model with system=FILE, or settings such as temperature=0.7.",
        ),
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A CSV file of the right answers, with the columns run, step and right.",
        ),
    ] = None,
    judge: Annotated[
        str | None,
        typer.Option(
            metavar="URL[#NAME]",
            help="A model that compares answers in words where the rules cannot. Its key is "
            "given with --key-env judge=VARIABLE.",
        ),
    ] = None,
    fail_under: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE",
            help="Exit 1 if a model agrees in less than this share of steps, such as 0.9 or 90%.",
        ),
    ] = None,
    dialects: model_options.Dialects = None,
    keys: model_options.KeyVariables = None,
    no_noise: Annotated[
        bool,
        typer.Option(
            "--no-noise",
            help="Do not ask the recorded model again to measure how often it disagrees with "
            "itself.",
        ),
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Forget the answers of an unfinished retest.")
    ] = False,
    no_images: model_options.NoImages = False,
    timeout: model_options.Timeout = 300,
    retries: Annotated[
        int, typer.Option(min=0, metavar="N", help="How often to retry after HTTP 429 or 5xx.")
    ] = 3,
    table: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the table as Markdown, CSV and LaTeX, and a plot."),
    ] = None,
    finish: Annotated[
        bool,
        typer.Option(
            "--finish",
            help="Let each model do the whole task, on the pages that `record --pages` saved.",
        ),
    ] = False,
    fill: Annotated[
        bool,
        typer.Option("--fill", help="With --finish, fetch missing pages from the live site."),
    ] = False,
    cluster: ClusterAddress = None,
    as_json: AsJson = False,
    junit: JUnitFile = None,
) -> None:
    """Send each recorded prompt to other models, and report whether they choose the same."""
    from stillframe._api.retest import retest
    from stillframe.cli.junit import junit_report
    from stillframe.cli.render.retest import save_table, show_report
    from stillframe.cli.render.retest_cases import retest_cases

    with junit_report("retest", junit) as cases:
        min_share = None if fail_under is None else _parse_share(fail_under)
        if finish:
            from stillframe.cli.finish import run_finish

            stepwise = {
                "--variant": variants,
                "--labels": labels,
                "--judge": judge,
                "--table": table,
            }
            if given := [
                flag for flag, it in (stepwise | {"--no-images": no_images}).items() if it
            ]:
                raise BadInput(
                    f"{given[0]} is for a retest step by step. Leave it out with --finish."
                )
            options = {"repeat": repeat, "jobs": jobs, "timeout": timeout, "cluster": cluster}
            chosen = model_options.parse_endpoints(models, dialects, keys)
            raise typer.Exit(
                run_finish(runs, chosen, min_share, as_json, cases, fill=fill, **options)
            )
        if fill:
            raise BadInput("--fill is for runs on frozen pages. Add --finish.")
        judge_endpoint, dialects, keys = model_options.split_judge(judge, dialects, keys)
        try:
            report = retest(
                *runs,
                models=model_options.parse_endpoints(models, dialects, keys),
                variants=variants or (),
                repeat=repeat,
                jobs=jobs,
                labels=labels,
                judge=judge_endpoint,
                noise=not no_noise,
                fresh=fresh,
                images=not no_images,
                timeout=timeout,
                retries=retries,
                cluster=cluster,
                progress=True,
            )
        except KeyboardInterrupt:
            say("Stopped. The answers so far are kept, and the same command goes on from here.")
            raise typer.Exit(130) from None
        cases.add(retest_cases(report, min_share))
        failing = [] if min_share is None else report.under(min_share)
        if as_json:
            show_json({"ok": not (failing or report.measured_nothing)} | asdict(report))
        else:
            show_report(report)
        if table:
            save_table(report, table)
        if report.measured_nothing:
            has_errors = any(row.errors for row in report.models)
            cause = "every answer was an error" if has_errors else "no step was asked and answered"
            say(f"Nothing was measured: {cause}. The reasons are under each model.")
            raise typer.Exit(2)
        for row in failing:
            percent = (min_share or 0) * 100
            say(f"{row.model} agreed in {row.agreed} of {row.decisions}, under {percent:g}%.")
        raise typer.Exit(1 if failing else 0)


def _parse_share(text: str) -> float:
    """Read 0.9, 90 or 90% as 0.9."""
    try:
        number = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        number = None
    if number is None or not 0 <= number <= 100:
        raise BadInput(f"--fail-under is {text!r}. Give a share such as 0.9 or 90%.")
    return number / 100 if number > 1 or "%" in text else number
