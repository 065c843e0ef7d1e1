"""What the commands say about a store."""

from typing import TYPE_CHECKING

import msgspec
import typer

from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.store import Store
from stillframe.cli.output import say, show, show_json

if TYPE_CHECKING:
    from stillframe._core.evidence.transfer.copying import Copied


def size(number: int) -> str:
    unit, scale = next(u for u in [("GB", 1e9), ("MB", 1e6), ("kB", 0)] if number >= u[1])
    return f"{number / (scale or 1e3):,.1f} {unit}"


def say_if_due(store: Store) -> None:
    if store.is_due():
        say(f"Much of {store.path} is not packed. `stillframe pack` makes it smaller.")


def report(copied: "Copied", verb: str, as_json: bool) -> None:
    for message in *copied.notes, *(problem.message for problem in copied.problems):
        say(message)
    if as_json:
        runs = [{"run": name} for name in copied.runs]
        show_json({"ok": not copied.problems} | msgspec.structs.asdict(copied) | {"runs": runs})
    else:
        what = f"{count(len(copied.runs), 'run')} and {count(copied.bodies, 'body', 'bodies')}"
        seals = f" Added {count(copied.seals, 'seal')}." if copied.seals else ""
        there = f" Already there: {count(copied.present, 'run')}." if copied.present else ""
        show(f"{verb} {what} ({size(copied.size)}).{there}{seals}")
    raise typer.Exit(bool(copied.problems))
