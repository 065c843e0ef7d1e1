"""The table of export formats, and writing an export to a file."""

import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.exporters.atif import export_atif
from stillframe._core.evidence.exporters.har import export_har
from stillframe._core.evidence.exporters.jsonl import export_jsonl
from stillframe._core.evidence.run import Run

Exporters = dict[str, Callable[[Sequence[Run]], Iterator[str]]]
"""For the name of each format, the function that gives the text of some runs in it."""

EXPORTERS: Exporters = {
    "jsonl": export_jsonl,
    "atif": export_atif,
    "har": export_har,
}


def export_text(
    runs: Sequence[Run], format: str, exporters: Exporters = EXPORTERS
) -> Iterator[str]:
    """The text of an export, in pieces. It is not redacted."""
    write = exporters.get(format.lower())
    if not write:
        raise BadInput(f"There is no format {format!r}. Choose one of {', '.join(exporters)}.")
    return write(runs)


def export_to(
    path: Path, runs: Sequence[Run], format: str, exporters: Exporters = EXPORTERS
) -> None:
    """Write an export that only its owner can read. A failed one leaves an older file as it was."""
    pieces = export_text(runs, format, exporters)
    if not path.parent.is_dir() or path.is_dir():
        raise BadInput(f"Cannot write {path}. Name a file in a folder that exists.")
    if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be replaced.
        with path.open("w", encoding="utf-8") as file:
            file.writelines(pieces)
        return
    if format.lower() == "atif":
        pieces = export_atif(runs, path.with_name(f"{path.stem}.images"))
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    try:
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.writelines(pieces)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
