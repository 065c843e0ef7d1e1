"""Arguments and options that several commands take."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from stillframe._core.evidence.base.errors import BadInput

RunName = Annotated[
    str,
    typer.Argument(
        metavar="RUN", help="A name, an id prefix, `last`, a series, SERIES/3 or a bundle."
    ),
]
RunNames = Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs or series.")]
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
AgentCommand = Annotated[
    list[str] | None, typer.Argument(metavar="-- COMMAND...", help="A program and its arguments.")
]
JUnitFile = Annotated[
    Path | None, typer.Option("--junit", metavar="FILE", help="Also write JUnit XML, for CI.")
]
MapFile = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="How to read a file in a project's own shape."),
]
PassedField = Annotated[
    str | None,
    typer.Option(
        metavar="FIELD",
        help="A file's verdict, FIELD=VALUE or FIELD>=NUMBER. With no map, each record is a run.",
    ),
]
ProfileFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="Use this profile instead of your own.")
]
NoProfile = Annotated[bool, typer.Option("--no-profile", help="Do not use your profile.")]

LIMITS_PANEL = "Store and limits"


def option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **more)


def parse_assignments(given: Iterable[str], flag: str) -> dict[str, str | None]:
    """The values of an option of the form NAME[=VALUE]."""
    pairs: dict[str, str | None] = {}
    for name, sign, value in (item.partition("=") for item in given):
        if name in pairs:
            raise BadInput(f"{flag} {name} is given twice. Keep one.")
        pairs[name] = value if sign else None
    return pairs
