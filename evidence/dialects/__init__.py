"""Dialects: pure functions from one protocol's entries to events."""

from collections.abc import Iterable, Iterator

from stillframe._core.evidence.datamodel.entries import Entry
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.dialects.tools import NO_TOOLS, ToolKinds

__all__ = ["ToolKinds", "read_events"]


def read_events(entries: Iterable[Entry], tools: ToolKinds = NO_TOOLS) -> Iterator[Event]:
    """The events that a run's entries mean, in order, and not yet numbered by step."""
    # Listing runs imports this package and reads no events, so it does not pay for the dialects.
    from stillframe._core.evidence.dialects.gestures import merged
    from stillframe._core.evidence.dialects.reader import Reader

    return merged(Reader(tools).read(entries))
