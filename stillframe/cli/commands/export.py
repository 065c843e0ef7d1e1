import sys
from pathlib import Path
from typing import Annotated

import typer

from stillframe.cli.options import RunName
from stillframe.cli.output import say


def command(
    reference: RunName,
    format: Annotated[
        str, typer.Option("--as", metavar="FORMAT", help="jsonl, atif, har, html or wacz.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: standard output.")
    ] = None,
) -> None:
    """Write a run or a series in another format. An export is not redacted."""
    from stillframe._api.export import export

    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    export(reference, format=format, out=out or sys.stdout)
    sys.stdout.flush()
    say("This export is not redacted. To share a run, use `stillframe publish`.")
