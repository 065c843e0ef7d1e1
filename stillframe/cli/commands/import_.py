"""The `import` command."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stillframe._core.evidence.base.text import count
from stillframe.cli.options import AsJson, MapFile, PassedField
from stillframe.cli.output import say, show, show_json
from stillframe.cli.render.json_fields import fields_of

if TYPE_CHECKING:
    from stillframe._api.import_files import Imported


def command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Logs, traces, tables, or folders of them."),
    ],
    name: Annotated[
        str | None,
        typer.Option(
            "--name",
            metavar="NAME",
            help="Store all the runs under this name. Default: each file's name.",
        ),
    ] = None,
    map: MapFile = None,
    passed: PassedField = None,
    as_json: AsJson = False,
) -> None:
    """Add other tools' logs to the store as runs. The format is detected from the content."""
    from stillframe._api.import_files import import_files
    from stillframe._core.evidence.importers.mapped.starter import MapNeeded

    try:
        runs = import_files(
            *files, name=name, map=map, passed=passed, progress=True, on_message=say
        )
    except MapNeeded as error:
        show(error.starter.rstrip())
        raise
    warnings = ((run.origin.file, warning) for run in runs for warning in run.origin.warnings)
    for file, warning in dict.fromkeys(warnings):
        say(f"{file}: {warning}")
    for run in runs:
        for copy in run.origin.copies:
            say(f"{copy} is a byte-identical copy of {run.header.label}, and is stored once.")
    if as_json:
        rows = (
            fields_of(header.label, header, summary) | {"imported": origin}
            for header, summary, origin in runs
        )
        show_json({"runs": rows})
        return
    for label, group in groupby(runs, lambda run: run.header.series or run.header.label):
        _show_summary(label, list(group))


def _show_summary(label: str, runs: "list[Imported]") -> None:
    from msgspec.structs import replace

    from stillframe._core.evidence.importers.origin import (
        ABILITIES,
        describe_abilities,
        describe_by_name,
    )

    origins = [run.origin for run in runs]
    files = list(dict.fromkeys((origin.file, origin.sha256) for origin in origins if origin.file))
    source = files[0][0] if len(files) == 1 else count(len(files), "file")
    formats = ", ".join(dict.fromkeys(origin.format for origin in origins))
    summaries = [run.summary for run in runs]
    passes, unjudged = (sum(it.passed is verdict for it in summaries) for verdict in (True, None))
    outcome = f" {passes:,} of {len(runs):,} passed." if unjudged < len(runs) else ""
    if outcome and unjudged:
        outcome += f" {unjudged:,} of them {'is' if unjudged == 1 else 'are'} unjudged."
    show(f"Imported {label}: {count(len(runs), 'run')} from {source} ({formats}).{outcome}")
    # A series can do what any of its runs can, and lacks only what they all lack.
    can = tuple(name for name in ABILITIES if any(name in origin.can for origin in origins))
    lacks = tuple(gap for gap in origins[0].lacks if all(gap in origin.lacks for origin in origins))
    abilities = describe_abilities(replace(origins[0], can=can, lacks=lacks))
    for line in *abilities, *describe_by_name(origins[0]):
        show(f"  {line}")
