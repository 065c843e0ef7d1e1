"""Finds the smallest part of a prompt that a model's decision depends on, by delta debugging."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.describe import full_text
from stillframe._core.evidence.datamodel.events import Prompt, Response, Turn
from stillframe._core.evidence.decisions import Decision, DecisionContext, agree, parse_decision
from stillframe._core.evidence.decisions.candidates import parse_elements
from stillframe._core.evidence.seal.hidden_values import has_hole

_LINE_AND_BLANKS = re.compile(r"\s*\S[^\n]*(?:\n(?:[ \t\r]*\n)*|\Z)")
_MAX_LINE_LENGTH = 400
# A longer line is split after a JSON object, between tags, or after a sentence.
_LONG_LINE_BREAK = re.compile(r"(?<=\},)|(?<=>)(?=<\w)|(?<=\. )")
_EMPTY_MESSAGE = "…"  # Servers refuse one that is really empty.

_Subset = tuple[int, ...]
"""The indexes of the parts that are kept."""


class _PromptPart(NamedTuple):
    """A part of a prompt that is kept or dropped as a whole."""

    kind: Literal["instruction", "candidate", "line", "image", "history"]
    text: str
    turn_indexes: tuple[int, ...]
    """The message that it is in, or for history the messages that it is."""


class Needed(Struct, frozen=True):
    """A part of the prompt that the decision depends on."""

    kind: str
    """instruction, candidate, line, image or history."""
    text: str
    without: str | None
    """What the model decided with this dropped as well. None if that was not tried."""


class Why(Struct, frozen=True, kw_only=True):
    """The result of `why`."""

    decision: str
    """What the model decided on the whole prompt."""
    recorded: str
    agrees: bool
    noise: str | None = None
    """Another decision that it gave to the same whole prompt. Then nothing was dropped."""
    parts: int
    needed: list[Needed] = []
    smallest: bool = False
    """Dropping any one more part changed the decision: no error or limit left one untried."""
    held: int = 0
    """Of `repeat` fresh tries of what is left, how many gave the decision."""
    repeat: int
    calls: int
    errors: int


def explain_decision(
    decision_context: DecisionContext,
    recorded_response: Response | None,
    ask: Callable[[Prompt], Response],
    repeat: int,
    max_calls: int,
) -> Why:
    """Drop parts of the prompt. What is left must give the model's decision `repeat` times over."""
    parts = list(_split_prompt(decision_context.prompt))
    decisions = [
        parse_decision(ask(decision_context.prompt), decision_context) for _ in range(repeat)
    ]
    if error := next((decision.error for decision in decisions if decision.error), None):
        raise BadInput(f"The model did not answer the whole prompt: {error}. Check --model.")
    first, *others = decisions
    if first.is_free_text:
        raise BadInput(
            "The model answers this prompt with free text, so there is no decision to explain. "
            "Choose a step at which it acts."
        )
    recorded = parse_decision(recorded_response, decision_context)
    result = Why(
        decision=str(first),
        recorded=str(recorded),
        agrees=agree(first, recorded, decision_context),
        noise=next(
            (str(other) for other in others if not _repeats(other, first, decision_context)), None
        ),
        parts=len(parts),
        repeat=repeat,
        calls=repeat,
        errors=0,
    )
    if result.noise is not None:
        return result
    # The whole prompt has had `repeat` calls, and as many are held back to confirm the result.
    minimizer = _PromptMinimizer(decision_context, parts, first, ask, max_calls - 2 * repeat)
    # A steady model needs one answer a trial. Only after a lucky one are all of them asked for.
    for tries in sorted({1, repeat}):
        kept = minimizer.minimize(tries)
        if len(kept) == len(parts):
            held = repeat
        else:
            held = sum(minimizer.try_subset(kept) for _ in range(repeat))
        if held == repeat:
            break
    needed = [
        Needed(parts[index].kind, parts[index].text, minimizer.decision_without(index, kept))
        for index in kept
    ]
    return replace(
        result,
        needed=needed,
        smallest=all(part.without is not None for part in needed),
        held=held,
        calls=repeat + minimizer.calls,
        errors=minimizer.errors,
    )


class _PromptMinimizer:
    """Searches for the fewest parts of a prompt that still give one decision."""

    def __init__(
        self,
        decision_context: DecisionContext,
        parts: Sequence[_PromptPart],
        target: Decision,
        ask: Callable[[Prompt], Response],
        max_calls: int,
    ) -> None:
        self.calls = 0
        self.errors = 0
        self._scene = decision_context
        self._parts = parts
        self._target = target
        self._ask = ask
        self._max_calls = max_calls
        # For subsets that were not enough: what the model decided, or None after an error.
        self._failed: dict[_Subset, str | None] = {}

    def minimize(self, tries: int) -> _Subset:
        """Drop halves, then quarters, down to single parts, and those until no more will go.

        Parts go only if the decision holds `tries` times. It stops when the calls are used up.
        """
        kept = tuple(range(len(self._parts)))
        size = len(kept)
        while kept:
            size = (size + 1) // 2
            before = kept
            for start in range(0, len(before), size):
                dropped = set(before[start : start + size])
                fewer = tuple(index for index in kept if index not in dropped)
                if fewer in self._failed:
                    continue
                if self.calls + tries > self._max_calls:
                    return kept
                if all(self.try_subset(fewer) for _ in range(tries)):
                    kept = fewer
            if size == 1 and kept == before:
                break
        return kept

    def try_subset(self, kept: _Subset) -> bool:
        """Ask the model with only these parts. True if it gives the same decision."""
        prompt = _keep_parts(self._scene.prompt, self._parts, set(kept))
        decision = parse_decision(self._ask(prompt), self._scene)
        self.calls += 1
        if decision.error:
            self.errors += 1
        is_same = _repeats(decision, self._target, self._scene)
        if not is_same:
            self._failed[kept] = None if decision.error else str(decision)
        return is_same

    def decision_without(self, dropped: int, kept: _Subset) -> str | None:
        """What the model decided with one more part dropped. None if that is not known."""
        return self._failed.get(tuple(index for index in kept if index != dropped))


def _split_prompt(prompt: Prompt) -> Iterator[_PromptPart]:
    """Split the instructions, the task and the latest exchange by line.

    An earlier answer stays whole, with what it led to, since a tool's result cannot stand without
    its call.
    """
    groups = _group_by_answer(prompt.messages)
    for number, indexes in enumerate(groups):
        if 0 < number < len(groups) - 1:
            turns = tuple(prompt.messages[index] for index in indexes)
            yield _PromptPart("history", full_text(Prompt(messages=turns)), tuple(indexes))
        else:
            for index in indexes:
                yield from _split_turn(prompt.messages[index], index)


def _group_by_answer(turns: Sequence[Turn]) -> list[list[int]]:
    """The indexes of the turns before the model's first answer, then of each answer and after."""
    groups: list[list[int]] = [[]]
    previous_role = None
    for index, turn in enumerate(turns):
        if turn.role == "assistant" and previous_role != "assistant":
            groups.append([])
        groups[-1].append(index)
        previous_role = turn.role
    return groups


def _split_turn(turn: Turn, index: int) -> Iterator[_PromptPart]:
    for text in _split_text(turn.text):
        if turn.role == "system":
            yield _PromptPart("instruction", text, (index,))
        else:
            yield _PromptPart("candidate" if any(parse_elements(text)) else "line", text, (index,))
    if turn.images:
        yield _PromptPart("image", "", (index,))


def _split_text(text: str) -> Iterator[str]:
    """Pieces that join up to the text again. Blank lines go with the line above."""
    for line in _LINE_AND_BLANKS.findall(text.rstrip()):
        if len(line) > _MAX_LINE_LENGTH:
            yield from filter(None, _LONG_LINE_BREAK.split(line))
        else:
            yield line


def _keep_parts(prompt: Prompt, parts: Sequence[_PromptPart], kept: set[int]) -> Prompt:
    """The schema and the tools stay whole: with one name left in them, there would be no choice."""
    parts_by_turn: dict[int, list[_PromptPart]] = {i: [] for i in range(len(prompt.messages))}
    for part_index, part in enumerate(parts):
        for turn_index in part.turn_indexes:
            if part_index in kept:
                parts_by_turn[turn_index].append(part)
            elif part.kind == "history":
                del parts_by_turn[turn_index]
    turns = []
    for turn_index, turn_parts in parts_by_turn.items():
        turn = prompt.messages[turn_index]
        if turn_parts or turn.role != "system":
            turns.append(_rebuild_turn(turn, turn_parts))
    return replace(prompt, messages=tuple(turns))


def _rebuild_turn(turn: Turn, parts: Sequence[_PromptPart]) -> Turn:
    kinds = {part.kind for part in parts}
    if "history" in kinds:
        return turn
    text = "".join(part.text for part in parts)
    if not text and not turn.tool_calls:
        text = _EMPTY_MESSAGE
    return replace(turn, text=text, images=turn.images if "image" in kinds else ())


def _repeats(decision: Decision, first: Decision, context: DecisionContext) -> bool:
    """Both are this model's own answers, so a label that it writes twice is one text."""
    is_verbatim = has_hole(str(first)) and str(decision) == str(first)
    return is_verbatim or agree(decision, first, context)
