from typing import Annotated

import typer

from stillframe.cli.options import AsJson, MapFile, PassedField
from stillframe.cli.output import say, show, show_json

_MAX_GAPS_SHOWN = 5


def command(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What to find.")],
    references: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Default: the whole store.")
    ] = None,
    ignore_case: Annotated[
        bool, typer.Option("--ignore-case", "-i", help="Ignore letter case.")
    ] = False,
    regex: Annotated[
        bool, typer.Option("--regex", "-E", help="TEXT is a regular expression.")
    ] = False,
    map: MapFile = None,
    passed: PassedField = None,
    as_json: AsJson = False,
) -> None:
    """Find text in events, traffic and output. Exits 1 if there is none."""
    from stillframe._api.grep import iter_matches
    from stillframe._core.evidence.search import Unsearched

    matches = []
    gaps: list[Unsearched] = []
    for match in iter_matches(
        text,
        references or (),
        ignore_case=ignore_case,
        regex=regex,
        map=map,
        passed=passed,
        unsearched=gaps.append,
    ):
        matches.append(match)
        if not as_json:
            show(f"{match.run}  step {match.step}  {match.kind:8}  {match.text}")
    if as_json:
        show_json({"ok": bool(matches), "matches": iter(matches), "unsearched": gaps})
    else:
        for gap in gaps[:_MAX_GAPS_SHOWN]:
            say(f"Not all of {gap.run} was searched: {gap.reason}.")
        if len(gaps) > _MAX_GAPS_SHOWN:
            say(f"There are {len(gaps) - _MAX_GAPS_SHOWN:,} more such gaps. --json lists them.")
        if not matches:
            say("The text is not in what could be searched." if gaps else "No run has that text.")
    raise typer.Exit(0 if matches else 1)
