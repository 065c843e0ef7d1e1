"""Dialects: pure functions from one protocol's entries to events."""

from collections.abc import Iterable, Iterator

from stillframe._core.evidence.base.tool_kinds import NO_TOOLS, ToolKinds
from stillframe._core.evidence.datamodel.entries import Entry
from stillframe._core.evidence.datamodel.events import Event

__all__ = ["ToolKinds", "read_events"]


def read_events(
    entries: Iterable[Entry], tools: ToolKinds = NO_TOOLS, *, plugins: bool = False
) -> Iterator[Event]:
    """The events that a run's entries mean, in order, and not yet numbered by step.

    With the defaults, the result depends on the entries alone. `tools` overrides the tool kinds
    that were recorded with the run, and `plugins` adds the dialects of installed packages.
    """
    # Listing runs imports this package and reads no events, so it does not pay for the dialects.
    from stillframe._core.evidence.dialects.gestures import merged
    from stillframe._core.evidence.dialects.reader import Reader

    return merged(Reader(tools).read(entries))
