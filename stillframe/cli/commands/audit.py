import os
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from stillframe.cli.options import AsJson, ClusterAddress
from stillframe.cli.output import progress, show, show_json

_LIMITS = "Store and limits"


def _option(metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


def command(
    target: Annotated[
        str,
        typer.Argument(
            metavar="RUN | DIR | FILE",
            help="A run, a series, a bundle, a folder of logs, or a file that `import` reads.",
        ),
    ],
    passed: Annotated[
        str | None, _option("FIELD", "A file's verdict. With no map, each record is a run.")
    ] = None,
    by: Annotated[
        str | None, _option("FIELD", "Group by model, device or a field of the records.")
    ] = None,
    claims: Annotated[
        list[Path] | None, _option("FILE", "Published figures to check, as SQL in TOML.")
    ] = None,
    map: Annotated[str | None, _option("FILE", "How to read a file in a project's shape.")] = None,
    cluster: ClusterAddress = None,
    as_json: AsJson = False,
    max_claim_seconds: Annotated[
        str | None, _option("SECONDS", "Raise the limit of 10 seconds a claim.", _LIMITS)
    ] = None,
    max_claim_memory: Annotated[
        str | None, _option("MB", "Raise the limit of 256 MB a claim.", _LIMITS)
    ] = None,
) -> None:
    """Say what a log supports, and recompute its figures. Exits 1 if there is a finding."""
    from msgspec.structs import asdict

    from evidence.audit.tables import MEMORY, SECONDS
    from stillframe.auditing import audit
    from stillframe.cli.show_audit import as_text

    for limit, value in (SECONDS, max_claim_seconds), (MEMORY, max_claim_memory):
        if value:
            os.environ[limit.variable] = value
    result = audit(
        target,
        passed=passed,
        by=by,
        claims=claims or (),
        map=map,
        cluster=cluster,
        progress=lambda runs: progress(runs, "Auditing"),
    )
    if as_json:
        show_json(asdict(result))
    else:
        as_text(target, result, by)
        if first := next((it for it in result.findings if it.step), None):
            lone = target if result.run_count == 1 else _run_in(target, first.run)
            show(f"Look at it:  stillframe view {shlex.quote(lone)} --step {first.step}")
    raise typer.Exit(not result.ok)


def _run_in(target: str, label: str | None) -> str:
    """What `view` takes for one of the target's runs. A file of runs opens only as a whole."""
    from evidence.lookup import bundle_at, find_runs
    from evidence.store import Store

    if not ((store := Store()).lookup(target) or bundle_at(target)):
        return target
    runs = find_runs(store, target)
    return next((run.reference for run in runs if run.header.label == label), target)
