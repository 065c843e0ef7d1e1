"""Stores a retest as runs, one for each parent run, model and repeat, and reads them back."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.naming import free_name
from stillframe._core.evidence.datamodel.entries import Entry, Exit, Facts, Stated
from stillframe._core.evidence.datamodel.events import Event, Note, Prompt, to_entry
from stillframe._core.evidence.datamodel.provenance import as_facts
from stillframe._core.evidence.decisions.failures import NOT_COMPARED
from stillframe._core.evidence.decisions.prompt_texts import PromptTexts
from stillframe._core.evidence.run import Header, Run, Summary, Tap
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.writer import CompleteRun
from stillframe._core.replay.retest.cases import RetestCase
from stillframe._core.replay.retest.client import ModelAnswer
from stillframe._core.replay.retest.model_config import MODEL_TAP, ModelConfig
from stillframe._core.replay.retest.prompt_json import encode_prompt
from stillframe._core.replay.retest.report import ModelInfo, Retest, RetestReportBuilder
from stillframe._core.replay.retest.score import StepScore

# The origin of a stored retest, the topic of its facts, and the key of a score in a note's data.
_RETEST = "retest"


StoredStep = list[list[bytes]]
"""The JSON of each of a step's events, in parts that later steps share."""


class RetestFacts(Struct, frozen=True):
    """Which retest, model and repeat a stored run belongs to. The field names are stored."""

    retest: str
    """The id that the runs of one retest share."""
    column: int
    """The index of the model."""
    repeat: int
    about: ModelInfo


def model_info(config: ModelConfig) -> ModelInfo:
    return ModelInfo(
        model=config.label,
        url=str(config.endpoint),
        device=config.provenance.device or config.provenance.cpu,
        variant=config.variant.name or None,
        named=not config.noise_floor_for,
    )


class RetestNamer:
    """Gives each model and repeat a free name in the store, such as books@smol.

    The retest of several runs is a series. Runs of one series keep their positions in it.
    """

    def __init__(self, store: Store, parents: Sequence[Header]) -> None:
        self._store = store
        self._is_series = len(parents) > 1
        series = {parent.series for parent in parents}
        self._keeps_positions = self._is_series and len(series) == 1 and None not in series
        if self._keeps_positions:
            self._parent_name = parents[0].series
        else:
            self._parent_name = "runs" if self._is_series else parents[0].label
        self._names: dict[tuple[int, int], str] = {}

    def make_header(self, parent: Header, run_index: int, facts: RetestFacts) -> Header:
        name = self.ensure_name(facts.column, facts.repeat, facts.about.model)
        tap = Tap(name=MODEL_TAP, url=facts.about.url)
        header = Header(origin=_RETEST, parent=parent.id or None, taps=(tap,))
        if not self._is_series:
            return replace(header, name=name)
        position = parent.position if self._keeps_positions else run_index + 1
        return replace(header, series=name, position=position)

    def ensure_name(self, model_index: int, repeat: int, label: str) -> str:
        """The name of a model and repeat. It is chosen the first time that it is asked for."""
        if (model_index, repeat) not in self._names:
            wanted = f"{_slug(self._parent_name)}@{_slug(label)}"
            self._names[model_index, repeat] = free_name(wanted, self._is_taken, separator=".")
        return self._names[model_index, repeat]

    def _is_taken(self, name: str) -> bool:
        return name in self._names.values() or self._store.is_taken(name)


def _slug(text: str | None) -> str:
    return re.sub(r"[^\w.=]+", "-", text or "run").strip("-")


def build_run(
    header: Header,
    facts: RetestFacts,
    config: ModelConfig,
    scores: Sequence[StepScore],
    steps: Iterable[StoredStep],
) -> CompleteRun:
    """One model's answers to one run, to be stored. It has no outcome: no agent acted on them."""
    seconds = sum(score.seconds or 0 for score in scores)

    def entries() -> Iterator[Entry]:
        yield as_facts(config.provenance)
        yield Facts(topic=_RETEST, body=jsontext.dumps(facts).encode())
        for parts in chain.from_iterable(steps):
            yield Stated(body=b"".join(parts))
        yield Exit(time=seconds)

    model = config.service.model or config.label
    summary = Summary(ending="exited", seconds=seconds or None, steps=scores[-1].step, model=model)
    return CompleteRun(header, entries(), summary)


def build_step(
    case: RetestCase, config: ModelConfig, answer: ModelAnswer, score: StepScore, texts: PromptTexts
) -> StoredStep:
    """The events of one step: its snapshots, the prompt, the response, and a note of the score."""
    prompt = config.variant.apply(case.prompt)
    lost = f" (not carried over: {', '.join(score.lost)})" if score.lost else ""
    events: list[Event] = [
        *case.snapshots,
        replace(prompt, tap=MODEL_TAP, model=config.endpoint.name or prompt.model),
        replace(answer.response, tap=MODEL_TAP),
        Note(by="stillframe", text=f"{score.kind}: {score.detail}{lost}", data={_RETEST: score}),
    ]
    events = [replace(it, step=case.step, time=None, entries=(), source=None) for it in events]
    return [
        encode_prompt(it, texts) if isinstance(it, Prompt) else [to_entry(it).body] for it in events
    ]


def find_retests(store: Store, runs: Iterable[Run]) -> list[Run]:
    """The stored retests of these runs, oldest first. Reads no journal."""
    ids = {run.header.id for run in runs}
    return [
        run for run in store.runs() if run.header.origin == _RETEST and run.header.parent in ids
    ]


def load_scores(run: Run) -> Iterator[StepScore]:
    """The score of each step of a stored retest."""
    for event in run.events():
        if isinstance(event, Note) and isinstance(event.data, dict) and _RETEST in event.data:
            try:
                yield msgspec.convert(event.data[_RETEST], StepScore)
            except msgspec.ValidationError:  # A bundle may hide part of one.
                logger.debug("The score of step %s cannot be read", event.step, exc_info=True)
                hidden = "the bundle hides part of its score"
                yield StepScore(step=event.step or 0, kind=NOT_COMPARED, detail=hidden)


def load_reports(retests: Iterable[Run], parents: Iterable[Run] = ()) -> list[Retest]:
    """The report of each retest that these runs belong to. `parents` give the examples names."""
    labels = {parent.header.id: parent.header.label for parent in parents}
    return [_add_up([retest], labels) for retest in _group_by_retest(retests)]


def load_combined_report(retests: Iterable[Run], parents: Iterable[Run] = ()) -> Retest:
    """One report with the rows of all these retests, as if the models had been asked together."""
    labels = {parent.header.id: parent.header.label for parent in parents}
    return _add_up(_group_by_retest(retests), labels)


def _group_by_retest(runs: Iterable[Run]) -> list[list[tuple[RetestFacts, Run]]]:
    """The runs of each retest, by model and repeat. One that is given twice counts once."""
    by_retest: dict[str, dict[object, tuple[RetestFacts, Run]]] = defaultdict(dict)
    for run in runs:
        if facts := _load_facts(run):
            by_retest[facts.retest][facts.column, facts.repeat, _parent_key(run)] = facts, run
    return [
        sorted(children.values(), key=lambda child: (child[0].column, child[0].repeat))
        for children in by_retest.values()
    ]


def _add_up(retests: Iterable[list[tuple[RetestFacts, Run]]], labels: dict[str, str]) -> Retest:
    infos: dict[tuple[str, int], ModelInfo] = {}
    names: dict[ModelInfo, dict[str, None]] = defaultdict(dict)
    by_parent: dict[str, dict[ModelInfo, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for facts, run in chain.from_iterable(retests):
        column = facts.retest, facts.column
        if column not in infos:
            infos[column] = _name_apart(facts.about, infos.values())
        names[infos[column]][run.header.series or run.header.label] = None
        by_parent[_parent_key(run)][infos[column]].append(run)
    builder = RetestReportBuilder(infos.values())
    for parent, by_model in by_parent.items():
        scores = {info: [list(load_scores(run)) for run in runs] for info, runs in by_model.items()}
        builder.add_run(labels.get(parent, parent), scores)
    report = builder.build()
    stored = [list(names[info]) for info in infos.values() if info.named]
    rows = [replace(row, stored=it) for row, it in zip(report.models, stored, strict=True)]
    return replace(report, models=rows)


def _name_apart(info: ModelInfo, earlier: Iterable[ModelInfo]) -> ModelInfo:
    """A model that was retested again, as on another device, is a row of its own: `smol #2`."""
    taken = {other.model for other in earlier if other.named == info.named}
    return replace(info, model=free_name(info.model, taken.__contains__, separator=" #"))


def _parent_key(run: Run) -> str:
    return run.header.parent or str(run.header.position)


def _load_facts(run: Run) -> RetestFacts | None:
    """None unless the run is a retest, in a store or in a bundle."""
    try:
        return next((msgspec.convert(facts, RetestFacts) for facts in run.facts(_RETEST)), None)
    except msgspec.ValidationError:
        logger.debug("The facts of a retest cannot be read", exc_info=True)
        return None
