"""All output of the commands. Control characters in recorded text are escaped here."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO, TypeVar

from stillframe._api.progress import ProgressBars
from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.text import escape_controls

T = TypeVar("T")


def say(message: str) -> None:
    """Print a message of our own on stderr, with the program's name."""
    _to_stderr(f"stillframe: {escape_controls(message)}")


def say_json(value: Any) -> None:
    _to_stderr(_to_json(value))


def _to_stderr(line: str) -> None:
    try:
        print(line, file=sys.stderr, flush=True)
    except BrokenPipeError:  # A closed stderr changes neither the work nor the exit code.
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Drop all that is written to a stream from now on, and what it still holds."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def show(line: str = "") -> None:
    print(escape_controls(line))


def show_json(value: Any) -> None:
    """Print JSON. An iterator among a top-level object's values is streamed as an array.

    A callable among them is called when its turn comes, so it can sum up what was streamed.
    """
    write = sys.stdout.write
    if not isinstance(value, dict):
        write(_to_json(value) + "\n")
        return
    write("{")
    for position, (key, item) in enumerate(value.items()):
        write(f"{',' if position else ''}\n{_to_json(key)}: ")
        if isinstance(item, Iterator):
            write("[")
            for index, element in enumerate(item):
                write(f"{',' if index else ''}\n  {_to_json(element)}")
            write("]")
        else:
            write(_to_json(item() if callable(item) else item))
    write("\n}\n")


def _to_json(value: Any) -> str:
    # `escape_controls` writes \x9b where JSON needs \u009b, so its result cannot be used.
    text = jsontext.dumps(value)
    if text.isprintable():
        return text
    return "".join(c if escape_controls(c) == c else f"\\u{ord(c):04x}" for c in text)


def show_table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Print aligned columns. Nothing is wrapped or cut, so that a pipe gets whole values."""
    from rich.cells import cell_len

    cells = [["-" if cell is None else escape_controls(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (c + " " * (width - cell_len(c)) for c, width in zip(row, widths, strict=True))
        print((indent + "  ".join(padded)).rstrip())


def progress(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    return ProgressBars(is_wanted=True).track(items, what, total)
