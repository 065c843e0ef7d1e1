"""The plan of a live replay: what --live and --from mean for one run, checked before it starts."""

import os
import socket
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urldefrag, urlsplit

from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.entries import PAGES
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.taps.config import named_tap
from stillframe._core.replay.live.path import RunPath
from stillframe._core.replay.setup import TRUSTED_ORIGINS


class LiveService(NamedTuple):
    url: str
    """Empty for a program on a pipe, which the agent starts itself."""
    model: str = ""
    """The model name to ask for in place of the agent's."""


class LivePlan(Struct, frozen=True):
    run: Run
    path: RunPath
    models: dict[str, LiveService]
    """By tap. They are live from `first_step`."""
    tools: dict[str, LiveService]
    """By tap. A browser or a tool server has state, so it is live from the start."""
    first_step: int


def plan_live_replay(run: Run, urls: Mapping[str, str | None], first_step: int = 1) -> LivePlan:
    """`urls` names the live taps. If it is empty, they are those on which a model was asked.

    With no URL, a tap leads to what its variable names, or else to where it led before.
    """
    path = RunPath(run.events())
    label = run.header.label
    model_taps = dict.fromkeys(prompt.tap for prompt in path.prompts if prompt.tap)
    if not 1 <= first_step <= max(path.step_count, 1):
        steps = count(path.step_count, "step")
        raise BadInput(f"{label} has {steps}, so it has no step {first_step} to go live from.")
    if not model_taps and not urls:
        raise BadInput(f"{label} has no call to a model. Name a service with --live NAME=URL.")
    urls = {name: os.environ.get(name) if url is None else url for name, url in urls.items()}
    live = {name: _resolve_service(run, name, url) for name, url in (urls or model_taps).items()}
    if first_step > 1 and not live.keys() & model_taps.keys():
        raise BadInput(
            f"--from needs a model to go live, and {label} asked none through "
            f"{' or '.join(live)}. A browser cannot be joined halfway: leave --from out."
        )
    models, tools = {}, {}
    proxied_urls = {tap.name: tap.url for tap in run.taps() if tap.proxied}
    for name, service in live.items():
        if name in model_taps and service.url:
            require_reachable(service.url, f"Start it, or give another: --live {name}=URL")
            models[name] = service
        elif name in proxied_urls and proxied_urls[name] != service.url:
            raise BadInput(
                f"{name} is not a model, so it cannot be sent to another URL. Write --live {name}"
            )
        else:
            tools[name] = service
    return LivePlan(run, path, models, tools, first_step)


def _resolve_service(run: Run, name: str, url: str | None) -> LiveService:
    tap = next((tap for tap in run.taps() if tap.name == name), None)
    if tap is None:  # A header does not list the taps on pipes.
        _require_tap(run, name)
        if url is not None:
            raise BadInput(f"{name} is a program on a pipe, and has no URL. Write --live {name}")
        return LiveService("")
    if url is None:
        # The agent's key must not go to an address that somebody else wrote.
        if run.header.origin not in TRUSTED_ORIGINS or "REDACTED" in tap.url:
            raise BadInput(f"Give the address of the live server for {name}: --live {name}=URL")
        url = tap.url
    url, model = urldefrag(url)
    checked = named_tap("URL" if tap.proxied else name, url, {})
    return LiveService(checked.url, unquote(model))


def _require_tap(run: Run, name: str) -> None:
    header = run.header
    used = (request.tap for request in run.request_heads() if request.tap != PAGES)
    names = dict.fromkeys([*(tap.name for tap in run.taps()), *used])
    if not names:
        raise BadInput(f"{header.label} has no taps, so nothing in it can be live.")
    if name not in names:
        raise BadInput(
            f"{header.label} has no tap {name!r}. Write --live NAME=URL, where NAME is "
            f"{' or '.join(names)}."
        )


def require_reachable(url: str, advice: str) -> None:
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme in ("https", "wss") else 80)
    try:
        socket.create_connection((parts.hostname, port), timeout=10).close()
    except OSError as error:
        raise BadInput(
            f"The model does not answer at {parts.hostname}:{port} "
            f"({error.strerror or error}). {advice}"
        ) from None
