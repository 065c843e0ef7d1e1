"""`stillframe agent`."""

import os
import signal
import sys
from contextlib import closing
from typing import Annotated

import typer

from evidence.errors import BadInput
from evidence.text import visible
from stillframe.cli.output import show


def command(
    task: Annotated[
        str,
        typer.Argument(
            metavar="TASK", help="""For example: 'Open "Travel", and report its title.'"""
        ),
    ],
    start: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The first page. Default: the one open in the browser."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="URL[#NAME]", envvar="OPENAI_BASE_URL", help="A server of OpenAI chat."
        ),
    ] = None,
    browser: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="CDP_URL", help="DevTools, as http:// or ws://."),
    ] = None,
) -> None:
    """Run the reference agent: it opens what the task names, and reports facts from the page."""
    from stillframe.agent.errors import AgentError
    from stillframe.agent.loop import run

    if not model or not browser:
        needs = {"--model URL (or OPENAI_BASE_URL)": model, "--browser URL (or CDP_URL)": browser}
        raise BadInput(
            f"The agent needs {' and '.join(need for need, url in needs.items() if not url)}. "
            "To start a model, a browser and a practice site: python -m stillframe.agent.parts"
        )
    # As on Ctrl-C, the agent closes its tab.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    try:
        with closing(run(task, model=model, browser=browser, start=start, key=key)) as lines:
            for line in lines:
                show(line)
    except AgentError as error:
        print("agent:", visible(str(error)), file=sys.stderr)
        raise typer.Exit(error.exit_code) from error
