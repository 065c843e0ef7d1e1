"""The smallest part of a prompt that a model's decision depends on, found by dropping the rest."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.describe import full_text
from stillframe._core.evidence.datamodel.events import Prompt, Response, Turn
from stillframe._core.evidence.decisions import Decision, Scene, agree, decide
from stillframe._core.evidence.decisions.candidates import listed

_LONG_LINE = 400
_BREAK = re.compile(r"(?<=\},)|(?<=>)(?=<\w)|(?<=\. )")
_NOTHING = "…"  # Servers refuse an empty message.


class Part(Struct, frozen=True):
    kind: str
    """instruction, candidate, line, image or history."""
    text: str
    turns: tuple[int, ...]
    """The messages that it is in, or that it is. They count from 0."""


class Needed(Struct, frozen=True):
    kind: str
    text: str
    without: str | None
    """What the model decided with this dropped as well. None if that was not tried."""


class Why(Struct, frozen=True, kw_only=True):
    decision: str
    """The model's, on the whole prompt."""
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


def why(
    scene: Scene,
    recorded: Response | None,
    ask: Callable[[Prompt], Response],
    repeat: int,
    most: int,
) -> Why:
    """What is left must give the decision `repeat` times over. `most` limits the calls."""
    parts = list(parts_of(scene.prompt))
    first, *others = (decide(ask(scene.prompt), scene) for _ in range(repeat))
    if failed := next((it for it in (first, *others) if it.error), None):
        raise BadInput(f"The model did not answer the whole prompt: {failed.error}. Check --model.")
    if first.is_free_text:
        raise BadInput(
            "The model answers this prompt with free text, so there is no decision to explain. "
            "Choose a step at which it acts."
        )
    then = decide(recorded, scene)
    found = Why(
        decision=str(first),
        recorded=str(then),
        agrees=agree(first, then, scene),
        noise=next((str(it) for it in others if not agree(it, first, scene)), None),
        parts=len(parts),
        repeat=repeat,
        calls=repeat,
        errors=0,
    )
    if found.noise is not None:
        return found
    trials, whole = _Trials(scene, parts, first, ask, most - 2 * repeat), tuple(range(len(parts)))
    # A steady model needs one answer a trial. Only one that was lucky is asked for all of them.
    for tries in sorted({1, repeat}):
        kept = _reduced(whole, partial(trials.holds, tries=tries))
        held = repeat if kept == whole else sum(trials.agrees(kept) for _ in range(repeat))
        if held == repeat:
            break
    without = [trials.instead.get(tuple(at for at in kept if at != one)) for one in kept]
    return replace(
        found,
        needed=[
            Needed(parts[at].kind, parts[at].text, it) for at, it in zip(kept, without, strict=True)
        ],
        smallest=None not in without,
        held=held,
        calls=repeat + trials.calls,
        errors=trials.errors,
    )


class _Trials:
    def __init__(
        self,
        scene: Scene,
        parts: Sequence[Part],
        wanted: Decision,
        ask: Callable[[Prompt], Response],
        most: int,
    ) -> None:
        self._scene, self._parts, self._wanted, self._ask = scene, parts, wanted, ask
        self._most = most
        self.calls = self.errors = 0
        self.instead: dict[tuple[int, ...], str | None] = {}
        """For parts that were not enough, what the model decided. None after an error."""

    def agrees(self, kept: tuple[int, ...]) -> bool:
        prompt = keeping(self._scene.prompt, self._parts, set(kept))
        found = decide(self._ask(prompt), self._scene)
        self.calls += 1
        self.errors += bool(found.error)
        if not (is_same := agree(found, self._wanted, self._scene)):
            self.instead[kept] = None if found.error else str(found)
        return is_same

    def holds(self, kept: tuple[int, ...], tries: int) -> bool | None:
        """None once the calls are used up."""
        if kept in self.instead:
            return False
        if self.calls + tries > self._most:
            return None
        return all(self.agrees(kept) for _ in range(tries))


def _reduced(
    kept: tuple[int, ...], holds: Callable[[tuple[int, ...]], bool | None]
) -> tuple[int, ...]:
    """Drop halves, then quarters, down to single parts, and those until none more will go."""
    size = len(kept)
    while kept:
        size, before = (size + 1) // 2, kept
        for start in range(0, len(before), size):
            dropped = set(before[start : start + size])
            if (enough := holds(fewer := tuple(at for at in kept if at not in dropped))) is None:
                return kept
            kept = fewer if enough else kept
        if size == 1 and kept == before:
            break
    return kept


class _Group(NamedTuple):
    turns: tuple[int, ...]
    is_history: bool


def parts_of(prompt: Prompt) -> Iterator[Part]:
    """Instructions, the task and the latest message go by line. An earlier answer goes whole,
    with what it led to, since a tool's result cannot stand without its call.
    """
    for group in _groups(prompt.messages):
        turns = tuple(prompt.messages[at] for at in group.turns)
        if group.is_history:
            yield Part("history", full_text(Prompt(messages=turns)), group.turns)
            continue
        for at, turn in zip(group.turns, turns, strict=True):
            for piece in _pieces(turn.text):
                kind = "candidate" if any(listed(piece)) else "line"
                yield Part("instruction" if turn.role == "system" else kind, piece, (at,))
            if turn.images:
                yield Part("image", "", (at,))


def _groups(turns: Sequence[Turn]) -> Iterator[_Group]:
    answers, numbers = 0, []
    for before, turn in zip((None, *turns), turns, strict=False):
        answers += turn.role == "assistant" and not (before and before.role == "assistant")
        numbers.append(answers)
    for number, members in groupby(range(len(turns)), numbers.__getitem__):
        yield _Group(tuple(members), 0 < number < answers)


def _pieces(text: str) -> Iterator[str]:
    """They join up to the text again. Blank lines go with the line above."""
    for line in re.findall(r"\s*\S[^\n]*(?:\n(?:[ \t\r]*\n)*|\Z)", text.rstrip()):
        yield from filter(None, _BREAK.split(line)) if len(line) > _LONG_LINE else [line]


def keeping(prompt: Prompt, parts: Sequence[Part], kept: set[int]) -> Prompt:
    """The schema and the tools stay whole: with one name left in them, there would be no choice."""
    left: dict[int, list[Part]] = {at: [] for at in range(len(prompt.messages))}
    for number, part in enumerate(parts):
        for at in part.turns:
            if number in kept:
                left[at].append(part)
            elif part.kind == "history":
                del left[at]
    messages = []
    for at, its in left.items():
        turn, kinds = prompt.messages[at], {part.kind for part in its}
        if "history" not in kinds:
            text = "".join(part.text for part in its) or _NOTHING * (not turn.tool_calls)
            turn = replace(turn, text=text, images=turn.images * ("image" in kinds))
        if its or turn.role != "system":
            messages.append(turn)
    return replace(prompt, messages=tuple(messages))
