"""The table of export formats, and writing an export to a file."""

import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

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
_WACZ = "wacz"


def export_text(
    runs: Sequence[Run], format: str, exporters: Exporters = EXPORTERS
) -> Iterator[str]:
    """The text of an export, in pieces. It is not redacted."""
    if format.lower() == _WACZ:
        raise BadInput("A WACZ is a zip, and not text. Name a file for it: --out site.wacz")
    write = exporters.get(format.lower())
    if not write:
        formats = ", ".join([*exporters, _WACZ])
        raise BadInput(f"There is no format {format!r}. Choose one of {formats}.")
    return write(runs)


def export_to(
    path: Path, runs: Sequence[Run], format: str, exporters: Exporters = EXPORTERS
) -> None:
    """Write an export that only its owner can read. A failed one leaves an older file as it was."""
    if format.lower() == _WACZ:
        from stillframe._core.evidence.exporters.wacz import write_wacz  # Slow to import.

        with _replacing(path, "wb") as file:
            write_wacz(runs, file)
        return
    pieces = export_text(runs, format, exporters)
    if format.lower() == "atif" and not _is_device(path):
        pieces = export_atif(runs, path.with_name(f"{path.stem}.images"))
    with _replacing(path, "w", "utf-8") as file:
        file.writelines(pieces)


@contextmanager
def _replacing(path: Path, mode: str, encoding: str | None = None) -> Iterator[IO[Any]]:
    """A new file, which takes the path's place once it is whole."""
    if not path.parent.is_dir() or path.is_dir():
        raise BadInput(f"Cannot write {path}. Name a file in a folder that exists.")
    if _is_device(path):
        with path.open(mode, encoding=encoding) as file:
            yield file
        return
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    try:
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, mode, encoding=encoding) as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _is_device(path: Path) -> bool:
    """Such as /dev/stdout, which must not be replaced."""
    return path.exists() and not path.is_file()
