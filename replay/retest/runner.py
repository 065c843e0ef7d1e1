"""Runs a retest from start to end. Reading runs, asking models, scoring and storing overlap."""

import secrets
import tempfile
import time
from array import array
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.analysis.attempts import stated_attempt
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.free_heap import return_free_heap
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.datamodel.events import Response
from stillframe._core.evidence.decisions import parse_decision
from stillframe._core.evidence.decisions.context import History
from stillframe._core.evidence.decisions.failures import UNREADABLE, check_recorded
from stillframe._core.evidence.decisions.prompt_texts import PromptTexts
from stillframe._core.evidence.run import Header, Run
from stillframe._core.evidence.store import Store, retests
from stillframe._core.evidence.store.writer import CompleteRun
from stillframe._core.replay.retest.answer_judge import AnswerJudge
from stillframe._core.replay.retest.cases import NOT_ASKABLE, RecordedModel, RetestCase, read_cases
from stillframe._core.replay.retest.client import ModelAnswer
from stillframe._core.replay.retest.good_routes import (
    GoodRoutes,
    RightAnswer,
    SituationTracker,
    find_evidence_of_success,
)
from stillframe._core.replay.retest.labels import LabelsByRun
from stillframe._core.replay.retest.model_config import ModelConfig, probe_recorded_model
from stillframe._core.replay.retest.report import Retest, RetestReportBuilder
from stillframe._core.replay.retest.scheduler import OnProgress, RetestOptions, Scheduler
from stillframe._core.replay.retest.score import CaseScorer, StepFacts, StepScore
from stillframe._core.replay.retest.sharing_spool import SharingSpool
from stillframe._core.replay.retest.store import (
    RetestFacts,
    RetestNamer,
    StoredStep,
    build_run,
    build_step,
    model_info,
)

# A longer batch would keep the prompt cache a little warmer, but leave more to score at the end.
_BATCH_SIZE = 16
_LARGE_CASE_SIZE = 8 << 20
_NOT_ASKED = ModelAnswer(Response(error="not asked, since the recorded answer cannot be read"))


class _ParentRun(NamedTuple):
    """What is kept in memory of a run that is being retested."""

    header: Header
    task: str | None
    evidence_of_success: str | None
    case_offsets: Sequence[int]


class _ScoredRun(NamedTuple):
    """One model's answers to one run, in one repeat."""

    scores: list[StepScore]
    step_offsets: list[int]
    """Where each step's events are in their spool."""


def run_retest(
    store: Store,
    runs: deque[Run],
    configs: Sequence[ModelConfig],
    options: RetestOptions,
    labels: LabelsByRun,
    on_progress: OnProgress,
    judge: AnswerJudge | None = None,
) -> Retest:
    """Retest the runs and store the result. `runs` is emptied, to free what each has cached."""
    store.add(())  # This creates the store: a bundle can be retested where there is none yet.
    namer = RetestNamer(store, [run.header for run in runs])
    run_ids = [run.header.id for run in runs]
    with (
        tempfile.TemporaryFile(dir=store.path) as cases_file,
        tempfile.TemporaryFile(dir=store.path) as steps_file,
    ):
        cases = SharingSpool[RetestCase](cases_file)
        scheduler = Scheduler(
            store.path / retests.RETESTS_FOLDER, run_ids, cases, options, on_progress
        )
        runner = _RetestRunner(
            scheduler, cases, SharingSpool(steps_file), options, labels, namer, judge
        )
        with closing(scheduler):
            for config in configs:
                scheduler.add_model(config)
            while runs:
                runner.submit_run(runs.popleft())
            scheduler.finish_submitting()
            store.add(runner.collect_runs())
            report = runner.build_report()
            if not report.resumable:
                for worker in scheduler.workers:
                    worker.cache.delete()
            return report


class _RetestRunner:
    """Feeds the scheduler with cases, and turns its answers into scores and runs to store."""

    def __init__(
        self,
        scheduler: Scheduler,
        cases: SharingSpool[RetestCase],
        steps: SharingSpool[StoredStep],
        options: RetestOptions,
        labels: LabelsByRun,
        namer: RetestNamer,
        judge: AnswerJudge | None,
    ) -> None:
        self._scheduler = scheduler
        self._cases = cases
        self._steps = steps
        self._options = options
        self._labels = labels
        self._namer = namer
        self._judge = judge
        self._routes = GoodRoutes()
        self._situations: dict[int, bytes] = {}
        self._unreadable: set[int] = set()
        """The offsets of the cases whose recorded answer fails against itself."""
        self._id = secrets.token_hex(6)
        self._started = time.time()
        self._parents: list[_ParentRun] = []
        self._probed_models: set[RecordedModel] = set()
        self._report = RetestReportBuilder()
        self._has_transient_errors = False

    def submit_run(self, run: Run) -> None:
        """Spool a run's cases, and queue them for every model."""
        self._parents.append(self._queue_cases(run))
        self._free_memory(self._parents[-1])

    def _queue_cases(self, run: Run) -> _ParentRun:
        run_index = len(self._parents)
        offsets = array("q")
        unused_labels = dict(self._labels.get(run_index, {}))
        tracker = SituationTracker(stated_attempt(run))
        evidence = find_evidence_of_success(run.summary)
        history = History()
        cases = read_cases(run, images=self._options.images)
        spooled = (
            (self._spool(case, history, tracker, evidence), case.step, case.model) for case in cases
        )
        while batch := list(islice(spooled, _BATCH_SIZE)):
            for offset, step, recorded in batch:
                offsets.append(offset)
                unused_labels.pop(step, None)
                self._add_noise_floor_model(recorded)
            batch = [case for case in batch if case[0] not in self._unreadable]
            for worker in self._scheduler.workers:
                takes = worker.config.takes_cases_of
                taken = [offset for offset, _, recorded in batch if takes(recorded)]
                self._scheduler.submit(worker, run_index, taken)
        if unused_labels:
            step, labels = next(iter(unused_labels.items()))
            raise BadInput(
                f"{labels[0].location}: {run.header.label} has no prompt at step {step}. "
                f"To see its steps, run: {suggest('show', run.reference, store=run.store_path)}"
            )
        return _ParentRun(run.header, tracker.task, evidence, offsets)

    def _free_memory(self, parent: _ParentRun) -> None:
        """Reading, scoring and storing a long run each hold its history. Let only one at a time."""
        if parent.case_offsets and self._cases.size(parent.case_offsets[-1]) > _LARGE_CASE_SIZE:
            self._cases.free_memory()
            self._steps.free_memory()
            return_free_heap()

    def _spool(
        self, case: RetestCase, history: History, tracker: SituationTracker, evidence: str | None
    ) -> int:
        """Check a case's recorded answer against itself, and pool it if its run passed."""
        offset = self._cases.put(case)
        context = case.decision_context(history)
        recorded = parse_decision(case.response, context)
        self._situations[offset] = tracker.advance(context, recorded)
        unscored = check_recorded(recorded, context)
        if unscored and unscored.kind == UNREADABLE:
            self._unreadable.add(offset)
        elif evidence and recorded.actions:
            self._routes.add(self._situations[offset], RightAnswer(recorded, evidence))
        return offset

    def _add_noise_floor_model(self, recorded: RecordedModel) -> None:
        """Ask the recorded model again too, if it is still there and the user did not name it."""
        if not self._options.noise or recorded in self._probed_models:
            return
        self._probed_models.add(recorded)
        if any(worker.config.is_same_model(recorded) for worker in self._scheduler.workers):
            return
        if config := probe_recorded_model(recorded):
            self._scheduler.add_model(config)

    def collect_runs(self) -> Iterator[CompleteRun]:
        """Wait for the answers to each run in turn, and give the runs to store."""
        configs = [worker.config for worker in self._scheduler.workers]
        infos = [model_info(config) for config in configs]
        for run_index, parent in enumerate(self._parents):
            scored_by_model = self._score_run(run_index)
            self._free_memory(parent)
            if not scored_by_model:
                continue
            scores = {
                infos[model_index]: [scored.scores for scored in repeats]
                for model_index, repeats in scored_by_model.items()
            }
            self._report.add_run(parent.header.label, scores)
            for model_index, repeats in scored_by_model.items():
                for repeat, scored in enumerate(repeats):
                    facts = RetestFacts(self._id, model_index, repeat, infos[model_index])
                    header = self._namer.make_header(parent.header, run_index, facts)
                    header = replace(header, started=self._started)
                    steps = (self._steps[offset] for offset in scored.step_offsets)
                    yield build_run(header, facts, configs[model_index], scored.scores, steps)
            self._steps.clear()

    def _score_run(self, run_index: int) -> dict[int, list[_ScoredRun]]:
        """Score each step as soon as its answers come. The result is by model, then by repeat."""
        parent = self._parents[run_index]
        labels = self._labels.get(run_index, {})
        repeats = range(self._options.repeat)
        scored_by_model: dict[int, list[_ScoredRun]] = defaultdict(
            lambda: [_ScoredRun([], []) for _ in repeats]
        )
        history, texts = History(), PromptTexts()
        for offset in parent.case_offsets:
            case = self._cases[offset]
            pooled = self._routes.find(self._situations.pop(offset))
            is_last = offset == parent.case_offsets[-1]
            facts = StepFacts(parent.task, is_last, parent.evidence_of_success, pooled)
            scorer = CaseScorer(case, history, labels.get(case.step, ()), facts, self._judge)
            for model_index, worker in enumerate(self._scheduler.workers):
                config = worker.config
                if not config.takes_cases_of(case.model):
                    continue
                is_asked = offset not in self._unreadable
                answers = [
                    worker.wait_for_answer(run_index, case, repeat) if is_asked else _NOT_ASKED
                    for repeat in repeats
                ]
                if is_asked and not config.noise_floor_for:
                    self._has_transient_errors |= any(a.is_transient_error for a in answers)
                if reason := answers[0].not_askable:
                    unasked = StepScore(step=case.step, kind=NOT_ASKABLE, detail=reason)
                    scores = [unasked] * len(answers)
                else:
                    scores = scorer.score(config, answers)
                for repeat, score in enumerate(scores):
                    events = build_step(case, config, answers[repeat], score, texts)
                    scored = scored_by_model[model_index][repeat]
                    scored.scores.append(score)
                    scored.step_offsets.append(self._steps.put(events))
        return scored_by_model

    def build_report(self) -> Retest:
        report = self._report.build()
        repeats = range(self._options.repeat)
        rows = []
        for model_index, row in enumerate(report.models):
            names = [self._namer.ensure_name(model_index, repeat, row.model) for repeat in repeats]
            rows.append(replace(row, stored=names))
        return replace(
            report,
            models=rows,
            resumed=sum(worker.cache.resumed for worker in self._scheduler.workers),
            resumable=self._has_transient_errors,
            skipped=[parent.header.label for parent in self._parents if not parent.case_offsets],
        )
