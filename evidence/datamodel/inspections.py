"""What the recorder saw for itself in a page. It is kept in Facts entries."""

from msgspec import Struct

from stillframe._core.evidence.datamodel.events import Element

INSPECTION_TOPIC = "inspection"
"""The body of such an entry is an Inspection."""
STILL_TOPIC = "still"
"""The body of such an entry is a Snapshot."""


class Inspection(Struct, frozen=True, kw_only=True):
    """The elements that one command was about to act on. It is logged before the reply."""

    call: int
    time: float
    """With `call`, these are the command's own, and so identify its entry."""
    elements: tuple[Element | None, ...] = ()
    """One for each gesture that chooses an element, in order. None for one that was not seen."""
