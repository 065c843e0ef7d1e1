"""Writing runs in other formats. One more is one file and one row of EXPORTERS."""

import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.exporters import atif, har, jsonl
from stillframe._core.evidence.run import Run

Exporters = dict[str, Callable[[Sequence[Run]], Iterator[str]]]

EXPORTERS: Exporters = {
    "jsonl": jsonl.write,
    "atif": atif.write,
    "har": har.write,
}


def exported(runs: Sequence[Run], format: str, known: Exporters = EXPORTERS) -> Iterator[str]:
    """The text of an export, in pieces. It is not redacted."""
    if not (write := known.get(format.lower())):
        raise BadInput(f"There is no format {format!r}. Choose one of {', '.join(known)}.")
    return write(runs)


def export_to(path: Path, runs: Sequence[Run], format: str, known: Exporters = EXPORTERS) -> None:
    """Write an export that only its owner can read. A failed one leaves an older file as it was."""
    pieces = exported(runs, format, known)
    if not path.parent.is_dir() or path.is_dir():
        raise BadInput(f"Cannot write {path}. Name a file in a folder that exists.")
    if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be replaced.
        with path.open("w", encoding="utf-8") as file:
            file.writelines(pieces)
        return
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    try:
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.writelines(pieces)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
