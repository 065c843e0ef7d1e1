"""Dialects, which turn recorded traffic into events. They do no I/O.

A model API has its home in models/, and a browser protocol in browsers/. reader.py hands each
entry to the right one.
"""

from collections.abc import Iterable, Iterator

from stillframe._core.evidence.base.plugins import is_offered
from stillframe._core.evidence.base.tool_kinds import NO_TOOLS, ToolKinds
from stillframe._core.evidence.datamodel.entries import Entry
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.datamodel.pieces import CutEntry


def has_dialect_plugins() -> bool:
    """Whether an installed package adds a dialect. It is not loaded to find that out."""
    return any(map(is_offered, ("model_dialects", "browser_dialects")))


def read_events(
    entries: Iterable[Entry | CutEntry], tools: ToolKinds = NO_TOOLS, *, plugins: bool = False
) -> Iterator[Event]:
    """The events that a run's entries mean, in order, and not yet numbered by step.

    With the defaults, the result depends on the entries alone, so it can be sealed. `tools`
    overrides the tool kinds that were recorded with the run. `plugins` adds what depends on this
    installation: the dialects of installed packages, and the message of a dialect's exception.
    """
    # Listing runs imports this package and reads no events, so it does not pay for the dialects.
    from stillframe._core.evidence.dialects.gestures import merge_gestures
    from stillframe._core.evidence.dialects.reader import EventReader

    return merge_gestures(EventReader(tools, plugins).read(entries))
