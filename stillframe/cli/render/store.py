"""The output of the commands that pack and copy stores."""

from typing import TYPE_CHECKING

import msgspec
import typer

from stillframe._core.evidence.base.text import count
from stillframe.cli.output import say, show, show_json

if TYPE_CHECKING:
    from stillframe._core.evidence.transfer.copy_runs import Copied


def format_size(size: int) -> str:
    if size >= 1e9:
        return f"{size / 1e9:,.1f} GB"
    if size >= 1e6:
        return f"{size / 1e6:,.1f} MB"
    return f"{size / 1e3:,.1f} kB"


def show_copied(copied: "Copied", verb: str, as_json: bool) -> None:
    for message in *copied.notes, *(problem.message for problem in copied.problems):
        say(message)
    if as_json:
        runs = [{"run": name} for name in copied.runs]
        show_json({"ok": not copied.problems} | msgspec.structs.asdict(copied) | {"runs": runs})
    else:
        amount = f"{count(len(copied.runs), 'run')} and {count(copied.bodies, 'body', 'bodies')}"
        seals = f" Added {count(copied.seals, 'seal')}." if copied.seals else ""
        present = f" Already there: {count(copied.present, 'run')}." if copied.present else ""
        show(f"{verb} {amount} ({format_size(copied.size)}).{present}{seals}")
    raise typer.Exit(1 if copied.problems else 0)
