"""Arguments and options that several commands take."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from stillframe._core.evidence.base.errors import BadInput

RunName = Annotated[
    str,
    typer.Argument(
        metavar="RUN",
        help="A run's name or the start of its id, `last`, a series, SERIES/3 for its third "
        "run, or a bundle's folder.",
    ),
]
RunNames = Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs or series.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ClusterAddress = Annotated[
    str | None,
    typer.Option(
        "--cluster",
        metavar="ADDRESS",
        help="Spread the work over the dask cluster whose scheduler is at ADDRESS.",
    ),
]
JsonOnStderr = Annotated[
    bool,
    typer.Option(
        "--json",
        help="Print the result as JSON, on the last line of stderr. The agent keeps stdout.",
    ),
]
AgentCommand = Annotated[
    list[str] | None,
    typer.Argument(metavar="-- COMMAND...", help="The command to run, after `--`."),
]
JUnitFile = Annotated[
    Path | None, typer.Option("--junit", metavar="FILE", help="Also write JUnit XML, for CI.")
]
MapFile = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="A TOML file that says what the fields of a log mean, if its format is unknown.",
    ),
]
PassedField = Annotated[
    str | None,
    typer.Option(
        metavar="FIELD",
        help="The field of a log that says whether a run passed: FIELD, FIELD=VALUE or "
        "FIELD>=NUMBER. Without --map, each record is one run.",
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
