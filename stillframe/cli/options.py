"""Arguments and options that several commands take."""

from typing import Annotated

import typer

RunName = Annotated[
    str,
    typer.Argument(metavar="RUN", help="A name, an id prefix, `last`, a series or SERIES/3."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for a script.")]
JsonOnStderr = Annotated[
    bool, typer.Option("--json", help="End with a line of JSON on stderr: stdout is the agent's.")
]
AgentCommand = Annotated[list[str] | None, typer.Argument(metavar="-- COMMAND...")]
