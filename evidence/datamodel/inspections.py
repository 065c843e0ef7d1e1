"""What the recorder saw for itself in a page. It is kept in Facts entries."""

from msgspec import Struct

from stillframe._core.evidence.datamodel.events import Element

INSPECTION_TOPIC = "inspection"
"""The body of such an entry is an Inspection."""
STILL_TOPIC = "still"
"""The body of such an entry is a Snapshot."""
SECRET_FIELDS_TOPIC = "secret fields"
"""The body of such an entry is a SecretFields."""


class Inspection(Struct, frozen=True, kw_only=True):
    """The elements that one command was about to act on. It is logged before the reply."""

    call: int
    time: float
    """With `call`, these are the command's own, and so identify its entry."""
    elements: tuple[Element | None, ...] = ()
    """One for each gesture that chooses an element, in order. None for one that was not seen."""


class SecretFields(Struct, frozen=True, kw_only=True):
    """The fields that a tab marks as secret, or did a moment ago, before "Show" was clicked.

    It is logged before the reply to each screenshot. At a prompt, or at input on another element,
    it is logged if it says something new.
    """

    viewport: tuple[int, int] = (0, 0)
    """Its width and height in CSS pixels."""
    scroll: tuple[float, float] | None = None
    """Where on the page its top left corner is."""
    fields: tuple[Element, ...] = ()
    values: tuple[str, ...] = ()
    """What such fields have held. Each is given once, and only if the traffic has it anyway."""
