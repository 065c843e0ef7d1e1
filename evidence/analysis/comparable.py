"""Reads two runs so that their effects can be compared."""

from collections.abc import Iterator

from msgspec.structs import replace

from stillframe._core.evidence.base import config
from stillframe._core.evidence.datamodel.entries import Facts
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.datamodel.inspections import INSPECTION_TOPIC
from stillframe._core.evidence.datamodel.steps import number_events
from stillframe._core.evidence.dialects import read_events
from stillframe._core.evidence.run import Run


def comparable_events(run: Run, other: Run) -> Iterator[Event]:
    """A run's events, with its elements named from the same source as the other's.

    The recorder's look gives an element another name than the traffic alone does. An older
    recording has no looks, nor has a live replay on a recorded browser.
    """
    # A bundle's events are the sealed ones. Its traffic has placeholders, and may be hidden.
    if run.header.origin == "publish":
        return run.events()
    if not run.facts(INSPECTION_TOPIC) or other.facts(INSPECTION_TOPIC):
        return run.events()
    entries = (
        replace(it, topic="") if isinstance(it, Facts) and it.topic == INSPECTION_TOPIC else it
        for it in run.cut_entries()
    )
    return number_events(read_events(entries, config.tool_kinds(), plugins=True))
