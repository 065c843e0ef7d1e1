"""The `audit` command."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from stillframe.cli.options import (
    LIMITS_PANEL,
    AsJson,
    ClusterAddress,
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
        list[Path] | None, option("FILE", "Published figures to check, as SQL in TOML. Repeatable.")
    ] = None,
    map: MapFile = None,
    cluster: ClusterAddress = None,
    as_json: AsJson = False,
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
    """Say what a log supports, and recompute its figures. Exits 1 if there is a finding."""
    from msgspec.structs import asdict

    from stillframe._api.audit import audit
    from stillframe._core.evidence.audit.claim_queries import CLAIM_MEMORY, CLAIM_SECONDS
    from stillframe.cli.render.audit import show_audit

    for limit, value in (CLAIM_SECONDS, max_claim_seconds), (CLAIM_MEMORY, max_claim_memory):
        if value:
            os.environ[limit.variable] = value
    result = audit(
        target,
        passed=passed,
        by=by,
        claims=claims or (),
        map=map,
        cluster=cluster,
        progress=True,
    )
    if as_json:
        show_json({name: value for name, value in asdict(result).items() if name != "is_imported"})
    else:
        show_audit(target, result, by)
        if first := next((finding for finding in result.findings if finding.step), None):
            run = target if result.run_count == 1 else _view_argument(target, first.run)
            show(f"Look at it:  stillframe view {shlex.quote(run)} --step {first.step}")
    raise typer.Exit(0 if result.ok else 1)


def _view_argument(target: str, run: str | None) -> str:
    """What `view` takes for one of the target's runs. A file of runs opens only as a whole."""
    from stillframe._api.find import kind_of
    from stillframe._core.evidence.store import Store

    return run if run and kind_of(Store(), target) in ("stored", "bundle") else target
