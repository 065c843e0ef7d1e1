"""Finds the commands, gives each the options that all share, and turns errors into exit codes."""

import functools
import importlib
import inspect
import os
import pkgutil
import signal
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from stillframe._core.evidence.base import limits
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.log import logger
from stillframe.cli import commands
from stillframe.cli.namesakes import warn_of_namesakes
from stillframe.cli.options import LIMITS_PANEL, option
from stillframe.cli.output import discard, say

# Each shared option sets a variable, so that the Python API and worker processes obey it too.
_SHARED_OPTIONS = {
    "store": ("STILLFRAME_STORE", "DIR", "The folder that holds your runs. Default: ./.stillframe"),
    **{
        limit.flag.removeprefix("--").replace("-", "_"): (
            limit.variable,
            limit.unit.upper(),
            f"{what}. Default: {limit.default}",
        )
        for limit, what in (
            (limits.BODY, "The largest body or message to accept"),
            (limits.DEPTH, "The deepest nesting of JSON to accept"),
            (limits.ARCHIVE, "The most to unpack from one archive"),
        )
    },
}
# How --help groups the commands. Any other is listed with the last.
_PANELS = {
    "Start here": ["demo", "doctor"],
    "Record and replay": ["record", "replay", "retest", "table", "why", "mcp"],
    "Frozen sites": ["pages", "serve"],
    "Look at runs": ["ls", "show", "view", "diff", "grep"],
    "Publish and check": ["seal", "publish", "profile", "verify", "audit"],
    "Keep runs": ["import", "export", "pack", "rm", "push", "pull"],
    "The reference agent": ["agent", "experiment"],
}


def _with_shared_options(function: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(function)
    def wrapper(**arguments: Any) -> None:
        for name, (variable, _, _) in _SHARED_OPTIONS.items():
            if value := arguments.pop(name):
                os.environ[variable] = value
        try:
            try:
                warn_of_namesakes(function.__module__.rpartition(".")[2], arguments)
                function(**arguments)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:  # As after `| head`. Typer would exit 1, which means a finding.
            discard(sys.stdout)
            raise typer.Exit(128 + signal.SIGPIPE) from None

    parameters = list(inspect.signature(function).parameters.values())
    wrapper.__annotations__ = dict(function.__annotations__)
    for name, (_, metavar, text) in _SHARED_OPTIONS.items():
        shared = option(metavar, text, rich_help_panel=LIMITS_PANEL)
        wrapper.__annotations__[name] = annotation = Annotated[str | None, shared]
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, kind, default=None, annotation=annotation))
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return wrapper


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("stillframe", version("stillframe"))
        raise typer.Exit


def _stillframe(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Record a browser agent, and replay it with no model and no browser."""


def build_app(wanted: str = "") -> typer.Typer:
    """The application. Only the wanted command is imported, which keeps start-up short."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_with_shared_options(_stillframe))
    modules = {m.name.rstrip("_"): m.name for m in pkgutil.iter_modules(commands.__path__)}
    panels = {name: title for title, names in _PANELS.items() for name in names}
    in_help_order = [*panels, *(name for name in modules if name not in panels)]
    names = [wanted] if wanted in modules else in_help_order
    for name in names:
        module = importlib.import_module(f"{commands.__name__}.{modules[name]}")
        register = app.command(
            name,
            context_settings=getattr(module, "SETTINGS", None),
            rich_help_panel=panels.get(name, list(_PANELS)[-1]),
        )
        register(_with_shared_options(module.command))
    return app


def _reopen_closed_streams() -> None:
    """After `>&-`, a file of ours would get the closed stream's descriptor, and its output."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r"))


def run(arguments: list[str]) -> None:
    _reopen_closed_streams()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app = build_app(arguments[0] if arguments else "")
        app(arguments, prog_name="stillframe")
    except StillframeError as error:
        logger.debug("The command failed", exc_info=True)
        say(str(error))
        sys.exit(error.exit_code)
    except MemoryError:
        say("There is not enough memory for this input. Give it more, or split the input.")
        sys.exit(2)
    except OSError as error:
        logger.debug("The command failed", exc_info=True)
        say(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
        sys.exit(2)
