"""`stillframe doctor`."""

from itertools import groupby

import msgspec
import typer

from stillframe._core.evidence.base.text import count
from stillframe.cli.options import AsJson
from stillframe.cli.output import show, show_json


def command(as_json: AsJson = False) -> None:
    """Say what is installed and what is missing, with the command that installs it.

    Exits 1 if something is broken, such as a store that cannot be written. A missing optional part
    is no failure.
    """
    from stillframe._api.doctor import doctor

    diagnosis = doctor()
    if as_json:
        show_json(msgspec.structs.asdict(diagnosis))
        raise typer.Exit(0 if diagnosis.ok else 1)
    width = max(len(it.name) for it in diagnosis.components)
    for group, components in groupby(diagnosis.components, lambda it: it.group):
        show(group)
        for it in components:
            lines = it.detail.splitlines()
            if group != "Basics":
                found = f" ({lines.pop()})" if it.status == "ok" and lines else ""
                lines.insert(0, f"for {it.purpose}{found}")
            show(f"  {it.status:<7}  {it.name:<{width}}  {lines[0]}")
            for line in [*lines[1:], *([f"Run: {it.fix}"] if it.fix else [])]:
                show(" " * (width + 13) + line)
    broken = [it.name for it in diagnosis.components if it.status == "broken"]
    missing = sum(it.status == "missing" for it in diagnosis.components)
    if broken:
        show(f"\nMend what is broken first: {', '.join(broken)}.")
    elif missing:
        absent = count(missing, "optional part is", "optional parts are")
        show(f"\nNothing is broken. {absent} missing: install only what you need.")
    else:
        show("\nNothing is broken, and nothing is missing.")
    raise typer.Exit(0 if diagnosis.ok else 1)
