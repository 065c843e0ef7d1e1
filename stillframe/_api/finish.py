"""The Python API for letting other models finish recorded tasks on frozen pages."""

import re
import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from stillframe._api.find import Reference, find, reference_text, store_of
from stillframe._api.progress import ProgressBars
from stillframe._core.evidence.analysis.attempts import attempt_of
from stillframe._core.evidence.base.cluster import Cluster, connect_cluster
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.naming import free_name
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Location, Store
from stillframe._core.recorder.pages.capture import PAGES_TOPIC
from stillframe._core.replay.finish.attempt import (
    AttemptJob,
    FinishAttempt,
    ModelTaps,
    in_dialect,
    run_attempt,
)
from stillframe._core.replay.finish.report import FinishReport, build_report
from stillframe._core.replay.live.plan import plan_live_replay, require_reachable
from stillframe._core.replay.retest.endpoint import Endpoint, endpoint
from stillframe._core.replay.retest.model_config import ModelConfig, probe_models
from stillframe._core.replay.retest.workers import check_cluster_credentials
from stillframe._core.replay.setup import TRUSTED_ORIGINS, choose_command


def retest_finish(
    *runs: Reference,
    models: str | Endpoint | Sequence[str | Endpoint],
    repeat: int = 1,
    jobs: int = 4,
    fill: bool = False,
    timeout: float = 300,
    cluster: str | None = None,
    store: Location = None,
    progress: bool = False,
) -> FinishReport:
    """Run each run's agent `repeat` times with each model, on its frozen pages, `jobs` at once.

    Each attempt is stored as a live replay. It may take `timeout` seconds for each recorded step.
    With `fill`, a missing page is fetched from the live site. With `cluster`, the address of a
    dask scheduler, its workers make the attempts.
    """
    for name, number in {"repeat": repeat, "jobs": jobs, "timeout": timeout}.items():
        if not number > 0:
            raise BadInput(f"{name} is {number}. Give a number above 0.")
    run_store = store_of(runs, store)
    parents = _find_parents(run_store, runs)
    taps = [ModelTaps(run) for run in parents]
    configs = _probe(models, taps[0].dialect, on_cluster=bool(cluster))
    series_by_model = _name_series(run_store, parents[0], configs)
    planned = [
        job
        for run, own_taps in zip(parents, taps, strict=True)
        for job in _plan_attempts(run, own_taps, configs, series_by_model, run_store, timeout, fill)
    ]
    repeated = [
        replace(job, attempt=replace(job.attempt, repeat=number))
        for number in range(1, repeat + 1)
        for job in planned
    ]
    with connect_cluster(cluster) as workers:
        attempts = _run_attempts(repeated, jobs, workers, ProgressBars(progress))
    notes = []
    if unchecked := sum(not run.summary.checks for run in parents):
        notes.append(
            f"{count(unchecked, 'recorded run has', 'recorded runs have')} no check, so a pass "
            "there says only that the agent exited 0. Record with --check NAME=REGEX."
        )
    return build_report(attempts, series_by_model, notes)


def _find_parents(store: Store, references: Sequence[Reference]) -> list[Run]:
    found = (run for reference in references for run in find(reference, store=store))
    parents = list({reference_text(run): run for run in found}.values())
    if not parents:
        raise BadInput("Name at least one run or series to finish.")
    for run in parents:
        if run.header.origin not in TRUSTED_ORIGINS or not run.header.command:
            raise BadInput(
                f"{run.reference} has no agent that was recorded in this store, so there is none "
                "to run again. Retest it step by step, without --finish."
            )
        choose_command(run, ())
        if not run.facts(PAGES_TOPIC):
            raise BadInput(
                f"{run.reference} has no pages of its own, so a model could not take another path. "
                "Record it with --pages, or retest it step by step, without --finish."
            )
    return parents


def _probe(
    models: str | Endpoint | Sequence[str | Endpoint], dialect: str, *, on_cluster: bool
) -> list[ModelConfig]:
    given = [models] if isinstance(models, str | Endpoint) else models
    endpoints = [in_dialect(endpoint(it) if isinstance(it, str) else it, dialect) for it in given]
    if not endpoints:
        raise BadInput("Name at least one model to retest, by its URL.")
    for model in endpoints:
        if model.is_basic:
            raise BadInput(f"The agent would not send the login in {model}. Use --key-env.")
        if on_cluster:
            check_cluster_credentials(model)
    return probe_models(endpoints)


def _name_series(store: Store, first: Run, configs: Sequence[ModelConfig]) -> dict[str, str]:
    names: dict[str, str] = {}
    for config in configs:
        wanted = f"{first.header.series or first.header.label}-finish-{config.label}"
        names[config.label] = free_name(
            re.sub(r"[^\w.]+", "-", wanted).strip("-"),
            lambda name: store.is_taken(name) or name in names.values(),
        )
    return names


def _plan_attempts(
    run: Run,
    taps: ModelTaps,
    configs: Sequence[ModelConfig],
    series_by_model: dict[str, str],
    store: Store,
    timeout: float,
    fill: bool,
) -> Iterator[AttemptJob]:
    task_id = attempt_of(run).task_id or run.header.id
    for config in configs:
        live = taps.live_urls(config.endpoint)
        # A mistake is reported before any model has been paid for.
        require_reachable(config.endpoint.url, "Start it, or give another with --model URL.")
        plan_live_replay(run, live)
        arguments = [reference_text(run), f"--series={series_by_model[config.label]}"]
        arguments += [f"--live={name}={url}" for name, url in live.items()]
        yield AttemptJob(
            attempt=FinishAttempt(
                model=config.label, parent=run.reference, task_id=task_id, repeat=1
            ),
            arguments=(*arguments, *["--fill"] * fill),
            model=config.endpoint,
            store=store.path.absolute(),
            folder=Path.cwd(),
            seconds=timeout * max(run.summary.steps or 1, 1),
            client_host=socket.gethostname(),
        )


def _run_attempts(
    jobs: Sequence[AttemptJob], at_once: int, cluster: Cluster | None, bars: ProgressBars
) -> list[FinishAttempt]:
    stop = threading.Event()

    def run(job: AttemptJob) -> FinishAttempt:
        if cluster:
            return cluster.call(partial(run_attempt, replace(job, model=job.model.without_key())))
        return run_attempt(job, stop)

    threads = ThreadPoolExecutor(at_once)
    try:
        futures = [threads.submit(run, job) for job in jobs]
        for future in bars.track(as_completed(futures), "Attempts", len(futures)):
            future.result()
        return [future.result() for future in futures]
    finally:
        stop.set()
        threads.shutdown(wait=not cluster, cancel_futures=True)
