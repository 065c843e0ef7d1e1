"""Volatile values, which differ on each run, and their bindings to recorded ones.

values/ has a file for each reason why a value may differ. docs/replay.md gives the rules, and
docs/matcher.md says where binding fits in.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from stillframe._core.evidence.base import aws_event_stream
from stillframe._core.recorder.draws.renderings import with_dashes
from stillframe._core.replay.match.values.align import Change, Mismatch, find_changes
from stillframe._core.replay.match.values.deltas import find_split_edits
from stillframe._core.replay.match.values.drawn import DrawPairs
from stillframe._core.replay.match.values.folders import explain_folder
from stillframe._core.replay.match.values.patterns import explain_by_patterns
from stillframe._core.replay.match.values.readings import ClockReadings
from stillframe._core.replay.match.values.shapes import ShapeGuesser, to_shape
from stillframe._core.replay.match.values.table import KnownChanges, Replacements, apply_edits

# As in a date with its seconds. In an answer, a time with fewer may be about something else.
_MIN_DIGITS_OF_OWN_TIME = 13
_UUID_DIGITS = re.compile(rb"[\da-f]{32}")


class Binding(Struct, frozen=True):
    """A value of this replay that stands for a recorded one."""

    kind: str
    recorded: str
    now: str


class ValueSources(NamedTuple):
    """What is known of where the agent's values come from, then and now."""

    draws: DrawPairs
    readings: ClockReadings
    recorded_folders: Mapping[str, str]
    current_folders: Mapping[str, str]
    guesser: ShapeGuesser
    was_hooked: bool
    """Whether the recording says what was drawn. If it does not, shapes must do."""


class Bindings:
    """Translates texts between this replay's volatile values and the recording's.

    `addresses` maps each tap's address to its recorded one. With no `sources`, nothing is bound
    but those and what the user's `patterns` match.
    """

    def __init__(
        self,
        addresses: Mapping[str, str],
        sources: ValueSources | None = None,
        patterns: Sequence[str] = (),
        *,
        strict: bool = False,
    ) -> None:
        self.strict = strict
        self._addresses = {new.encode(): old.encode() for new, old in addresses.items() if old}
        self._all_sources = sources
        self._sources = None if strict else sources
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._is_guess_by_binding: dict[Binding, bool] = {}
        self._known = KnownChanges()
        self._to_recorded = Replacements()
        self._to_current = Replacements()
        self._value_by_label: dict[bytes, bytes] = {}

    def __iter__(self) -> Iterator[Binding]:
        """The bindings, in the order in which they were made."""
        return iter(self._is_guess_by_binding)

    def describe_guesses(self) -> list[str]:
        return [
            f"the {binding.kind} {binding.now} stands for the recorded {binding.recorded}"
            for binding, is_guess in self._is_guess_by_binding.items()
            if is_guess
        ]

    def is_current_draw(self, text: str) -> bool:
        """Whether the agent drew this value in this replay, in any form, or what it is cut from."""
        sources = self._all_sources
        return bool(sources and sources.draws.is_current(text.encode(errors="replace")))

    def find_changes(
        self,
        recorded: bytes,
        current: bytes,
        was_seen: Callable[[bytes], bool],
        had_no_hook: Callable[[], bool],
    ) -> list[Change] | None:
        """The values in which two keys differ. None unless all of them are volatile.

        `was_seen` tells whether a value was in the traffic that has been replayed so far.
        `had_no_hook` tells whether the recorded request came from a program without the hooks.
        """

        def explain(mismatch: Mismatch, earlier: Sequence[Change]) -> Iterator[Change]:
            yield from self._known.explain(mismatch)
            if sources := self._sources:
                yield from sources.draws.explain(mismatch, earlier)
                yield from explain_folder(
                    mismatch, sources.recorded_folders, sources.current_folders
                )
                yield from sources.readings.explain(mismatch, was_seen)
            yield from explain_by_patterns(mismatch, self._patterns)
            if sources and (not sources.was_hooked or had_no_hook()):
                for change in sources.guesser.explain(mismatch, earlier, was_seen):
                    if change.kind == "time" or change.now not in self._to_recorded:
                        yield change
            if sources and not sources.was_hooked:
                yield from sources.draws.guess(mismatch)

        return find_changes(recorded, current, explain)

    def bind(self, change: Change) -> None:
        if change.draws and self._sources:
            self._sources.draws.pair(*change.draws)
        if not self._list(change.kind, change.recorded, change.now, is_guess=change.is_guess):
            return
        self._known.add(change)
        is_random = bool(change.draws)
        self._to_recorded.add(change.now, change.recorded, is_random=is_random)
        digits = len(re.findall(rb"\d", change.recorded))
        if change.kind != "time" or digits >= _MIN_DIGITS_OF_OWN_TIME:
            self._to_current.add(change.recorded, change.now, is_random=is_random)
        for old, new in zip(_spell_uuid(change.recorded), _spell_uuid(change.now), strict=False):
            self._known.add(change._replace(recorded=old, now=new))
            self._to_current.add(old, new, is_random=is_random)

    def list_mirrored_id(self, recorded: str, now: str) -> None:
        """Only the reply that mirrors it is rewritten, so no later request can pass by it."""
        self._list("id", recorded.encode(), now.encode())

    def bind_label(self, label: str, value: str) -> None:
        """Bind the label of a hole in a bundle to the value that the agent sent in its place."""
        # The value is the user's secret, so it is not listed.
        self._list("hidden", label.encode(), b"value that the agent sent")
        needs_no_escaping = re.fullmatch(r"[\w@./:~-]+", value, re.ASCII)
        if needs_no_escaping:
            self._value_by_label[label.encode()] = value.encode()

    def with_recorded_addresses(self, text: bytes) -> bytes:
        for new, old in self._addresses.items():
            if new in text:
                text = text.replace(new, old)
                self._list("address", old, new)
        return text

    def to_recorded(self, text: bytes) -> bytes:
        """A text of the agent's, with the recorded value in place of each bound one."""
        return self._to_recorded.apply(self.with_recorded_addresses(text))

    def to_current(self, text: bytes) -> bytes:
        """A recorded text, with this replay's value in place of each bound one."""
        for new, old in self._addresses.items():
            text = text.replace(old, new)
        for label, value in self._value_by_label.items():
            text = re.sub(label + rb"(?!\d)", value, text)
        return self._to_current.apply(text)

    def stream_to_current(self, body: bytes) -> bytes:
        """As `to_current`, for a reply in which a model may have streamed a value in pieces."""
        if not aws_event_stream.is_event_stream(body):
            return self.to_current(self.replace_split_values(body))
        messages, rest = aws_event_stream.parse(body)
        lines = b"\n".join(message.payload for message in messages)
        payloads = self.to_current(self.replace_split_values(lines)).split(b"\n")
        if len(payloads) != len(messages) or b"\n".join(payloads) == lines:
            return body
        headers = (message.headers for message in messages)
        return b"".join([*map(aws_event_stream.encode, headers, payloads), rest])

    def shape(self, text: bytes) -> bytes:
        """The text with its kind in place of each value that may differ, for showing the rest."""
        if sources := self._sources:
            kinds = Replacements()
            for value, kind in sources.draws.find_values(text).items():
                kinds.add(value, f"<{kind}>".encode(), is_random=True)
            text = kinds.apply(text) if sources.was_hooked else to_shape(kinds.apply(text))
        for pattern in self._patterns:
            hidden = pattern.sub("<volatile>", text.decode(errors="surrogateescape"))
            text = hidden.encode(errors="surrogateescape")
        return text

    def replace_split_values(self, body: bytes) -> bytes:
        """Only the values that lie across the deltas of a stream, which has an event a line."""
        if not self._to_current:
            return body
        return apply_edits(body, find_split_edits(body, self._to_current))

    def _list(self, kind: str, recorded: bytes, now: bytes, *, is_guess: bool = False) -> bool:
        """False if it was listed already."""
        binding = Binding(kind, recorded.decode(errors="replace"), now.decode(errors="replace"))
        is_new = binding not in self._is_guess_by_binding
        self._is_guess_by_binding.setdefault(binding, is_guess)
        return is_new


def _spell_uuid(value: bytes) -> list[bytes]:
    """The ways in which a service may give a UUID back. Empty for any other value."""
    digits = value.replace(b"-", b"").lower()
    if not _UUID_DIGITS.fullmatch(digits):
        return []
    dashed = with_dashes(digits.decode()).encode()
    return [digits, dashed, digits.upper(), dashed.upper()]
