"""The Python API for sending recorded prompts to other models, and for tables of the answers."""

from collections import deque
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from stillframe._api.find import AnyPath, Reference, find, reference_text
from stillframe._api.progress import ProgressBars
from stillframe._core.evidence.base.cluster import connect_cluster
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.datamodel.events import Prompt, Response
from stillframe._core.evidence.lookup import find_run
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Location, Store
from stillframe._core.replay.retest.answer_judge import AnswerJudge
from stillframe._core.replay.retest.cases import read_cases
from stillframe._core.replay.retest.client import RetryPolicy, send_request
from stillframe._core.replay.retest.endpoint import Endpoint, endpoint
from stillframe._core.replay.retest.labels import read_labels
from stillframe._core.replay.retest.model_config import parse_variant, probe_models
from stillframe._core.replay.retest.report import Retest
from stillframe._core.replay.retest.runner import run_retest
from stillframe._core.replay.retest.scheduler import RetestOptions
from stillframe._core.replay.retest.store import find_retests, load_combined_report, load_reports
from stillframe._core.replay.retest.table import write_files
from stillframe._core.replay.retest.why import Why, explain_decision
from stillframe._core.replay.retest.workers import (
    check_cluster_credentials,
    send_request_on_cluster,
)


def retest(
    *runs: Reference,
    models: str | Endpoint | Sequence[str | Endpoint],
    variants: str | Sequence[str] = (),
    repeat: int = 1,
    jobs: int = 4,
    labels: AnyPath | None = None,
    judge: str | Endpoint | None = None,
    noise: bool = True,
    fresh: bool = False,
    images: bool = True,
    timeout: float = 300,
    retries: int = 3,
    cluster: str | None = None,
    store: Location = None,
    progress: bool = False,
) -> Retest:
    """Put each recorded prompt to each model, and store the answers as runs.

    A model is URL[#NAME], or what `endpoint` makes of that with a dialect or a key.
    With `images=False`, the prompts are sent without their images, as for a text-only model.
    `judge` is a model that compares answers in words where the rules cannot.
    With `cluster`, the address of a dask scheduler, its workers do the asking.
    """
    _require_positive(repeat=repeat, jobs=jobs, timeout=timeout, retries=retries + 1)
    if isinstance(models, str | Endpoint):
        models = [models]
    if isinstance(variants, str):
        variants = [variants]
    endpoints = [_to_endpoint(model) for model in models]
    parsed_variants = [parse_variant(variant) for variant in variants]
    if not endpoints:
        raise BadInput("Name at least one model to retest, by its URL.")
    if cluster:
        for model in endpoints:
            check_cluster_credentials(model)
    policy = RetryPolicy(timeout, retries)
    answer_judge = AnswerJudge(_to_endpoint(judge), policy) if judge else None
    run_store = Store(store)
    parents = deque(_find_runs_with_prompts(run_store, runs))
    labels_by_run = read_labels(Path(labels), (run.header for run in parents)) if labels else {}
    with connect_cluster(cluster) as workers, ProgressBars(progress).track_answers() as on_progress:
        send = partial(send_request_on_cluster, workers) if workers else send_request
        options = RetestOptions(repeat, jobs, policy, noise, fresh, send, images)
        configs = probe_models(endpoints, parsed_variants)
        return run_retest(
            run_store, parents, configs, options, labels_by_run, on_progress, answer_judge
        )


def retests(*runs: Reference, store: Location = None) -> list[Retest]:
    """The table of each stored retest of these runs, oldest first. No model is asked."""
    return load_reports(*_find_stored_retests(Store(store), runs))


def combined_retests(*runs: Reference, store: Location = None) -> Retest:
    """One table with the rows of all stored retests of these runs. No model is asked."""
    report = load_combined_report(*_find_stored_retests(Store(store), runs))
    if not report.models:
        names = ", ".join(map(reference_text, runs))
        raise BadInput(
            f"No retest of {names} is stored. Make one with `retest --model URL`. "
            "A bundle holds one only if it was published with the kinds `note` and `entry`."
        )
    return report


def write_table(report: Retest, folder: AnyPath) -> list[Path]:
    """Write table.md, table.csv, table.tex and plot.svg into a folder, and return their paths."""
    return write_files(report, Path(folder))


def _find_stored_retests(
    store: Store, references: Iterable[Reference]
) -> tuple[list[Run], list[Run]]:
    """The runs that may be retests, and their parents. A bundle can hold both."""
    named = [run for reference in references for run in find(reference, store=store)]
    return [*named, *find_retests(store, named)], named


def why(
    run: Reference,
    *,
    step: int,
    model: str | Endpoint,
    repeat: int = 3,
    max_calls: int = 300,
    images: bool = True,
    timeout: float = 300,
    store: Location = None,
    progress: bool = False,
) -> Why:
    """Drop parts of one step's prompt, to find the fewest that keep the model's decision."""
    _require_positive(repeat=repeat, timeout=timeout)
    if max_calls < 3 * repeat:
        raise BadInput(f"{repeat} repeats need at least {3 * repeat} calls. Raise --max-calls.")
    model = _to_endpoint(model)
    name = reference_text(run)
    parent = run if isinstance(run, Run) else find_run(Store(store), name)
    case = next((case for case in read_cases(parent, images=images) if case.step == step), None)
    if not case:
        show = suggest("show", name, store=parent.store_path)
        raise BadInput(f"{name} has no prompt at step {step}. To see its steps, run: {show}")
    [config] = probe_models([model])
    client = config.connect(RetryPolicy(timeout))
    call_numbers = count(1)
    with ProgressBars(progress).track_answers() as on_progress:

        def ask(prompt: Prompt) -> Response:
            answer = client.ask(case.question.changed_to(prompt))
            if answer.not_askable:
                raise BadInput(f"Step {step} of {name} is not askable: {answer.not_askable}.")
            on_progress(next(call_numbers), None)
            return answer.response

        return explain_decision(case.decision_context(), case.response, ask, repeat, max_calls)


def _to_endpoint(model: str | Endpoint) -> Endpoint:
    return endpoint(model) if isinstance(model, str) else model


def _require_positive(**numbers: float) -> None:
    for name, number in numbers.items():
        if not 0 < number < 1e9:
            direction = "larger" if number <= 0 else "smaller"
            raise BadInput(f"{name} is out of range. Give a {direction} number.")


def _find_runs_with_prompts(store: Store, references: Iterable[Reference]) -> Iterable[Run]:
    """Each run once, however often it is named."""
    unique: dict[object, Run] = {}
    for reference in references:
        runs = find(reference, store=store)
        events = (event for run in runs for event in run.events())
        if not any(isinstance(event, Prompt) and event.messages for event in events):
            hint = _explain_missing_prompts(runs[0])
            raise BadInput(
                f"{reference_text(reference)} cannot be retested: it holds no prompts. {hint}"
            )
        unique |= {run.header.id or id(run): run for run in runs}
    if not unique:
        raise BadInput(f"Name at least one run to retest. To list the runs: {suggest('ls')}")
    return unique.values()


def _explain_missing_prompts(run: Run) -> str:
    if run.header.origin == "publish":
        return "They were left out of the bundle. Ask its author for one that has them."
    if run.header.origin == "import":
        return "Its source does not say what the model was asked. It can be viewed and audited."
    return (
        "It has no call to a model API that stillframe knows. To see what it has, run: "
        + suggest("show", run.reference, raw=True, store=run.store_path)
    )
