import sys
from pathlib import Path
from typing import Annotated

import typer

from stillframe._core.evidence.base.suggest import suggest_help
from stillframe.cli.options import MapFile, PassedField
from stillframe.cli.output import say


def command(
    reference: Annotated[
        str,
        typer.Argument(
            metavar="RUN",
            help="A run, a series, a bundle, or a folder or a file that `import` reads.",
        ),
    ],
    format: Annotated[
        str, typer.Option("--as", metavar="FORMAT", help="jsonl, atif, har, csv, html or wacz.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: standard output.")
    ] = None,
    map: MapFile = None,
    passed: PassedField = None,
) -> None:
    """Write a run or a series in another format. An export is not redacted."""
    from stillframe._api.export import export

    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    export(reference, format=format, out=out or sys.stdout, map=map, passed=passed)
    sys.stdout.flush()
    say(f"This export is not redacted. To share a run safely, see `{suggest_help('publish')}`.")
