"""Reads the test cases of a run: each recorded prompt, with all that scoring an answer needs."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Prompt, Response, Snapshot
from stillframe._core.evidence.datamodel.provenance import Service
from stillframe._core.evidence.decisions import DecisionContext, with_contexts
from stillframe._core.evidence.decisions.context import History
from stillframe._core.evidence.decisions.points import Layout
from stillframe._core.evidence.decisions.prompt_texts import PromptTexts
from stillframe._core.evidence.dialects.models.server_state import uses_server_state
from stillframe._core.evidence.run import Run
from stillframe._core.replay.retest.prompt_json import hash_prompt
from stillframe._core.replay.retest.question import Question, QuestionReader

NOT_ASKABLE = "not askable"
"""The kind of score of a step that cannot be put to a model as it was put then."""


class RecordedModel(NamedTuple):
    """The model that answered a step when it was recorded."""

    url: str | None
    """None where the run is not the user's own recording: a stranger's address is never asked."""
    dialect: str
    name_in_request: str | None
    name_in_response: str | None
    file: str | None
    sha256: str | None


class RetestCase(NamedTuple):
    """One step of a run that has a prompt."""

    step: int
    question: Question
    snapshots: list[Snapshot]
    response: Response | None
    model: RecordedModel
    digest: str
    """A hash of the prompt, so that a cached answer is never taken for another prompt's."""
    layout: Layout

    @property
    def prompt(self) -> Prompt:
        return self.question.prompt

    def decision_context(self, history: History | None = None) -> DecisionContext:
        return DecisionContext(self.prompt, self.snapshots, self.layout, history)


def read_cases(run: Run, *, images: bool = True) -> Iterator[RetestCase]:
    texts = PromptTexts()
    questions = QuestionReader(run, texts, images=images)
    services = run.provenance().services
    urls = {tap.name: tap.url for tap in run.taps() if run.header.origin == "record"}
    for step, decision_context in with_contexts(run.steps()):
        # An agent that was refused may try again with other settings. The last try was answered.
        prompt = next((e for e in reversed(step.events) if isinstance(e, Prompt)), None)
        if not prompt or not (prompt.messages or uses_server_state(prompt)):
            continue
        question = questions.read(prompt, step.response)
        service = services.get(prompt.tap)
        if not service or not _describes_model(service, prompt.model):
            service = Service(kind="model")
        model = RecordedModel(
            url=urls.get(prompt.tap),
            dialect=prompt.dialect,
            name_in_request=prompt.model,
            name_in_response=step.response.model if step.response else None,
            file=service.model_file,
            sha256=service.model_sha256,
        )
        snapshots = [replace(snapshot, image=None) for snapshot in decision_context.snapshots]
        digest = hash_prompt(question.prompt, texts)[:16]
        layout = decision_context.layout
        yield RetestCase(step.number, question, snapshots, step.response, model, digest, layout)


def _describes_model(service: Service, model: str | None) -> bool:
    """Ollama serves several models, and the provenance describes only the first that was used."""
    return not model or service.model == model or not str(service.version).startswith("Ollama")
