"""`stillframe agent`."""

import os
import signal
import sys
from contextlib import closing
from enum import StrEnum
from typing import Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import escape_controls
from stillframe.cli.output import show


class Dialect(StrEnum):
    OPENAI = "openai-chat"
    ANTHROPIC = "anthropic"


class Observe(StrEnum):
    STRUCTURED = "structured"
    HTML = "html"


class Typing(StrEnum):
    INSERT = "insert"
    KEYS = "keys"


DialectOption = Annotated[
    Dialect | None,
    typer.Option(
        case_sensitive=False, help="What the model's server speaks. Default: openai-chat."
    ),
]
ContextOption = Annotated[
    int, typer.Option(metavar="TOKENS", min=512, help="How much the model can take at once.")
]


def command(
    tasks: Annotated[
        list[str],
        typer.Argument(
            metavar="TASK...",
            help="""For example: 'Open "Travel", and report its title.' Each gets a tab.""",
        ),
    ],
    starts: Annotated[
        list[str] | None,
        typer.Option(
            "--start",
            metavar="URL",
            help="The first page: once, or once for each tab. Default: the one that is open.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="URL[#NAME]", help="Default: OPENAI_BASE_URL, or ANTHROPIC_BASE_URL."),
    ] = None,
    browsers: Annotated[
        list[str] | None,
        typer.Option(
            "--browser",
            metavar="URL",
            help="Chromium or Firefox: once, or once for each tab. Default: CDP_URL, or BIDI_URL.",
        ),
    ] = None,
    dialect: DialectOption = None,
    observe: Annotated[
        Observe, typer.Option(case_sensitive=False, help="What the model is shown of a page.")
    ] = Observe.STRUCTURED,
    typing: Annotated[
        Typing, typer.Option(case_sensitive=False, help="Put text in all at once, or key by key.")
    ] = Typing.INSERT,
    tabs: Annotated[int, typer.Option(metavar="N", min=1, help="How many tasks run at once.")] = 4,
    context: ContextOption = 8192,
    no_guard: Annotated[
        bool, typer.Option("--no-guard", help="Do whatever the model says. For practice sites.")
    ] = False,
) -> None:
    """Run the reference agent on a task, in a browser that is already open."""
    from stillframe.agent.errors import AgentError
    from stillframe.agent.loop import Settings
    from stillframe.agent.models import Model
    from stillframe.agent.running import run

    def variable(name: str) -> str:
        return os.environ.get(name, "").strip()

    has_only_anthropic = variable("ANTHROPIC_BASE_URL") and not variable("OPENAI_BASE_URL")
    is_anthropic = dialect == Dialect.ANTHROPIC if dialect or model else bool(has_only_anthropic)
    vendor = "ANTHROPIC" if is_anthropic else "OPENAI"
    model = model or variable(f"{vendor}_BASE_URL")
    browsers = browsers or [*filter(None, [variable("CDP_URL") or variable("BIDI_URL")])]
    needs = {f"--model URL (or {vendor}_BASE_URL)": model, "--browser URL (or CDP_URL)": browsers}
    if lacking := [need for need, given in needs.items() if not given]:
        raise BadInput(
            f"The agent needs {' and '.join(lacking)}. "
            "To start a model, a browser and a practice site: python -m stillframe.agent.parts"
        )
    settings = Settings(
        Model(model, is_anthropic, variable(f"{vendor}_API_KEY")),
        observes_html=observe == Observe.HTML,
        by_keys=typing == Typing.KEYS,
        is_guarded=not no_guard,
        context=context,
    )
    # As on Ctrl-C, the agent lets go of its tabs and of the browser.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with closing(run(tasks, settings, browsers, starts or (), tabs)) as lines:
            for line in lines:
                show(line)
                sys.stdout.flush()
    except AgentError as error:
        for line in str(error).splitlines():
            print(f"agent: {escape_controls(line)}", file=sys.stderr)
        raise typer.Exit(error.exit_code) from None
