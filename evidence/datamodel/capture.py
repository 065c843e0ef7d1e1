"""What a run keeps about its capture, so that a replay can refuse all else. See docs/capture.md."""

from msgspec import Struct

from stillframe._core.evidence.datamodel.events import Event, Note

CAPTURE_TOPIC = "capture"
TAP_TOPIC = "tap"
"""The topic of the Facts entry that is written for each tap that is made during the run."""
NAMED_TAPS_TOPIC = "named taps"
"""Written in place of a Capture if only named taps are recorded. The first release has neither."""

_GAP = {"gap": True}


class Capture(Struct, frozen=True, kw_only=True):
    """A run that has none was recorded through named taps only, and all else stays live."""

    passed: tuple[str, ...] = ()
    """The hosts of --pass."""
    unreachable: dict[str, str] = {}
    """By host, address or tap: the error of the last attempt to reach it, such as ECONNREFUSED."""
    unrecorded: tuple[str, ...] = ()
    """The addresses whose traffic passed, but could not be recorded."""
    untrusted: tuple[str, ...] = ()
    """The addresses whose certificate failed the check."""
    launches: tuple[str, ...] = ()
    """The taps of the browsers and drivers that the agent started on a port."""
    programs: tuple[str, ...] = ()
    """The file names of the programs that a replay stands in for. They need not be installed."""
    has_own_servers: bool = False
    own_servers: dict[str, bool] = {}
    """By tap, the agent's own servers that were tapped from their first call as a model or a
    browser on. True if the agent turned to one before that call, so that a replay needs it up."""
    needs_privileges: bool = False
    """Whether it seems to have started a setuid program, which a seccomp filter would break."""


def gap_note(text: str) -> Note:
    """The note for something that the agent did and the run does not hold."""
    return Note(by="stillframe", text=text, data=_GAP)


def is_gap(event: Event) -> bool:
    return isinstance(event, Note) and event.by == "stillframe" and event.data == _GAP
