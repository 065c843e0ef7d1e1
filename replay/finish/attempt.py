"""One model's attempt at one task. It is a process of its own, here or on a cluster's worker."""

import dataclasses
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from time import monotonic
from typing import Any, Literal
from urllib.parse import quote, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.datamodel.events import Prompt
from stillframe._core.evidence.run import Run
from stillframe._core.replay.retest.endpoint import Endpoint, endpoint, get_dialect, read_key
from stillframe._core.replay.retest.workers import check_same_server

Outcome = Literal["passed", "failed", "off the recording", "unfinished"]

# The agent sends the key that it finds in one of these to whichever server its tap leads to.
_MODEL_KEY_VARIABLE = re.compile(
    "(OPENAI|AZURE_OPENAI|ANTHROPIC|GEMINI|GOOGLE|OPENROUTER|GROQ|DEEPSEEK|MISTRAL|TOGETHER|XAI"
    "|FIREWORKS|OLLAMA)_(API_KEY|AUTH_TOKEN)|AWS_BEARER_TOKEN_BEDROCK"
)
_USUAL_KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY")
_STOP_SECONDS = 30
_TAIL_BYTES = 1 << 22


class FinishAttempt(Struct, frozen=True, kw_only=True):
    """How one attempt ended."""

    model: str
    parent: str
    """The recorded run, whose task it was."""
    task_id: str
    repeat: int
    outcome: Outcome = "unfinished"
    run: str | None = None
    """The live replay, as it is stored. None if it could not begin."""
    reason: str | None = None
    """Why it is off the recording or unfinished."""
    filled: int = 0
    """How many replies it fetched from the live site."""
    unchecked: tuple[str, ...] = ()
    """The parent's checks that were not made again."""


class AttemptJob(Struct, frozen=True, kw_only=True):
    attempt: FinishAttempt
    arguments: tuple[str, ...]
    """Those of `stillframe replay`."""
    model: Endpoint
    store: Path
    folder: Path
    seconds: float
    """How long it may take."""
    client_host: str


class ModelTaps:
    """The taps on which a run asked a model, and how to lead them to another."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._first_prompts: dict[str, Prompt] = {}
        for event in run.events():
            if isinstance(event, Prompt) and event.tap:
                self._first_prompts.setdefault(event.tap, event)
        if not self._first_prompts:
            raise BadInput(f"{run.reference} asked no model, so no other can take its place.")
        self.dialect = next(iter(self._first_prompts.values())).dialect

    def live_urls(self, model: Endpoint) -> dict[str, str]:
        """By tap, what `replay --live` takes."""
        urls = {}
        taps = {tap.name: tap for tap in self._run.taps()}
        for name, prompt in self._first_prompts.items():
            request = self._run.entry(prompt.entries[0])
            assert isinstance(request, Request)
            dialect = get_dialect(prompt.dialect)
            url = urlsplit(in_dialect(model, dialect.name).url)
            base = url.path.removesuffix(dialect.path)
            path = "" if name not in taps or taps[name].proxied else base
            tap_path = urlsplit(taps[name].url).path.rstrip("/") if path else ""
            if dialect.prefix and request.target.removeprefix(tap_path).startswith(dialect.prefix):
                path = path.removesuffix(dialect.prefix)  # The agent adds it.
            urls[name] = url._replace(path=path, fragment=quote(model.name or "")).geturl()
        return urls


def run_attempt(job: AttemptJob, stop: threading.Event | None = None) -> FinishAttempt:
    """The agent's output is not shown, since several run at once. The stored run has it."""
    check_same_server(job.model, job.client_host)
    host = socket.gethostname()
    if not (job.store.is_dir() and job.folder.is_dir()):
        raise BadInput(
            f"The worker on {host} lacks {job.store} or {job.folder}. Give every worker the store "
            "and the agent's folder at those paths, or leave out --cluster."
        )
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "stillframe", "replay", "--json", *job.arguments],
            cwd=job.folder,
            env=_variables_for(job.model) | {"STILLFRAME_STORE": str(job.store)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        is_in_time = _wait(process, job.seconds, stop or threading.Event())
        errors.seek(max(errors.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        lines = errors.read().decode(errors="replace").strip().split("\n")
    if not is_in_time:
        reason = f"It was stopped after {job.seconds:g} s. --timeout gives it longer."
        return replace(job.attempt, reason=reason)
    # After a crash, the last line could be one that the agent printed.
    match jsontext.try_loads(lines[-1]) if process.returncode in (0, 1, 2) else None:
        case {"runs": [dict(report)]}:
            return _read_report(job.attempt, report)
    own_lines = [line for line in lines if line.startswith("stillframe: ")] or lines
    return replace(job.attempt, reason=one_line(own_lines[-1].removeprefix("stillframe: "), 300))


def in_dialect(model: Endpoint, dialect: str) -> Endpoint:
    """The same server, for an agent that speaks this dialect, since nothing is translated."""
    if model.dialect == dialect:
        return model
    url = urlsplit(model.url)
    base = url._replace(path=url.path.removesuffix(get_dialect(model.dialect).path)).geturl()
    return dataclasses.replace(model, url=endpoint(base, dialect=dialect).url, dialect=dialect)


def _variables_for(model: Endpoint) -> dict[str, str]:
    """The agent's environment, in which the only model key is the one that was given for it."""
    key = read_key(model.key_env) if model.key_env else model.key
    names = [name for name in os.environ if _MODEL_KEY_VARIABLE.fullmatch(name)]
    names += _USUAL_KEY_VARIABLES if key else ()
    return os.environ | dict.fromkeys(names, key or "REDACTED")


def _wait(process: subprocess.Popen[bytes], seconds: float, stop: threading.Event) -> bool:
    """Whether it ended by itself."""
    deadline = monotonic() + seconds
    while process.poll() is None:
        if stop.wait(0.05) or monotonic() > deadline:
            process.send_signal(signal.SIGTERM)  # It stops its agent, and closes its run.
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            return False
    return True


def _read_report(attempt: FinishAttempt, report: dict[str, Any]) -> FinishAttempt:
    outcome: Outcome = "unfinished"
    if report["left"] and not report["error"]:
        outcome = "off the recording"
    elif report["passed"] is not None and not report["error"]:
        outcome = "passed" if report["passed"] else "failed"
    return replace(
        attempt,
        outcome=outcome,
        run=f"{report['series']}/{report['position']}",
        reason=report["error"] or report["left"],
        filled=len(report.get("filled", ())),
        unchecked=tuple(report["unchecked"]),
    )
