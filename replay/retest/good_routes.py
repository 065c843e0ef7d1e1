"""Pools what the passing runs of a task did on each page, so that any good route is right."""

import re
from collections import defaultdict
from hashlib import sha256
from typing import NamedTuple

from stillframe._core.evidence.analysis.attempts import find_task
from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.events import Prompt, Snapshot
from stillframe._core.evidence.decisions import Decision, DecisionContext
from stillframe._core.evidence.decisions.candidates import parse_elements
from stillframe._core.evidence.run import Summary
from stillframe._core.replay.retest.prompt_json import hash_prompt

# An element's id can change each time that the page is loaded.
_ELEMENT_ID = re.compile(r"\[ref=\w+\]|\buid=\w+|(?m:^)[ \t*]*\[[\w-]+\]")
_LOOPBACK_PORT = re.compile(r"(?<=//127\.0\.0\.1):\d+|(?<=//localhost):\d+")


class RightAnswer(NamedTuple):
    decision: Decision
    by: str
    """What says that it is right: labels, checks, or the agent's own word."""


def find_evidence_of_success(summary: Summary) -> str | None:
    """What says that a run's decisions were right. A failed run does not say which was wrong."""
    if not (summary.passed and summary.checks):
        return None
    if all(check.by in ("agent", "harness", "unknown") for check in summary.checks):
        return "the agent's own word"
    return "checks"


class GoodRoutes:
    """The decisions of passing runs, by the situation in which they were made."""

    def __init__(self) -> None:
        self._answers: dict[bytes, dict[str, RightAnswer]] = defaultdict(dict)

    def add(self, situation: bytes, answer: RightAnswer) -> None:
        # An id that names no known element may mean another one in another run.
        actions = answer.decision.actions
        if not any(re.search(r"\d", it.target or "") and not it.candidate for it in actions):
            self._answers[situation].setdefault(str(answer.decision), answer)

    def find(self, situation: bytes) -> list[RightAnswer]:
        return list(self._answers.get(situation, {}).values())


class SituationTracker:
    """Follows one run. A situation is the task, the page, and what the run has done on that page.

    The last part keeps the steps of a form apart, on a page that looks the same at each of them.
    """

    def __init__(self, stated: Attempt) -> None:
        self.task = stated.task
        self._task_key = stated.task_id or stated.task
        self._done_on_page: dict[bytes, bytes] = {}

    def advance(self, context: DecisionContext, decision: Decision) -> bytes:
        """The situation of the run's next step, at which it made this decision."""
        self.task = self.task or find_task(context.prompt)
        if not self._task_key:  # The task may be in the system prompt, with no mark to find it by.
            system = [turn.text for turn in context.prompt.messages if turn.role == "system"]
            self._task_key = _digest([self.task, system]).hex()
        page = _digest([self._task_key, _describe_page(context)])
        situation = self._done_on_page.get(page, page)
        self._done_on_page[page] = _digest([situation.hex(), str(decision)])
        return situation


def _describe_page(context: DecisionContext) -> object:
    if context.snapshots:
        return sorted(set(map(_describe_snapshot, context.snapshots)))
    turns = context.prompt.messages
    if turns and (turns[-1].images or any(parse_elements(turns[-1].text))):
        return turns[-1].text, turns[-1].images
    # A last message such as "OK" tells nothing of the page, so the whole prompt must be the same.
    return hash_prompt(Prompt(messages=turns), context.history.texts)


def _describe_snapshot(snapshot: Snapshot) -> str:
    elements = [str(element) for element in snapshot.elements if element.name or element.role]
    parts = [snapshot.url or "", _ELEMENT_ID.sub("", snapshot.text), *elements]
    return _LOOPBACK_PORT.sub("", "\n".join(parts))


def _digest(value: object) -> bytes:
    return sha256(jsontext.dumps(value).encode()).digest()[:16]
