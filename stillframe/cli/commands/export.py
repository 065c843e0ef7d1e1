import sys
from pathlib import Path
from typing import Annotated

import typer

from stillframe._core.evidence.lookup import find_runs
from stillframe._core.evidence.store import Store
from stillframe.cli.options import RunName
from stillframe.cli.output import say


def command(
    reference: RunName,
    format: Annotated[
        str, typer.Option("--as", metavar="FORMAT", help="jsonl, atif, har or html.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: standard output.")
    ] = None,
) -> None:
    """Write a run or a series in another format. An export is not redacted."""
    from stillframe._api.report import html
    from stillframe._core.evidence.exporters import EXPORTERS, export_to, exported

    runs, known = find_runs(Store(), reference), EXPORTERS | {"html": html}
    if out:
        export_to(out, runs, format, known)
    else:
        sys.stdout.buffer.writelines(piece.encode() for piece in exported(runs, format, known))
        sys.stdout.buffer.flush()
    say("This export is not redacted. To share a run, use `stillframe publish`.")
