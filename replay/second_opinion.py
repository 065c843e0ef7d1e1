"""Asks a model judge about each run of an audit, and stores its answers as runs of their own."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from stillframe._core.evidence.audit.second_opinion import (
    JudgeQuestion,
    RunOpinion,
    SecondOpinion,
    ask_about,
    read_opinion,
    sum_up,
)
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.naming import free_name
from stillframe._core.evidence.datamodel.attempt import ATTEMPT_TOPIC, Attempt
from stillframe._core.evidence.datamodel.entries import Entry, Exit, Facts
from stillframe._core.evidence.datamodel.events import Event, Note, Response, to_entry
from stillframe._core.evidence.run import Header, Run, Summary
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.writer import CompleteRun
from stillframe._core.replay.retest.client import ModelClient, RetryPolicy, list_models
from stillframe._core.replay.retest.endpoint import Endpoint
from stillframe._core.replay.retest.question import Question

ORIGIN = "judge"
_JOBS = 4
_MAX_FIRST_ERRORS = 8


def ask_second_opinion(
    runs: Sequence[Run],
    judge: Endpoint,
    store: Store,
    name: str,
    progress: Callable[[Sequence[Run]], Iterable[Run]] = iter,
) -> SecondOpinion:
    """`name` is that of what was audited. After Ctrl-C, the answers so far are stored too."""
    served = [] if judge.name else list_models(judge)
    if len(served) == 1:
        judge = dataclasses.replace(judge, name=served[0])
    model = (judge.name or judge.host or "model").rpartition("/")[2]
    series = free_name(re.sub(r"[^\w.@=]+", "-", f"{name}@judge-{model}"), store.is_taken, ".")

    client = ModelClient(judge, RetryPolicy())

    def ask(question: JudgeQuestion) -> Response | None:
        return client.ask(Question(question.prompt)).response if question.prompt else None

    opinions: list[RunOpinion] = []
    to_store: list[CompleteRun] = []
    errors: list[str] = []
    # Runs are read on this thread, as those of a file share one temporary file.
    questions = [ask_about(run) for run in runs]
    # A server on this machine may take one request at a time, and the others would time out.
    pool = ThreadPoolExecutor(_JOBS if judge.host else 1)
    try:
        responses = pool.map(ask, questions)
        for run, question, response in zip(progress(runs), questions, responses, strict=True):
            opinions.append(read_opinion(run, question, response))
            if response and response.error:
                errors.append(response.error)
            elif response:
                header = Header(origin=ORIGIN, parent=run.header.id or None, series=series)
                header = replace(header, position=len(to_store) + 1)
                to_store.append(_build_run(header, question, response, opinions[-1], model))
            if len(errors) == _MAX_FIRST_ERRORS and not to_store:
                break
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        if to_store:
            store.add(to_store)
    if not to_store:
        why = errors[0] if errors else "no run has a task, and steps or an answer"
        raise BadInput(f"The judge gave no answer: {why}. Mend that, or leave out --judge.")
    return sum_up(model, series, opinions)


def _build_run(
    header: Header, question: JudgeQuestion, response: Response, opinion: RunOpinion, model: str
) -> CompleteRun:
    """It has no check, and so no outcome: an opinion must not be taken for a verdict."""
    assert question.prompt
    text = f"Model-labelled opinion on {opinion.run}: {opinion.opinion or opinion.error}"
    note = Note(by="stillframe", text=text, data={"second_opinion": opinion})
    events: list[Event] = [question.prompt, response, note]
    entries: list[Entry] = [Facts.of(ATTEMPT_TOPIC, Attempt(task_id=question.task_id))]
    entries += (to_entry(replace(event, step=1)) for event in events)
    summary = Summary(ending="exited", seconds=response.seconds, steps=1, model=model)
    return CompleteRun(header, [*entries, Exit(time=response.seconds or 0.0)], summary)
