"""Starts what an experiment needs, and records each of its trials."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import NamedTuple
from urllib.parse import urldefrag

from stillframe import launchers
from stillframe._api.record import record_command
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import Check, Response
from stillframe._core.evidence.run import Header, Tap
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.recorder.taps import named_tap
from stillframe.agent.errors import AgentError
from stillframe.experiments.trials import Trial, Trials

AGENT = sys.executable, "-P", "-m", "stillframe", "agent"


class Lab(NamedTuple):
    """The addresses of the real parts."""

    model: str
    browsers: Sequence[Tap]
    is_anthropic: bool = False
    options: Sequence[str] = ()

    def header(self, trial: Trial, series: str) -> Header:
        url, name = urldefrag(trial.scripted_model or self.model)
        is_anthropic = self.is_anthropic and not trial.scripted_model
        variable = "ANTHROPIC_BASE_URL" if is_anthropic else "OPENAI_BASE_URL"
        command = [*AGENT, *trial.tasks, *(f"--start={start}" for start in trial.starts)]
        command += ["--model", f"{{{variable}}}" + (name and f"#{name}")]
        command += ["--dialect", "anthropic"] * is_anthropic + [*trial.options, *self.options]
        taps = named_tap(variable, url, {}), *self.browsers
        return Header(series=series, command=tuple(command), taps=taps)


@contextmanager
def lab(model: str | None, browser: str | None = None, *, firefox: bool = False) -> Iterator[Lab]:
    """`model` is a server's URL, a GGUF file, or a size of the small model."""
    is_server = model is not None and "://" in model
    size = (model or launchers.SIZES[0]).upper()
    is_small = size in launchers.SIZES
    wanted = {"browser": not browser, "server": not is_server, "model": is_small}
    if hints := launchers.missing(**wanted, firefox=firefox):
        raise BadInput("\n".join(hints))
    try:
        with ExitStack() as running:
            start = running.enter_context
            if not model or not is_server:
                model = start(
                    launchers.llama_server(launchers.small_model(size) if is_small else model or "")
                )
            browsers = [named_tap("CDP_URL", browser or start(launchers.chromium()), {})]
            browsers += [named_tap("BIDI_URL", start(launchers.firefox()), {})] if firefox else []
            yield Lab(model, browsers)
    except AgentError as error:
        raise BadInput(str(error)) from None


def conduct(
    experiment: Callable[[int], Trials], lab: Lab, store: Store, name: str, repeat: int
) -> Iterator[tuple[str, StoredRun]]:
    """Each run with its arm, as it is recorded. An earlier experiment's series is not added to."""
    series: dict[str, str] = {}
    for round in range(repeat):
        for trial in experiment(round):
            if trial.arm not in series:
                series[trial.arm] = _free(store, "-".join(filter(None, (name, trial.arm))))
            run = record_trial(store, lab.header(trial, series[trial.arm]), trial)
            yield trial.arm, run
            _require_model(run)


def record_trial(store: Store, header: Header, trial: Trial) -> StoredRun:
    def judge(output: str) -> list[Check]:
        verdicts = trial.judge(output.splitlines())
        return [Check(name=name, ok=ok, by="script") for name, ok in verdicts.items()]

    return record_command(store, header, judge=judge)[0]


def _free(store: Store, name: str) -> str:
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(it for it in names if not store.is_taken(it))


def _require_model(run: StoredRun) -> None:
    """A server that is down has no score."""
    errors = [event.error for event in run.events() if isinstance(event, Response)]
    if errors and all(errors):
        raise BadInput(f"The model gave no answer: {errors[0]}. Check --model and its server.")
