"""Writing runs in other formats."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import TextIO

from stillframe._api.find import AnyPath, Reference, find
from stillframe._api.report import html
from stillframe._core.evidence.exporters.export import EXPORTERS, export_text, export_to
from stillframe._core.evidence.store import Location


def export(run: Reference, *, format: str, out: AnyPath | TextIO, store: Location = None) -> None:
    """Write a run or a series as jsonl, atif, har or html, to a path or an open text file.

    The format wacz holds the pages, and needs a path. An export is not redacted.
    A file that it creates can be read only by its owner.
    """
    runs = find(run, store=store)
    exporters = EXPORTERS | {"html": partial(html, store=store)}
    if isinstance(out, str | PathLike):
        export_to(Path(out), runs, format, exporters)
    else:
        out.writelines(export_text(runs, format, exporters))
