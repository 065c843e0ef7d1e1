"""`stillframe mcp`: put a tap on the stdio of an MCP server."""

from typing import Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.recorder.inside.launch import exec_stdio_server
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

    Only a client that is neither Python nor Node needs this. Outside a run it only starts the
    server.
    """
    if not server:
        raise BadInput("Give the server's command after `--`, as in: -- npx @playwright/mcp")
    try:
        exec_stdio_server(name, server)
    except OSError as error:
        raise BadInput(f"Cannot start {server[0]!r}: {error.strerror}.") from None
