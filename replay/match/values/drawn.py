"""Pairs what the agent drew when it was recorded with what it draws now, one to one."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product

from stillframe._core.recorder.draws.feed import Draw
from stillframe._core.recorder.draws.renderings import MIN_SHORT, Rendering, render
from stillframe._core.recorder.draws.search import RenderingIndex, Span, split_tokens
from stillframe._core.replay.match.values.align import Change, DrawName, Mismatch

_HEX_ID = re.compile(rb"(?<![^\W_])[\da-f]{4,31}(?![^\W_])")


class DrawPairs:
    """`read_draws` gives this replay's draws from a position on."""

    def __init__(
        self, recorded: Iterable[Rendering], read_draws: Callable[[int], list[Draw]]
    ) -> None:
        self._recorded_pieces = recorded
        self._read_draws = read_draws
        self._current = RenderingIndex()
        self._draw_count = 0
        self._current_by_recorded: dict[DrawName, DrawName] = {}
        self._recorded_by_current: dict[DrawName, DrawName] = {}

    @cached_property
    def _recorded(self) -> RenderingIndex:
        return RenderingIndex(self._recorded_pieces)

    def explain(self, mismatch: Mismatch, earlier: Sequence[Change]) -> Iterator[Change]:
        recorded = self._recorded.spans_at(mismatch.recorded, mismatch.recorded_at)
        if not recorded:
            return
        current = self._catch_up().spans_at(mismatch.current, mismatch.current_at)
        changes = filter(
            None, (_to_change(mismatch, *spans) for spans in product(recorded, current))
        )
        for change in sorted(
            changes, key=lambda change: (-len(change.recorded), change.is_stand_in)
        ):
            if change.draws and self._is_free(*change.draws, earlier):
                yield change

    def guess(self, mismatch: Mismatch) -> Iterator[Change]:
        """Where the recording does not say what was drawn: a short hex id that is drawn now, in
        the place of one of the same length. A longer one is known by its shape.
        """
        for span in self._catch_up().spans_at(mismatch.current, mismatch.current_at):
            lead = mismatch.current_at - span.start
            old = _HEX_ID.match(mismatch.recorded, max(mismatch.recorded_at - lead, 0))
            new = _HEX_ID.match(mismatch.current, span.start)
            if old and new and len(old[0]) == len(new[0]) == span.length:
                yield Change("id", old[0], new[0], lead, is_guess=True)

    def pair(self, recorded: DrawName, current: DrawName) -> None:
        self._current_by_recorded[recorded] = current
        self._recorded_by_current[current] = recorded

    def is_current(self, text: bytes) -> bool:
        """Whether all of a text is something that was drawn in this replay, or a piece of it."""
        return any(span.length == len(text) for span in self._catch_up().spans_at(text, 0))

    def find_values(self, text: bytes) -> dict[bytes, str]:
        """The long values in a text that were drawn, then or now, each with its kind."""
        return {
            token[span.start : span.end]: _kind_of(span)
            for index in (self._recorded, self._catch_up())
            for token in split_tokens(text)
            for span in index.long_spans(token)
        }

    def _catch_up(self) -> RenderingIndex:
        draws = self._read_draws(self._draw_count)
        self._draw_count += len(draws)
        for draw in draws:
            for rendering in render(draw):
                self._current.add(rendering)
        return self._current

    def _is_free(self, recorded: DrawName, current: DrawName, earlier: Sequence[Change]) -> bool:
        """Whether neither is paired with another."""
        pairs = (change.draws for change in earlier if change.draws)
        return (
            self._current_by_recorded.get(recorded, current) == current
            and self._recorded_by_current.get(current, recorded) == recorded
            and all((old == recorded) == (new == current) for old, new in pairs)
        )


def _to_change(mismatch: Mismatch, old: Span, new: Span) -> Change | None:
    """None unless both are the same part of a draw, in the same form."""
    first, second = old.rendering, new.rendering
    old_at, new_at = mismatch.recorded_at, mismatch.current_at
    # A word can be a pool, from which a library cuts its ids.
    is_aligned = old_at - old.origin == new_at - new.origin or first.kind == "word"
    if (first.kind, first.form) != (second.kind, second.form) or not is_aligned:
        return None
    lead = min(old_at - old.start, new_at - new.start, mismatch.agreed)
    old_end, new_end = old.end, new.end
    if not (first.varies_in_length and old.is_whole and new.is_whole):
        # The text after a piece may go on as the draw does, by chance and on one side only.
        rest = min(old_end - old_at, new_end - new_at)
        old_end, new_end = old_at + rest, new_at + rest
        if lead + rest < MIN_SHORT:
            return None
    values = mismatch.recorded[old_at - lead : old_end], mismatch.current[new_at - lead : new_end]
    return Change(_kind_of(old), *values, lead, (first.draw, second.draw))


def _kind_of(span: Span) -> str:
    """As a binding names it."""
    rendering = span.rendering
    if rendering.form.lower() == "uuid" and span.is_whole:
        return "uuid"
    return {"name": "path", "number": "number", "float": "number"}.get(rendering.kind, "id")
