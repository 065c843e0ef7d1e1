"""What the user may choose about a replay."""

from msgspec import Struct


class ReplayOptions(Struct, frozen=True, kw_only=True):
    strict: bool = False
    """Bind no volatile values but the taps' addresses and the user's own, and compare output."""
    real_time: bool = False
    """Leave the agent's clock and waits alone."""
    any_order: bool = False
    """Take requests in any order, even those that the recording has one after the other."""
    ignore: tuple[str, ...] = ()
    """JSON paths, query and form fields, and headers that are not compared. `*` is a wildcard."""
    volatile: tuple[str, ...] = ()
    """Regular expressions for values that may differ from the recorded ones."""
