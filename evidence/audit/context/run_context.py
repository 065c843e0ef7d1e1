"""The state that the checks of one run share, brought up to date event by event."""

from collections.abc import Sequence

from stillframe._core.evidence.audit.context.choices import ChoiceTracker, ModelChoice
from stillframe._core.evidence.audit.context.fingerprint import RunFingerprint
from stillframe._core.evidence.audit.context.pages import SeenPages, normalize_words
from stillframe._core.evidence.audit.context.sent_messages import SendTracker, SentMessage
from stillframe._core.evidence.audit.context.statements import Statement, StatementCollector
from stillframe._core.evidence.bundle.manifest import Slice
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.datamodel.describe import answer_text, full_text
from stillframe._core.evidence.datamodel.events import (
    Effect,
    Event,
    Note,
    Prompt,
    Response,
    Snapshot,
)
from stillframe._core.evidence.decisions import Decision, DecisionContext, parse_decision
from stillframe._core.evidence.run import Run

Inference = ModelChoice | SentMessage | Statement
"""Something that no single event says, and that the context works out from several."""


class RunContext:
    """What the agent has seen, chosen, sent and reported so far."""

    def __init__(self, run: Run) -> None:
        is_slice = isinstance(run, BundleRun) and run.manifest.slice != Slice()
        self.run = run
        self.pages = SeenPages(has_gaps=is_slice or run.header.origin == "retest")
        self.model_texts = SeenPages()
        """What the model wrote, searchable as pages are."""
        self.task = ""
        """The task in the first prompt that has one, as normalized words."""
        self.choices = ChoiceTracker()
        self.sends = SendTracker(self.pages)
        self.statements = StatementCollector(run, self.sends)
        self.fingerprint = RunFingerprint(run)
        self._response: Response | None = None
        self._effects: list[Effect] = []
        self._last_decision: tuple[Decision, Response] | None = None

    def on_read(self, event: Event) -> None:
        """Note damage as soon as it is read, which is before any event of its step is checked."""
        self.fingerprint.add(event)
        if isinstance(event, Note) and event.by == "damage":
            self.pages.mark_gap()

    def add_event(self, event: Event, decision_context: DecisionContext) -> Sequence[Inference]:
        match event:
            case Snapshot() if not event.is_still:
                self.pages.add_snapshot(event)
                self.statements.learn_labels(event)
            case Prompt():
                self.pages.add_prompt(event)
                self.task = self.task or normalize_words(" ".join(decision_context.tasks))
            case Response() if not event.error:
                choices = self.end_response(decision_context)
                self._response = event
                self.model_texts.add_text(answer_text(event))
                return choices
            case Effect():
                self._effects.append(event)
                if message := self.sends.add_effect(event):
                    return [message]
            case Note(data={"role": "tool"}):
                self.pages.add_text(event.text)
            case Note(by="stillframe", data={"unlogged": _}):
                self.pages.mark_gap()
            case Note(by="raw"):
                self.pages.add_text(full_text(event))
            case Note(by="agent") if event.data is None:
                self.statements.add_text(event.text, event)
        return ()

    def end_response(self, decision_context: DecisionContext) -> list[ModelChoice]:
        """Match the latest response with the effects since, as a new response or step begins."""
        response, effects = self._response, self._effects
        if not (response or effects):
            return []
        self._response, self._effects = None, []
        decision = parse_decision(response, decision_context)
        if response:
            self._last_decision = decision, response
        return self.choices.match(response, decision, effects, decision_context)

    def end_run(self) -> list[Statement]:
        """All that the agent reported. It comes last, so that every page has been seen."""
        if self._last_decision:
            self.statements.add_final_answer(*self._last_decision)
        self.statements.add_stdout()
        return self.statements.latest()
