"""Writing runs in other formats."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import TextIO

from stillframe._api.find import AnyPath, Reference
from stillframe._api.open_runs import open_runs
from stillframe._api.report import html
from stillframe._core.evidence.exporters.export import EXPORTERS, Exporters, export_text, export_to
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.run_table import export_csv
from stillframe._core.evidence.store import Location, Store


def export(
    run: Reference,
    *,
    format: str,
    out: AnyPath | TextIO,
    store: Location = None,
    map: AnyPath | None = None,
    passed: str | None = None,
) -> None:
    """Write runs as jsonl, atif, har, csv or html, to a path or an open text file.

    `run` can also be a file or a folder that `import_files` reads, with `map` and `passed`.
    The format wacz holds the pages, and needs a path. An export is not redacted.
    A file that it creates can be read only by its owner.
    """
    with ExitStack() as stack:
        runs: Sequence[Run]
        if isinstance(run, Run):
            runs = [run]
        else:
            opened = open_runs(Store(store), fspath(run), map=map, passed=passed)
            runs = stack.enter_context(opened).runs
        runs = [run.as_published() for run in runs]
        exporters: Exporters = EXPORTERS | {"csv": export_csv, "html": partial(html, store=store)}
        if isinstance(out, str | PathLike):
            export_to(Path(out), runs, format, exporters)
        else:
            out.writelines(export_text(runs, format, exporters))
