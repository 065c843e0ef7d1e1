"""The state that the checks of one run share, brought up to date event by event."""

import re
from collections.abc import Sequence

from stillframe._core.evidence.analysis.attempts import AttemptReader
from stillframe._core.evidence.audit.context.actions import ActionLog
from stillframe._core.evidence.audit.context.answer_text import says_nothing
from stillframe._core.evidence.audit.context.choices import ChoiceTracker, ModelChoice
from stillframe._core.evidence.audit.context.fingerprint import RunFingerprint
from stillframe._core.evidence.audit.context.pages import SeenPages, normalize_words
from stillframe._core.evidence.audit.context.screenshots import Screenshots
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
    Source,
)
from stillframe._core.evidence.decisions import DecisionContext, parse_decision
from stillframe._core.evidence.decisions.context import History
from stillframe._core.evidence.run import Run

_LABEL_END = re.compile("[:=]")
_STORY_PATH = re.compile(r"text|element|(?:messages|elements|tool_calls)(?:\[\d+\](?:\.text)?)?")

Inference = ModelChoice | SentMessage | Statement
"""Something that no single event says, and that the context works out from several."""


class RunContext:
    """What the agent has seen, chosen, sent and reported so far."""

    def __init__(self, run: Run, use_ocr: bool = False) -> None:
        is_slice = isinstance(run, BundleRun) and run.manifest.slice != Slice()
        self.run = run
        self.pages = SeenPages(has_gaps=is_slice or run.header.origin == "retest")
        self.model_texts = SeenPages()
        """What the model wrote, searchable as pages are."""
        self.task = ""
        """The task in the first prompt that has one, as normalized words."""
        self.history = History()
        self.choices = ChoiceTracker()
        self.sends = SendTracker(self.pages)
        self.statements = StatementCollector(run, self.sends)
        self.fingerprint = RunFingerprint(run)
        self.screenshots = Screenshots(run, use_ocr)
        self.actions = ActionLog(self.screenshots)
        self._attempt_reader = AttemptReader(run)
        self.stated = self.attempt = self._attempt_reader.stated
        """At the run's end, `attempt` also gets what its events tell."""
        self.has_own_answer = False
        """Whether the model or the log gives a final answer, and not only the agent's output."""
        self.hidden_events = 0
        """How many events have a page, a message or an action that a bundle hides whole."""
        self._last_event: Event | None = None
        self._response: Response | None = None
        self._effects: list[Effect] = []
        self._last_response: Response | None = None

    @property
    def has_pages(self) -> bool:
        """Whether there is any text or screenshot in which a fact can be sought."""
        return bool(self.pages) or (self.pages.has_images and self.screenshots.use_ocr)

    def on_read(self, event: Event) -> None:
        """Note damage as soon as it is read, which is before any event of its step is checked."""
        self.fingerprint.add(event)
        self._attempt_reader.add(event)
        self._last_event = event
        if isinstance(event, Note) and event.by == "damage":
            self.pages.mark_gap()
        if not isinstance(event, Note) and any(
            map(_STORY_PATH.fullmatch, event.hidden_fields or ())
        ):
            self.hidden_events += 1
            self.pages.mark_gap()

    def add_event(self, event: Event, decision_context: DecisionContext) -> Sequence[Inference]:
        match event:
            case Snapshot() if not event.is_still:
                self.pages.add_snapshot(event)
                self.screenshots.add_snapshot(event)
                self.actions.add_snapshot(event)
                if event.text:
                    self.statements.learn_labels(event)
            case Prompt():
                self.pages.add_prompt(event)
                self.screenshots.add_prompt(event)
                self.task = self.task or normalize_words(" ".join(decision_context.tasks))
            case Response() if not event.error:
                choices = self.end_response(decision_context)
                self._response = self._last_response = event
                self.actions.begin_response()
                self.model_texts.add_text(answer_text(event))
                return choices
            case Effect():
                self._effects.append(event)
                self.actions.add_effect(event)
                if message := self.sends.add_effect(event):
                    return [message]
            case Note(data={"role": "tool"}):
                self.pages.add_text(event.text)
            case Note(by="stillframe", data={"unlogged": _}):
                self.pages.mark_gap()
            case Note(by="raw"):
                self.pages.add_text(full_text(event))
            case Note(source=Source()) if event.text[:1] == "{" and self.stated.answer is not None:
                pass  # Beside the answer, an imported record may hold a judge's or a key's words.
            case Note(by="agent") if event.data is None and _LABEL_END.search(event.text):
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
            self.actions.add_decision(decision, response)
        return self.choices.match(response, decision, effects, decision_context)

    def end_run(self) -> list[Statement]:
        """All that the agent reported. It comes last, so that every page has been seen."""
        self.attempt = self._attempt_reader.attempt()
        self.task += normalize_words(self.attempt.task or "") if self.has_pages else ""
        answer, event = self._attempt_reader.own_answer(), self._last_response or self._last_event
        self.has_own_answer = bool(answer and not says_nothing(answer))
        if answer and event and self.has_own_answer:
            self.statements.add_final_answer(answer, event, self.has_pages)
        self.statements.add_stdout()
        return self.statements.latest()
