"""Arguments and options that several commands take."""

from collections.abc import Iterable
from typing import Annotated

import typer

from evidence.errors import BadInput

RunName = Annotated[
    str,
    typer.Argument(metavar="RUN", help="A name, an id prefix, `last`, a series or SERIES/3."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for a script.")]
ClusterAddress = Annotated[
    str | None,
    typer.Option(
        "--cluster", metavar="ADDRESS", help="Work on the cluster of this dask scheduler."
    ),
]
JsonOnStderr = Annotated[
    bool, typer.Option("--json", help="End with a line of JSON on stderr: stdout is the agent's.")
]
AgentCommand = Annotated[list[str] | None, typer.Argument(metavar="-- COMMAND...")]


def named(given: Iterable[str], flag: str) -> dict[str, str | None]:
    """The values of an option of the form NAME[=VALUE]."""
    pairs: dict[str, str | None] = {}
    for name, sign, value in (item.partition("=") for item in given):
        if name in pairs:
            raise BadInput(f"{flag} {name} is given twice. Keep one.")
        pairs[name] = value if sign else None
    return pairs
