"""The `audit` command."""

import os
from pathlib import Path
from typing import Annotated

import typer

from stillframe._core.evidence.base.suggest import suggest
from stillframe.cli.model_options import parse_endpoints
from stillframe.cli.options import (
    LIMITS_PANEL,
    AsJson,
    ClusterAddress,
    JUnitFile,
    MapFile,
    PassedField,
    option,
)
from stillframe.cli.output import show, show_json


def command(
    target: Annotated[
        str,
        typer.Argument(
            metavar="RUN | DIR | FILE",
            help="A run, a series, a bundle, a folder of logs, or a file that `import` reads.",
        ),
    ],
    passed: PassedField = None,
    by: Annotated[
        str | None, option("FIELD", "Group by model, device or a field of the records.")
    ] = None,
    claims: Annotated[
        list[Path] | None,
        option(
            "FILE",
            "A TOML file of published figures, each with the SQL query that should give it. "
            "Repeatable.",
        ),
    ] = None,
    claim: Annotated[
        list[str] | None,
        option("FIGURE", "A published pass rate to check, such as 258/285 or 90.5%. Repeatable."),
    ] = None,
    tasks: Annotated[
        Path | None, option("FILE", "The benchmark's list of tasks, to compare with the runs'.")
    ] = None,
    judge: Annotated[
        str | None, option("URL", "Ask this model for a second opinion on each run.")
    ] = None,
    dialect: Annotated[
        str | None,
        option("DIALECT", "The API of the judge's server, as for `retest`.", "--dialect"),
    ] = None,
    key_env: Annotated[
        str | None, option("VARIABLE", "The variable with the judge's API key.")
    ] = None,
    ocr: Annotated[
        bool | None,
        typer.Option("--ocr/--no-ocr", help="Read screenshots. Default: for up to 20 runs."),
    ] = None,
    map: MapFile = None,
    cluster: ClusterAddress = None,
    as_json: AsJson = False,
    junit: JUnitFile = None,
    max_claim_seconds: Annotated[
        str | None,
        option(
            "SECONDS", "The limit of one claim's time. Default: 10", rich_help_panel=LIMITS_PANEL
        ),
    ] = None,
    max_claim_memory: Annotated[
        str | None,
        option("MB", "The limit of one claim's memory. Default: 256", rich_help_panel=LIMITS_PANEL),
    ] = None,
) -> None:
    """Check whether an agent's logs support its results, and recompute its figures.

    Exits 1 if there is a finding.
    """
    from msgspec.structs import asdict

    from stillframe._api.audit import audit
    from stillframe._core.evidence.audit.claim_queries import CLAIM_MEMORY, CLAIM_SECONDS
    from stillframe.cli.junit import junit_report
    from stillframe.cli.render.audit import show_audit
    from stillframe.cli.render.audit_cases import audit_cases

    for limit, value in (CLAIM_SECONDS, max_claim_seconds), (CLAIM_MEMORY, max_claim_memory):
        if value:
            os.environ[limit.variable] = value
    with junit_report("audit", junit) as cases:
        result = audit(
            target,
            passed=passed,
            by=by,
            claims=claims or (),
            claim=claim or (),
            tasks=tasks,
            judge=parse_endpoints([judge], _listed(dialect), _listed(key_env))[0]
            if judge
            else None,
            ocr=ocr,
            map=map,
            cluster=cluster,
            progress=True,
        )
        cases.add(audit_cases(target, result))
    if as_json:
        show_json({name: value for name, value in asdict(result).items() if name != "is_imported"})
    else:
        show_audit(Path.cwd().name if target == "." else target, result, by)
        if first := next((finding for finding in result.findings if finding.step), None):
            run = target if result.run_count == 1 else _view_argument(target, first.run or target)
            show(f"Look at it:  {suggest('view', run, passed=passed, map=map, step=first.step)}")
    raise typer.Exit(0 if result.ok else 1)


def _listed(value: str | None) -> list[str]:
    return [value] if value else []


def _view_argument(target: str, run: str) -> str:
    """What `view` takes for one of the target's runs. That of a file is FILE/N."""
    return f"{target}/{run.rpartition('/')[2]}" if Path(target).is_file() else run
