"""Starts the model and the browsers that an experiment needs, and records each of its trials."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from urllib.parse import urldefrag

from msgspec.structs import replace

from stillframe import launchers
from stillframe._api.run_command import record_run
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.naming import free_name
from stillframe._core.evidence.datamodel.events import Check, Response
from stillframe._core.evidence.run import Header, Run, Tap
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.recorder.taps.config import named_tap
from stillframe.agent.errors import AgentError
from stillframe.experiments.results import ArmResult, summarize_arm
from stillframe.experiments.scripted_models import SCRIPTS, serve_script
from stillframe.experiments.trials import Experiment, Trial

AGENT_COMMAND = sys.executable, "-P", "-m", "stillframe", "agent"


class LiveServices(NamedTuple):
    """A running model and its browsers."""

    model_url: str
    browser_taps: Sequence[Tap]


@contextmanager
def start_services(
    model: str | None, browser_url: str | None = None, *, firefox: bool = False
) -> Iterator[LiveServices]:
    """Start what is not given as a URL. `model` may also be a GGUF file, a size or a script."""
    model = model or launchers.DEFAULT_SIZE
    needs_server = "://" not in model and model not in SCRIPTS
    is_size = model.upper() in launchers.MODEL_SIZES
    if hints := launchers.find_missing(
        browser=not browser_url, server=needs_server, model=is_size, firefox=firefox
    ):
        raise BadInput("\n".join(hints))
    try:
        with ExitStack() as stack:
            start = stack.enter_context
            model_url = model
            if model in SCRIPTS:
                model_url = start(serve_script(model))
            elif needs_server:
                gguf = launchers.ensure_small_model(model.upper()) if is_size else model
                model_url = start(launchers.start_llama_server(gguf))
            taps = [named_tap("CDP_URL", browser_url or start(launchers.start_chromium()), {})]
            if firefox:
                taps.append(named_tap("BIDI_URL", start(launchers.start_firefox()), {}))
            yield LiveServices(model_url, taps)
    except AgentError as error:
        raise BadInput(str(error)) from None


class ExperimentRunner(NamedTuple):
    """Records trials of the reference agent into a store."""

    store: Store
    services: LiveServices
    is_anthropic: bool = False
    agent_options: Sequence[str] = ()
    seed: int = 1
    """Shuffles the candidates of the first round. Each later round has the next number."""

    def run(
        self, experiment: Experiment, name: str, rounds: int
    ) -> Iterator[tuple[str, StoredRun]]:
        """Yield each run with its arm as it is recorded. Each arm starts a new series."""
        series_by_arm: dict[str, str] = {}
        for round_index in range(rounds):
            for trial in experiment.trials(round_index):
                if trial.arm not in series_by_arm:
                    series = f"{name}-{trial.arm}" if trial.arm else name
                    series_by_arm[trial.arm] = free_name(series, self.store.is_taken)
                options = *trial.options, f"--shuffle={self.seed + round_index}"
                run = self._record(trial._replace(options=options), series_by_arm[trial.arm])
                yield trial.arm, run
                _require_model_answered(run)

    def measure_baseline(self, script: str, experiment: Experiment, rounds: int) -> list[ArmResult]:
        """The figures of a script in the model's place, on the same trials. No run is kept."""

        def trials(round_index: int) -> Iterator[Trial]:
            return (it for it in experiment.trials(round_index) if not it.scripted_model_url)

        with tempfile.TemporaryDirectory() as folder, serve_script(script) as url:
            services = self.services._replace(model_url=url)
            runner = self._replace(store=Store(folder), services=services, is_anthropic=False)
            runs_by_arm = defaultdict[str, list[Run]](list)
            for arm, run in runner.run(Experiment(trials), script, rounds):
                if run.summary.ending == "interrupted":
                    raise KeyboardInterrupt
                runs_by_arm[arm].append(run)
            results = [summarize_arm(arm, runs) for arm, runs in runs_by_arm.items()]
        return [replace(result, series=None) for result in results]

    def _record(self, trial: Trial, series: str) -> StoredRun:
        def judge(output: str) -> list[Check]:
            verdicts = trial.judge(output.splitlines())
            return [Check(name=name, ok=ok, by="script") for name, ok in verdicts.items()]

        return record_run(self.store, self._build_header(trial, series), judge=judge)[0]

    def _build_header(self, trial: Trial, series: str) -> Header:
        url, model_name = urldefrag(trial.scripted_model_url or self.services.model_url)
        is_anthropic = self.is_anthropic and not trial.scripted_model_url
        variable = "ANTHROPIC_BASE_URL" if is_anthropic else "OPENAI_BASE_URL"
        placeholder = "{" + variable + "}"
        command = [*AGENT_COMMAND, *trial.tasks, *(f"--start={url}" for url in trial.start_urls)]
        command += ["--model", f"{placeholder}#{model_name}" if model_name else placeholder]
        if is_anthropic:
            command += ["--dialect", "anthropic"]
        command += [*trial.options, *self.agent_options]
        taps = named_tap(variable, url, {}), *self.services.browser_taps
        return Header(series=series, command=tuple(command), taps=taps)


def _require_model_answered(run: StoredRun) -> None:
    """Stop if every call failed: a server that is down has no score."""
    errors = [event.error for event in run.events() if isinstance(event, Response)]
    if errors and all(errors):
        raise BadInput(f"The model gave no answer: {errors[0]}. Check --model and its server.")
