"""Putting recorded prompts to other models, from Python."""

from collections import deque
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from stillframe._api.find import AnyPath, Reference, as_text, find
from stillframe._api.progress import Bars
from stillframe._core.evidence.base.cluster import connected
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import Prompt, Response
from stillframe._core.evidence.lookup import find_run
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Location, Store
from stillframe._core.replay.retest import retesting, stored
from stillframe._core.replay.retest.asking import Patience, ask
from stillframe._core.replay.retest.cases import cases
from stillframe._core.replay.retest.columns import columns
from stillframe._core.replay.retest.endpoint import Endpoint, endpoint
from stillframe._core.replay.retest.labels import read_labels
from stillframe._core.replay.retest.panel import Options
from stillframe._core.replay.retest.remote import ask_on, refuse_loose_key
from stillframe._core.replay.retest.report import Retest
from stillframe._core.replay.retest.variants import variant
from stillframe._core.replay.why import Why
from stillframe._core.replay.why import why as find_why


def retest(
    *runs: Reference,
    models: str | Endpoint | Sequence[str | Endpoint],
    variants: str | Sequence[str] = (),
    repeat: int = 1,
    jobs: int = 4,
    labels: AnyPath | None = None,
    noise: bool = True,
    fresh: bool = False,
    timeout: float = 300,
    retries: int = 3,
    cluster: str | None = None,
    store: Location = None,
    progress: bool = False,
) -> Retest:
    """Put each recorded prompt to each model, and store the answers as runs.

    A model is URL[#NAME], or what `endpoint` makes of that with a dialect or a key.
    With `cluster`, the address of a dask scheduler, its workers do the asking.
    """
    _require_positive(repeat=repeat, jobs=jobs, timeout=timeout, retries=retries + 1)
    endpoints = [_endpoint(m) for m in ([models] if isinstance(models, str | Endpoint) else models)]
    changes = [variant(each) for each in ([variants] if isinstance(variants, str) else variants)]
    if not endpoints:
        raise BadInput("Name at least one model to retest, by its URL.")
    for each in endpoints if cluster else ():
        refuse_loose_key(each)
    opened = Store(store)
    found = deque(_with_prompts(opened, runs))
    rights = read_labels(Path(labels), (run.header for run in found)) if labels else {}
    with connected(cluster) as workers, Bars(progress).of_answers() as told:
        asks = partial(ask_on, workers) if workers else ask
        options = Options(repeat, jobs, Patience(timeout, retries), noise, fresh, asks)
        seated = columns(endpoints, changes)
        return retesting.retest(opened, found, seated, options, rights, told)


def retests(*runs: Reference, store: Location = None) -> list[Retest]:
    """The table of each stored retest of these runs, oldest first. No model is asked."""
    opened = Store(store)
    parents = [each for run in runs for each in find(run, store=opened)]
    return stored.reports_of(stored.retests_of(opened, parents), parents)


def why(
    run: Reference,
    *,
    step: int,
    model: str | Endpoint,
    repeat: int = 3,
    max_calls: int = 300,
    timeout: float = 300,
    store: Location = None,
    progress: bool = False,
) -> Why:
    """Drop parts of one step's prompt, to find the fewest that keep the model's decision."""
    _require_positive(repeat=repeat, timeout=timeout)
    if max_calls < 3 * repeat:
        raise BadInput(f"{repeat} repeats need at least {3 * repeat} calls. Raise --max-calls.")
    asked = _endpoint(model)
    found = run if isinstance(run, Run) else find_run(Store(store), as_text(run))
    if not (case := next((case for case in cases(found) if case.step == step), None)):
        name = as_text(run)
        raise BadInput(f"{name} has no prompt at step {step}. See `stillframe show {name}`.")
    [column], calls = columns([asked]), count(1)
    with Bars(progress).of_answers() as told:

        def answer(prompt: Prompt) -> Response:
            response = ask(column.endpoint, prompt, Patience(timeout)).response
            told(next(calls), None)
            return response

        return find_why(case.scene, case.response, answer, repeat, max_calls)


def _endpoint(model: str | Endpoint) -> Endpoint:
    return endpoint(model) if isinstance(model, str) else model


def _require_positive(**numbers: float) -> None:
    for name, number in numbers.items():
        if not 0 < number < 1e9:
            raise BadInput(
                f"{name} is out of range. Give a {'larger' if number <= 0 else 'smaller'} number."
            )


def _with_prompts(store: Store, runs: Iterable[Reference]) -> Iterable[Run]:
    """Each run once, however often it is named."""
    unique: dict[object, Run] = {}
    for given in runs:
        name, found = as_text(given), find(given, store=store)
        events = (event for run in found for event in run.events())
        if not any(isinstance(event, Prompt) and event.messages for event in events):
            raise BadInput(f"{name} cannot be retested: it holds no prompts. {_why_not(found[0])}")
        unique |= {run.header.id or id(run): run for run in found}
    if not unique:
        raise BadInput("Name at least one run to retest. See `stillframe ls`.")
    return unique.values()


def _why_not(run: Run) -> str:
    if run.header.origin == "publish":
        return "They were left out of the bundle. Ask its author for one that has them."
    if run.header.origin == "import":
        return "Its source does not say what the model was asked. It can be viewed and audited."
    return (
        "No call to a model in a known dialect crossed a tap. Record it again with "
        "--tap NAME=URL in front of the model."
    )
