"""Scores a model's answers at one step, against the recorded answer and the right ones."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Response
from stillframe._core.evidence.decisions import FAILURES, Decision, agree, judge, parse_decision
from stillframe._core.evidence.decisions.failures import AGREED
from stillframe._core.evidence.run import Summary
from stillframe._core.replay.retest.cases import RetestCase
from stillframe._core.replay.retest.client import ModelAnswer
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


def find_evidence_of_success(summary: Summary) -> str | None:
    """What says that a run's decisions were right. A failed run does not say which was wrong."""
    if not (summary.passed and summary.checks):
        return None
    if all(check.by in ("agent", "harness", "unknown") for check in summary.checks):
        return "the agent's own word"
    return "checks"


class CaseScorer:
    """Scores the answers to one case."""

    def __init__(
        self, case: RetestCase, labels: Sequence[AnswerLabel], evidence_of_success: str | None
    ) -> None:
        self._case = case
        self._scene = case.decision_context
        self._recorded = parse_decision(case.response, self._scene)
        self._right_by = "labels" if labels else evidence_of_success
        self._right_decisions = [label.to_decision(self._scene, self._recorded) for label in labels]
        if evidence_of_success and not labels and self._recorded.actions:
            self._right_decisions = [self._recorded]

    def score(self, config: ModelConfig, answers: Sequence[ModelAnswer]) -> list[StepScore]:
        """A score for each of one model's repeated answers."""
        decisions = [
            parse_decision(self._check_truncation(a, config), self._scene) for a in answers
        ]
        first = next((decision for decision in decisions if not decision.error), None)
        scores = []
        for answer, decision in zip(answers, decisions, strict=True):
            verdict = judge(decision, self._recorded, self._scene)
            is_right = self._is_right(decision)
            response = answer.response
            score = StepScore(
                step=self._case.step,
                kind=verdict.kind,
                detail=verdict.detail,
                right=is_right,
                right_by=None if is_right is None else self._right_by,
                wavered=self._differs_from_first(decision, first),
                floor=config.is_same_model(self._case.model),
                lost=answer.lost,
                input_tokens=response.input_tokens,
                output_tokens=response.output_tokens,
                seconds=None if response.error else response.seconds,
            )
            scores.append(score)
        return scores

    def _is_right(self, decision: Decision) -> bool | None:
        if decision.error or not self._right_decisions:
            return None
        return any(agree(decision, right, self._scene) for right in self._right_decisions)

    def _differs_from_first(self, decision: Decision, first: Decision | None) -> bool | None:
        if not first or decision is first or decision.error or not self._recorded.actions:
            return None
        return not agree(decision, first, self._scene)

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
