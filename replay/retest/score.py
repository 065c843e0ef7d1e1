"""Scores a model's answers at one step, against the recorded answer and the right ones."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Response
from stillframe._core.evidence.decisions import FAILURES, Decision, judge, parse_decision
from stillframe._core.evidence.decisions.agreement import AskJudge, Comparison
from stillframe._core.evidence.decisions.context import History
from stillframe._core.evidence.decisions.failures import (
    AGREED,
    NOT_COMPARED,
    Judgement,
    check_recorded,
)
from stillframe._core.replay.retest.answer_judge import AnswerJudge, JudgeReply
from stillframe._core.replay.retest.cases import RetestCase
from stillframe._core.replay.retest.client import ModelAnswer
from stillframe._core.replay.retest.good_routes import RightAnswer
from stillframe._core.replay.retest.labels import AnswerLabel
from stillframe._core.replay.retest.model_config import ModelConfig

# Tokenizers differ, so a prompt counts as truncated only where its token count falls by more than
# they do. Less of a fall is enough where the count is also the size of a context.
_MIN_TOKENS_LOST = 200
_TRUNCATED_SHARE = 0.55
_TRUNCATED_SHARE_OF_FULL_CONTEXT = 0.9
_MAX_CHARACTERS_PER_TOKEN = 6
# A lower count is a placeholder, or leaves out what was cached.
_MIN_CONTEXT = 128


class StepScore(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The score of one answer. A stored retest has it under these field names."""

    step: int
    kind: str
    """`agreed`, a kind of failure, `error`, or the reason why the step is not scored."""
    detail: str = ""
    answer: str | None = None
    """Where the recording gave its final answer: `agreed`, `differed` or `not compared`."""
    by_distance: bool = False
    """Coordinates were compared by their distance, since no recorded box told what they hit."""
    judge: str | None = None
    """The model that was asked whether two texts mean the same."""
    judge_replies: tuple[str, ...] = ()
    is_model_labelled: bool = False
    """The judge gave a verdict."""
    right: bool | None = None
    """None where the right answer is not known."""
    right_by: str | None = None
    """What says which answer is right: labels, checks, or the agent's own word."""
    wavered: bool | None = None
    """Whether this repeat differs from the model's first. None where that cannot be said."""
    floor: bool = False
    """The model is the one that was recorded, so this answer counts for the noise floor."""
    lost: tuple[str, ...] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None

    @property
    def agreed(self) -> bool | None:
        """None for an error, and for a step that is not scored."""
        if self.kind == AGREED:
            return True
        return False if self.kind in FAILURES else None


class StepFacts(NamedTuple):
    """What scoring needs to know of a step's place among the runs."""

    task: str | None
    is_last: bool
    evidence_of_success: str | None
    """What says that its own run passed."""
    pooled: Sequence[RightAnswer]
    """What passing runs did in the same situation."""


class CaseScorer:
    """Scores the answers to one case."""

    def __init__(
        self,
        case: RetestCase,
        history: History,
        labels: Sequence[AnswerLabel],
        facts: StepFacts,
        answer_judge: AnswerJudge | None = None,
    ) -> None:
        self._case = case
        self._facts = facts
        self._judge = answer_judge
        self._context = case.decision_context(history)
        self._recorded = parse_decision(case.response, self._context)
        self._right_answers = self._find_right_answers(labels)

    def _find_right_answers(self, labels: Sequence[AnswerLabel]) -> list[RightAnswer]:
        recorded, facts = self._recorded, self._facts
        if labels:
            return [RightAnswer(it.to_decision(self._context, recorded), "labels") for it in labels]
        is_remark = recorded.is_free_text and not facts.is_last
        if is_remark or check_recorded(recorded, self._context):
            return []
        own = (
            [RightAnswer(recorded, facts.evidence_of_success)] if facts.evidence_of_success else []
        )
        return [*own, *facts.pooled]

    def score(self, config: ModelConfig, answers: Sequence[ModelAnswer]) -> list[StepScore]:
        """A score for each of one model's repeated answers."""
        decisions = [
            parse_decision(self._check_truncation(a, config), self._context) for a in answers
        ]
        first = next((decision for decision in decisions if not decision.error), None)
        scores = []
        for answer, decision in zip(answers, decisions, strict=True):
            replies: list[JudgeReply] = []
            ask_judge = partial(self._ask_judge, replies) if self._judge else None
            verdict = judge(decision, self._recorded, self._context, ask_judge, self._facts.is_last)
            is_right, right_by = self._is_right(decision, ask_judge)
            response = answer.response
            score = StepScore(
                step=self._case.step,
                kind=verdict.kind,
                detail=_with_judge_reply(verdict, replies),
                answer=verdict.answer,
                by_distance=verdict.by_distance,
                judge=self._judge.name if self._judge and replies else None,
                judge_replies=tuple(reply.text for reply in replies),
                is_model_labelled=any(reply.is_same is not None for reply in replies),
                right=is_right,
                right_by=right_by,
                wavered=self._differs_from_first(decision, first),
                floor=config.is_same_model(self._case.model),
                lost=answer.lost,
                input_tokens=response.input_tokens,
                output_tokens=response.output_tokens,
                seconds=None if response.error else response.seconds,
            )
            scores.append(score)
        return scores

    def _ask_judge(self, replies: list[JudgeReply], new: str, recorded: str) -> bool | None:
        assert self._judge
        task = self._facts.task or "\n".join(self._context.tasks[-1:])
        reply = self._judge.compare(task, new, recorded)
        if reply not in replies:
            replies.append(reply)
        return reply.is_same

    def _is_right(
        self, decision: Decision, ask_judge: AskJudge | None
    ) -> tuple[bool | None, str | None]:
        """Whether a decision is right, and what says so."""
        if decision.error or not self._right_answers:
            return None, None
        is_known = True
        for right in self._right_answers:
            is_same = Comparison(decision, right.decision, self._context, ask_judge).is_same
            if is_same:
                return True, right.by
            is_known &= is_same is not None or decision.cut_off
        return (False, self._right_answers[0].by) if is_known else (None, None)

    def _differs_from_first(self, decision: Decision, first: Decision | None) -> bool | None:
        if not first or decision is first or decision.error or not self._recorded.actions:
            return None
        is_same = Comparison(decision, first, self._context).is_same
        return None if is_same is None else not is_same

    def _check_truncation(self, answer: ModelAnswer, config: ModelConfig) -> Response:
        """The response, made an error if the server cut the prompt to fit its context.

        Some servers do that silently, and only the token count shows it.
        """
        response = answer.response
        counted = response.input_tokens or 0
        if response.error or counted < _MIN_CONTEXT:
            return response
        turns = config.variant.apply(self._case.prompt).messages
        # The recorded count holds for the same text only, and models count images differently.
        is_changed = answer.lost or config.variant.system is not None
        recorded = None
        if self._case.response and not is_changed and not any(turn.images for turn in turns):
            recorded = self._case.response.input_tokens
        sent = recorded or sum(len(turn.text) for turn in turns) // _MAX_CHARACTERS_PER_TOKEN
        is_power_of_two = counted >= 512 and counted.bit_count() == 1
        is_context_full = counted == config.service.context or is_power_of_two
        share = _TRUNCATED_SHARE_OF_FULL_CONTEXT if is_context_full else _TRUNCATED_SHARE
        if sent - counted < _MIN_TOKENS_LOST or counted >= sent * share:
            return response
        expected = f"{recorded:,} when recorded" if recorded else f"at least {sent:,} by its length"
        return replace(response, error=f"the server cut the prompt: {counted:,} tokens, {expected}")


def _with_judge_reply(verdict: Judgement, replies: Sequence[JudgeReply]) -> str:
    """The verdict's detail. It starts with the judge's reply where that settled nothing."""
    if verdict.kind == NOT_COMPARED and replies:
        return f"the judge gave no verdict ({replies[0].text}): {verdict.detail}"
    return verdict.detail
