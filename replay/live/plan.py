"""What --live and --from mean for one run."""

import os
import socket
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urldefrag, urlsplit

from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.entries import PAGES, Request
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.taps import named_tap
from stillframe._core.replay.live.path import RunPath
from stillframe._core.replay.preparing import MADE_HERE


class Live(NamedTuple):
    url: str
    """Empty for a program on a pipe, which the agent starts itself."""
    model: str = ""
    """The name to ask for in place of the agent's."""


class Plan(Struct, frozen=True):
    run: Run
    path: RunPath
    models: dict[str, Live]
    """By tap. They are live from `first_step`."""
    others: dict[str, Live]
    """A browser or a tool has state, and cannot be joined halfway. It is live from the start."""
    first_step: int


def plan_for(run: Run, asked: Mapping[str, str | None], first_step: int = 1) -> Plan:
    """With no URL, a tap leads to what its variable names, or else to where it led before."""
    path, label = RunPath(run.events()), run.header.label
    models = dict.fromkeys(prompt.tap for prompt in path.prompts if prompt.tap)
    if not 1 <= first_step <= max(path.steps, 1):
        steps = count(path.steps, "step")
        raise BadInput(f"{label} has {steps}, so it has no step {first_step} to go live from.")
    if not models and not asked:
        raise BadInput(f"{label} asked no model through a tap. Name a tap with --live NAME=URL.")
    urls = {name: os.environ.get(name) if url is None else url for name, url in asked.items()}
    live = {name: _live(run, name, url) for name, url in (urls or models).items()}
    if first_step > 1 and not live.keys() & models.keys():
        raise BadInput(
            f"--from needs a model to go live, and {label} asked none through "
            f"{' or '.join(live)}. A browser cannot be joined halfway: leave --from out."
        )
    for name, (url, _) in live.items():
        if name in models and url:
            _refuse_if_down(name, url)
        elif any(tap.name == name and tap.proxied and tap.url != url for tap in run.header.taps):
            raise BadInput(f"{name} is no model, so it cannot lead elsewhere. Write --live {name}")
    return Plan(
        run,
        path,
        {name: each for name, each in live.items() if name in models and each.url},
        {name: each for name, each in live.items() if name not in models or not each.url},
        first_step,
    )


def _live(run: Run, name: str, given: str | None) -> Live:
    header = run.header
    tap = next((tap for tap in header.taps if tap.name == name), None)
    if tap is None:
        used = (request.tap for request in run.entries_of(Request) if request.tap != PAGES)
        names = dict.fromkeys([*(tap.name for tap in header.taps), *used])
        if name not in names:
            raise BadInput(
                f"{header.label} has no tap {name!r}. Write --live NAME=URL, where NAME is "
                f"{' or '.join(names)}."
                if names
                else f"{header.label} has no taps, so nothing in it can be live."
            )
        if given is not None:
            raise BadInput(f"{name} is a program on a pipe, and has no URL. Write --live {name}")
        return Live("")
    if given is None:
        # The agent's key must not go to an address that somebody else wrote.
        if header.origin not in MADE_HERE or "REDACTED" in tap.url:
            raise BadInput(f"Say where {name} should lead: --live {name}=URL")
        given = tap.url
    url, model = urldefrag(given)
    return Live(named_tap("URL" if tap.proxied else name, url, {}).url, unquote(model))


def _refuse_if_down(name: str, url: str) -> None:
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme in ("https", "wss") else 80)
    try:
        socket.create_connection((parts.hostname, port), timeout=10).close()
    except OSError as error:
        raise BadInput(
            f"The model for {name} does not answer at {parts.hostname}:{port} "
            f"({error.strerror or error}). Start it, or give another: --live {name}=URL"
        ) from None
