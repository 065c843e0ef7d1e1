"""Dialects: pure functions from one protocol's entries to events."""

from collections.abc import Iterable, Iterator

from evidence.entries import Entry, Stated
from evidence.events import Event, from_entry


def read_events(entries: Iterable[Entry]) -> Iterator[Event]:
    """The events that a run's entries mean, in order, and not yet numbered by step."""
    return (from_entry(entry) for entry in entries if isinstance(entry, Stated))
