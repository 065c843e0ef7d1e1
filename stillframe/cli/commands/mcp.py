"""`stillframe mcp`: put a tap on the stdio of an MCP server."""

from typing import Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.recorder.inside.pipe import exec_through_tap
from stillframe.cli.options import AgentCommand

SETTINGS = {"allow_interspersed_args": False}


def command(
    server: AgentCommand = None,
    name: Annotated[
        str,
        typer.Option("--name", metavar="NAME", help="The tap's name. Give each server its own."),
    ] = "mcp",
) -> None:
    """Wrap a stdio MCP server, in a client's server list, so that it is recorded and replayed.

    Outside a run it only starts the server.
    """
    if not server:
        raise BadInput("Give the server's command after `--`, as in: -- npx @playwright/mcp")
    try:
        exec_through_tap(name, server, delimiter=b"\n", input_fd=0, output_fd=1)
    except OSError as error:
        raise BadInput(f"Cannot start {server[0]!r}: {error.strerror}.") from None
