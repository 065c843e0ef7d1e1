import re
from typing import Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.lookup import find_runs
from stillframe._core.evidence.store import Store
from stillframe.cli.options import AsJson
from stillframe.cli.output import say, show, show_json


def command(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What to find.")],
    references: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Default: the whole store.")
    ] = None,
    ignore_case: Annotated[
        bool, typer.Option("--ignore-case", "-i", help="Any letter case.")
    ] = False,
    regex: Annotated[
        bool, typer.Option("--regex", "-E", help="TEXT is a regular expression.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find text in events, traffic and output. Exits 1 if there is none."""
    from stillframe._core.evidence.analysis.search import search

    flags = re.MULTILINE | (re.IGNORECASE if ignore_case else 0)
    try:
        pattern = re.compile(text if regex else re.escape(text), flags)
    except re.error as error:
        raise BadInput(f"{text!r} is not a regular expression: {error}.") from None
    store = Store()
    named = [run for reference in references or () for run in find_runs(store, reference)]
    matches = []
    for found in (found for run in named or store.runs() for found in search(run, pattern)):
        matches.append(found)
        if not as_json:
            show(f"{found.run}  step {found.step}  {found.kind:8}  {found.text}")
    if as_json:
        show_json({"ok": bool(matches), "matches": iter(matches)})
    elif not matches:
        say("No run has that text.")
    raise typer.Exit(not matches)
