"""Scoring one answer. Pure."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Response
from stillframe._core.evidence.decisions import FAILURES, agree, decide, judge
from stillframe._core.evidence.decisions.failures import AGREED
from stillframe._core.replay.retest.asking import Answer
from stillframe._core.replay.retest.cases import Case
from stillframe._core.replay.retest.columns import Column
from stillframe._core.replay.retest.labels import Label

# Tokenizers differ, so a prompt is taken as cut only where the count falls by more than they do.
_LEAST_SHARE, _LEAST_LOSS = 0.55, 200
_MOST_CHARACTERS_A_TOKEN = 6
# A lower count is a stand-in, or leaves out what was cached.
_SMALLEST_CONTEXT = 128


class Mark(Struct, frozen=True, kw_only=True, omit_defaults=True):
    step: int
    kind: str
    detail: str = ""
    right: bool | None = None
    """None where the right answer is not known."""
    right_by: str | None = None
    wavered: bool | None = None
    """Whether this repeat differs from the model's first. None where that cannot be said."""
    floor: bool = False
    """The model is the one that was recorded."""
    lost: tuple[str, ...] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None

    @property
    def agreed(self) -> bool | None:
        """None for an error, and for a step that is not scored."""
        return self.kind == AGREED if self.kind == AGREED or self.kind in FAILURES else None


class Marker:
    """Marks the answers to one case."""

    def __init__(self, case: Case, labels: Sequence[Label], vouched_by: str | None) -> None:
        self._case, self._scene = case, case.scene
        self._recorded = decide(case.response, self._scene)
        self._right_by = "labels" if labels else vouched_by
        self._right = [label.decision(self._scene, self._recorded) for label in labels]
        if vouched_by and not labels and self._recorded.actions:
            self._right = [self._recorded]

    def marks(self, column: Column, repeats: Sequence[Answer]) -> list[Mark]:
        responses = [self._checked(answer, column) for answer in repeats]
        decisions = [decide(response, self._scene) for response in responses]
        first = next((decision for decision in decisions if not decision.error), None)
        marks = []
        for answer, new in zip(repeats, decisions, strict=True):
            verdict = judge(new, self._recorded, self._scene)
            is_judged = bool(self._right) and not new.error
            is_repeat = first is not new and not new.error and bool(self._recorded.actions)
            response = answer.response
            mark = Mark(
                step=self._case.step,
                kind=verdict.kind,
                detail=verdict.detail,
                right=any(agree(new, it, self._scene) for it in self._right) if is_judged else None,
                right_by=self._right_by if is_judged else None,
                wavered=not agree(new, first, self._scene) if first and is_repeat else None,
                floor=column.is_the(self._case.by),
                lost=answer.lost,
                input_tokens=response.input_tokens,
                output_tokens=response.output_tokens,
                seconds=None if response.error else response.seconds,
            )
            marks.append(mark)
        return marks

    def _checked(self, answer: Answer, column: Column) -> Response:
        """Some servers cut a prompt to fit their context, and only the token count shows it."""
        response, prompt = answer.response, column.variant.of(self._case.prompt)
        then = self._case.response.input_tokens if self._case.response else None
        if (
            answer.lost
            or column.variant.system is not None
            or any(t.images for t in prompt.messages)
        ):
            then = None
        if response.error or (now := response.input_tokens or 0) < _SMALLEST_CONTEXT:
            return response
        sent = then or sum(len(turn.text) for turn in prompt.messages) // _MOST_CHARACTERS_A_TOKEN
        is_full = now == column.service.context or (now >= 512 and now.bit_count() == 1)
        if sent - now >= _LEAST_LOSS and (
            now < sent * _LEAST_SHARE or (is_full and now < sent * 0.9)
        ):
            known = f"{then:,} when recorded" if then else f"at least {sent:,} by its length"
            return replace(response, error=f"the server cut the prompt: {now:,} tokens, {known}")
        return response
