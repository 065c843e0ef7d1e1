"""`stillframe agent`."""

import os
import shlex
import signal
import sys
from contextlib import closing
from enum import StrEnum
from typing import Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import escape_controls
from stillframe.cli.output import show

DEFAULT_CONTEXT = 8192


class AgentDialect(StrEnum):
    OPENAI = "openai-chat"
    ANTHROPIC = "anthropic"


class ObservationMode(StrEnum):
    STRUCTURED = "structured"
    HTML = "html"


class TypingMode(StrEnum):
    INSERT = "insert"
    KEYS = "keys"


DialectOption = Annotated[
    AgentDialect | None,
    typer.Option(case_sensitive=False, help="The API of the model's server. Default: openai-chat."),
]
ContextOption = Annotated[
    int, typer.Option(metavar="TOKENS", min=512, help="The size of the model's context window.")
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
        ObservationMode,
        typer.Option(case_sensitive=False, help="What the model is shown of a page."),
    ] = ObservationMode.STRUCTURED,
    typing: Annotated[
        TypingMode,
        typer.Option(case_sensitive=False, help="Put text in all at once, or key by key."),
    ] = TypingMode.INSERT,
    tabs: Annotated[int, typer.Option(metavar="N", min=1, help="How many tasks run at once.")] = 4,
    context: ContextOption = DEFAULT_CONTEXT,
    shuffle: Annotated[
        int | None,
        typer.Option(
            metavar="SEED", help="Shuffle the candidates. Default: the likeliest comes first."
        ),
    ] = None,
    no_guard: Annotated[
        bool,
        typer.Option(
            "--no-guard",
            help="Do whatever the model says, with no safety checks. Use it only on practice "
            "sites.",
        ),
    ] = False,
) -> None:
    """Run the reference agent on a task, in a browser that is already open."""
    from stillframe.agent.errors import AgentError
    from stillframe.agent.loop import AgentSettings
    from stillframe.agent.model.client import ModelClient
    from stillframe.agent.runner import run_tasks

    if dialect or model:
        is_anthropic = dialect == AgentDialect.ANTHROPIC
    else:
        is_anthropic = _has_only_anthropic_url()
    vendor = "ANTHROPIC" if is_anthropic else "OPENAI"
    model = model or _read_variable(f"{vendor}_BASE_URL")
    browsers = browsers or _default_browsers()
    required = {
        f"--model URL (or {vendor}_BASE_URL)": model,
        "--browser URL (or CDP_URL)": browsers,
    }
    if missing := [option for option, value in required.items() if not value]:
        raise BadInput(
            f"The agent needs {' and '.join(missing)}. "
            "To start a model, a browser and a practice site: "
            + shlex.join([sys.executable, "-m", "stillframe.agent.parts"])
        )
    settings = AgentSettings(
        ModelClient(model, is_anthropic, _read_variable(f"{vendor}_API_KEY")),
        observes_html=observe == ObservationMode.HTML,
        key_by_key=typing == TypingMode.KEYS,
        is_guarded=not no_guard,
        context_tokens=context,
        shuffle_seed=shuffle,
    )
    # As on Ctrl-C, the agent closes its tabs and disconnects from the browser.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with closing(run_tasks(tasks, settings, browsers, starts or (), tabs)) as lines:
            for line in lines:
                show(line)
                sys.stdout.flush()
    except AgentError as error:
        for line in str(error).splitlines():
            print(f"agent: {escape_controls(line)}", file=sys.stderr)
        raise typer.Exit(error.exit_code) from None


def _read_variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _has_only_anthropic_url() -> bool:
    return bool(_read_variable("ANTHROPIC_BASE_URL")) and not _read_variable("OPENAI_BASE_URL")


def _default_browsers() -> list[str]:
    url = _read_variable("CDP_URL") or _read_variable("BIDI_URL")
    return [url] if url else []
