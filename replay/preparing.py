"""What any replay needs, live or not: the agent's command, its environment, and a loaded tape."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.process import refuse_if_missing
from stillframe._core.recorder.provenance import script_files
from stillframe._core.recorder.session import Session
from stillframe._core.recorder.taps import WELL_KNOWN
from stillframe._core.replay.index import Index
from stillframe._core.replay.moments import Period
from stillframe._core.replay.player import Player
from stillframe._core.replay.tape import Tape
from stillframe._core.replay.volatile import Bindings

MADE_HERE = ("record", "live")
"""The origins of runs whose command was run on this machine."""


def agent_of(run: Run, given: Sequence[str]) -> tuple[Sequence[str], str | None]:
    """The command to run, and the folder to run it in if not this one."""
    header, folder = run.header, None
    if not given and (header.origin not in MADE_HERE or not header.command):
        stored = f"\nIts stored command is: {shlex.join(header.command)}" if header.command else ""
        raise BadInput(
            f"{run.reference} has no command that was recorded here, and no other is run unasked. "
            f"Give it yourself: stillframe replay RUN -- COMMAND{stored}"
        )
    if not given and header.folder and Path(header.folder).is_dir():
        here, there = (set(script_files(header.command, f)) for f in (None, header.folder))
        folder = None if here and here >= there else header.folder
    refuse_if_missing(given or header.command, folder)
    return given or header.command, folder


def _tape_for(run: Run) -> type[Tape]:
    if run.header.origin != "publish":
        return Tape
    from stillframe._core.replay.labels import LabelledTape  # Only a bundle pays for this import.

    return LabelledTape


def task_of(run: Run, command: Sequence[str], folder: str | None) -> bytes:
    """All that the agent is given: its command, the files that names, and its environment."""
    words = [*run.header.command, *command, *os.environ.values()]
    parts = [word.encode(errors="surrogatepass") for word in words]
    for name in script_files(command, folder):
        with suppress(OSError):
            parts.append(Path(folder or "", name).read_bytes())
    return b"\0".join(parts)


def load_tape(
    player: Player,
    index: Index,
    session: Session,
    command: Sequence[str],
    folder: str | None,
    *,
    strict: bool = False,
) -> None:
    """Make a player ready to answer the agent of a session that has begun."""

    def drawn() -> list[tuple[bytes, bytes]]:
        now = session.hooks.drawn() if index.drawn else {}
        recorded = index.drawn.items()
        return [(old.encode(), now[key].encode()) for key, old in recorded if key in now]

    run = index.run
    started = run.header.started or session.log.started
    bindings = Bindings(
        Period(started, started + index.seconds, index.clock.utc_offset),
        task_of(run, command, folder),
        {new.address: old.address for old, new in zip(run.header.taps, session.taps, strict=False)},
        strict=strict,
    )
    bindings.drawn = drawn
    player.tape = _tape_for(run)(index, bindings)
    player.on_progress = session.hooks.tell_progress
    player.advance()


def environment_of(session: Session) -> dict[str, str]:
    names = " ".join(tap.name.upper() for tap in session.taps)
    # A vendor's client will not start without a key.
    keys = {f"{name}_API_KEY": "REDACTED" for name in ("OPENAI", "ANTHROPIC") if name in names}
    # An address that is set now, and was not tapped then, would lead to a live service.
    given = session.environment().items()
    return keys | {k: v for k, v in given if k not in WELL_KNOWN or k in session.urls}
