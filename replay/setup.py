"""What every replay needs, live or not: the agent's command, its variables, and a server."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.environment import AgentEnvironment
from stillframe._core.recorder.process.run import require_executable
from stillframe._core.recorder.provenance import find_script_files
from stillframe._core.recorder.recording import CredentialFilter
from stillframe._core.recorder.taps.config import well_known_variables
from stillframe._core.replay.folders import is_copy_of, move_paths
from stillframe._core.replay.match.index import TrafficIndex
from stillframe._core.replay.match.matcher import RequestMatcher
from stillframe._core.replay.match.sources import gather_sources
from stillframe._core.replay.match.volatile import Bindings
from stillframe._core.replay.options import ReplayOptions
from stillframe._core.replay.server import ReplayServer

TRUSTED_ORIGINS = ("record", "live")
"""The origins of runs that were made on this machine, whose command and URLs are the user's."""


class ReplayedCommand(NamedTuple):
    words: Sequence[str] = ()
    """Empty for a block of code."""
    cwd: str | None = None
    """The folder to run it in, if not the current one."""


def choose_command(run: Run, given: Sequence[str]) -> ReplayedCommand:
    """The command that the user gave, or else the recorded one if that can be trusted.

    The recorded one runs in its own folder, unless that is gone or the current one is a copy of it.
    """
    if given:
        require_executable(given)
        return ReplayedCommand(given)
    header = run.header
    if header.origin not in TRUSTED_ORIGINS or not header.command:
        advice = "Add `--` and the command that starts your agent."
        if not header.command:
            raise BadInput(f"{run.reference} has no stored command to run. {advice}")
        replay = suggest("replay", run.reference, agent=header.command, store=run.store_path)
        raise BadInput(
            f"{run.reference} was not recorded here, so its command is not run unless you give it. "
            f"{advice} If you have read the stored command and trust it, run:\n  {replay}"
        )
    words, cwd = header.command, None
    if header.folder and (folder := Path(header.folder)) != Path.cwd():
        if folder.is_dir() and not is_copy_of(folder, words):
            cwd = header.folder
        else:
            words = move_paths(words, folder)
    require_executable(words, cwd)
    return ReplayedCommand(words, cwd)


def read_task(run: Run, command: ReplayedCommand) -> bytes:
    """All that the agent is given: its command, the files that it names, and its environment."""
    words = [*run.header.command, *command.words, *os.environ.values()]
    parts = [word.encode(errors="surrogatepass") for word in words]
    for name in find_script_files(command.words, command.cwd):
        with suppress(OSError):
            parts.append(Path(command.cwd or "", name).read_bytes())
    return b"\0".join(parts)


def create_server(
    index: TrafficIndex,
    environment: AgentEnvironment,
    command: ReplayedCommand,
    scrubber: CredentialFilter,
    options: ReplayOptions,
) -> ReplayServer:
    """A server that answers from the indexed run. The environment has that run's taps, in order."""
    run = index.run
    taps = zip(run.header.taps, environment.taps, strict=False)
    bindings = Bindings(
        {new.address: old.address for old, new in taps},
        gather_sources(index, environment.hooks, read_task(run, command), command.cwd),
        options.volatile,
        strict=options.strict,
    )
    matcher = _create_matcher(index, bindings)
    return ReplayServer(matcher, scrubber.scrub_entry, environment.hooks, options)


def _create_matcher(index: TrafficIndex, bindings: Bindings) -> RequestMatcher:
    if index.run.header.origin != "publish":
        return RequestMatcher(index, bindings)
    from stillframe._core.replay.match.holes import BundleMatcher  # Slow to import.

    return BundleMatcher(index, bindings)


def replay_variables(environment: AgentEnvironment) -> dict[str, str]:
    """The environment variables to start a replayed agent with."""
    tap_names = " ".join(tap.name.upper() for tap in environment.taps)
    # A vendor's client will not start without a key.
    vendors = [vendor for vendor in ("OPENAI", "ANTHROPIC") if vendor in tap_names]
    variables = {f"{vendor}_API_KEY": "REDACTED" for vendor in vendors} | environment.variables()
    # An address that is set now, and was not tapped then, would lead to a live service.
    for name in well_known_variables():
        if name not in environment.urls:
            variables.pop(name, None)
    return variables
